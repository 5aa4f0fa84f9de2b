package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"sandhub/server/cluster/tunnel"
	"sandhub/session/wire"
)

// The routes of a tunnel for control.
const (
	callsRoute = "/calls"
	takeRoute  = "/take"
	wakeRoute  = "/wake"
	syncRoute  = "/sync"
	askRoute   = "/ask"
)

// peer is one run of another node.
type peer struct {
	name, run, url string
	// life ends with its lease.
	life   context.Context
	end    context.CancelFunc
	client *http.Client

	// The node's mu guards the rest. placed counts the workspaces that this node has sent it since load was measured.
	load    load
	placed  int
	idle    []*link
	endedAt time.Time
}

func (p *peer) isUp() bool { return p.life.Err() == nil }

// errNotReached is wrapped in the error of a request that another node has certainly not had.
var errNotReached = errors.New("cannot be reached")

func (n *Node) leaseChanged(name string, _, after *lease) {
	if name == n.name {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.peers[name]
	if p != nil && p.isUp() && (after == nil || after.Run != p.run) {
		p.end()
		p.endedAt = time.Now()
		p.client.CloseIdleConnections()
	}
	if after == nil {
		return
	}
	if p == nil || !p.isUp() {
		p = n.newPeer(name, after)
		n.peers[name] = p
	}
	p.load = after.load
	p.placed = 0
}

func (n *Node) newPeer(name string, its *lease) *peer {
	p := &peer{name: name, run: its.Run, url: its.URL}
	p.life, p.end = context.WithCancel(n.life)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return n.dial(ctx, p, tunnel.Control) }
	p.client = &http.Client{Transport: &http.Transport{DialContext: dial, IdleConnTimeout: time.Minute, DisableCompression: true}}
	return p
}

// dial opens a tunnel. It does not end with the peer's life.
func (n *Node) dial(ctx context.Context, p *peer, purpose string) (net.Conn, error) {
	conn, err := n.tunnels.Dial(ctx, p.name, p.url, purpose)
	if err != nil {
		return nil, fmt.Errorf("the node %s %w at %s: %w", p.name, errNotReached, p.url, err)
	}
	return conn, nil
}

// peer returns nil unless another node with the name is up.
func (n *Node) peer(name string) *peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[name]; p != nil && p.isUp() {
		return p
	}
	return nil
}

func (n *Node) livePeers() (peers []*peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.peers {
		if p.isUp() {
			peers = append(peers, p)
		}
	}
	return peers
}

// hasLongBeenDown counts from this node's start for one that it has never seen.
func (n *Node) hasLongBeenDown(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	since := n.startedAt
	if p := n.peers[name]; p != nil {
		since = p.endedAt
	}
	isUp := name == n.name || n.peers[name] != nil && n.peers[name].isUp()
	return !isUp && time.Since(since) > abandonLeases*n.leaseBucket.TTL
}

func (n *Node) closePeers() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.peers {
		p.client.CloseIdleConnections()
	}
}

// request makes a request of another node, with JSON both ways. result may be nil.
func (n *Node) request(ctx context.Context, node, route string, arguments, result any) error {
	p := n.peer(node)
	if p == nil {
		return fmt.Errorf("the node %s %w, since it is down", node, errNotReached)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	body, _ := json.Marshal(arguments) // they hold only strings
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://node"+route, bytes.NewReader(body))
	request.Header["Idempotency-Key"] = nil // net/http then sends it again if an idle connection has closed
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := wire.Answer{Result: result}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error == nil {
		return err
	}
	return answer.Error
}

// handle is the other end of request.
func handle[A any](routes *http.ServeMux, route string, work func(context.Context, A) (any, error)) {
	routes.HandleFunc("POST "+route, func(w http.ResponseWriter, r *http.Request) {
		var arguments A
		var answer wire.Answer
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, json.Unmarshal(body, &arguments)); err == nil {
			answer.Result, err = work(r.Context(), arguments)
		}
		answer.Error = wire.ErrorOf(err)
		_ = json.NewEncoder(w).Encode(answer) // the other node notices a failure
	})
}

type takeRequest struct {
	Workspace string `json:"workspace"`
	From      string `json:"from"`
}

type purposeKey struct{}

// serveNodes answers the tunnels of other nodes, until the requests' context ends.
func (n *Node) serveNodes() {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+callsRoute, n.serveLink)
	handle(routes, takeRoute, func(ctx context.Context, asked takeRequest) (any, error) {
		return nil, n.take(ctx, asked.Workspace, asked.From, false)
	})
	handle(routes, wakeRoute, func(ctx context.Context, id string) (any, error) {
		n.startProcesses(ctx, id)
		return nil, nil
	})
	handle(routes, syncRoute, func(ctx context.Context, _ any) (any, error) {
		return nil, errors.Join(n.catchUp(ctx), n.leaseBucket.CatchUp(ctx))
	})
	handle(routes, askRoute, func(_ context.Context, question string) (any, error) { return n.Answer(question), nil })
	n.inner = &http.Server{
		BaseContext: func(net.Listener) context.Context { return n.Requests },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, purposeKey{}, conn.(tunnel.Conn).Purpose)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Context().Value(purposeKey{}) != tunnel.Control {
				n.serveRelayed(w, r)
			} else if done, err := n.Track(); err == nil {
				defer done()
				routes.ServeHTTP(w, r)
			} else {
				panic(http.ErrAbortHandler)
			}
		}),
		ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute,
	}
	n.tasks.Go(func() { _ = n.inner.Serve(n.tunnels) }) // it returns only when it is closed
}

// Upgrade answers a request for tunnel.Path.
func (n *Node) Upgrade(w http.ResponseWriter, r *http.Request) error { return n.tunnels.Upgrade(w, r) }

// syncAll gives the other nodes a moment to catch up with what this one has written.
func (n *Node) syncAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var requests sync.WaitGroup
	for _, p := range n.livePeers() {
		requests.Go(func() { _ = n.request(ctx, p.name, syncRoute, nil, nil) }) // its mirror follows in any case
	}
	requests.Wait()
}

// Ask returns what Parts.Answer gives on each other node that can be reached.
func (n *Node) Ask(ctx context.Context, question string) (answers []json.RawMessage) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	var requests sync.WaitGroup
	var mu sync.Mutex
	for _, p := range n.livePeers() {
		requests.Go(func() {
			var answer json.RawMessage
			if n.request(ctx, p.name, askRoute, question, &answer) == nil && answer != nil {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, answer)
			}
		})
	}
	requests.Wait()
	return answers
}
