package tool

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"strings"
	"syscall"

	"sandhub/hub/files"
	"sandhub/hub/process"
	"sandhub/hub/supervisor"
	"sandhub/kernel"
	"sandhub/session/call"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

const executeTimeoutMS = 300_000

func executeTools() []*call.Tool {
	return []*call.Tool{call.Define("execute", 0, runGuarded, "Runs a bash command; or a .py, .sh or .js file, which it can write first; or with stateful, "+
		"Python in a kernel that keeps its variables. It answers in plain text, and refuses common mistakes with advice. The limit is 300 s.").Ordered(byKernelIfStateful)}
}

// execution is one call of execute.
type execution struct {
	ctx  context.Context
	call *call.Call
	args wire.Execute
	wire.Executed
	// own has only the hub's own paragraphs of the output.
	output, own strings.Builder
}

func runGuarded(ctx context.Context, c *call.Call, args wire.Execute) (wire.Executed, error) {
	e := &execution{ctx: ctx, call: c, args: args}
	var err error
	switch plain := args.Content == nil && args.Args == nil && !args.Stateful; {
	case args.Command != "" && args.Filename == "" && plain:
		err = e.command()
	case args.Command == "" && args.Filename != "" && !args.Stateful:
		err = e.file()
	case args.Command == "" && args.Filename == "" && args.Stateful && args.Content != nil && args.Args == nil:
		err = e.stateful(guard.Unfence(*args.Content))
	case args.Command == "" && args.Filename != "" && args.Args == nil && path.Ext(args.Filename) == ".py":
		err = e.file()
	default:
		err = wire.Invalid.Errorf(`give exactly one of: command; filename, with optional content and args; or "stateful": true with content, a .py filename or both, and no args`)
	}
	if block, ok := errors.AsType[*guard.Block](err); ok {
		e.ExitCode = 1
		e.Blocked = block.Guard
		err = nil
		e.add("SYSTEM BLOCK: " + block.Advice)
	}
	if err != nil {
		return wire.Executed{}, err
	}
	c.Record.ExitCode = &e.ExitCode
	heading := fmt.Sprintf("--- EXECUTION RESULT ---\nEXIT CODE: %d\nSTDOUT/STDERR:\n", e.ExitCode)
	if args.Stream && c.Sink != nil {
		c.Streamed(wire.Executed{ExitCode: e.ExitCode, Text: heading + e.own.String(), Blocked: e.Blocked, Unchanged: e.Unchanged})
	}
	e.Text = heading + e.output.String()
	return e.Executed, nil
}

// add appends a paragraph of the hub's own to the output.
func (e *execution) add(text string) {
	if text != "" {
		e.own.WriteString(strings.TrimSuffix(text, "\n") + "\n")
	}
	e.addParagraph(text)
}

func (e *execution) addParagraph(text string) {
	if text == "" {
		return
	}
	if so := e.output.String(); so != "" && !strings.HasSuffix(so, "\n") {
		e.output.WriteByte('\n')
	}
	e.output.WriteString(strings.TrimSuffix(text, "\n") + "\n")
}

func (e *execution) take(printed wire.Printed, exitCode int) {
	e.ExitCode = exitCode
	e.Truncated = printed.Truncated
	e.ID = printed.ID
	e.Cut = printed.Cut
	e.output.WriteString(printed.Stdout)
	e.addParagraph(printed.Stderr)
}

func (e *execution) options() wire.OutputOptions {
	return wire.OutputOptions{Stream: e.args.Stream, MaxBytes: e.args.MaxBytes}
}

func (e *execution) guards() guard.Guards {
	var skills []string
	for _, skill := range e.call.Workspace.Skills.List() {
		skills = append(skills, skill.Name)
	}
	return guard.Guards{Survey: e.call.Surveyor(e.ctx), CheckScript: e.checkScript, BashParses: e.bashParses, Tools: append(skills, e.call.Router.Policy.Modules()...)}
}

func (e *execution) checkScript(source string) (string, error) {
	out, _, err := e.call.Lease.Run(e.ctx, process.Command{Argv: kernel.ScriptCheckCommand(e.call.Tree.View.Support), Stdin: []byte(source)})
	return string(out), err
}

func (e *execution) bashParses(source string) (bool, error) {
	_, ending, err := e.call.Lease.Run(e.ctx, process.Command{Script: `exec "${BASH:-sh}" -n ${BASH:+-O extglob}`, Stdin: []byte(source)})
	return ending.ExitCode == 0, err
}

func (e *execution) job(cmd wire.Cmd) error {
	ran, err := runJob(e.ctx, e.call, wire.Exec{Cmd: cmd, Merge: true, TimeoutMS: executeTimeoutMS, OutputOptions: e.options()})
	e.take(ran.Printed, ran.ExitCode)
	if ran.TimedOut {
		e.add(`[SYSTEM ERROR: Killed at the limit of 300s; use exec with "detach": true and "keep_awake": true for longer work]`)
	} else if ran.OOM {
		e.add("[SYSTEM ERROR: Killed for lack of memory]")
	} else if err == nil && !ran.Success {
		e.addTracebackSource()
	}
	return err
}

func (e *execution) command() error {
	command := guard.MendLeadingCd(e.args.Command)
	if err := e.guards().Command(e.ctx, command); err != nil {
		return err
	}
	if err := e.call.CheckCommand(e.ctx, wire.Exec{Cmd: wire.Cmd{Script: command}}); err != nil {
		return err
	}
	return e.job(wire.Cmd{Script: command})
}

