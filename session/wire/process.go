package wire

import (
	"encoding/json"
	"time"
)

// Target says where a tool acts.
type Target struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"a workspace's id or name; by default the session's"`
	Tree      string `json:"tree,omitempty" jsonschema:"a tree of that workspace; by default the session's, or main"`
}

// None is the result of a tool that has nothing to say.
type None struct{}

// Cmd is a bash script, or if Argv is not nil, a program with its arguments. In JSON it is a string or an array.
type Cmd struct {
	Script string
	Argv   []string
}

// MarshalJSON implements json.Marshaler.
func (c Cmd) MarshalJSON() ([]byte, error) {
	if c.Argv != nil {
		return Marshal(c.Argv)
	}
	return Marshal(c.Script)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Cmd) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, &c.Argv)
	}
	return json.Unmarshal(data, &c.Script)
}

// Form says how bytes are turned into a string.
type Form struct {
	Clean    bool   `json:"clean,omitempty" jsonschema:"give what a terminal would leave: no escape codes, and the last state of a progress line"`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"base64 gives the exact bytes"`
}

// OutputOptions shape the output of a job or a cell.
type OutputOptions struct {
	Stream   bool `json:"stream,omitempty" jsonschema:"send all output as events, uncut, and leave it out of the result"`
	MaxBytes int  `json:"max_bytes,omitempty" range:"1," jsonschema:"the most to keep of each stream, split 1 to 4 between head and tail; 512 KiB by default, and 4 MiB at most"`
	Head     *int `json:"head,omitempty" range:"0," jsonschema:"keep the first N lines"`
	Tail     *int `json:"tail,omitempty" range:"0," jsonschema:"keep the last N lines"`
	Quiet    bool `json:"quiet,omitempty" jsonschema:"drop the output of a success, and keep the last 20 lines of a failure"`
	Form
}

// Span is a range of byte offsets.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Printed is the output of a job or a cell.
type Printed struct {
	Stdout    string          `json:"stdout"`
	Stderr    string          `json:"stderr"`
	Truncated bool            `json:"truncated,omitempty"`
	ID        string          `json:"id,omitempty" jsonschema:"for the process_* tools; given when output was cut"`
	Cut       map[string]Span `json:"cut,omitempty" jsonschema:"the bytes missing from each stream, which process_output reads"`
}

// Exec is the arguments of exec.
type Exec struct {
	Cmd       Cmd               `json:"cmd" jsonschema:"a bash script, or an array to run without a shell"`
	Cwd       string            `json:"cwd,omitempty" holds:"path" jsonschema:"a directory in the tree"`
	Env       map[string]string `json:"env,omitempty" jsonschema:"more environment variables"`
	Stdin     string            `json:"stdin,omitempty" jsonschema:"text for its standard input, which ends there for a job"`
	StdinOpen bool              `json:"stdin_open,omitempty" jsonschema:"keep a job's input open for process_write; its id comes first, in the event started"`
	TimeoutMS int64             `json:"timeout_ms,omitempty" range:"1,31536000000" jsonschema:"for a job, 120000 by default and at most 600000; a detached process has no limit by default"`
	Merge     bool              `json:"merge,omitempty" jsonschema:"put stderr into stdout, in true order"`
	Detach    bool              `json:"detach,omitempty" jsonschema:"answer at once with the id of a process that lives on"`
	Restart   *bool             `json:"restart,omitempty" jsonschema:"start a detached process again after the workspace has stopped; true by default, unless pty"`
	Pty       bool              `json:"pty,omitempty" jsonschema:"run on a terminal; all output is then stdout"`
	Cols      int               `json:"cols,omitempty" range:"1,10000" default:"80" jsonschema:"the terminal's width"`
	Rows      int               `json:"rows,omitempty" range:"1,10000" default:"24" jsonschema:"the terminal's height"`
	Parse     string            `json:"parse,omitempty" enum:"json,jsonl,yaml" jsonschema:"also give stdout as data, in parsed"`
	Retry     *Retry            `json:"retry,omitempty" jsonschema:"run a job again if it fails; timeout_ms covers all attempts"`
	OutputOptions
	Target
}

// Retry says when a job runs again.
type Retry struct {
	Attempts  int   `json:"attempts" range:"1,1000" jsonschema:"the most runs in all"`
	DelayMS   int64 `json:"delay_ms,omitempty" range:"0,600000" jsonschema:"the pause between runs"`
	ExitCodes []int `json:"exit_codes,omitempty" jsonschema:"run again only after these; by default after any failure"`
}

// Ending is how a command ended.
type Ending struct {
	ExitCode int    `json:"exit_code" jsonschema:"128+N after signal N; -1 at the time limit"`
	Signal   string `json:"signal,omitempty" jsonschema:"the signal that killed it, such as KILL"`
	TimedOut bool   `json:"timed_out"`
	OOM      bool   `json:"oom,omitempty" jsonschema:"it was killed for lack of memory"`
}

