package process

import (
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

const (
	// maxArgument is Linux's limit on one argument or variable, less its terminator.
	maxArgument = 128<<10 - 1
	maxBrief    = 2 << 10
)

// Command is something to run. The fields with a JSON name are stored, for a process to start again.
type Command struct {
	// Script is run by bash, unless there is an Argv to run without a shell.
	Script string            `json:"script,omitempty"`
	Argv   []string          `json:"argv,omitempty"`
	Dir    string            `json:"dir,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	Stdin  []byte            `json:"stdin,omitempty"`
	// Anywhere allows a Dir outside the tree.
	Anywhere bool `json:"anywhere,omitempty"`
	// Profile makes bash read the files of a login shell before Script.
	Profile bool `json:"profile,omitempty"`
	// WaitForOutput makes it last until what it has left in the background has closed its output.
	WaitForOutput bool `json:"wait_for_output,omitempty"`
	// OpenStdin leaves the input open after Stdin, for Process.Write.
	OpenStdin bool `json:"open_stdin,omitempty"`
	// Merge sends stderr to stdout. A terminal, which Cols and Rows ask for, does so too.
	Merge   bool          `json:"merge,omitempty"`
	Cols    int           `json:"cols,omitempty"`
	Rows    int           `json:"rows,omitempty"`
	Timeout time.Duration `json:"timeout_ns,omitempty"`
	// Restart starts a detached process again after a stop.
	Restart bool `json:"restart,omitempty"`
	// KeepAwake makes a detached process count as activity while it runs.
	KeepAwake bool `json:"keep_awake,omitempty"`
	// Call is the id of the call that started a detached process.
	Call string `json:"call,omitempty"`

	Capture Capture `json:"-"`
}

// Capture is what the caller of a job or a cell needs of its output.
type Capture struct {
	// Head is how many of the first bytes to keep for an excerpt.
	Head int
	// Lossless makes the command wait for its reader, which must be a stream.Follower with Held set.
	Lossless bool
}

func (c Capture) apply(logs stream.Pair) {
	for _, log := range logs {
		log.KeepHead(c.Head)
		if c.Lossless {
			log.Hold(0)
		}
	}
}

// HasTerminal reports whether the command runs on a terminal.
func (c Command) HasTerminal() bool { return c.Cols > 0 }

func (c Command) takesInput() bool { return c.OpenStdin || len(c.Stdin) > 0 }

func (c Command) mayRestart(restarts int) bool { return c.Restart && restarts < maxRestarts }

// Check refuses a command that Linux could not start.
func (c Command) Check() error {
	if slices.ContainsFunc(append([]string{c.Script, c.Dir}, c.Argv...), func(text string) bool { return strings.ContainsRune(text, 0) }) {
		return wire.Invalid.Errorf("a command cannot hold a NUL byte; pass binary data as stdin or in a file")
	}
	return CheckEnv(c.Env)
}

// CheckEnv refuses variables that Linux could not pass to a command.
func CheckEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			shown, _, _ := strings.Cut(name, "=") // what follows may be a secret, and errors are recorded
			return wire.Invalid.Errorf("env %.100q: a name cannot be empty or hold =, and neither a name nor a value can hold a NUL byte", shown)
		}
		if len(name)+len(value) >= maxArgument {
			return wire.Limit.Errorf("env %.100q is above Linux's limit of 128 KiB; pass large data as stdin or in a file", name)
		}
	}
	return nil
}

// Line is the command as one would type it.
func (c Command) Line() string {
	if c.Argv == nil {
		return c.Script
	}
	words := make([]string, len(c.Argv))
	for i, word := range c.Argv {
		words[i], _ = syntax.Quote(word, syntax.LangBash) // fails only for a NUL byte
	}
	return strings.Join(words, " ")
}

// brief drops the parts that can be large, since a process is remembered long after it has started.
func (c Command) brief() Command {
	if line := c.Line(); len(line) > maxBrief {
		c.Script = strings.ToValidUTF8(line[:maxBrief], "") + "…"
		c.Argv = nil
	}
	c.Env = nil
	c.Stdin = nil
	return c
}
