package wire

import (
	"encoding/json"
	"strings"
	"time"
)

// Settings are the options of a workspace that can be changed after it is created.
type Settings struct {
	Env           map[string]string `json:"env,omitempty" holds:"secret" jsonschema:"environment variables for every command; an update replaces them all"`
	IdleTimeoutMS *int64            `json:"idle_timeout_ms,omitempty" range:"0,31536000000" jsonschema:"pause after this long without activity; 0 means never"`
	Network       *Network          `json:"network,omitempty" jsonschema:"none, public (the internet, through the hub's proxy), host (no isolation), or a list of allowed hosts such as *.example.com"`
	NetworkFilter *NetworkFilter    `json:"network_filter,omitempty" jsonschema:"what to refuse although network allows it; {} removes the filter"`
	Limits        *Limits           `json:"limits,omitempty" jsonschema:"limits on the total of all the workspace's commands; a limit that is left out does not change"`
	Labels        map[string]string `json:"labels,omitzero" jsonschema:"your own names and values, by which workspace_list finds it; an update replaces them all"`
	DeleteAfterMS *int64            `json:"delete_after_ms,omitempty" range:"0,315360000000" jsonschema:"delete the workspace after this long without activity; 0, the default, means never"`
	Secrets       map[string]Secret `json:"secrets,omitzero" holds:"secret" jsonschema:"keys that commands can use but not see, by the names of their variables; an update replaces them all"`
}

// Secret is a value for which commands get a placeholder.
type Secret struct {
	Value string   `json:"value" jsonschema:"what the proxy puts in place of the placeholder, in the headers of HTTPS requests"`
	Hosts []string `json:"hosts" range:"1,100" jsonschema:"the only hosts that get the value, such as api.example.com or *.example.com; the port is 443 unless one is given"`
}

// WorkspaceCreate is the arguments of workspace_create.
type WorkspaceCreate struct {
	Name     string   `json:"name,omitempty" jsonschema:"a name to use in place of the id"`
	Dir      string   `json:"dir,omitempty" jsonschema:"an existing directory on the hub's host to work in; deleting the workspace does not remove it"`
	From     string   `json:"from,omitempty" jsonschema:"a workspace whose files, home, skills and settings to copy; env goes on top of its own"`
	Image    string   `json:"image,omitempty" jsonschema:"an image to use as the system, in which commands are root: a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH"`
	Snapshot string   `json:"snapshot,omitempty" jsonschema:"the id or name of a snapshot to branch from; the given settings go on top of its own"`
	Workdir  string   `json:"workdir,omitempty" jsonschema:"where commands see the files; by default the image's working directory, or /workspace"`
	User     string   `json:"user,omitempty" jsonschema:"the name of the commands' user, whose home is /home/NAME and may be the workdir; on an image it sets only the home"`
	Mounts   []string `json:"mounts,omitempty" range:"0,64" jsonschema:"paths of the hub's host to show at the same paths, read-only"`
	Settings
}

// WorkspaceUpdate is the arguments of workspace_update.
type WorkspaceUpdate struct {
	Settings
	KeepEnv     []string `json:"keep_env,omitempty" jsonschema:"variables that keep their present values when env replaces the others"`
	KeepSecrets []string `json:"keep_secrets,omitempty" jsonschema:"secrets that stay as they are when secrets replaces the others"`
	Target
}

// WorkspaceDelete is the arguments of workspace_delete.
type WorkspaceDelete struct {
	Workspace string `json:"workspace" jsonschema:"the id or name of the workspace to delete; there is no default"`
}

// Workspace describes a workspace.
type Workspace struct {
	ID            string              `json:"id"`
	Name          string              `json:"name"`
	State         string              `json:"state" jsonschema:"running or stopped"`
	Paused        bool                `json:"paused" jsonschema:"the workspace is stopped, but its memory is kept, so the next call finds everything as it was"`
	Node          string              `json:"node,omitempty" jsonschema:"in a cluster, the name of the node that has it"`
	Dir           string              `json:"dir" jsonschema:"the working directory, as commands see it"`
	HostDir       string              `json:"host_dir,omitempty" jsonschema:"the host directory that the workspace was created on"`
	Image         string              `json:"image,omitempty" jsonschema:"the image that is its system"`
	Snapshot      string              `json:"snapshot,omitempty" jsonschema:"the id of the snapshot that it was branched from"`
	Mounts        []string            `json:"mounts,omitempty"`
	Sandbox       string              `json:"sandbox" jsonschema:"the sandbox backend in use"`
	CreatedAt     time.Time           `json:"created_at"`
	LastActiveAt  time.Time           `json:"last_active_at" jsonschema:"the end of its latest activity; now, while it has any"`
	IdleTimeoutMS int64               `json:"idle_timeout_ms"`
	DeleteAfterMS int64               `json:"delete_after_ms" jsonschema:"0 is never"`
	Labels        map[string]string   `json:"labels"`
	SecretHosts   map[string][]string `json:"secret_hosts,omitempty" jsonschema:"the hosts of each secret; no answer has the values"`
	EnvNames      []string            `json:"env_names,omitempty" jsonschema:"the names in its env; no answer has the values"`
	Network       Network             `json:"network"`
	NetworkFilter *NetworkFilter      `json:"network_filter,omitempty"`
	Limits        Limits              `json:"limits" jsonschema:"0 is no limit"`
	Usage         Usage               `json:"usage"`
	Unenforced    []string            `json:"unenforced" jsonschema:"what the sandbox does not enforce on this host, one sentence per item"`
}