// Ran is the result of exec. For a detached process, it has only the ID.
type Ran struct {
	Ending
	Success bool `json:"success"`
	Printed
	DurationMS int64           `json:"duration_ms"`
	Parsed     json.RawMessage `json:"parsed,omitempty"`
	ParseError string          `json:"parse_error,omitempty"`
	Attempts   int             `json:"attempts,omitempty"`
}

// Detached is what exec sends for a detached process.
type Detached struct {
	ID string `json:"id"`
}

// ProcessRef names a process.
type ProcessRef struct {
	ID string `json:"id" jsonschema:"a process, a job or a cell, such as p1"`
	Target
}

// Offsets holds a reader's place in both streams.
type Offsets struct {
	Since    *int64 `json:"since,omitempty" range:"0," jsonschema:"the offset in stdout to start from"`
	SinceErr *int64 `json:"since_err,omitempty" range:"0," jsonschema:"the offset in stderr to start from"`
}

// ProcessOutput is the arguments of process_output.
type ProcessOutput struct {
	ProcessRef
	Offsets
	WaitMS   int64 `json:"wait_ms,omitempty" range:"0,600000" jsonschema:"how long to wait if there is nothing new"`
	MaxBytes int   `json:"max_bytes,omitempty" range:"1," default:"524288" jsonschema:"the most to give of each stream"`
	Form
}

// State says whether a process runs, or else how it ended.
type State struct {
	Running  bool   `json:"running"`
	ExitCode *int   `json:"exit_code,omitempty" jsonschema:"once it has ended"`
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	OOM      bool   `json:"oom,omitempty"`
}

// NewOutput is the result of process_output.
type NewOutput struct {
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
	Next       int64  `json:"next" jsonschema:"the since of the next call"`
	NextErr    int64  `json:"next_err"`
	Dropped    int64  `json:"dropped" jsonschema:"bytes after since that are no longer kept"`
	DroppedErr int64  `json:"dropped_err"`
	State
}

// ProcessAttach is the arguments of process_attach.
type ProcessAttach struct {
	ProcessRef
	Offsets
	Form
}

// ProcessWrite is the arguments of process_write.
type ProcessWrite struct {
	ProcessRef
	Data     string `json:"data" jsonschema:"text for its standard input"`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"how data is encoded"`
}

// Written is the result of process_write.
type Written struct {
	Written int `json:"written" jsonschema:"bytes"`
}

// ProcessWait is the arguments of process_wait.
type ProcessWait struct {
	ProcessRef
	TimeoutMS *int64 `json:"timeout_ms,omitempty" range:"0,600000" hint:"call again to wait longer" jsonschema:"30000 by default"`
	Pattern   string `json:"pattern,omitempty" jsonschema:"a regular expression (RE2) to wait for, in the output of this run or after since; ^ and $ match at lines"`
	Port      int    `json:"port,omitempty" range:"1,65535" jsonschema:"a TCP port to wait for, until it accepts connections"`
	Offsets
}

// Waited is the result of process_wait.
type Waited struct {
	Reason string `json:"reason" jsonschema:"exit, pattern, port or timeout"`
	State
}

// ProcessKill is the arguments of process_kill.
type ProcessKill struct {
	ProcessRef
	Signal string `json:"signal,omitempty" jsonschema:"a signal for its process group, such as INT; by default it and all its descendants get TERM, then KILL after 2 s"`
}

// ProcessResize is the arguments of process_resize.
type ProcessResize struct {
	ProcessRef
	Cols int `json:"cols" range:"1,10000" jsonschema:"the terminal's width"`
	Rows int `json:"rows" range:"1,10000" jsonschema:"the terminal's height"`
}

// Process describes a detached process.
type Process struct {
	ID  string `json:"id"`
	Cmd Cmd    `json:"cmd" jsonschema:"its first 2 KiB"`
	State
	StartedAt time.Time `json:"started_at"`
	Restarts  int       `json:"restarts"`
	Pty       bool      `json:"pty"`
	Tree      string    `json:"tree"`
}

// Processes is the result of process_list.
type Processes struct {
	Processes []Process `json:"processes"`
}

// ProcessScreen is the arguments of process_screen.
type ProcessScreen struct {
	ProcessRef
	Redraw bool `json:"redraw,omitempty" jsonschema:"also give the escape codes that draw this screen on a new terminal"`
}

// Cursor is a place on a screen, counted from 0.
type Cursor struct {
	Row int `json:"row"`
	Col int `json:"col"`
}

// Screen is the result of process_screen.
type Screen struct {
	Text   string `json:"text"`
	Cursor Cursor `json:"cursor" jsonschema:"counted from 0"`
	Cols   int    `json:"cols"`
	Rows   int    `json:"rows"`
	Redraw string `json:"redraw,omitempty"`
	Next   int64  `json:"next" jsonschema:"the offset in stdout that the screen stands at"`
}

// Process returns the id.
func (r ProcessRef) Process() string { return r.ID }
