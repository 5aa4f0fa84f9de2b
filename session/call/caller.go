package call

import (
	"cmp"
	"context"

	"sandhub/hub"
	"sandhub/hub/auth"
	"sandhub/hub/files"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// Caller is one client: its rights, its default workspace and tree, and the order of its calls.
type Caller struct {
	router   *Router
	grant    auth.Grant
	defaults wire.Target
	route    Route
	queues   queues
}

// Caller returns a new client of the router.
func (r *Router) Caller(grant auth.Grant, defaults wire.Target) *Caller {
	return &Caller{router: r, grant: grant, defaults: defaults}
}

// Prepare returns a call, which must be dispatched. It fixes the call's place in its queues, so a
// transport calls it in the order of arrival. It does not block.
func (c *Caller) Prepare(request wire.Request) *Call {
	call := &Call{Router: c.router, Grant: c.grant, name: request.Tool, key: request.Key, route: c.route}
	call.arguments, call.malformed = parseArguments(request.Arguments)
	call.target = c.targetOf(call.arguments.fields)

	var names []string
	tool := c.router.byName[request.Tool]
	if tool != nil && tool.order != nil {
		for _, name := range tool.order(call.arguments.fields, call.target.Tree) {
			names = append(names, c.workspaceName(call.target.Workspace)+"\x00"+name)
		}
	}
	// A request without an id runs after all earlier ones. That can take long, so no later call waits for it to subscribe.
	subscribes := tool != nil && tool.Has(Subscribes) && request.ID != ""
	call.turns, call.leaveQueues = c.queues.join(names, subscribes)
	return call
}

func (c *Caller) targetOf(fields Fields) wire.Target {
	target := wire.Target{
		Workspace: cmp.Or(fields.Text("workspace"), c.defaults.Workspace, c.grant.Workspace, hub.DefaultWorkspace),
		Tree:      fields.Text("tree"),
	}
	// The session's tree applies only in the session's workspace.
	if target.Tree == "" && c.defaults.Tree != "" && c.workspaceName(target.Workspace) == c.workspaceName(c.defaults.Workspace) {
		target.Tree = c.defaults.Tree
	}
	target.Tree = cmp.Or(target.Tree, workspace.MainTree)
	return target
}

// workspaceName returns a workspace's name, whether ref is that, its id or empty.
func (c *Caller) workspaceName(ref string) string {
	if _, name, found := c.router.Hub.Identify(cmp.Or(ref, c.grant.Workspace, hub.DefaultWorkspace)); found {
		return name
	}
	return ref
}

// Call makes one call with typed arguments. sink may be nil.
func (c *Caller) Call(ctx context.Context, name string, args any, sink *Sink) wire.Answer {
	return c.prepareTyped(name, args).Dispatch(ctx, sink)
}

// Quietly is Call for the small steps of one piece of work, such as the keys typed on a terminal.
// They are in neither the log nor the history.
func (c *Caller) Quietly(ctx context.Context, name string, args any) wire.Answer {
	call := c.prepareTyped(name, args)
	call.quiet = true
	return call.Dispatch(ctx, nil)
}

// Files performs a file operation that is not a tool, such as an upload. Rights, policy, activity and
// history apply to it as to a tool. path is the file that it is about. In a cluster, the request must have come to the workspace's hub.
func (c *Caller) Files(ctx context.Context, traits Trait, path string, operation files.Call) wire.Answer {
	name := string(operation.Operation)
	call := c.prepareTyped(name, wire.Watch{Path: path, Reach: wire.Reach{Anywhere: operation.Anywhere}})
	call.tool = Define(name, traits, func(ctx context.Context, call *Call, _ wire.Watch) (any, error) {
		return operation.Result, call.Files(ctx, call.Lease, operation)
	}, "")
	return call.Here(ctx)
}

// ForCleanup returns a caller with the same rights, which keeps them after the token has ended. It is
// for ending what a session has started, and must take no call from the client.
func (c *Caller) ForCleanup() *Caller {
	grant := c.grant
	grant.Life = nil
	return c.router.Caller(grant, c.defaults)
}

// prepareTyped always means the built-in tool, even if a skill has its name.
func (c *Caller) prepareTyped(name string, args any) *Call {
	encoded, _ := wire.Marshal(args) // the types of package wire hold nothing that fails
	call := c.Prepare(wire.Request{Tool: name, Arguments: encoded})
	call.tool = c.router.byName[name]
	return call
}
