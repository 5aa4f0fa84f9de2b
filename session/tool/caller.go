package tool

import (
	"cmp"
	"context"

	"sandhub/hub"
	"sandhub/hub/files"
	"sandhub/session/wire"
)

// Grant is what a token allows.
type Grant struct {
	ID, Name string
	// Workspace is the id of the one workspace that it covers. It is empty for the admin token.
	Workspace string
	ReadOnly  bool
	// Life, unless nil, ends when the token does.
	Life context.Context
	// Host is the name under which the client reached the hub.
	Host string
}

// AdminGrant is the grant of the admin token.
var AdminGrant = Grant{Name: "admin"}

// Caller is one client: its rights, its defaults, and the order of its calls.
type Caller struct {
	table    *Table
	grant    Grant
	defaults wire.Target
	lanes    lanes
}

// Caller returns a new client of the table.
func (t *Table) Caller(grant Grant, defaults wire.Target) *Caller {
	return &Caller{table: t, grant: grant, defaults: defaults}
}

// Prepare returns a call, which must be dispatched. It does not block, and fixes the call's place
// among those that feed the same target, so a transport calls it in the order of arrival.
func (c *Caller) Prepare(req wire.Request) *Call {
	call := &Call{caller: c, name: req.Tool, key: req.Key}
	call.arguments, call.malformed = parseArguments(req.Arguments)
	call.target = wire.Target{
		Workspace: cmp.Or(call.arguments.text("workspace"), c.defaults.Workspace, c.grant.Workspace, hub.DefaultWorkspace),
		Tree:      call.arguments.text("tree"),
	}
	// The session's tree is one of the session's workspace.
	if call.target.Tree == "" && c.defaults.Tree != "" && c.canonical(call.target.Workspace) == c.canonical(c.defaults.Workspace) {
		call.target.Tree = c.defaults.Tree
	}
	call.target.Tree = cmp.Or(call.target.Tree, hub.MainTree)

	c.joinLanes(call, req.ID != "")
	return call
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

// Files performs a file operation that is no tool, such as an upload, with the rights, the policy,
// the activity and the history of one. path is the file that it is about.
func (c *Caller) Files(ctx context.Context, traits Trait, path string, operation files.Call) wire.Answer {
	name := string(operation.Operation)
	call := c.prepareTyped(name, wire.Watch{Path: path})
	call.tool = define(name, traits, func(ctx context.Context, call *Call, _ wire.Watch) (any, error) {
		return operation.Result, call.files(ctx, call.Tree, operation)
	}, "")
	return call.Dispatch(ctx, nil)
}

// ForCleanup returns a caller with the same rights, which go on after the token's end. It is for
// ending what a session has started, and must take no call from the client.
func (c *Caller) ForCleanup() *Caller {
	grant := c.grant
	grant.Life = nil
	return c.table.Caller(grant, c.defaults)
}

// prepareTyped always means the built-in tool, whatever skill has its name.
func (c *Caller) prepareTyped(name string, args any) *Call {
	encoded, _ := wire.Marshal(args) // the types of package wire hold nothing that fails
	call := c.Prepare(wire.Request{Tool: name, Arguments: encoded})
	call.tool = c.table.byName[name]
	return call
}

// canonical returns a workspace's name, whichever way it is given.
func (c *Caller) canonical(ref string) string {
	if w, err := c.table.hub.Workspace(cmp.Or(ref, c.grant.Workspace, hub.DefaultWorkspace)); err == nil {
		return w.Name
	}
	return ref
}

// workspace finds a workspace that the caller may use. A scoped token is not told what others exist.
func (c *Caller) workspace(ref string) (*hub.Workspace, error) {
	w, err := c.table.hub.Workspace(ref)
	if own := c.grant.Workspace; own != "" && ref != own && (err != nil || w.ID != own) {
		return nil, wire.Forbidden.Errorf("this token is for the workspace %s alone; leave workspace out, or use the admin token", own)
	}
	return w, err
}

// permit is the one check of a tool's rights, for every route.
func (c *Caller) permit(tool *Tool) error {
	switch {
	case c.grant.Life != nil && c.grant.Life.Err() != nil:
		return ErrRevoked
	case tool.Has(Admin) && c.grant.Workspace != "":
		return wire.Forbidden.Errorf("%s needs the admin token", tool.Name)
	case c.grant.ReadOnly && (!tool.Has(Reads|delegates) || tool.Has(evaluates)):
		return wire.Forbidden.Errorf("this token is read-only, and %s can change things; ask for a token without read_only", tool.Name)
	}
	return nil
}
