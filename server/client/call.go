package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"time"

	"sandhub/session/wire"
)

const (
	// resendWithin is slightly shorter than the time that the hub remembers a key. A later resend could run
	// the call twice.
	resendWithin = 10*time.Minute - dialTimeout
	// cancelGrace is how long a cancelled call tries to tell the hub.
	cancelGrace = 5 * time.Second
	// A link has one call at a time, so all have the same id.
	cancelMessage = `{"cancel":1}`
)

var (
	errBroken = errors.New("the connection broke")
	// errAbandoned is the error of a stream whose caller broke out of the loop over its events.
	errAbandoned = fmt.Errorf("the stream was left before its end: %w", context.Canceled)
)

// call is one tool call. It may span several connections.
type call struct {
	client    *Client
	tool, key string
	arguments json.RawMessage
	cursor    cursor
	// firstSent uses the wall clock, because the monotonic clock stops while a laptop sleeps.
	firstSent time.Time
}

// message is any message from the hub.
type message struct {
	ID     json.RawMessage
	Event  string
	Seq    int
	Result json.RawMessage
	Error  *wire.Error
}

// do makes a call, and passes its events to yield. If yield returns false, the call is cancelled.
func (c *Client) do(ctx context.Context, tool string, args any, yield func(wire.Event) bool) (json.RawMessage, error) {
	arguments, err := wire.Marshal(args)
	if err != nil {
		return nil, fmt.Errorf("the arguments of %s: %w", tool, err)
	}
	if len(arguments)+len(tool) > wire.MaxMessage-256 {
		return nil, wire.Limit.Errorf("the arguments of %s are above the limit of 16 MiB; send the data in pieces, or upload it", tool)
	}
	ctx, leave, err := c.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	k := &call{client: c, tool: tool, key: rand.Text(), arguments: arguments}
	var result json.RawMessage
	err = k.retry(ctx, func(l *link) (err error) {
		result, err = k.roundTrip(ctx, l, yield)
		return err
	})
	return result, err
}

// onlyWatches reports whether the tool only watches. Such a call ends with its connection, and is always safe
// to repeat.
func (k *call) onlyWatches() bool {
	return k.tool == "process_attach" || k.tool == "call_attach" || k.tool == "events" || k.tool == "watch"
}

// retry runs attempt on one link after another, until it returns anything but errBroken. attempt owns
// the link.
func (k *call) retry(ctx context.Context, attempt func(*link) error) error {
	var failingSince time.Time
	for pause := time.Duration(0); ; pause = min(2*pause+5*time.Millisecond, time.Second) {
		if ctx.Err() != nil {
			k.abort(nil)
			return context.Cause(ctx)
		}
		l, err := k.client.acquireLink(ctx)
		if err == nil {
			began := time.Now()
			deliveredBefore := k.cursor.delivered
			err = attempt(l)
			if !errors.Is(err, errBroken) {
				return err
			}
			err = k.client.unreachable(err)
			if k.cursor.delivered > deliveredBefore || time.Since(began) > time.Second {
				failingSince = time.Time{}
				pause = 0
			}
		}
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code != wire.Unavailable {
			return err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) > k.client.config.Patience && ctx.Err() == nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (k *call) request() []byte {
	tool, _ := json.Marshal(k.tool) // a string
	return fmt.Appendf(nil, `{"id":1,"tool":%s,"key":"%s","arguments":%s}`, tool, k.key, k.arguments)
}

func (k *call) expired() bool {
	return !k.firstSent.IsZero() && !k.onlyWatches() && time.Since(k.firstSent) > resendWithin
}

// roundTrip sends or resends the call, and reads its events until the answer arrives.
func (k *call) roundTrip(ctx context.Context, l *link, yield func(wire.Event) bool) (json.RawMessage, error) {
	if k.expired() {
		k.client.releaseLink(l)
		return nil, wire.Unavailable.Errorf("the connection broke 10 minutes or more after %s began, too late to send it again safely; check what it did", k.tool)
	}
	resending := !k.firstSent.IsZero()
	if !resending {
		k.firstSent = time.Now().Round(0)
	} else if k.onlyWatches() && k.tool != "call_attach" { // the events of that one have the numbers of the call that it watches
		k.arguments = k.cursor.resume(k.arguments)
	}
	if l.send(ctx, k.request()) != nil {
		l.close()
		return nil, errBroken
	}
	notice := missedNotice(k.tool)
	if resending && notice != nil && !yield(notice) {
		k.abort(l)
		return nil, errAbandoned
	}
	for {
		var frame []byte
		select {
		case frame = <-l.frames:
		case <-ctx.Done():
			k.abort(l)
			return nil, context.Cause(ctx)
		}
		m, head, data := parse(frame)
		switch {
		case m.ID == nil: // the connection closed, or the hub is shutting down
			l.close()
			return nil, errBroken
		case m.Error != nil && m.Error.Details[wire.ShuttingDown] == true && (k.onlyWatches() || k.tool == "process_wait"):
			l.close()
			return nil, errBroken
		case m.Error != nil:
			k.client.releaseLink(l)
			return nil, m.Error
		case m.Event == "":
			k.client.releaseLink(l)
			return m.Result, nil
		}
		if event := k.cursor.deduplicate(decodeEvent(m.Event, head, data), m.Seq); event != nil && !yield(event) {
			k.abort(l)
			return nil, errAbandoned
		}
	}
}

// abort cancels the call on the hub, where a call with a key outlives its connection. l is the call's
// link, or nil.
func (k *call) abort(l *link) {
	if k.onlyWatches() || k.firstSent.IsZero() {
		if l != nil {
			l.close()
		}
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cancelGrace)
	defer cancel()
	if l != nil && k.cancelOn(ctx, l, nil) {
		return
	}
	for ctx.Err() == nil && !k.expired() {
		// Only a connection that has joined the call can cancel it.
		l, err := k.client.acquireLink(ctx)
		if err == nil && k.cancelOn(ctx, l, k.request()) || errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

// cancelOn sends request, if it is not nil, and then a cancel. It reports whether the call has ended.
func (k *call) cancelOn(ctx context.Context, l *link, request []byte) bool {
	defer l.close()
	if l.send(ctx, append(request, cancelMessage...)) != nil {
		return false
	}
	for {
		select {
		case frame := <-l.frames:
			if m, _, _ := parse(frame); m.Event == "" {
				return m.ID != nil
			}
		case <-ctx.Done():
			return false
		}
	}
}

// parse splits a frame into its JSON and, for output, the bytes after it. An invalid frame gives a
// message with no ID.
func parse(frame []byte) (m message, head, data []byte) {
	head, data, _ = bytes.Cut(frame, []byte("\n"))
	if json.Unmarshal(head, &m) != nil {
		m = message{}
	}
	return m, head, data
}
