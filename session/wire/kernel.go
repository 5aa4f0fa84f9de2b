package wire

import "strings"

// KernelRun is the arguments of kernel_run.
type KernelRun struct {
	Code       string            `json:"code" jsonschema:"the code to run"`
	Language   string            `json:"language,omitempty" jsonschema:"python, javascript, bash, or an installed Jupyter kernel's name; by default the named kernel's language, or python"`
	Kernel     string            `json:"kernel,omitempty" jsonschema:"the kernel's name; by default the name of the language"`
	TimeoutMS  int64             `json:"timeout_ms,omitempty" range:"1,600000" default:"300000" hint:"run longer work with exec, \"detach\": true and \"keep_awake\": true" jsonschema:"interrupt the cell after this long"`
	Atomic     bool              `json:"atomic,omitempty" jsonschema:"Python only: roll back the interpreter's memory unless the cell's status is ok, even after a crash; refused if the kernel holds something that a rollback would break"`
	AllowInput bool              `json:"allow_input,omitempty" jsonschema:"make input() send an input_request event, which you answer with kernel_input"`
	Untimed    bool              `json:"untimed,omitempty" jsonschema:"let the cell run until it ends or is cancelled, in place of timeout_ms"`
	Cwd        string            `json:"cwd,omitempty" jsonschema:"the directory that the interpreter starts in, if this cell starts it"`
	Env        map[string]string `json:"env,omitempty" holds:"secret" jsonschema:"environment variables for this cell alone"`
	TypeScript bool              `json:"typescript,omitempty" jsonschema:"JavaScript only: remove the code's types first, which needs Node 22.13"`
	ValueData  bool              `json:"value_data,omitempty" jsonschema:"Python and JavaScript: also give the value as an output, uncut up to 4 MiB; in Python with the JSON of a list or a dict, and a DataFrame's columns as application/vnd.sandhub.columns+json"`
	OutputOptions
	Early
	Target
}

// ColumnsType is the MIME type of the output that KernelRun.ValueData adds for a DataFrame.
const ColumnsType = "application/vnd.sandhub.columns+json"

// CellError is the exception that ended a cell.
type CellError struct {
	Name      string `json:"name"`
	Message   string `json:"message"`
	Traceback string `json:"traceback"`
	Line      int    `json:"line,omitempty" jsonschema:"the line of the error in this cell, counted from 1"`
	Context   string `json:"context,omitempty" jsonschema:"the source lines around the error"`
}

// Cell is the result of kernel_run.
type Cell struct {
	Status string `json:"status" jsonschema:"ok, error, interrupted, timeout or died"`
	Printed
	Value          *string    `json:"value,omitempty" jsonschema:"the value of the last expression, as text"`
	Outputs        []Display  `json:"outputs" jsonschema:"rich output, unless it was streamed"`
	OutputsDropped int        `json:"outputs_dropped,omitempty" jsonschema:"how many outputs did not fit in 6 MiB"`
	Count          int        `json:"count"`
	DurationMS     int64      `json:"duration_ms"`
	Error          *CellError `json:"error,omitempty"`
	ExitCode       *int       `json:"exit_code,omitempty" jsonschema:"the exit code of a bash cell, or of a kernel that died"`
	OOM            bool       `json:"oom,omitempty" jsonschema:"the kernel was killed for lack of memory"`
	Restarted      bool       `json:"restarted,omitempty" jsonschema:"this cell ran in a new interpreter; unless restored is set, the earlier state is lost"`
	Restored       bool       `json:"restored,omitempty" jsonschema:"the variables were brought back from the kernel's save, except for the names in lost"`
	Lost           []string   `json:"lost,omitempty" jsonschema:"what could not be saved or restored"`
	RolledBack     bool       `json:"rolled_back,omitempty"`
}

// RestartNote says what became of the kernel's earlier state. It is empty unless the kernel was restarted.
func (c Cell) RestartNote() string {
	switch {
	case !c.Restarted:
		return ""
	case !c.Restored:
		return "this is a new kernel: the earlier state is gone"
	case len(c.Lost) == 0:
		return "this is a new kernel: its variables were restored from a save"
	}
	return "this is a new kernel: its variables were restored from a save, but these were lost: " + strings.Join(c.Lost, ", ")
}

// KernelRef names a kernel.
type KernelRef struct {
	Kernel string `json:"kernel,omitempty" default:"python" jsonschema:"the kernel's name"`
	Target
}

