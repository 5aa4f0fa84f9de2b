package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"sandhub/hub"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

// The causes with which a transport ends a call's context. Only ErrCancelled ends a keyed call.
var (
	ErrCancelled    = wire.Cancelled.Errorf("the call was cancelled")
	ErrDisconnected = wire.Cancelled.Errorf("the call was cancelled, since its connection closed")
	ErrRevoked      = wire.Unauthorized.Errorf("the token has expired, or has been revoked; ask for a new one")
	ErrShuttingDown = wire.Unavailable.Errorf("the hub is shutting down; call again once it is back")
)

// Sink takes a call's events, one at a time.
type Sink struct {
	// Emit may block, which slows the call. It must not keep the data of an Output.
	Emit func(context.Context, wire.Event) error
	// Raw says that output travels as bytes, so nothing need be held back to keep a character whole.
	Raw bool
}

// Call is one call of a tool.
type Call struct {
	// Workspace and Tree are where it acts, unless its tool is Global.
	Workspace *hub.Workspace
	Tree      *hub.Tree

	caller     *Caller
	name, key  string
	target     wire.Target
	arguments  *arguments
	malformed  error
	turns      []chan struct{}
	leaveLanes func()
	quiet      bool

	tool   *Tool
	args   any
	sink   *Sink
	record store.Call
}

// Dispatch makes the call, and returns its answer after all its events. With a nil sink there are no
// events. When ctx ends, so does the call, with the cause as its error.
func (c *Call) Dispatch(ctx context.Context, sink *Sink) (answer wire.Answer) {
	c.sink = sink
	c.record = store.Call{Tool: c.name, By: c.caller.grant.Name, StartedAt: hub.Stamp()}
	defer c.contain(&answer)
	if err := c.resolve(); err != nil {
		c.leaveLanes()
		return c.conclude(nil, err)
	}
	if c.key != "" && !c.tool.Has(Reads) {
		return c.caller.table.keys.once(ctx, c)
	}
	return c.perform(ctx)
}

// contain turns a panic into the call's error.
func (c *Call) contain(answer *wire.Answer) {
	if cause := recover(); cause != nil {
		c.leaveLanes()
		c.caller.table.config.Log.Error("a call panicked", "tool", c.name, "panic", cause, "stack", string(debug.Stack()))
		*answer = c.conclude(nil, fmt.Errorf("%s met a defect of the hub, which its log describes: %v", c.name, cause))
	}
}

// resolve finds the tool and its place, and checks the rights and the arguments.
func (c *Call) resolve() (err error) {
	w, missing := c.caller.workspace(c.target.Workspace)
	if c.tool == nil {
		if c.tool, err = c.caller.table.find(c.name, w); err != nil {
			return err
		}
	}
	if !c.tool.Has(Global) {
		c.Workspace = w
	}
	if err := cmp.Or(c.caller.permit(c.tool), c.malformed); err != nil {
		return err
	}
	c.record.Summary = summarize(c.arguments)
	if c.args, err = c.arguments.decode(c.tool); err != nil {
		return err
	}
	defer func() { c.arguments = nil }() // a call can last long, and these can be large
	if c.tool.Has(Live) && c.sink == nil {
		return wire.Invalid.Errorf("%s answers in events, so it needs a call of its own on a WebSocket, at /v1/ws", c.name)
	}
	if c.tool.Has(Global) {
		return nil
	}
	if missing != nil {
		return missing
	}
	if c.Tree, err = w.Tree(c.target.Tree); err != nil {
		return err
	}
	return c.vetArguments()
}

func (c *Call) perform(ctx context.Context) (answer wire.Answer) {
	defer c.contain(&answer)
	result, err := c.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c.conclude(result, err)
}

func (c *Call) run(ctx context.Context) (any, error) {
	defer c.leaveLanes()
	for _, turn := range c.turns {
		select {
		case <-turn:
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if !c.tool.Has(Passive | Global) {
		use := c.Tree.Use
		if c.caller.grant.ReadOnly {
			use = c.Tree.Inspect
		}
		release, err := use(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	return c.tool.run(ctx, c, c.args)
}

// began tells watchers of the job or the cell that the call has started.
func (c *Call) began(p *hub.Process) {
	c.record.Process = p.ID
	c.record.Tree = c.Tree.Name
	c.Workspace.Announce(c.record)
}

func (c *Call) emit(ctx context.Context, event wire.Event) error {
	if c.sink == nil {
		return nil
	}
	return c.sink.Emit(ctx, event)
}

// conclude writes the call's line in the log and its entry in the history.
func (c *Call) conclude(result any, err error) wire.Answer {
	answer := wire.Answer{Result: result}
	outcome := cmp.Or(c.record.Status, "ok")
	if err != nil {
		answer = wire.Answer{Error: asError(err)}
		outcome = string(answer.Error.Code)
		c.record.Error = string(answer.Error.Code)
	}
	if c.quiet {
		return answer
	}
	elapsed := time.Since(time.Unix(0, c.record.StartedAt))
	if c.Workspace != nil && c.tool.Traits&(Passive|Reads) != Passive|Reads {
		c.record.DurationMS = elapsed.Milliseconds()
		c.record.Tree = fmt.Sprintf("%.64s", c.target.Tree)
		c.Workspace.Record(c.record, !c.tool.Has(keystroke))
	}
	c.log(outcome, elapsed, answer.Error)
	return answer
}

func (c *Call) log(outcome string, elapsed time.Duration, failure *wire.Error) {
	workspace := "-"
	level := slog.LevelInfo
	if c.Workspace != nil {
		workspace = c.Workspace.ID
	}
	metric := "other" // a skill, or a mistake
	if c.caller.table.byName[c.name] != nil {
		metric = c.name
	}
	c.caller.table.config.Observe(metric, outcome, elapsed)
	attrs := append(make([]slog.Attr, 0, 7), slog.String("tool", c.name[:min(len(c.name), 64)]), slog.String("workspace", workspace),
		slog.String("by", c.record.By), slog.Duration("duration", elapsed.Round(time.Microsecond)), slog.String("outcome", outcome))
	if c.record.ExitCode != nil {
		attrs = append(attrs, slog.Int("exit_code", *c.record.ExitCode))
	}
	if failure != nil && failure.Code == wire.Internal {
		attrs = append(attrs, slog.String("error", failure.Message))
		level = slog.LevelError
	}
	c.caller.table.config.Log.LogAttrs(context.Background(), level, "call", attrs...)
}

// asError gives any error its code.
func asError(err error) *wire.Error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return wire.Limit.Errorf("the call reached its time limit; give it less to do")
	case errors.Is(err, context.Canceled):
		return ErrDisconnected
	}
	return wire.ErrorOf(err)
}
