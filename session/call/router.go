// Package call takes a call from any transport to its tool and its workspace. So validation, rights,
// order, keys, history and error codes are the same on all transports.
//
// A transport gets a Caller from the Router for each client. It calls Prepare for each request in the
// order of arrival, and then Dispatch, which may run concurrently.
package call

import (
	"log/slog"
	"slices"
	"time"

	"sandhub/hub"
	"sandhub/hub/auth"
	"sandhub/hub/events"
	"sandhub/hub/volume/container"
	"sandhub/hub/workspace"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

// Config configures a Router.
type Config struct {
	Hub *hub.Hub
	Log *slog.Logger
	// Tools are the built-in tools, and SkillTool makes a tool of a workspace's skill.
	Tools     []*Tool
	SkillTool func(wire.Skill) *Tool
	// Policy, Builder and Cluster may be nil.
	Cluster Cluster
	Policy  *guard.Policy
	Builder *container.Builder
	// PortURL returns the address of a workspace's port, for a client that reached the hub under a host name.
	PortURL func(workspaceID string, port int, reachedAs string) string
	// Observe is told of the end of every call. tool and outcome come from small, fixed sets.
	Observe func(tool, outcome string, took time.Duration)
}

// Router finds the tool and the workspace of each call. It is safe for concurrent use.
type Router struct {
	Config
	byName    map[string]*Tool
	keys      *keyedCalls
	lingering *lingeringCalls
	// adminShare is for the calls that act in no workspace.
	adminShare *events.Share
}

// NewRouter returns the router of a hub. Close it before the hub.
func NewRouter(config Config) *Router {
	r := &Router{Config: config, byName: map[string]*Tool{}, keys: newKeyedCalls(config.Hub.Keys, config.Log), lingering: newLingeringCalls()}
	r.adminShare = config.Hub.NewShare()
	for _, tool := range config.Tools {
		r.byName[tool.Name] = tool
	}
	return r
}

// Close ends the calls that have outlived their connections, and saves the answers of calls with a key.
func (r *Router) Close() {
	r.keys.close()
	r.lingering.close()
}

// IsBuiltIn reports whether a name is that of a built-in tool.
func (r *Router) IsBuiltIn(name string) bool { return r.byName[name] != nil }

// Workspace finds a workspace that a grant covers. It does not tell a scoped token which others exist.
func (r *Router) Workspace(grant auth.Grant, ref string) (*workspace.Workspace, error) {
	w, err := r.Hub.Workspace(ref)
	if grant.Covers(ref) || err == nil && grant.Covers(w.ID) {
		return w, err
	}
	return nil, ErrOtherWorkspace(grant)
}

// ErrOtherWorkspace returns the error for a workspace that a grant does not cover, whether it exists or not.
func ErrOtherWorkspace(grant auth.Grant) error {
	return wire.Forbidden.Errorf("this token is for the workspace %s alone; leave workspace out, or use the admin token", grant.Workspace)
}

// findTool returns the tool with a name. A skill wins over a built-in tool that a later release has added. w may be nil.
func (r *Router) findTool(name string, w *workspace.Workspace) (*Tool, error) {
	if w != nil {
		if skill, found := w.Skills.Find(name); found {
			return r.SkillTool(skill), nil
		}
	}
	tool := r.byName[name]
	if tool != nil && r.missingFlag(tool) != "" {
		return nil, wire.UnknownTool.Errorf("this hub does not offer %s; its operator can start it with %s", name, r.missingFlag(tool))
	}
	if tool != nil {
		return tool, nil
	}
	var names []string
	for _, tool := range r.Offered(auth.Admin, w) {
		names = append(names, tool.Name)
	}
	if near := nearest(name, names); near != "" {
		return nil, wire.UnknownTool.Errorf("no tool %.100q; did you mean %q?", name, near)
	}
	return nil, wire.UnknownTool.Errorf("no tool %.100q; the tool named tools lists them all", name)
}

// missingFlag returns "" if the hub offers a tool.
func (r *Router) missingFlag(tool *Tool) string {
	switch {
	case tool.Has(NeedsBuilder) && r.Builder == nil:
		return "--container-builds"
	case tool.Has(NeedsCluster) && r.Cluster == nil:
		return "--cluster"
	}
	return ""
}

// Offered returns the tools that a grant may call: the built-in ones, and unless w is nil, its skills.
func (r *Router) Offered(grant auth.Grant, w *workspace.Workspace) []*Tool {
	tools := slices.Clone(r.Tools)
	if w != nil {
		for _, skill := range w.Skills.List() {
			tools = slices.DeleteFunc(tools, func(tool *Tool) bool { return tool.Name == skill.Name })
			tools = append(tools, r.SkillTool(skill))
		}
	}
	return slices.DeleteFunc(tools, func(tool *Tool) bool { return r.missingFlag(tool) != "" || permit(grant, tool) != nil })
}

// permit is the one check of a tool's rights, for every route.
func permit(grant auth.Grant, tool *Tool) error {
	switch {
	case grant.Revoked():
		return ErrRevoked
	case tool.Has(Admin) && !grant.IsAdmin():
		return wire.Forbidden.Errorf("%s needs the admin token", tool.Name)
	case grant.ReadOnly && (!tool.Has(Reads|Delegates) || tool.Has(Evaluates)):
		return wire.Forbidden.Errorf("this token is read-only, and %s can change things; ask for a token without read_only", tool.Name)
	}
	return nil
}
