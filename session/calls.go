package session

import (
	"context"
	"sync"

	"sandhub/session/call"
	"sandhub/session/wire"
)

// maxOpenSize bounds the messages of all open calls together.
const maxOpenSize = 8 * wire.MaxMessage

var frames = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// calls is the actor of a session whose messages are calls.
type calls struct {
	*session
	inTurn   *queue // calls without an id, and errors that have none
	refusals *queue // errors of calls with an id, which must not wait behind a slow call

	mu       sync.Mutex
	open     map[wire.ID]context.CancelCauseFunc
	openSize int
}

func newCalls(s *session) *calls {
	return &calls{session: s, inTurn: newQueue(s), refusals: newQueue(s), open: map[wire.ID]context.CancelCauseFunc{}}
}

func (c *calls) receive(message []byte) {
	for req, problem := range wire.Decode(message) {
		switch {
		case problem != nil:
			c.reject(req.ID, problem)
		case req.Cancel != "":
			c.cancel(req.Cancel)
		case req.ID == "":
			call := c.caller.Prepare(req)
			c.inTurn.add(len(req.Arguments), func() { c.send(call.Dispatch(c.ctx, c.sink("")).Encode(""), false) })
		default:
			c.start(req)
		}
	}
}

func (c *calls) refuse(start []byte, problem *wire.Error) { c.reject(wire.PeekID(start), problem) }

func (c *calls) reject(id wire.ID, problem *wire.Error) {
	queue := c.refusals
	if id == "" {
		queue = c.inTurn
	}
	queue.add(len(id), func() { c.send(wire.Answer{Error: problem}.Encode(id), false) })
}

func (c *calls) cancel(id wire.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.open[id]; cancel != nil {
		cancel(call.ErrCancelled)
	}
}

func (c *calls) start(req wire.Request) {
	id := req.ID
	size := len(req.Arguments)
	ctx, cancel := context.WithCancelCause(c.ctx)
	if problem := c.admit(id, size, cancel); problem != nil {
		cancel(nil)
		c.reject(id, problem)
		return
	}
	call := c.caller.Prepare(req)
	c.tasks.Go(func() {
		growStack(0)
		sink := c.sink(id)
		afterwards := func() {}
		sink.Afterwards = func(work func()) { afterwards = work }
		answer := call.Dispatch(ctx, sink).Encode(id)
		cancel(nil)
		// The call counts as open until its answer is on the way, and no longer: the client may reuse the id at once.
		_ = c.socket.write(context.Background(), answer, false, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.open, id)
			c.openSize -= size
		})
		afterwards()
	})
}

func (c *calls) admit(id wire.ID, size int, cancel context.CancelCauseFunc) *wire.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.open[id] != nil:
		return wire.Invalid.Errorf("a call with the id %s is still open; give each call an id of its own", id)
	case len(c.open) >= wire.MaxOpenCalls:
		return wire.Limit.Errorf("%d calls are open in this session, which is the limit; wait for an answer, or cancel one", wire.MaxOpenCalls)
	case c.openSize+size > maxOpenSize:
		return wire.Limit.Errorf("the open calls of this session hold %d MiB, which is the limit; wait for an answer", maxOpenSize>>20)
	}
	c.open[id] = cancel
	c.openSize += size
	return nil
}

func (c *calls) sink(id wire.ID) *call.Sink {
	return &call.Sink{Raw: c.options.Binary, Emit: func(ctx context.Context, event wire.Event, seq int) error {
		output, ok := event.(wire.Output)
		if !ok {
			message, err := wire.EncodeEvent(id, event, seq)
			if err != nil {
				return err
			}
			return c.socket.write(ctx, message, false, nil)
		}
		frame := frames.Get().(*[64 << 10]byte)
		defer frames.Put(frame)
		return c.socket.write(ctx, output.AppendMessage(frame[:0], id, seq, c.options.Binary), c.options.Binary, nil)
	}}
}
