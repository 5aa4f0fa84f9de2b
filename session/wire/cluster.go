package wire

import "time"

// Node describes a hub of a cluster.
type Node struct {
	Name       string `json:"name"`
	URL        string `json:"url" jsonschema:"where the other nodes reach it"`
	State      string `json:"state" jsonschema:"up, draining or down"`
	Version    string `json:"version"`
	Workspaces int    `json:"workspaces"`
	Running    int    `json:"running"`
	Unsaved    int    `json:"unsaved" jsonschema:"how many of its workspaces cannot wake elsewhere while it is down"`
	Room       int    `json:"room" jsonschema:"about how many more workspaces could run on it"`
}

// Nodes is the result of node_list.
type Nodes struct {
	Nodes []Node `json:"nodes"`
}

// NodeDrain is the arguments of node_drain.
type NodeDrain struct {
	Node    string `json:"node,omitempty" jsonschema:"the node's name; by default the one that was called"`
	GraceMS int64  `json:"grace_ms,omitempty" default:"10000" range:"1,3600000" jsonschema:"how long the calls in a workspace may go on before its move ends them"`
	Undo    bool   `json:"undo,omitempty" jsonschema:"move nothing, and let the node take workspaces again"`
}

// WorkspaceMove is the event of node_drain for one workspace.
type WorkspaceMove struct {
	Workspace string `json:"workspace" jsonschema:"the workspace's id"`
	Name      string `json:"name"`
	To        string `json:"to,omitempty" jsonschema:"the node that has it now"`
	Problem   string `json:"problem,omitempty" jsonschema:"why it has stayed"`
	Left      int    `json:"left" jsonschema:"how many are still to move"`
}

// Drained is the result of node_drain.
type Drained struct {
	Node   string          `json:"node"`
	Moved  int             `json:"moved"`
	Stayed []WorkspaceMove `json:"stayed"`
}

// WorkspaceRecover is the arguments of workspace_recover.
type WorkspaceRecover struct {
	Workspace string `json:"workspace" jsonschema:"the id or name of the workspace; there is no default"`
}

// Recovered is the result of workspace_recover.
type Recovered struct {
	Node    string     `json:"node" jsonschema:"the node that has it now"`
	SavedAt *time.Time `json:"saved_at,omitempty" jsonschema:"the time of the save that it has gone back to; left out if it had none, and has started afresh"`
}
