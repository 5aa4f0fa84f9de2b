// Package e2b serves the API that E2B's SDKs call. A sandbox is a workspace, and each request becomes calls of tools.
//
// The SDKs speak to two services. The control routes manage sandboxes, and take the API key. The
// routes of a sandbox run things in it, and take that sandbox's token.
//
// Locks are taken in this order: a sandbox's changing, then the adapter's mu, a sandbox's mu or a command's mu, which guard only memory.
package e2b

import (
	"context"
	"net/http"
	"sync"

	"sandhub/hub/auth"
	"sandhub/hub/workspace"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	// The SDKs choose their features by this version of E2B's own daemon.
	envdVersion = "0.6.4"
	userName    = "user"
	home        = "/home/user"
	// clientName is what the history calls E2B's clients.
	clientName = "e2b"
)

// Config is what an Adapter needs.
type Config struct {
	Router     *call.Router
	AdminToken string
	// SigningKey returns the same for a workspace across restarts and moves.
	SigningKey func(workspaceID string) []byte
	// Snapshots has the records of snapshots.
	Snapshots Records
	// Cluster is nil for a hub on its own.
	Cluster Cluster
	// PortDomain returns what the hosts of ports end in, for a client that reached the hub under a host name.
	PortDomain func(reachedAs string) string
	// ProxyPort forwards a request to a port. host, unless empty, is the Host to send.
	ProxyPort func(out http.ResponseWriter, r *http.Request, w *workspace.Workspace, port int, host string)
	// Refused is told of each request with a wrong "token", or a wrong host name of a "port".
	Refused func(what string)
}

// Adapter is E2B's API on one hub.
type Adapter struct {
	Config
	routes *http.ServeMux
	// life ends when the adapter closes. tasks is what runs beyond a request.
	life  context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	mu sync.Mutex
	// sandboxes go by the ids of their workspaces.
	sandboxes map[string]*sandbox
}

// New returns an adapter. The caller must Start it before it serves, and Close it in the end.
func New(config Config) *Adapter {
	a := &Adapter{Config: config, routes: http.NewServeMux(), sandboxes: map[string]*sandbox{}}
	a.life, a.end = context.WithCancelCause(context.Background())
	a.addControlRoutes()
	a.addSandboxRoutes()
	return a
}

// Start loads what earlier hubs have made, and starts to enforce the timeouts.
func (a *Adapter) Start() error {
	if err := a.load(); err != nil {
		return err
	}
	a.tasks.Go(a.keepTime)
	return nil
}

// Close ends the commands and the watches. No request may be running.
func (a *Adapter) Close() {
	a.end(workspace.ErrShuttingDown)
	a.tasks.Wait()
}

// Serve answers a request if it is for one of E2B's routes, and reports whether it was.
func (a *Adapter) Serve(w http.ResponseWriter, r *http.Request) bool {
	if _, pattern := a.routes.Handler(r); pattern == "" {
		return false
	}
	a.routes.ServeHTTP(w, r)
	return true
}

func (a *Adapter) addControlRoutes() {
	for pattern, handler := range map[string]controlHandler{
		"POST /sandboxes": a.create, "POST /v2/sandboxes": a.create,
		"GET /sandboxes": a.listRunning, "GET /v2/sandboxes": a.list,
		"GET /sandboxes/{id}":             a.onSandbox(a.info),
		"DELETE /sandboxes/{id}":          a.onSandbox(a.kill),
		"POST /sandboxes/{id}/connect":    a.onSandbox(a.connect),
		"POST /v2/sandboxes/{id}/connect": a.onSandbox(a.connect),
		"POST /sandboxes/{id}/resume":     a.onSandbox(a.resume),
		"POST /sandboxes/{id}/pause":      a.onSandbox(a.pause),
		"POST /sandboxes/{id}/timeout":    a.onSandbox(a.setTimeout),
		"PUT /sandboxes/{id}/network":     a.onSandbox(a.updateNetwork),
		"GET /sandboxes/{id}/metrics":     a.onSandbox(a.metrics),
		"POST /sandboxes/{id}/snapshots":  a.onSandbox(a.createSnapshot),
		"POST /sandboxes/{id}/fork":       a.onSandbox(a.fork),
		"GET /snapshots":                  a.listSnapshots,
		"DELETE /templates/{id}":          a.deleteSnapshot,
	} {
		a.routes.Handle(pattern, a.withAPIKey(handler))
	}
	const noTemplates = "sandhub does not build or manage templates; use a snapshot's name, or an image from \"sandhub image pull\", as the template"
	for prefix, why := range map[string]string{
		"/templates": noTemplates, "/v2/templates": noTemplates, "/v3/templates": noTemplates,
		"/volumes": "sandhub has no volumes; to share files, make sandboxes from a snapshot",
		"/secrets": "sandhub has no store of secrets for E2B; use envs, or the secrets of its own API",
	} {
		a.routes.Handle(prefix, a.withAPIKey(unsupported(why)))
		a.routes.Handle(prefix+"/", a.withAPIKey(unsupported(why)))
	}
	for _, prefix := range []string{"/sandboxes/", "/v2/sandboxes/"} {
		a.routes.Handle(prefix, a.withAPIKey(unsupported("sandhub does not have this part of E2B's API; see docs/e2b.md")))
	}
}

func (a *Adapter) addSandboxRoutes() {
	a.routes.Handle("GET /health", a.inSandbox(hasAccessToken, func(w http.ResponseWriter, _ *http.Request, _ *sandbox) error {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}))
	a.routes.Handle("GET /files", a.signedOr("read", a.download))
	a.routes.Handle("POST /files", a.signedOr("write", a.upload))
	a.routes.Handle("POST /execute", a.inSandbox(hasAccessToken, a.execute))
	a.routes.Handle("GET /contexts", a.inSandbox(hasTrafficToken, listContexts))
	a.routes.Handle("POST /contexts", a.inSandbox(hasTrafficToken, a.createContext))
	a.routes.Handle("DELETE /contexts/{id}", a.inSandbox(hasTrafficToken, a.removeContext))
	a.routes.Handle("POST /contexts/{id}/restart", a.inSandbox(hasTrafficToken, restartContext))
	a.addProcessService()
	a.addFilesystemService()
}

// admin returns a caller that can make and change workspaces. Its tools act in the one with the id, unless that is empty.
func (a *Adapter) admin(workspaceID string) *call.Caller {
	return a.Router.Caller(auth.Grant{Name: clientName}, wire.Target{Workspace: workspaceID}).Routed(call.Route{Placed: true, Inner: true})
}

// do calls a tool whose result has the type R.
func do[R any](ctx context.Context, caller *call.Caller, tool string, args any) (R, error) {
	return wire.ResultOf[R](caller.Call(ctx, tool, args, nil))
}

// ask is do for a step that the history leaves out.
func ask[R any](ctx context.Context, caller *call.Caller, tool string, args any) (R, error) {
	return wire.ResultOf[R](caller.Quietly(ctx, tool, args))
}