// KernelFork is the arguments of kernel_fork.
type KernelFork struct {
	To string `json:"to" jsonschema:"the new kernel's name"`
	KernelRef
}

// Forked is the result of kernel_fork.
type Forked struct {
	Kernel string `json:"kernel"`
}

// KernelInput is the arguments of kernel_input.
type KernelInput struct {
	Text string `json:"text" holds:"secret" jsonschema:"the line of input, without a newline"`
	KernelRef
}

// KernelCursor is the arguments of kernel_complete and kernel_inspect.
type KernelCursor struct {
	Code     string `json:"code" jsonschema:"the cell being written"`
	Cursor   *int   `json:"cursor,omitempty" range:"0," jsonschema:"the cursor's position in code, in characters; by default the end"`
	Language string `json:"language,omitempty" jsonschema:"starts the kernel in this language, if it does not exist"`
	KernelRef
}

// KernelCheck is the arguments of kernel_check.
type KernelCheck struct {
	Code     string `json:"code" jsonschema:"the lines typed so far"`
	Language string `json:"language,omitempty" jsonschema:"the same as in kernel_run"`
	Kernel   string `json:"kernel,omitempty" jsonschema:"the same as in kernel_run"`
	Target
}

// Checked is the result of kernel_check.
type Checked struct {
	Complete bool `json:"complete" jsonschema:"false if a prompt should wait for more lines"`
}

// Kernel describes a kernel.
type Kernel struct {
	Name     string `json:"name"`
	Language string `json:"language"`
	State    string `json:"state" jsonschema:"starting, idle, busy (running a cell) or dead (it has no interpreter)"`
	Saved    bool   `json:"saved,omitempty" jsonschema:"the kernel is dead, but a stop has saved its state, which its next use restores"`
	Count    int    `json:"count" jsonschema:"how many cells it has run"`
}

// Kernels is the result of kernel_list.
type Kernels struct {
	Kernels   []Kernel `json:"kernels"`
	Languages []string `json:"languages"`
}

// Variable describes a variable of a kernel.
type Variable struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Summary string `json:"summary"`
}

// Variables is the result of kernel_variables.
type Variables struct {
	Variables []Variable `json:"variables"`
	Truncated bool       `json:"truncated,omitempty" jsonschema:"only the first 2,000 variables are listed"`
}

// Completions is the result of kernel_complete.
type Completions struct {
	Matches   []string `json:"matches" jsonschema:"the completions; each replaces the characters from start up to end"`
	Start     int      `json:"start"`
	End       int      `json:"end"`
	Truncated bool     `json:"truncated,omitempty" jsonschema:"there are more matches; type more of the name"`
}

// Inspection is the result of kernel_inspect.
type Inspection struct {
	Text string `json:"text" jsonschema:"empty if the name is unknown"`
}

// Execute is the arguments of execute.
type Execute struct {
	Command  string   `json:"command,omitempty" jsonschema:"a bash command"`
	Filename string   `json:"filename,omitempty" holds:"path" jsonschema:"a .py, .sh or .js file to run"`
	Content  *string  `json:"content,omitempty" jsonschema:"source to write to filename before it runs; with stateful, the Python code to run"`
	Args     []string `json:"args,omitempty" jsonschema:"arguments for filename"`
	Stateful bool     `json:"stateful,omitempty" jsonschema:"run content, or a .py filename, in the python kernel, which keeps its variables"`
	Stream   bool     `json:"stream,omitempty" jsonschema:"send the output as events, and leave it out of text"`
	MaxBytes int      `json:"max_bytes,omitempty" range:"1," jsonschema:"keep at most this many bytes of output; 512 KiB by default"`
	Early
	Target
}

// Executed is the result of execute.
type Executed struct {
	ExitCode  int             `json:"exit_code"`
	Text      string          `json:"text"`
	Blocked   string          `json:"blocked,omitempty" jsonschema:"the guard that refused: inline_script, extension, syntax, forbidden_module or html"`
	Running   bool            `json:"running,omitempty" jsonschema:"the same as in exec"`
	Unchanged bool            `json:"unchanged,omitempty" jsonschema:"the file already had this content"`
	Truncated bool            `json:"truncated,omitempty"`
	ID        string          `json:"id,omitempty"`
	Cut       map[string]Span `json:"cut,omitempty"`
}
