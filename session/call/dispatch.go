package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"sandhub/hub/auth"
	"sandhub/hub/events"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// The causes with which a transport ends a call's context. Only ErrCancelled ends a call that has a key.
var (
	ErrCancelled    = wire.Cancelled.Errorf("the call was cancelled")
	ErrDisconnected = wire.Cancelled.Errorf("the call was cancelled, since its connection closed")
	ErrRevoked      = wire.Unauthorized.Errorf("the token has expired, or has been revoked; ask for a new one")
)

// Sink takes a call's events, one at a time.
type Sink struct {
	// Emit may block, which slows the call.
	Emit events.Emit
	// Raw says that output travels as bytes, so a character may be split between two events.
	Raw bool
	// Afterwards, unless nil, takes work that can wait until the answer has been sent.
	Afterwards func(work func())
}

// Call is one call of a tool. The exported fields are for the tool.
type Call struct {
	Router *Router
	Grant  auth.Grant
	// Workspace and Tree are where it acts. They are nil for a Global tool, which may set Workspace for the history.
	Workspace *workspace.Workspace
	Tree      *workspace.Tree
	// Lease runs things in the tree. It is nil for a Global or a Passive tool.
	Lease *workspace.Lease
	// Sink is nil if the transport has no events.
	Sink *Sink
	// Record becomes the call's entry in the history.
	Record wire.Call

	// Prepare sets these.
	name, key   string
	target      wire.Target
	arguments   *arguments
	malformed   error
	turns       []chan struct{}
	leaveQueues func()
	quiet       bool
	route       Route
	// subscribed may be nil.
	subscribed func()

	// resolve sets these.
	tool          *Tool
	args          any
	anywhere      bool
	early         earlyAnswer
	keptArguments map[string]any

	record *events.Record
	// begun says that the history has the call, and keepsEvents that its key keeps the record in memory.
	begun, keepsEvents bool
	// seq is the number of the latest event.
	seq int
	// The tool sets these, through Streamed, KeepOutput and MarkSecret.
	afterEvents any
	output      *wire.Printed
	secret      bool

	// process is the id of the call's latest job or cell, or nil.
	process atomic.Pointer[string]
}

// Dispatch makes the call, and returns its answer after all its events. With a nil sink there are no
// events. When ctx ends, so does the call, with the cause as its error.
func (c *Call) Dispatch(ctx context.Context, sink *Sink) (answer wire.Answer) {
	c.Sink = sink
	if c.Router.Cluster == nil || c.malformed != nil {
		return c.Here(ctx)
	}
	c.stamp()
	defer c.recoverPanic(&answer)
	return c.Router.Cluster.Dispatch(ctx, c)
}

func (c *Call) stamp() {
	now := events.UniqueNow()
	c.Record = wire.Call{ID: events.IDOf(now), Tool: c.name, By: c.Grant.Name, StartedAt: now, Tree: fmt.Sprintf("%.64s", c.target.Tree), Running: true}
}

// Here makes the call on this hub.
func (c *Call) Here(ctx context.Context) (answer wire.Answer) {
	c.stamp()
	defer c.recoverPanic(&answer)
	err := c.resolve()
	c.record = events.NewRecord(c.share())
	if err != nil {
		c.leaveQueues()
		return c.finish(nil, err)
	}
	if c.key != "" && !c.tool.Has(Reads) {
		return c.Router.keys.runOnce(ctx, c)
	}
	return c.perform(ctx)
}

// recoverPanic turns a panic into the call's error.
func (c *Call) recoverPanic(answer *wire.Answer) {
	if cause := recover(); cause != nil {
		c.leaveQueues()
		c.record = cmp.Or(c.record, events.NewRecord(nil))
		c.Router.Log.Error("a call panicked", "tool", c.name, "panic", cause, "stack", string(debug.Stack()))
		*answer = c.finish(nil, fmt.Errorf("%s failed because of a bug in the hub, whose log has the details: %v", c.name, cause))
	}
}

// resolve finds the tool, the workspace and the tree, and checks the rights and the arguments.
func (c *Call) resolve() (err error) {
	w, noWorkspace := c.Router.Workspace(c.Grant, c.target.Workspace)
	if c.tool == nil {
		c.tool, err = c.Router.findTool(c.name, w)
		if err != nil {
			return err
		}
	}
	global := c.IsGlobal()
	if !global {
		c.Workspace = w
	}
	if err := cmp.Or(permit(c.Grant, c.tool), c.malformed); err != nil {
		return err
	}
	c.Record.Summary = strings.Clone(events.Summarize(events.Subject(c.arguments.fields)))
	c.anywhere = c.arguments.fields["anywhere"] == true
	c.early = earlyAnswerOf(c.arguments.fields)
	c.args, err = c.arguments.decode(c.tool)
	if err == nil { // a mistaken name could hide a secret
		c.keptArguments = c.tool.keptArguments(c.arguments.fields)
	}
	c.arguments = nil // a call can last long, and these can be large
	switch {
	case err != nil:
		return err
	case c.anywhere && c.Grant.ReadOnly:
		return wire.Forbidden.Errorf("a read-only token reads only the working directory; leave anywhere out, or ask for a token without read_only")
	case c.tool.Has(Live) && c.Sink == nil:
		return wire.Invalid.Errorf("%s answers in events, so it needs a call of its own on a WebSocket, at /v1/ws", c.name)
	case global:
		return nil
	case noWorkspace != nil:
		return noWorkspace
	}
	c.Tree, err = w.Tree(c.target.Tree)
	if err != nil {
		return err
	}
	return c.checkArguments()
}

func (c *Call) perform(ctx context.Context) wire.Answer {
	if c.early.after > 0 {
		return c.Router.lingering.perform(ctx, c)
	}
	return c.performWhole(ctx)
}

func (c *Call) performWhole(ctx context.Context) (answer wire.Answer) {
	defer c.recoverPanic(&answer)
	c.begin()
	result, err := c.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c.finish(result, err)
}

// run waits for the call's turn, wakes its workspace, and runs the tool.
func (c *Call) run(ctx context.Context) (_ any, err error) {
	defer c.leaveQueues()
	if err := c.awaitTurn(ctx); err != nil {
		return nil, err
	}
	if !c.tool.Has(Passive | Global) {
		c.Lease, err = c.Workspace.Use(ctx, c.Tree, c.wakeLevel())
		if err != nil {
			return nil, err
		}
		defer c.Lease.Release()
	}
	return c.tool.run(ctx, c, c.args)
}

func (c *Call) awaitTurn(ctx context.Context) error {
	for _, turn := range c.turns {
		select {
		case <-turn:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (c *Call) wakeLevel() workspace.Wake {
	switch {
	case c.Grant.ReadOnly:
		return workspace.WakeFiles
	case c.tool.Has(StartsNoProcess):
		return workspace.WakePaused
	}
	return workspace.WakeAll
}

// Subscribed lets the caller's later calls run. A tool with the trait Subscribes calls it once it will miss nothing.
func (c *Call) Subscribed() {
	c.leaveQueues()
	if c.subscribed != nil {
		c.subscribed()
	}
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
