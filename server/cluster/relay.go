package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"sandhub/hub/workspace"
	"sandhub/server/cluster/tunnel"
	"sandhub/server/httpio"
	"sandhub/session/call"
	"sandhub/session/wire"
)

// relayHeader has what a node knows of a request that it passes on. It counts only in a tunnel.
const relayHeader = "Sandhub-Relay"

type relayed struct {
	call.Route
	Client string `json:"client"`
	Secure bool   `json:"secure,omitempty"`
}

type routeKey struct{}

func routeOf(r *http.Request) call.Route {
	route, _ := r.Context().Value(routeKey{}).(call.Route)
	return route
}

// serveRelayed gives a request to the hub's own routes, which check its token as they do any other's.
func (n *Node) serveRelayed(w http.ResponseWriter, r *http.Request) {
	var sent relayed
	_ = json.Unmarshal([]byte(r.Header.Get(relayHeader)), &sent) // a node has written it
	r.Header.Del(relayHeader)
	r = r.WithContext(context.WithValue(r.Context(), routeKey{}, sent.Route))
	r.RemoteAddr = sent.Client
	if sent.Secure {
		r.TLS = &tls.ConnectionState{}
	}
	n.Routes.ServeHTTP(w, r)
}

// Serve takes a request to the node that has a workspace. If that is this one, it calls here. After an error, nothing has been answered.
func (n *Node) Serve(w http.ResponseWriter, r *http.Request, workspaceRef string, here func()) error {
	route := routeOf(r)
	return n.visit(r.Context(), workspaceRef, visitor{
		Route: route,
		here:  func(*workspace.Workspace, func()) { here() },
		there: func(p *peer) error { return n.relay(w, r, p, route) },
	})
}

// Place takes a request for a new workspace to the best node. template is a snapshot, an image that has been pulled, or neither.
// If the best node is this one, it has the snapshot when Place calls here. After an error, nothing has been answered.
func (n *Node) Place(w http.ResponseWriter, r *http.Request, template string, here func()) error {
	ctx := r.Context()
	if err := n.catchUp(ctx); err != nil {
		return err
	}
	route := routeOf(r)
	nodes := n.nodesFor(template, template, false)
	if nodes == nil {
		nodes = n.rank(nobody, "")
	}
	for _, node := range nodes {
		p := n.peer(node)
		if route.Placed || p == nil {
			break
		}
		n.notePlaced(node)
		if err := n.relay(w, r, p, call.Route{Hops: route.Hops, Placed: true}); !errors.Is(err, errNotReached) {
			return err
		}
	}
	if n.lookUpSnapshot(template) != nil {
		if err := n.fetchSnapshot(ctx, template); err != nil {
			return err
		}
	}
	here()
	return nil
}

// relay passes a request on as it is. It has read nothing of the body if its error wraps errNotReached.
func (n *Node) relay(w http.ResponseWriter, r *http.Request, p *peer, route call.Route) (failure error) {
	conn, err := n.dial(r.Context(), p, tunnel.Relay)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(p.life, func() { conn.Close() })()
	route.Hops++
	sent, _ := json.Marshal(relayed{Route: route, Client: r.RemoteAddr, Secure: r.TLS != nil}) // it holds nothing that fails
	passed := r.WithContext(r.Context())
	if r.ContentLength != 0 {
		passed.Body = io.NopCloser(httpio.Body(w, r))
		_ = http.NewResponseController(w).EnableFullDuplex() // the other node may answer before it has read all
	}
	clear(w.Header()) // the other node sets the same
	(&httputil.ReverseProxy{
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, ExpectContinueTimeout: time.Second,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		},
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme = "http"
			request.Out.URL.Host = "node"
			request.Out.URL.RawQuery = r.URL.RawQuery
			request.Out.Header.Set(relayHeader, string(sent))
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = wire.Unavailable.Errorf("the connection to the node %s has broken during this request (%v); check what it did before you repeat it", p.name, err)
		},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}).ServeHTTP(&httpio.Writer{ResponseWriter: w}, passed)
	if failure == nil && r.ContentLength != 0 {
		conn.Close()
		httpio.Drain(w, r)
	}
	return failure
}
