package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sandhub/session/wire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	keepAlive     = 30 * time.Second
	writeTimeout  = time.Minute
)

// Endpoint serves MCP over HTTP. The zero value is ready.
//
// The SDK serves its newest protocol only in stateless mode, which also lets a client survive a restart
// of the hub. In that mode the older protocols lose two features, which Endpoint restores: cancellation
// by a separate request, and the GET stream of notifications. A session id only keeps clients' request
// ids apart. No state is stored for it.
type Endpoint struct {
	running sync.Map // of requestKey to *context.CancelFunc
}

type requestKey struct{ owner, session, id string }

// Serve answers a request that has been authorized, and whose body has been read. owner identifies the
// token: a request can be cancelled only with the token that made it.
func (e *Endpoint) Serve(w http.ResponseWriter, r *http.Request, body []byte, owner string, view View) {
	w = deadlineWriter{w}
	switch r.Method {
	case http.MethodGet:
		serveNotifications(w, r, view)
		return
	case http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
		return
	}
	var message struct {
		ID     json.RawMessage
		Method string
		Params struct{ RequestID json.RawMessage }
	}
	_ = json.Unmarshal(body, &message) // the SDK reports invalid JSON
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	server := view.server(ctx)
	session := r.Header.Get(sessionHeader)
	switch message.Method {
	case "initialize":
		w.Header().Set(sessionHeader, rand.Text())
	case "tools/call":
		if session != "" {
			name := requestKey{owner, session, string(message.ID)}
			e.running.Store(name, &cancel)
			defer e.running.CompareAndDelete(name, &cancel)
		}
	case "notifications/cancelled":
		if cancel, ok := e.running.Load(requestKey{owner, session, string(message.Params.RequestID)}); ok {
			(*cancel.(*context.CancelFunc))()
		}
	case "subscriptions/listen":
		watcher.Go(func() { view.watchSkills(ctx, func() { notifyToolsChanged(server) }) })
	}
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: wire.MaxMessage,
		// The token is what stops DNS rebinding. The SDK's check of Host would refuse a reverse proxy.
		DisableLocalhostProtection: true,
	}).ServeHTTP(w, r)
}

// serveNotifications streams a notification for each change of the skills, until the client leaves.
func serveNotifications(w http.ResponseWriter, r *http.Request, view View) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	changed := make(chan struct{}, 1)
	watcher.Go(func() {
		view.watchSkills(ctx, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	const comment = ": waiting\n\n"
	for next := comment; ; {
		if _, err := io.WriteString(w, next); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-changed:
			next = "event: message\ndata: " + `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n\n"
		case <-time.After(keepAlive):
			next = comment
		case <-ctx.Done():
			return
		}
	}
}

// deadlineWriter sets a deadline on each write, to drop a client that has stopped reading.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // only a closed connection fails it
	return w.ResponseWriter.Write(data)
}

func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
