package wire

import (
	"encoding/json"
	"time"
)

// Target says where a tool acts.
type Target struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"a workspace's id or name; by default the session's workspace"`
	Tree      string `json:"tree,omitempty" jsonschema:"a tree of that workspace; by default the session's tree, or main"`
}

// None is the result of a tool that returns nothing.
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
	Clean    bool   `json:"clean,omitempty" jsonschema:"return the text as a terminal would show it: no escape codes, and only the last state of a progress line"`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"base64 returns the exact bytes"`
}

// OutputOptions shape the output of a job or a cell.
type OutputOptions struct {
	Stream     bool `json:"stream,omitempty" jsonschema:"send all output as events, uncut, and leave it out of the result"`
	KeepOutput bool `json:"keep_output,omitempty" jsonschema:"with stream, have the output in the result too"`
	MaxBytes   int  `json:"max_bytes,omitempty" range:"1," jsonschema:"keep at most this many bytes of each stream: a fifth from the start, and the rest from the end; 512 KiB by default, 4 MiB at most"`
	Head       *int `json:"head,omitempty" range:"0," jsonschema:"keep the first N lines"`
	Tail       *int `json:"tail,omitempty" range:"0," jsonschema:"keep the last N lines"`
	Quiet      bool `json:"quiet,omitempty" jsonschema:"return no output on success, and the last 20 lines on failure"`
	Form
}

// Early lets a call answer before its command has ended.
type Early struct {
	AnswerAfterMS int64 `json:"answer_after_ms,omitempty" range:"1,600000" jsonschema:"if the command still runs after this long, answer with running, its id and its output so far, and let it go on; process_wait gives the rest"`
}

// AnswersEarly marks the arguments that include Early.
func (Early) AnswersEarly() {}

// Recent is the end of a process's output.
type Recent struct {
	Stdout  string `json:"stdout"`
	Stderr  string `json:"stderr"`
	Next    int64  `json:"next" jsonschema:"the stdout offset to pass as since in the next call"`
	NextErr int64  `json:"next_err"`
	Omitted int64  `json:"omitted,omitempty" jsonschema:"how many earlier bytes are left out; process_output reads them"`
}

// Unfinished is the result of any call that has answered early.
type Unfinished struct {
	Running bool   `json:"running"`
	ID      string `json:"id"`
	Recent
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
	Running   bool            `json:"running,omitempty" jsonschema:"answer_after_ms has passed; the result then has only id, stdout, stderr, next and next_err"`
	Truncated bool            `json:"truncated,omitempty"`
	ID        string          `json:"id,omitempty" jsonschema:"the id to pass to the process_* tools; set when output was cut"`
	Cut       map[string]Span `json:"cut,omitempty" jsonschema:"the range of bytes cut from each stream; read them with process_output"`
}

// Exec is the arguments of exec.
type Exec struct {
	Cmd           Cmd               `json:"cmd" jsonschema:"a bash script, or an array to run without a shell"`
	Cwd           string            `json:"cwd,omitempty" holds:"path" jsonschema:"the working directory, inside the tree"`
	Anywhere      bool              `json:"anywhere,omitempty" jsonschema:"also allow a cwd outside the tree, such as /tmp"`
	Profile       bool              `json:"profile,omitempty" jsonschema:"read /etc/profile.d and ~/.profile before a script, as a login shell does"`
	WaitForOutput bool              `json:"wait_for_output,omitempty" jsonschema:"after the command exits, also wait until what it has left in the background has closed its output"`
	Announce      bool              `json:"announce,omitempty" jsonschema:"send the event started, with a job's id and pid"`
	Untimed       bool              `json:"untimed,omitempty" jsonschema:"let a job run until it ends or is cancelled, in place of timeout_ms"`
	Env           map[string]string `json:"env,omitempty" holds:"secret" jsonschema:"extra environment variables"`
	Stdin         string            `json:"stdin,omitempty" holds:"secret" jsonschema:"text for standard input; a job's input is closed after it"`
	StdinOpen     bool              `json:"stdin_open,omitempty" jsonschema:"keep a job's input open for process_write; the first event, started, gives the job's id"`
	TimeoutMS     int64             `json:"timeout_ms,omitempty" range:"1,31536000000" jsonschema:"the time limit: for a job, 120000 by default and at most 600000; for a detached process, none by default"`
	Merge         bool              `json:"merge,omitempty" jsonschema:"merge stderr into stdout, in the order written"`
	Detach        bool              `json:"detach,omitempty" jsonschema:"run in the background, and return the process's id at once"`
	Restart       *bool             `json:"restart,omitempty" jsonschema:"start a detached process again after a full stop of its workspace (a pause does not end it); true by default, unless pty is set"`
	KeepAwake     bool              `json:"keep_awake,omitempty" jsonschema:"count a detached process as activity, so that the workspace is not paused while it works"`
	Pty           bool              `json:"pty,omitempty" jsonschema:"run on a terminal; all output is then stdout"`
	Cols          int               `json:"cols,omitempty" range:"1,10000" default:"80" jsonschema:"the terminal's width"`
	Rows          int               `json:"rows,omitempty" range:"1,10000" default:"24" jsonschema:"the terminal's height"`
	Parse         string            `json:"parse,omitempty" enum:"json,jsonl,yaml" jsonschema:"parse stdout in this format, and also return it as data in parsed"`
	Retry         *Retry            `json:"retry,omitempty" jsonschema:"run a job again if it fails; timeout_ms covers all attempts"`
	OutputOptions
	Early
	Target
}

