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
	// resendWithin is a little less than the hub remembers a key. Later, a call could run again.
	resendWithin = 10*time.Minute - dialTimeout
	// cancelGrace is how long a cancelled call tries to tell the hub.
	cancelGrace = 5 * time.Second
	// A link has one call at a time, so all have the same id.
	cancelMessage = `{"cancel":1}`
)

var (
	errBroken = errors.New("the connection broke")
	// errLeft is the cause when the loop over a stream's events is left early.
	errLeft = fmt.Errorf("the stream was left before its end: %w", context.Canceled)
)

// call is one call, over as many connections as it takes.
type call struct {
	client    *Client
	tool, key string
	arguments json.RawMessage
	place     place
	// firstSent is by the wall clock, which unlike the other goes on while a laptop sleeps.
	firstSent time.Time
}

// message is any message from the hub.
type message struct {
	ID     json.RawMessage
	Event  string
	Result json.RawMessage
	Error  *wire.Error
}

// do makes a call, and gives its events to yield, which cancels it by returning false.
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
	err = k.persist(ctx, func(l *link) (err error) {
		result, err = k.converse(ctx, l, yield)
		return err
	})
	return result, err
}

// live reports whether the tool only watches, so that it ends with its connection and can always be called again.
func (k *call) live() bool {
	return k.tool == "process_attach" || k.tool == "events" || k.tool == "watch"
}

// persist tries one link after another, until attempt ends with anything but errBroken. attempt owns the link.
func (k *call) persist(ctx context.Context, attempt func(*link) error) error {
	var lost time.Time
	for pause := time.Duration(0); ; pause = min(2*pause+5*time.Millisecond, time.Second) {
		if ctx.Err() != nil {
			k.abort(nil)
			return context.Cause(ctx)
		}
		l, err := k.client.take(ctx)
		if err == nil {
			began := time.Now()
			heard := k.place.delivered
			err = attempt(l)
			if !errors.Is(err, errBroken) {
				return err
			}
			err = k.client.unreachable(err)
			if k.place.delivered > heard || time.Since(began) > time.Second {
				lost = time.Time{}
				pause = 0
			}
		}
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code != wire.Unavailable {
			return err
		}
		if lost.IsZero() {
			lost = time.Now()
		} else if time.Since(lost) > k.client.config.Patience && ctx.Err() == nil {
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
	return !k.firstSent.IsZero() && !k.live() && time.Since(k.firstSent) > resendWithin
}

// converse sends the call, anew or again, and follows it to its answer.
func (k *call) converse(ctx context.Context, l *link, yield func(wire.Event) bool) (json.RawMessage, error) {
	if k.expired() {
		k.client.keep(l)
		return nil, wire.Unavailable.Errorf("the connection broke 10 minutes or more after %s began, too late to send it again safely; check what it did", k.tool)
	}
	again := !k.firstSent.IsZero()
	if !again {
		k.firstSent = time.Now().Round(0)
	} else if k.tool == "process_attach" {
		k.arguments = k.place.resume(k.arguments)
	}
	k.place.rewind()
	if l.send(ctx, k.request()) != nil {
		l.close()
		return nil, errBroken
	}
	if notice := missed(k.tool); again && notice != nil && !yield(notice) {
		k.abort(l)
		return nil, errLeft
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
		case m.ID == nil: // no frame, or the last words of a hub that is leaving
			l.close()
			return nil, errBroken
		case m.Error != nil:
			k.client.keep(l)
			return nil, m.Error
		case m.Event == "":
			k.client.keep(l)
			return m.Result, nil
		}
		event, err := k.place.admit(decodeEvent(m.Event, head, data), head)
		if err == nil && event != nil && !yield(event) {
			err = errLeft
		}
		if err != nil {
			k.abort(l)
			return nil, err
		}
	}
}

// abort ends the call on the hub, where a keyed call outlives its connection. l carries the call, or is nil.
func (k *call) abort(l *link) {
	if k.live() || k.firstSent.IsZero() {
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
		if l, err := k.client.take(ctx); err == nil && k.cancelOn(ctx, l, k.request()) || errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

// cancelOn sends a cancel, after request unless that is nil, and reports whether the call has ended.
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

// parse splits a frame into its JSON and, for output, the bytes after it. What is no message has no ID.
func parse(frame []byte) (m message, head, data []byte) {
	head, data, _ = bytes.Cut(frame, []byte("\n"))
	if json.Unmarshal(head, &m) != nil {
		m = message{}
	}
	return m, head, data
}
