package call

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"sandhub/hub/process"
	"sandhub/hub/stream"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// finishPoll is how often a call that is due to answer looks again, while it is between two commands.
const finishPoll = 100 * time.Millisecond

var errStillQueued = wire.Conflict.Errorf("nothing was run, since an earlier cell, or the start of the kernel or the sandbox, is taking long; " +
	"wait for that cell with process_wait, end it with process_kill, or call again")

// earlyAnswer is what a call with answer_after_ms needs to answer before its command has ended.
type earlyAnswer struct {
	after    time.Duration
	maxBytes int
	clean    bool
}

// earlyAnswerOf takes arguments that have been checked. A skill's parameter of one of these names is a string.
func earlyAnswerOf(fields Fields) earlyAnswer {
	number := func(name string, fallback int64) int64 {
		encoded, _ := json.Marshal(fields[name])
		_ = json.Unmarshal(encoded, &fallback)
		return fallback
	}
	if fields["answer_after_ms"] == nil {
		return earlyAnswer{}
	}
	after := time.Duration(number("answer_after_ms", 0)) * time.Millisecond
	return earlyAnswer{after: after, maxBytes: int(number("max_bytes", stream.MaxUncut)), clean: fields["clean"] == true}
}

// MayHaveAnswered reports whether the client may already have been told that the call's command is still running.
func (c *Call) MayHaveAnswered() bool {
	return c.early.after > 0 && time.Since(c.Record.StartedAt) >= c.early.after
}

// lingeringCalls are the calls that can go on after their answer.
type lingeringCalls struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	runs sync.WaitGroup
	// mu is held to add a run, or to stop.
	mu sync.Mutex
}

func newLingeringCalls() *lingeringCalls {
	l := &lingeringCalls{}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	return l
}

func (l *lingeringCalls) close() {
	l.mu.Lock()
	l.stop(workspace.ErrShuttingDown)
	l.mu.Unlock()
	l.runs.Wait()
}

// start performs the call under a context that only the token's end, the hub's, or cancel ends.
func (l *lingeringCalls) start(c *Call) (answered <-chan wire.Answer, cancel context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(l.ctx)
	answer := make(chan wire.Answer, 1)
	run := func() {
		defer cancel(nil)
		if c.Grant.Life != nil {
			defer context.AfterFunc(c.Grant.Life, func() { cancel(ErrRevoked) })()
		}
		answer <- c.performWhole(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		run() // it fails at once
	} else {
		l.runs.Go(run)
	}
	return answer, cancel
}

// perform answers when the call has ended, or when its time is up and its command is still running.
func (l *lingeringCalls) perform(ctx context.Context, c *Call) wire.Answer {
	c.Sink = nil // no event can follow the answer
	due := time.NewTimer(c.early.after)
	defer due.Stop()
	answered, cancel := l.start(c)
	for {
		select {
		case answer := <-answered:
			return answer
		case <-ctx.Done():
			cancel(context.Cause(ctx))
			return <-answered
		case <-due.C:
		}
		id := c.process.Load()
		if id == nil {
			cancel(errStillQueued)
			return <-answered
		}
		if p, err := c.Workspace.Processes.Find(*id); err == nil && p.Running() {
			return wire.Answer{Result: c.early.describe(p)}
		}
		due.Reset(finishPoll)
	}
}

func (e earlyAnswer) describe(p *process.Process) wire.Unfinished {
	return wire.Unfinished{Running: true, ID: p.ID, Recent: p.Recent([2]int64{}, p.Ends(), e.maxBytes, e.clean)}
}
