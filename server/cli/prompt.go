package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"sandhub/server/client"
	"sandhub/session/wire"
)

const (
	ctrlC = 0x03
	// completionTimeout keeps Tab from hanging on a kernel that another client keeps busy.
	completionTimeout = 2 * time.Second
)

var errLineDropped = errors.New("the line was dropped with Ctrl-C")

// prompt reads cells from the terminal, until Ctrl-D.
func (c *runCommand) prompt(ctx context.Context, hub *client.Client) error {
	if _, err := client.KernelList.Call(ctx, hub, wire.Target{}); err != nil {
		return err
	}
	warn("this is the kernel %s, which keeps its state when you leave with Ctrl-D", c.kernel().Kernel)
	editor := lineEditor{keys: keyReader{input{ctx}}, complete: func(line string, at int) (string, int) { return c.complete(ctx, hub, line, at) }}
	for code := ""; ; {
		line, err := editor.read(code != "")
		switch {
		case errors.Is(err, errLineDropped):
			fmt.Println("^C")
			code = ""
			continue
		case errors.Is(err, io.EOF):
			fmt.Println()
			return nil
		case err != nil:
			return err
		}
		code += line + "\n"
		if strings.TrimSpace(code) == "" {
			code = ""
			continue
		}
		if slices.Contains([]string{"exit", "exit()", "quit()", ".exit"}, strings.TrimSpace(code)) {
			return nil
		}
		checked, err := client.KernelCheck.Call(ctx, hub, wire.KernelCheck{Code: code, Language: c.Language, Kernel: c.Kernel})
		if err != nil {
			return err
		} else if !checked.Complete {
			continue
		}
		err = c.cell(ctx, hub, code, true)
		code = ""
		if ending, ran := errors.AsType[exit](err); !ran || ending.code == exitBrokenPipe {
			return err
		} else if ending.cause != nil {
			warn("%v", ending.cause)
		}
	}
}

// complete extends the name before the cursor to the common prefix of its completions. At the start of a
// line, it indents.
func (c *runCommand) complete(ctx context.Context, hub *client.Client, line string, at int) (string, int) {
	if strings.TrimSpace(line[:at]) == "" {
		return line[:at] + "    " + line[at:], at + 4
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	before := []rune(line[:at])
	found, err := client.KernelComplete.Call(ctx, hub, wire.KernelCursor{KernelRef: c.kernel(), Code: line[:at]})
	if err != nil || len(found.Matches) == 0 || found.Start < 0 || found.Start > len(before) {
		return line, at
	}
	common := found.Matches[0]
	for _, match := range found.Matches {
		for !strings.HasPrefix(match, common) || !utf8.ValidString(common) {
			common = common[:len(common)-1]
		}
	}
	extended := string(before[:found.Start]) + printable(common)
	if len(extended) < at {
		return line, at
	}
	return extended + line[at:], len(extended)
}

// lineEditor reads lines with editing, history and completion. It restores the terminal's mode between lines.
type lineEditor struct {
	keys     keyReader
	complete func(line string, at int) (string, int)
	history  term.History
}

func (e *lineEditor) read(continued bool) (string, error) {
	restore, err := rawTerminal()
	if err != nil {
		return "", err
	}
	defer restore()
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e.keys, os.Stdout}, "")
	_ = terminal.SetSize(terminalSize()) // it has drawn nothing yet
	terminal.SetPrompt(">>> ")
	if continued {
		terminal.SetPrompt("... ")
	}
	if e.history == nil {
		e.history = terminal.History
	}
	terminal.History = e.history
	terminal.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		line, at = e.complete(line, at)
		return line, at, true
	}
	return terminal.ReadLine()
}

// keyReader reads one byte at a time, so that type-ahead is left for the cell or the next line. It also
// distinguishes Ctrl-C from Ctrl-D, which the line editor does not.
type keyReader struct{ input }

func (k keyReader) Read(buffer []byte) (int, error) {
	n, err := k.input.Read(buffer[:min(len(buffer), 1)])
	if n == 1 && buffer[0] == ctrlC {
		return 0, errLineDropped
	}
	return n, err
}
