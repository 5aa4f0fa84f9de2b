package e2b

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"sandhub/session/call"
	"sandhub/session/wire"
)

type processMessage struct {
	Event processEvent `json:"event"`
}

// processEvent has one of its fields set.
type processEvent struct {
	Start *startEvent `json:"start,omitempty"`
	// Data has one stream: stdout, stderr or pty.
	Data      map[string][]byte `json:"data,omitempty"`
	End       *endEvent         `json:"end,omitempty"`
	KeepAlive *empty            `json:"keepalive,omitempty"`
}

type startEvent struct {
	PID int `json:"pid"`
}

type endEvent struct {
	ExitCode int    `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

func endEventOf(ending wire.Ending) *endEvent {
	end := &endEvent{ExitCode: ending.ExitCode, Exited: true, Status: fmt.Sprint("exit status ", ending.ExitCode)}
	if ending.Signal != "" {
		end = &endEvent{ExitCode: -1, Status: "killed by SIG" + ending.Signal}
	}
	if ending.OOM {
		end.Status += ", for lack of memory"
	}
	if end.ExitCode != 0 {
		end.Error = end.Status
	}
	return end
}

// command is a job that any number of requests follow. It runs only as fast as they read, so none misses output.
type command struct {
	isTerminal bool
	// processInfo and job are set before started closes.
	processInfo
	job     wire.ProcessRef
	started chan struct{}
	// ran and err are set before ended closes.
	ran   wire.Ran
	err   error
	ended chan struct{}

	mu sync.Mutex
	// readers is replaced, and never changed.
	readers []reader
}

type reader struct {
	output chan processEvent
	left   chan struct{}
}

func newCommand(request startRequest) *command {
	info := processInfo{Config: request.Process, Tag: request.Tag}
	return &command{isTerminal: request.Pty != nil, processInfo: info, started: make(chan struct{}), ended: make(chan struct{})}
}

// run returns when the job has ended. The sandbox lists the command meanwhile.
func (c *command) run(ctx context.Context, box *sandbox, args wire.Exec, afterStart func()) {
	defer close(c.ended)
	defer func() {
		box.mu.Lock()
		defer box.mu.Unlock()
		box.commands = slices.DeleteFunc(box.commands, func(other *command) bool { return other == c })
	}()
	emit := func(ctx context.Context, event wire.Event, _ int) error {
		switch event := event.(type) {
		case wire.Started:
			c.PID = event.PID
			c.job.ID = event.Process
			box.mu.Lock()
			box.commands = append(box.commands, c)
			box.mu.Unlock()
			close(c.started)
			afterStart()
		case wire.Output:
			c.publish(ctx, event)
		}
		return nil
	}
	c.ran, c.err = wire.ResultOf[wire.Ran](box.caller().Call(ctx, "exec", args, &call.Sink{Raw: true, Emit: emit}))
}

func (c *command) publish(ctx context.Context, output wire.Output) {
	if c.isTerminal {
		output.Stream = "pty"
	}
	event := processEvent{Data: map[string][]byte{output.Stream: bytes.Clone(output.Data)}}
	c.mu.Lock()
	readers := c.readers
	c.mu.Unlock()
	for _, each := range readers {
		select {
		case each.output <- event:
		case <-each.left:
		case <-ctx.Done():
		}
	}
}

// join returns the output from now on.
func (c *command) join() (output <-chan processEvent, leave func()) {
	joined := reader{output: make(chan processEvent), left: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers = append(slices.Clip(c.readers), joined)
	return joined.output, func() {
		close(joined.left)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.readers = slices.DeleteFunc(slices.Clone(c.readers), func(other reader) bool { return other == joined })
	}
}

// follow sends the command's start, its output and its end.
func (c *command) follow(ctx context.Context, output <-chan processEvent, send func(*processMessage) error) error {
	select {
	case <-c.started:
	case <-c.ended:
		if c.job.ID == "" {
			return c.errNotStarted()
		}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	keepAlive := time.NewTicker(keepAlivePeriod)
	defer keepAlive.Stop()
	for event := (processEvent{Start: &startEvent{c.PID}}); ; {
		if err := send(&processMessage{event}); err != nil || event.End != nil {
			return err
		}
		select {
		case event = <-output:
		case <-keepAlive.C:
			event = processEvent{KeepAlive: &empty{}}
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.ended:
			if c.err != nil {
				return c.err
			}
			if c.ran.TimedOut {
				return context.DeadlineExceeded
			}
			event = processEvent{End: endEventOf(c.ran.Ending)}
		}
	}
}

// errNotStarted keeps a missing cwd from looking like a missing sandbox.
func (c *command) errNotStarted() error {
	if hasCode(c.err, wire.NotFound) {
		return invalid("cwd: %v", c.err)
	}
	return c.err
}

func (s *sandbox) findCommand(wanted selector) (*command, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.commands {
		if wanted.Process.Tag == "" && c.PID == wanted.Process.PID || wanted.Process.Tag != "" && c.Tag == wanted.Process.Tag {
			return c, nil
		}
	}
	return nil, wire.NotFound.Errorf("no such command is running; see commands.list")
}
