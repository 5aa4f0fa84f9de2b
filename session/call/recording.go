package call

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

// recording holds a keyed call's recent events and its answer, for any number of followers. The
// call goes as fast as the fastest of them reads, so a follower on a dead connection delays nobody.
type recording struct {
	total *atomic.Int64

	mu      sync.Mutex
	events  []recorded
	first   int // the number of events[0]
	size    int
	cursors []*cursor
	answer  *wire.Answer
	changed chan struct{}
}

type recorded struct {
	event wire.Event
	size  int
}

// cursor is the number of a follower's next event.
type cursor struct{ next int }

func newRecording(total *atomic.Int64) *recording {
	return &recording{total: total, changed: make(chan struct{})}
}

// wake needs the lock.
func (r *recording) wake() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// wait needs the lock, and releases it meanwhile.
func (r *recording) wait(ctx context.Context) error {
	changed := r.changed
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *recording) charge(size int) {
	r.size += size
	r.total.Add(int64(size))
}

func (r *recording) record(ctx context.Context, event wire.Event) error {
	size := 128
	switch e := event.(type) {
	case wire.Output:
		e.Data = bytes.Clone(e.Data)
		event = e
		size += len(e.Data)
	case wire.Display:
		size += e.Size()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.events) > 0 && (r.size > stream.MaxKept || r.size > stream.MaxUncut/8 && r.total.Load() > 2*keyBudget) {
		if len(r.cursors) > 0 && !slices.ContainsFunc(r.cursors, func(c *cursor) bool { return c.next > r.first }) {
			if err := r.wait(ctx); err != nil {
				return err
			}
			continue
		}
		r.charge(-r.events[0].size)
		r.events[0] = recorded{}
		r.events = r.events[1:]
		r.first++
	}
	r.events = append(r.events, recorded{event, size})
	r.charge(size)
	r.wake()
	return nil
}

// end keeps the answer as JSON, whose size is known.
func (r *recording) end(answer wire.Answer) {
	size := keyOverhead
	if answer.Error != nil {
		size += len(answer.Error.Message)
	} else if encoded, err := wire.EncodeResult(answer.Result); err == nil {
		answer.Result = encoded
		size += cap(encoded.RawMessage)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = &answer
	r.charge(size)
	r.wake()
}

// uncharge takes a recording that has ended off the budget.
func (r *recording) uncharge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.charge(-r.size)
}

// join returns a cursor, which must be given to follow.
func (r *recording) join() *cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &cursor{}
	r.cursors = append(r.cursors, c)
	return c
}

func (r *recording) follow(ctx context.Context, sink *Sink, c *cursor) wire.Answer {
	r.mu.Lock()
	defer func() {
		r.cursors = slices.DeleteFunc(r.cursors, func(other *cursor) bool { return other == c })
		r.wake()
		r.mu.Unlock()
	}()
	sent := map[string]int64{}
	skipped := false
	for {
		var err error
		if c.next < r.first {
			c.next = r.first
			skipped = true
		}
		switch {
		case c.next < r.first+len(r.events):
			event := r.events[c.next-r.first].event
			c.next++
			r.wake()
			r.mu.Unlock()
			err = replay(ctx, sink, event, sent, skipped)
			r.mu.Lock()
		case r.answer != nil:
			return *r.answer
		default:
			err = r.wait(ctx)
		}
		if err != nil {
			return wire.Answer{Error: asError(err)}
		}
	}
}

// replay sends an event, after a gap if output before it was skipped. sent holds each stream's end.
func replay(ctx context.Context, sink *Sink, event wire.Event, sent map[string]int64, skipped bool) error {
	if sink == nil {
		return nil
	}
	if output, ok := event.(wire.Output); ok {
		from := sent[output.Stream]
		sent[output.Stream] = output.Next
		if skipped && from < output.Offset {
			if err := sink.Emit(ctx, wire.Gap{Stream: output.Stream, From: from, To: output.Offset}); err != nil {
				return err
			}
		}
	}
	return sink.Emit(ctx, event)
}
