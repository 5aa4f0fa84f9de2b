// Package server puts a hub on HTTP: routes, tokens, origins and the WebSocket upgrade.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"sandhub/hub"
	"sandhub/hub/volume/container"
	"sandhub/hub/workspace"
	"sandhub/server/cluster"
	"sandhub/server/e2b"
	"sandhub/server/httpio"
	"sandhub/session/call"
	"sandhub/session/guard"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

const (
	idleTimeout   = 2 * time.Minute
	shutdownGrace = 2 * time.Second
)

// Config configures a server.
type Config struct {
	// Token is the admin token.
	Token string
	Log   *slog.Logger
	// TLS, Policy and Builder may be nil.
	TLS     *tls.Config
	Policy  *guard.Policy
	Builder *container.Builder
	// Cluster is nil for a hub on its own. Otherwise the hub must have been opened with it.
	Cluster *cluster.Node
	// Ready, unless nil, is called once requests are answered.
	Ready func()
	// PreviewDomain is what the host names of ports end in. It may have a scheme and a port.
	PreviewDomain string
	// Origins are those of the pages that may call the hub with a scoped token, as ParseOrigin returns them.
	Origins []string
	// MaxSessions is how many WebSockets can be open. Zero is any number.
	MaxSessions int
	// HeaderTimeout is how long a client may take over a request's headers. The default is 10 seconds.
	HeaderTimeout time.Duration
	// PingEvery and PongWithin are for session.Options.
	PingEvery, PongWithin time.Duration
}

type server struct {
	config  Config
	hub     *hub.Hub
	router  *call.Router
	e2b     *e2b.Adapter
	metrics *metrics
	// portKey returns the key that signs a workspace's addresses.
	portKey func(workspaceID string) []byte

	mu       sync.Mutex
	closing  bool
	handlers sync.WaitGroup
}

// Serve serves the hub until ctx ends. It returns once every call has ended, and leaves the hub open.
func Serve(ctx context.Context, listener net.Listener, h *hub.Hub, config Config) error {
	defer listener.Close()
	s := &server{config: config, hub: h, metrics: newMetrics(h)}
	if config.Cluster != nil {
		defer config.Cluster.Leave()
	}
	err := s.openAdapters()
	if err != nil {
		return err
	}
	defer s.router.Close()
	defer s.e2b.Close()
	requests, endRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endRequests(nil)
	routes := s.routes()
	if err := s.join(ctx, requests, routes, listener.Addr()); err != nil {
		return err
	}
	if err := s.e2b.Start(); err != nil {
		return err
	}
	listener = meteredListener{listener, s.metrics}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	web := &http.Server{
		Handler: routes, ReadHeaderTimeout: cmp.Or(config.HeaderTimeout, 10*time.Second), IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	if config.Ready != nil {
		config.Ready()
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	endRequests(workspace.ErrShuttingDown)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = web.Shutdown(grace)
	web.Close()
	s.handlers.Wait() // Shutdown does not wait for WebSockets
	if err == nil {
		<-failed
	}
	return err
}

func (s *server) openAdapters() error {
	ownKey, err := s.hub.PortKey()
	if err != nil {
		return err
	}
	s.portKey = func(string) []byte { return ownKey }
	routing := call.Config{
		Hub: s.hub, Log: s.config.Log, Tools: tool.All(), SkillTool: tool.OfSkill,
		Policy: s.config.Policy, Builder: s.config.Builder, PortURL: s.portURL, Observe: s.metrics.observe,
	}
	adapting := e2b.Config{
		AdminToken: s.config.Token, Snapshots: s.hub.E2BSnapshots, PortDomain: s.portDomain, ProxyPort: s.proxyPort,
		Refused: func(what string) { s.metrics.refusals.WithLabelValues(what).Inc() },
	}
	if node := s.config.Cluster; node != nil {
		s.portKey = node.PortKey
		routing.Cluster = node
		adapting.Cluster = node
		adapting.Snapshots = node.E2BSnapshots()
	}
	s.router = call.NewRouter(routing)
	adapting.Router = s.router
	adapting.SigningKey = s.portKey
	s.e2b = e2b.New(adapting)
	return nil
}

func (s *server) routes() http.Handler {
	e := echo.New()
	e.HTTPErrorHandler = answerError
	e.Pre(s.track, s.preview, s.shareWithOrigins(), s.serveE2B)
	e.GET("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.GET("/metrics", s.metrics.serve, s.authorize)
	mountConsole(e)
	e.GET("/v1/ws", s.upgrade, s.authorize)
	e.GET("/v1/tools", s.listTools, s.authorize)
	e.POST("/v1/tools/:name", s.callTool, s.authorize)
	e.GET("/v1/openapi.json", s.describeRoutes)
	e.Match([]string{http.MethodGet, http.MethodHead}, "/v1/workspaces/:workspace/files/*", s.download, s.authorize, s.relayTransfer)
	e.PUT("/v1/workspaces/:workspace/files/*", s.upload, s.authorize, s.relayTransfer)
	s.mountMCP(e)
	s.mountCluster(e)
	return e
}

func (s *server) serveE2B(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if s.e2b.Serve(c.Response(), c.Request()) {
			return nil
		}
		return next(c)
	}
}

// beginHandler lets Serve wait for a handler.
func (s *server) beginHandler() (done func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return nil, workspace.ErrShuttingDown
	}
	s.handlers.Add(1)
	return s.handlers.Done, nil
}

func (s *server) track(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		done, err := s.beginHandler()
		if err != nil {
			return err
		}
		defer done()
		if c.Request().ContentLength != 0 { // net/http would wait for ever for a body that no handler reads
			_ = http.NewResponseController(c.Response().Writer).SetReadDeadline(time.Now().Add(httpio.BodyTimeout))
		}
		c.Response().Header().Set("X-Content-Type-Options", "nosniff")
		return next(c)
	}
}

// answerError gives every error of a route the protocol's form.
func answerError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	problem, known := errors.AsType[*wire.Error](err)
	routing, unrouted := errors.AsType[*echo.HTTPError](err)
	status := 0
	switch {
	case unrouted:
		status = routing.Code
		problem = wire.NotFound.Errorf("no route %s %.200s; tools are at POST /v1/tools/{name}, and the WebSocket at /v1/ws", c.Request().Method, c.Request().URL.Path)
	case !known:
		problem = wire.Internal.Errorf("%v", err)
	case problem == errBodyTooLong:
		status = http.StatusRequestEntityTooLarge
	}
	if status == 0 {
		status = problem.Code.HTTPStatus()
	}
	r := c.Request()
	control := http.NewResponseController(c.Response().Writer)
	patient := r.ContentLength != 0 && r.Header.Get("Expect") == "" && c.Get(grantKey) != nil && control.EnableFullDuplex() == nil
	if writeJSON(c, status, wire.Answer{Error: problem}.Encode("")) == nil && patient {
		httpio.Drain(c.Response().Writer, r)
	}
}

func writeJSON(c echo.Context, status int, body []byte) error {
	c.Response().Header().Set("Cache-Control", "no-store")
	c.Response().Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	return c.Blob(status, echo.MIMEApplicationJSON, append(body, '\n'))
}