func (e *execution) file() error {
	name := e.args.Filename
	if err := guard.Extension(name); err != nil {
		return err
	}
	found, err := readFiles(e.ctx, e.call, wire.Read{Paths: []string{name}})
	if err != nil {
		return err
	}
	var source string
	existing := found.Files[0]
	switch {
	case existing.Error != nil && (e.args.Content == nil || existing.Error.Code != wire.NotFound):
		return existing.Error
	case e.args.Content != nil:
		source = guard.Unfence(*e.args.Content)
		sum := sha256.Sum256([]byte(source))
		e.Unchanged = existing.Error == nil && existing.SHA256 == hex.EncodeToString(sum[:])
	default:
		source = existing.Content
	}
	if e.args.Stateful {
		if e.args.Content == nil && existing.Truncated {
			return wire.Limit.Errorf("%s is too large for a cell; import it, or run it without stateful", name)
		}
		if err := e.checkCell(source); err != nil {
			e.Unchanged = false
			return err
		}
	} else if e.args.Content != nil || !existing.Truncated { // half a file would fail any check of syntax
		if err := e.guards().File(e.ctx, name, source); err != nil {
			e.Unchanged = false
			return err
		}
	}
	if err := e.checkFile(name, source, e.args.Content == nil && existing.Truncated); err != nil {
		return err
	}
	if e.args.Content != nil && !e.Unchanged {
		if err := e.call.Files(e.ctx, e.call.Lease, files.Call{Operation: files.Write, Arguments: wire.Write{Path: name, Content: source}}); err != nil {
			return err
		}
	}
	if e.args.Stateful {
		return e.runCell(source)
	}

	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	argv := map[string][]string{".py": kernel.PythonCommand(e.call.Tree.View.Support), ".sh": {"bash"}, ".js": {"node"}}[path.Ext(name)]
	return e.job(wire.Cmd{Argv: append(append(argv, name), e.args.Args...)})
}

// checkFile checks a shell script against the policy. For another file, it checks the interpreter.
func (e *execution) checkFile(name, source string, partial bool) error {
	cmd := wire.Cmd{Argv: append([]string{map[string]string{".py": "python3", ".js": "node", ".sh": "true"}[path.Ext(name)]}, e.args.Args...)}
	if err := e.call.CheckCommand(e.ctx, wire.Exec{Cmd: cmd}); err != nil || path.Ext(name) != ".sh" {
		return err
	}
	if partial {
		return e.call.Router.Policy.Unchecked("a script of this size")
	}
	return e.call.CheckCommand(e.ctx, wire.Exec{Cmd: wire.Cmd{Script: source}})
}

func (e *execution) stateful(source string) error {
	if err := e.checkCell(source); err != nil {
		return err
	}
	return e.runCell(source)
}

func (e *execution) checkCell(source string) error {
	if err := e.call.Router.Policy.Unchecked("a kernel"); err != nil {
		return err
	}
	return e.guards().Cell(source)
}

func (e *execution) runCell(source string) error {
	run := wire.KernelRun{Code: source, Language: kernel.Python, TimeoutMS: executeTimeoutMS, OutputOptions: e.options()}
	cell, ending, err := runCode(e.ctx, e.call, run, kernel.Cell{Merge: true, File: e.args.Filename})
	if errors.Is(err, kernel.ErrNotReady) {
		e.ExitCode = 1
		e.add("[SYSTEM ERROR: Kernel did not become ready within 10s]\n" + err.Error())
		return nil
	} else if err != nil {
		return err
	}
	e.take(cell.Printed, ending.ExitCode)
	e.add(valueOr(cell.Value, ""))
	if plots := countPlots(cell.Outputs); plots > 0 {
		e.add(fmt.Sprintf("[SYSTEM NOTE: The cell drew %d plot(s), which this tool cannot show; use kernel_run to see them, or savefig to keep them]", plots))
	}
	if cell.Error != nil {
		e.add(cell.Error.Traceback)
		e.addSource("the cell", source, cell.Error.Line)
	}
	switch {
	case ending.TimedOut:
		e.add("[SYSTEM ERROR: Interrupted at the limit of 300s]")
	case ending.OOM:
		e.add("[SYSTEM ERROR: Kernel Terminated Abruptly (out of memory)]")
	case cell.Status == string(kernel.Died):
		e.add(fmt.Sprintf("[SYSTEM ERROR: Kernel Terminated Abruptly (%s)]", causeOfDeath(ending.ExitCode)))
		if e.ExitCode == 0 {
			e.ExitCode = 1
		}
	}
	if cell.Restored {
		e.add("[SYSTEM NOTE: " + cell.RestartNote() + "]")
	} else if cell.Restarted {
		e.add("[SYSTEM NOTE: This ran in a new kernel; the variables of earlier calls are gone]")
	}
	return nil
}

func countPlots(outputs []wire.Display) (plots int) {
	for _, output := range outputs {
		for form := range output.Data {
			if strings.HasPrefix(form, "image/") || strings.Contains(form, "plotly") || strings.Contains(form, "vega") {
				plots++
				break
			}
		}
	}
	return plots
}

func causeOfDeath(code int) string {
	if signal := supervisor.KilledBy(syscall.Signal(code - 128)).Signal; signal != "" {
		return fmt.Sprintf("exit code %d, SIG%s", code, signal)
	}
	return fmt.Sprintf("exit code %d", code)
}