// WorkspaceFilter is the arguments of workspace_list.
type WorkspaceFilter struct {
	Labels map[string]string `json:"labels,omitempty" jsonschema:"only workspaces that have all these labels"`
	State  string            `json:"state,omitempty" enum:"running,stopped,paused" jsonschema:"only workspaces in this state; those that are paused are also stopped"`
	Search string            `json:"search,omitempty" jsonschema:"only workspaces whose name, id or a label's value contains this text, in any case"`
	Limit  int               `json:"limit,omitempty" range:"1," jsonschema:"return at most this many; by default all that fit in one message"`
	After  string            `json:"after,omitempty" jsonschema:"to get the following page, pass the value of next from the previous result"`
}

// Matches reports whether the filter lets a workspace through. It leaves pages to the caller.
func (f WorkspaceFilter) Matches(w Workspace) bool {
	for name, wanted := range f.Labels {
		if value, isSet := w.Labels[name]; !isSet || value != wanted {
			return false
		}
	}
	if f.State != "" && f.State != w.State && (f.State != "paused" || !w.Paused) {
		return false
	}
	search := strings.ToLower(f.Search)
	found := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	for _, value := range w.Labels {
		if found(value) {
			return true
		}
	}
	return found(w.Name) || found(w.ID)
}

// Workspaces is the result of workspace_list.
type Workspaces struct {
	Workspaces []Workspace `json:"workspaces"`
	Next       string      `json:"next,omitempty" jsonschema:"set if there are more; pass it as after to get the following page"`
}

// TreeCreate is the arguments of tree_create.
type TreeCreate struct {
	Name string `json:"name" jsonschema:"the new tree's name"`
	From string `json:"from,omitempty" default:"main" jsonschema:"the tree whose files and home to copy"`
	Target
}

// Named is the arguments of the tools that take only a tree's or a skill's name.
type Named struct {
	Name string `json:"name" jsonschema:"the name of the tree or the skill"`
	Target
}

// Tree describes a tree.
type Tree struct {
	Name      string    `json:"name"`
	From      string    `json:"from,omitempty"`
	Dir       string    `json:"dir"`
	CreatedAt time.Time `json:"created_at"`
}

// Trees is the result of tree_list.
type Trees struct {
	Trees []Tree `json:"trees"`
}

// TreeDiff is the result of tree_diff.
type TreeDiff struct {
	Diff      string `json:"diff" jsonschema:"a patch that git apply accepts, of up to 2 MiB"`
	Truncated bool   `json:"truncated" jsonschema:"some changed files are left out of the diff entirely; skipped names them"`
	Skips
}

// History is the arguments of history.
type History struct {
	Limit  int    `json:"limit,omitempty" range:"1,10000" default:"100" jsonschema:"return at most this many calls"`
	Before string `json:"before,omitempty" jsonschema:"only calls that started before this time; to get older calls, pass the last started_at"`
	Tool   string `json:"tool,omitempty" jsonschema:"only calls of this tool"`
	Search string `json:"search,omitempty" jsonschema:"only calls whose command, code or path contains this text"`
	By     string `json:"by,omitempty" jsonschema:"only calls of the token with this name"`
	Failed bool   `json:"failed,omitempty" jsonschema:"only calls that ended with an error, or with an exit code other than 0"`
	Target
}

// EventFilter is the arguments of events.
type EventFilter struct {
	All   bool     `json:"all,omitempty" jsonschema:"watch every workspace of the hub; it needs the admin token"`
	Kinds []string `json:"kinds,omitempty" jsonschema:"only activities of these kinds, such as workspace"`
	Target
}

// Calls is the result of history.
type Calls struct {
	Calls     []Call `json:"calls"`
	Truncated bool   `json:"truncated,omitempty" jsonschema:"more calls did not fit in one message; use before to get them"`
}

// Batch is the arguments of batch.
type Batch struct {
	Calls     []BatchCall `json:"calls" range:"1,1000" jsonschema:"the calls to make, in order"`
	KeepGoing bool        `json:"keep_going,omitempty" jsonschema:"continue after an error or a failed command"`
	Target
}

// BatchCall is one call of a batch.
type BatchCall struct {
	Tool      string          `json:"tool" jsonschema:"the tool's name"`
	Arguments json.RawMessage `json:"arguments,omitempty" jsonschema:"its arguments"`
}

// Answers is the result of batch.
type Answers struct {
	Answers []Answer `json:"answers"`
}

// Skill is a saved command.
type Skill struct {
	Name        string            `json:"name" jsonschema:"the new tool's name: lower-case letters, digits, _ and -"`
	Description string            `json:"description" jsonschema:"what the skill does, to help a caller choose among tools"`
	Cmd         string            `json:"cmd" jsonschema:"a bash script; arguments reach it as environment variables"`
	Params      map[string]string `json:"params,omitempty" jsonschema:"maps each argument's lower-case name to its description"`
}

// SkillSave is the arguments of skill_save.
type SkillSave struct {
	Skill
	Target
}

// Skills is the result of skill_list.
type Skills struct {
	Skills []Skill `json:"skills"`
}

// Tool describes a tool.
type Tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"input_schema"`
	OutputSchema json.RawMessage `json:"output_schema"`
	ReadOnly     bool            `json:"read_only"`
}

// Tools is the result of tools.
type Tools struct {
	Tools []Tool `json:"tools"`
}