// Retry says when a job runs again.
type Retry struct {
	Attempts  int   `json:"attempts" range:"1,1000" jsonschema:"run at most this many times in total"`
	DelayMS   int64 `json:"delay_ms,omitempty" range:"0,600000" jsonschema:"the pause between runs"`
	ExitCodes []int `json:"exit_codes,omitempty" jsonschema:"retry only after these exit codes; by default after any failure"`
}

// Ending is how a command ended.
type Ending struct {
	ExitCode int    `json:"exit_code" jsonschema:"128+N if signal N killed it; -1 if it timed out"`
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
	ID string `json:"id" jsonschema:"the id of a process, a job or a cell, such as p1"`
	Target
}

// Offsets holds a reader's position in both streams.
type Offsets struct {
	Since    *int64 `json:"since,omitempty" range:"0," jsonschema:"the offset in stdout to start from"`
	SinceErr *int64 `json:"since_err,omitempty" range:"0," jsonschema:"the offset in stderr to start from"`
}

// ProcessOutput is the arguments of process_output.
type ProcessOutput struct {
	ProcessRef
	Offsets
	WaitMS   int64 `json:"wait_ms,omitempty" range:"0,600000" jsonschema:"how long to wait if there is no new output"`
	MaxBytes int   `json:"max_bytes,omitempty" range:"1," default:"524288" jsonschema:"return at most this many bytes of each stream"`
	Form
}

// State says whether a process runs, or else how it ended.
type State struct {
	Running  bool   `json:"running"`
	ExitCode *int   `json:"exit_code,omitempty" jsonschema:"set once the process has ended"`
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
	OOM      bool   `json:"oom,omitempty"`
}

// NewOutput is the result of process_output.
type NewOutput struct {
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
	Next       int64  `json:"next" jsonschema:"the stdout offset to pass as since in the next call"`
	NextErr    int64  `json:"next_err"`
	Dropped    int64  `json:"dropped" jsonschema:"how many bytes of stdout after since are no longer kept"`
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
	Data     string `json:"data" holds:"secret" jsonschema:"text for its standard input"`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"how data is encoded"`
}

// Written is the result of process_write.
type Written struct {
	Written int `json:"written" jsonschema:"how many bytes were written"`
}

// ProcessWait is the arguments of process_wait.
type ProcessWait struct {
	ProcessRef
	TimeoutMS *int64 `json:"timeout_ms,omitempty" range:"0,600000" hint:"call again to wait longer" jsonschema:"how long to wait; 30000 by default"`
	Pattern   string `json:"pattern,omitempty" jsonschema:"wait until output matches this regular expression (RE2); the search starts at since, or else at the process's latest start; ^ and $ match on each line"`
	Port      int    `json:"port,omitempty" range:"1,65535" jsonschema:"wait until this TCP port accepts connections"`
	MaxBytes  int    `json:"max_bytes,omitempty" range:"1," jsonschema:"also return up to this many of the last bytes of each stream that were waited for, at most 1 MiB"`
	Clean     bool   `json:"clean,omitempty" jsonschema:"return that text as a terminal would show it"`
	Offsets
}

// Waited is the result of process_wait.
type Waited struct {
	Reason string `json:"reason" jsonschema:"exit, pattern, port or timeout"`
	State
	Output *Recent `json:"output,omitempty" jsonschema:"set with max_bytes"`
	Cell   *Cell   `json:"cell,omitempty" jsonschema:"the result, without the streams, of a cell that has ended after its call answered"`
}

// ProcessKill is the arguments of process_kill.
type ProcessKill struct {
	ProcessRef
	Signal string `json:"signal,omitempty" jsonschema:"a signal to send to the process group, such as INT; by default the process and all its descendants get TERM, then KILL after 2 s"`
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
	Cmd Cmd    `json:"cmd" jsonschema:"the first 2 KiB of the command"`
	State
	StartedAt   time.Time `json:"started_at"`
	Restarts    int       `json:"restarts"`
	Pty         bool      `json:"pty"`
	KeepAwake   bool      `json:"keep_awake,omitempty"`
	Tree        string    `json:"tree"`
	Foreground  string    `json:"foreground,omitempty" jsonschema:"the name of the program to which a shell has given its terminal"`
	HasChildren bool      `json:"has_children,omitempty" jsonschema:"the program on the terminal has started another, which has not ended"`
}

// Processes is the result of process_list.
type Processes struct {
	Processes []Process `json:"processes"`
}

// ProcessScreen is the arguments of process_screen.
type ProcessScreen struct {
	ProcessRef
	Redraw bool `json:"redraw,omitempty" jsonschema:"also return the escape codes that draw this screen on a new terminal"`
}

// Cursor is a position on a screen, counted from 0.
type Cursor struct {
	Row int `json:"row"`
	Col int `json:"col"`
}

// Screen is the result of process_screen.
type Screen struct {
	Text   string `json:"text"`
	Cursor Cursor `json:"cursor" jsonschema:"the cursor's position, counted from 0"`
	Cols   int    `json:"cols"`
	Rows   int    `json:"rows"`
	Redraw string `json:"redraw,omitempty"`
	Next   int64  `json:"next" jsonschema:"the screen reflects stdout up to this offset"`
}

// Process returns the id.
func (r ProcessRef) Process() string { return r.ID }
