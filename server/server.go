// Package server puts a hub on HTTP: routes, tokens, origins and the WebSocket upgrade.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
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
	"sandhub/server/e2b"
	"sandhub/server/httpio"
	"sandhub/session/call"
	"sandhub/session/guard"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

const (
	drainTimeout  = 5 * time.Second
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
	config     Config
	hub        *hub.Hub
	router     *call.Router
	e2b        *e2b.Adapter
	metrics    *metrics
	previewKey []byte

	mu       sync.Mutex
	closing  bool
	handlers sync.WaitGroup
}

// Serve serves the hub until ctx ends. It returns once every call has ended, and leaves the hub open.
func Serve(ctx context.Context, listener net.Listener, h *hub.Hub, config Config) error {
	previewKey, err := h.Tokens.PortKey()
	if err != nil {
		listener.Close()
		return err
	}
	s := &server{config: config, hub: h, metrics: newMetrics(h), previewKey: previewKey}
	s.router = call.NewRouter(call.Config{
		Hub: h, Log: config.Log, Tools: tool.All(), SkillTool: tool.OfSkill,
		Policy: config.Policy, Builder: config.Builder, PortURL: s.portURL, Observe: s.metrics.observe,
	})
	listener = meteredListener{listener, s.metrics}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	defer s.router.Close()
	s.e2b, err = e2b.Open(e2b.Config{
		Router: s.router, AdminToken: config.Token, SigningKey: previewKey, PortDomain: s.portDomain, ProxyPort: s.proxyPort,
		Refused: func(what string) { s.metrics.refusals.WithLabelValues(what).Inc() },
	})
	if err != nil {
		listener.Close()
		return err
	}
	defer s.e2b.Close()
	requests, endRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	web := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: cmp.Or(config.HeaderTimeout, 10*time.Second), IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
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
	e.Match([]string{http.MethodGet, http.MethodHead}, "/v1/workspaces/:workspace/files/*", s.download, s.authorize)
	e.PUT("/v1/workspaces/:workspace/files/*", s.upload, s.authorize)
	s.mountMCP(e)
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

// track lets Serve wait for the handlers.
func (s *server) track(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		s.mu.Lock()
		if s.closing {
			s.mu.Unlock()
			return workspace.ErrShuttingDown
		}
		s.handlers.Add(1)
		s.mu.Unlock()
		defer s.handlers.Done()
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
	// Most clients read nothing until they have sent their whole body, so closing now would lose the answer.
	patient := r.ContentLength != 0 && r.Header.Get("Expect") == "" && c.Get(grantKey) != nil && control.EnableFullDuplex() == nil
	if writeJSON(c, status, wire.Answer{Error: problem}.Encode("")) == nil && patient && control.Flush() == nil {
		_ = control.SetReadDeadline(time.Now().Add(drainTimeout))
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			panic(http.ErrAbortHandler) // the rest of the body must not be read as a request
		}
	}
}

func writeJSON(c echo.Context, status int, body []byte) error {
	c.Response().Header().Set("Cache-Control", "no-store")
	c.Response().Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	return c.Blob(status, echo.MIMEApplicationJSON, append(body, '\n'))
}
