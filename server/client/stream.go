package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"

	"sandhub/session/wire"
)

// Tool is the name of a tool that takes an A and gives an R. For a skill, or a tool that has no
// constant here, convert its name: Tool[map[string]string, wire.Ran]("deploy").
type Tool[A, R any] string

// Call makes a call, and waits for its result.
func (t Tool[A, R]) Call(ctx context.Context, c *Client, args A) (R, error) {
	return t.run(ctx, c, args, func(wire.Event) bool { return true })
}

// Stream prepares a call whose events the caller wants. The call starts when the stream is first used.
// For Exec, KernelRun and Execute, it sets the argument Stream.
func (t Tool[A, R]) Stream(ctx context.Context, c *Client, args A) *Stream[R] {
	switch args := any(&args).(type) {
	case *wire.Exec:
		args.Stream = true
	case *wire.KernelRun:
		args.Stream = true
	case *wire.Execute:
		args.Stream = true
	}
	return &Stream[R]{run: func(yield func(wire.Event) bool) (R, error) { return t.run(ctx, c, args, yield) }}
}

func (t Tool[A, R]) run(ctx context.Context, c *Client, args A, yield func(wire.Event) bool) (result R, _ error) {
	encoded, err := c.do(ctx, string(t), args, yield)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(encoded, &result); err != nil {
		return result, fmt.Errorf("%s ran, but its result is not a %T: %w", string(t), result, err)
	}
	return result, nil
}

// Stream is one call with its events. It is not safe for concurrent use.
type Stream[R any] struct {
	run    func(yield func(wire.Event) bool) (R, error)
	result R
	err    error
}

// Events makes the call, and yields its events, which the loop may keep. Leaving the loop cancels
// the call. The loop may make other calls. Result then says how the call ended.
//
// Events and Watch have no replay. After a reconnection they yield an Activity with only Missed
// set, or a Change whose Op is overflow.
func (s *Stream[R]) Events() iter.Seq[wire.Event] {
	return func(yield func(wire.Event) bool) {
		if run := s.run; run != nil {
			s.run = nil
			s.result, s.err = run(yield)
		}
	}
}

// Result returns the call's result. If Events has not been used, Result makes the call and discards the events.
func (s *Stream[R]) Result() (R, error) {
	s.Events()(func(wire.Event) bool { return true })
	return s.result, s.err
}

// Copy makes the call, and writes its output as it arrives. A failed write cancels the call. If output
// was lost, the call still finishes, and Copy returns its result together with an error.
func (s *Stream[R]) Copy(stdout, stderr io.Writer) (R, error) {
	var failed error
	var lost int64
	for event := range s.Events() {
		switch event := event.(type) {
		case wire.Output:
			out := stdout
			if event.Stream == "stderr" {
				out = stderr
			}
			_, failed = out.Write(event.Data)
		case wire.Gap:
			lost += event.To - event.From
		}
		if failed != nil {
			return s.result, failed
		}
	}
	if s.err == nil && lost > 0 {
		return s.result, fmt.Errorf("%d bytes of output are missing, since the hub keeps only the last 4 MiB", lost)
	}
	return s.result, s.err
}
