package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"nhooyr.io/websocket"

	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	maxIdleLinks = 32
	// maxFrame has room for a header beside the largest message.
	maxFrame = 2 * wire.MaxMessage
	// cancelGrace is how long another node has to end a call that is cancelled.
	cancelGrace = 30 * time.Second
)

// A link carries the protocol's calls, events, answers and cancellations. Each is a binary frame, as output is for
// clients: a line of JSON, and then the arguments, the event, its bytes or the result.
type (
	callHeader struct {
		call.Envelope
		Rights rights `json:"rights"`
		// Events says that the caller takes them, and Raw is as in call.Sink.
		Events bool `json:"events,omitempty"`
		Raw    bool `json:"raw,omitempty"`
		// Cancel is set alone, for the call that is running.
		Cancel bool `json:"cancel,omitempty"`
	}

	// replyHeader is that of the answer, unless it has Event or Subscribed.
	replyHeader struct {
		Event      string       `json:"event,omitempty"`
		Seq        int          `json:"seq,omitempty"`
		Output     *wire.Output `json:"output,omitempty"`
		Base64     bool         `json:"base64,omitempty"`
		Subscribed bool         `json:"subscribed,omitempty"`

		Error *wire.Error `json:"error,omitempty"`
		call.Ending
	}
)

func writeFrame(conn *websocket.Conn, header any, body []byte) error {
	frame, err := json.Marshal(header)
	if err != nil {
		return err
	}
	return conn.Write(context.Background(), websocket.MessageBinary, append(append(frame, '\n'), body...))
}

func readFrame(conn *websocket.Conn, header any) (body []byte, _ error) {
	_, frame, err := conn.Read(context.Background())
	if err != nil {
		return nil, err
	}
	line, body, _ := bytes.Cut(frame, []byte("\n"))
	return body, json.Unmarshal(line, header)
}

// link is a WebSocket to another node. It carries one call at a time, so a slow reader slows only its own call.
type link struct {
	conn *websocket.Conn
	// replies has no queue. life ends with the connection.
	replies chan reply
	life    context.Context
	close   context.CancelFunc
}

type reply struct {
	replyHeader
	body []byte
}

// errBroken is wrapped in the error of a call that another node may have started.
var errBroken = errors.New("has broken")

func (n *Node) acquireLink(ctx context.Context, p *peer) (*link, error) {
	n.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(l *link) bool { return l.life.Err() != nil })
	if last := len(p.idle) - 1; last >= 0 {
		defer n.mu.Unlock()
		l := p.idle[last]
		p.idle = p.idle[:last]
		return l, nil
	}
	n.mu.Unlock()
	dialing, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	conn, _, err := websocket.Dial(dialing, "http://node"+callsRoute, &websocket.DialOptions{HTTPClient: p.client}) //nolint:bodyclose // the library closes it
	if failure, isOfDial := errors.AsType[*url.Error](err); isOfDial && errors.Is(err, errNotReached) {
		return nil, failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("the node %s %w at %s: %w", p.name, errNotReached, p.url, err)
	}
	conn.SetReadLimit(maxFrame)
	l := &link{conn: conn, replies: make(chan reply)}
	l.life, l.close = context.WithCancel(p.life)
	context.AfterFunc(l.life, func() { _ = conn.CloseNow() })
	n.tasks.Go(l.read)
	return l, nil
}

func (l *link) read() {
	defer l.close()
	for {
		var next reply
		var err error
		if next.body, err = readFrame(l.conn, &next.replyHeader); err != nil {
			return
		}
		select {
		case l.replies <- next:
		case <-l.life.Done():
			return
		}
	}
}

func (n *Node) releaseLink(p *peer, l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(p.idle) < maxIdleLinks {
		p.idle = append(p.idle, l)
	} else {
		l.close()
	}
}

// errand is a call that goes to another node.
type errand struct {
	header callHeader
	// emit is needed if the header has Events, and subscribed if the tool Subscribes.
	emit       func(context.Context, wire.Event, int) error
	subscribed func()
}

// send makes a call on another node. Its error wraps errNotReached or errBroken, or is the context's cause or that of emit.
func (n *Node) send(ctx context.Context, p *peer, e errand) (reply, error) {
	l, err := n.acquireLink(ctx, p)
	if err != nil {
		return reply{}, errors.Join(context.Cause(ctx), err)
	}
	e.header.Hops++
	stop := context.AfterFunc(ctx, func() { l.interrupt(context.Cause(ctx)) })
	answer, err := l.carry(ctx, e)
	if stop() && err == nil {
		n.releaseLink(p, l)
		return answer, nil
	}
	l.close()
	switch {
	case err != nil && ctx.Err() != nil:
		return answer, context.Cause(ctx)
	case errors.Is(err, errBroken):
		return answer, fmt.Errorf("the connection to the node %s %w", p.name, errBroken)
	}
	return answer, err
}

// interrupt ends a call as its own client would: only a cancel ends one that has a key.
func (l *link) interrupt(cause error) {
	if !errors.Is(cause, call.ErrCancelled) {
		l.close()
		return
	}
	time.AfterFunc(cancelGrace, l.close)
	_ = writeFrame(l.conn, callHeader{Cancel: true}, nil) // carry notices a failure
}

func (l *link) carry(ctx context.Context, e errand) (reply, error) {
	if writeFrame(l.conn, e.header, e.header.Arguments) != nil {
		return reply{}, errBroken
	}
	if ctx.Err() != nil { // the first cancel may have overtaken the call
		l.interrupt(context.Cause(ctx))
	}
	for {
		var next reply
		select {
		case next = <-l.replies:
		case <-l.life.Done():
			return reply{}, errBroken
		}
		switch {
		case next.Subscribed:
			e.subscribed()
		case next.Event == "":
			return next, nil
		}
		if event := next.event(); event != nil && ctx.Err() == nil {
			if err := e.emit(ctx, event, next.Seq); err != nil && ctx.Err() == nil {
				return reply{}, err
			}
		}
	}
}

// event returns nil for one that this release does not know.
func (r reply) event() wire.Event {
	if r.Output == nil {
		return wire.DecodeEvent(r.Event, r.body)
	}
	output := *r.Output
	output.Data = r.body
	output.Base64 = r.Base64
	return output
}

func (r reply) answer() wire.Answer {
	if r.Error != nil {
		return wire.Answer{Error: r.Error}
	}
	return wire.Answer{Result: wire.Encoded{RawMessage: r.body, Secret: r.Secret}}
}
