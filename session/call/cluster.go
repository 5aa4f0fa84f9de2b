package call

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"sandhub/hub/auth"
	"sandhub/hub/events"
	"sandhub/session/wire"
)

// Cluster joins a router to those of other hubs.
type Cluster interface {
	// Dispatch takes every call. It gives the call to Here, Elsewhere or Refuse.
	Dispatch(ctx context.Context, c *Call) wire.Answer
	// ClaimKey records that a call is about to run here. If another hub has had its key, it returns that call
	// instead. Otherwise the claim lasts until some time after finished is called.
	ClaimKey(ctx context.Context, key, call events.Digest, startedAt time.Time) (earlier *events.EarlierCall, finished func(), err error)
	// Watch is events.Feed.Watch for the activities of all hubs.
	Watch(ctx context.Context, kinds []string, registered func(), emit func(wire.Activity) error) error

	Nodes(ctx context.Context) []wire.Node
	Drain(ctx context.Context, args wire.NodeDrain, report func(wire.WorkspaceMove)) (wire.Drained, error)
	Recover(ctx context.Context, workspace string) (wire.Recovered, error)
}

// Envelope is all that another hub needs to make a call, apart from the caller's rights.
type Envelope struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"-"`
	Key       string          `json:"key,omitempty"`
	Target    wire.Target     `json:"target"`
	// BuiltIn says that no skill is meant, and Quiet is as in Caller.Quietly.
	BuiltIn bool `json:"built_in,omitempty"`
	Quiet   bool `json:"quiet,omitempty"`
	Route
}

// Route is how a caller's calls have come to this hub.
type Route struct {
	// Hops counts the hubs that have passed them on.
	Hops int `json:"hops,omitempty"`
	// Placed says that this hub has been chosen for those that act in no workspace.
	Placed bool `json:"placed,omitempty"`
	// Replays says that this hub has had their key.
	Replays bool `json:"replays,omitempty"`
	// OnlyCancels says that they must not run, but end the runs that have their keys.
	OnlyCancels bool `json:"only_cancels,omitempty"`
	// Inner says that they are the steps of a call that is running here.
	Inner bool `json:"-"`
}

// Routed returns the caller, whose calls then have a route.
func (c *Caller) Routed(route Route) *Caller {
	c.route = route
	return c
}

// Inner returns the caller for the steps of a tool that Delegates.
func (c *Call) Inner() *Caller {
	return c.Router.Caller(c.Grant, wire.Target{Workspace: c.Workspace.ID, Tree: c.Tree.Name}).Routed(Route{Inner: true})
}

// Receive prepares a call that another hub has sent. subscribed is called once a tool that Subscribes will miss nothing.
func (r *Router) Receive(grant auth.Grant, sent Envelope, subscribed func()) *Call {
	c := r.Caller(grant, sent.Target).Routed(sent.Route).Prepare(wire.Request{Tool: sent.Tool, Arguments: sent.Arguments, Key: sent.Key})
	c.quiet = sent.Quiet
	c.subscribed = subscribed
	if sent.BuiltIn {
		c.tool = r.byName[sent.Tool]
	}
	return c
}

// Envelope describes a call that has not been given to Here.
func (c *Call) Envelope() Envelope {
	return Envelope{Tool: c.name, Arguments: c.arguments.raw, Key: c.key, Target: c.target, BuiltIn: c.tool != nil, Quiet: c.quiet, Route: c.route}
}

// Has reports whether the call's tool has any of the traits. A skill has none.
func (c *Call) Has(traits Trait) bool {
	tool := cmp.Or(c.tool, c.Router.byName[c.name])
	return tool != nil && tool.Has(traits)
}

// IsGlobal reports whether a call that has not been given to Here acts in no workspace.
func (c *Call) IsGlobal() bool {
	return c.Has(Global) || c.Has(SpansHub) && c.arguments.fields["all"] == true
}

// IsPlaced reports whether a call that acts in no workspace is meant for this hub alone.
func (c *Call) IsPlaced() bool { return c.route.Placed }

// Argument returns a string argument of a call that has not been given to Here, or "".
func (c *Call) Argument(name string) string { return c.arguments.fields.Text(name) }

// Check returns the arguments of a built-in tool in their type, or nil if the call is going to be refused.
func (c *Call) Check() any {
	tool := c.Router.byName[c.name]
	arguments, malformed := parseArguments(c.arguments.raw)
	if tool == nil || malformed != nil || permit(c.Grant, tool) != nil {
		return nil
	}
	args, err := arguments.decode(tool)
	if err != nil {
		return nil
	}
	return args
}

// GlobalKey returns the digest of the key of a call that acts in no workspace.
func (c *Call) GlobalKey() events.Digest { return hashOf(c.Grant.ID, "", c.key) }

// CancelKey cancels the run in a workspace that has the call's key, if there is one.
func (c *Call) CancelKey(workspaceID string) {
	c.Router.keys.cancel(hashOf(c.Grant.ID, workspaceID, c.key))
}

// Refuse ends a call that no hub has made.
func (c *Call) Refuse(err error) wire.Answer {
	c.leaveQueues()
	c.record = events.NewRecord(nil)
	return c.finish(nil, err)
}

// AwaitTurn is for a call that goes to another hub, which does not know of the caller's earlier calls.
func (c *Call) AwaitTurn(ctx context.Context) error {
	if len(c.turns) == 0 {
		return nil
	}
	if after := earlyAnswerOf(c.arguments.fields).after; after > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, after, errStillQueued)
		defer cancel()
	}
	return c.awaitTurn(ctx)
}

// Ending is what a tool that Delegates needs to know of a step, beside its answer.
type Ending struct {
	ExitCode *int `json:"exit_code,omitempty"`
	Secret   bool `json:"secret,omitempty"`
}

// Ending returns that of a call that has answered. It is empty for one that may still be running.
func (c *Call) Ending(answer wire.Answer) Ending {
	if _, early := answer.Result.(wire.Unfinished); early || c.key != "" {
		return Ending{}
	}
	return Ending{ExitCode: c.Record.ExitCode, Secret: c.secret}
}

// Elsewhere ends a call with the answer that other hubs have given.
func (c *Call) Elsewhere(answer wire.Answer, ending Ending) wire.Answer {
	c.leaveQueues()
	c.Record.ExitCode = ending.ExitCode
	c.secret = ending.Secret
	return answer
}
