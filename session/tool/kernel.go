package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"unicode/utf8"

	"sandhub/hub/process"
	"sandhub/hub/stream"
	"sandhub/kernel"
	"sandhub/session/call"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

const (
	// outputsRoom bounds the rich output in one result, and cellRoom what it leaves for the streams.
	outputsRoom = 6 << 20
	cellRoom    = answerRoom - outputsRoom - 2<<20
)

func kernelTools() []*call.Tool {
	return []*call.Tool{
		call.Define("kernel_run", call.StartsKernel, runCell, "Runs code in an interpreter that keeps its state between calls, like a notebook's cell. "+
			"The first cell starts the kernel. The result has the output, the last expression's value, and plots and tables.").Ordered(byKernel),
		call.Define("kernel_interrupt", 0, interruptKernel, "Interrupts a kernel's running cell, as Ctrl-C would. The state stays."),
		call.Define("kernel_restart", call.StartsKernel, restartKernel, "Replaces a kernel with a new one that has no state."),
		call.Define("kernel_stop", 0, stopKernel, "Ends a kernel, with all that it started."),
		call.Define("kernel_list", call.Reads, listKernels, "Lists the tree's kernels, and the languages that can run."),
		call.Define("kernel_fork", call.StartsKernel, forkKernel, "Makes a new Python kernel with a copy of all of another's state, to try something without risk.").Ordered(byKernel),
		call.Define("kernel_input", 0, answerKernel, "Answers a cell's input_request event."),
		call.Define("kernel_variables", call.Reads|call.StartsKernel, listVariables, "Lists a kernel's variables. A kernel that is neither running nor saved has none, and is not started.").Ordered(byKernel),
		call.Define("kernel_complete", call.Reads|call.Evaluates|call.StartsKernel, completeCode, "Completes the name at a cursor, from a kernel's state.").Ordered(byKernel),
		call.Define("kernel_inspect", call.Reads|call.Evaluates|call.StartsKernel, inspectCode, "Describes the name at a cursor: its signature and its documentation.").Ordered(byKernel),
		call.Define("kernel_check", call.StartsKernel, checkCode, "Says whether code is complete, or whether a prompt should wait for more lines. It runs nothing.").Ordered(byKernel),
	}
}

func runCell(ctx context.Context, c *call.Call, args wire.KernelRun) (wire.Cell, error) {
	if err := c.CheckCell(ctx, cmp.Or(args.Language, c.Tree.Kernels.LanguageOf(cmp.Or(args.Kernel, kernel.Python))), args.Code); err != nil {
		return wire.Cell{}, err
	}
	if err := (process.Command{Dir: args.Cwd, Env: args.Env}).Check(); err != nil {
		return wire.Cell{}, err
	}
	if args.Cwd != "" {
		if err := c.CheckPath(args.Cwd); err != nil {
			return wire.Cell{}, err
		}
	}
	if args.Untimed {
		args.TimeoutMS = untimedMS
	}
	result, _, err := runCode(ctx, c, args, kernel.Cell{Env: args.Env, TypeScript: args.TypeScript, ValueData: args.ValueData})
	if args.Stream && !args.KeepOutput && c.Sink != nil {
		rest := result
		rest.Printed = wire.Printed{}
		rest.Outputs = []wire.Display{}
		rest.OutputsDropped = 0
		c.Streamed(rest)
	}
	return result, err
}

// runCode also returns the exit code that a script would have had. code has the settings that args lacks.
func runCode(ctx context.Context, c *call.Call, args wire.KernelRun, code kernel.Cell) (result wire.Cell, _ wire.Ending, err error) {
	if args.AllowInput && c.Sink == nil {
		return result, wire.Ending{}, wire.Invalid.Errorf("allow_input sends a prompt as an event, so it needs a call of its own on a WebSocket")
	}
	ctx, cancel := context.WithCancel(ctx) // interrupt the cell if this function fails
	defer cancel()
	format := newFormat(c, args.OutputOptions)
	cell, err := c.Lease.OpenCell(ctx, cmp.Or(args.Kernel, args.Language, kernel.Python), args.Language, args.Cwd, format.capture())
	if err != nil {
		return result, wire.Ending{}, err
	}
	defer cell.Release()
	defer func() { cell.Conclude(resultToKeep(c, result, err)) }()
	defer func() { format.keepOutput(c, cell.Process, err) }()
	c.Started(cell.ID)

	// The kernel's goroutine hands events to this one, which alone may emit, and keeps them in order with the output.
	events := make(chan func() error)
	code.Code = args.Code
	code.Timeout = milliseconds(args.TimeoutMS)
	code.Atomic = args.Atomic
	code.Lockstep = format.Stream
	timeLimit, stopTimer := c.Tree.Clock.WithTimeout(ctx, code.Timeout)
	defer stopTimer()
	// A nil event only waits until the output so far has been sent.
	handOver := func(event wire.Event) {
		cell.Drain()
		sent := make(chan struct{})
		select {
		case events <- func() error {
			defer close(sent)
			if event == nil {
				return nil
			}
			return c.Emit(ctx, event)
		}:
			select {
			case <-sent:
			case <-timeLimit.Done():
			}
		case <-timeLimit.Done():
		}
	}
	kept := newOutputs(cell.Logs)
	code.Clear = func(request wire.ClearOutput) {
		cell.Drain()
		kept.clear(request)
		if format.Stream {
			handOver(request)
		}
	}
	code.Display = func(display wire.Display) {
		if display.Metadata == nil {
			display.Metadata = map[string]json.RawMessage{}
		}
		kept.add(display)
		if format.Stream {
			handOver(display)
		}
	}
	code.Sync = func() { handOver(nil) }
	if args.AllowInput {
		code.Prompt = func(prompt wire.InputRequest) { handOver(prompt) }
	}
	cell.Start(code)
	if format.Stream {
		err = relay(ctx, c, stream.Follower{Logs: cell.Logs, Held: true, Events: events}, format.Form)
	}
	for running := true; running && err == nil; {
		select {
		case event := <-events:
			err = event()
		case <-cell.Done():
			running = false
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return result, wire.Ending{}, err
	}
	ending, err := cell.Wait(ctx)
	if err != nil {
		return result, ending, err
	}

	kept.clearIfPrinted()
	format.from = kept.shownFrom
	ended := cell.Result()
	c.Record.ExitCode = new(ending.ExitCode)
	c.Record.Status = string(ended.Status)
	return wire.Cell{
		Status: string(ended.Status), Printed: format.printed(cell.Process, ended.Status == kernel.OK, cellRoom),
		Value: ended.Value, Outputs: kept.list, OutputsDropped: kept.dropped, Count: ended.Count, DurationMS: cell.Duration().Milliseconds(),
		Error: ended.Error, ExitCode: ended.ExitCode, OOM: ended.OOM, RolledBack: ended.RolledBack,
		Restarted: cell.Restart.Restarted, Restored: cell.Restart.Restored, Lost: cell.Restart.Lost,
	}, ending, nil
}

// resultToKeep returns nil unless the client must get the result from process_wait.
func resultToKeep(c *call.Call, result wire.Cell, err error) *wire.Cell {
	if err != nil || !c.MayHaveAnswered() {
		return nil
	}
	result.Printed = wire.Printed{}
	return &result
}

func interruptKernel(_ context.Context, c *call.Call, args wire.KernelRef) (wire.None, error) {
	return wire.None{}, c.Tree.Kernels.Interrupt(args.Kernel)
}

func restartKernel(ctx context.Context, c *call.Call, args wire.KernelRef) (wire.None, error) {
	return wire.None{}, c.Tree.Kernels.Restart(ctx, c.Lease.Spawn, args.Kernel)
}

func stopKernel(_ context.Context, c *call.Call, args wire.KernelRef) (wire.None, error) {
	return wire.None{}, c.Tree.Kernels.Stop(args.Kernel)
}

func listKernels(ctx context.Context, c *call.Call, _ wire.Target) (list wire.Kernels, err error) {
	list.Kernels = c.Tree.Kernels.List()
	if c.Grant.ReadOnly { // finding the Jupyter kernels would run a program of the workspace's
		list.Languages = kernel.BuiltIn
		return list, nil
	}
	list.Languages, err = c.Lease.Languages(ctx)
	return list, err
}

func forkKernel(ctx context.Context, c *call.Call, args wire.KernelFork) (wire.Forked, error) {
	return wire.Forked{Kernel: args.To}, c.Tree.Kernels.Fork(ctx, c.Lease.Spawn, args.Kernel, args.To)
}

func answerKernel(_ context.Context, c *call.Call, args wire.KernelInput) (wire.None, error) {
	return wire.None{}, c.Tree.Kernels.Input(args.Kernel, args.Text)
}

func listVariables(ctx context.Context, c *call.Call, args wire.KernelRef) (wire.Variables, error) {
	answer := wire.Variables{Variables: []wire.Variable{}}
	question := kernel.Question{Query: kernel.Variables}
	if c.Tree.Kernels.IsSaved(args.Kernel) && !c.Grant.ReadOnly { // a restore runs the workspace's code
		err := c.Tree.Kernels.Ask(ctx, c.Lease.Spawn, args.Kernel, "", question, &answer)
		return answer, err
	}
	err := c.Lease.Resume(ctx)
	if err == nil {
		err = c.Tree.Kernels.AskIfAlive(ctx, args.Kernel, question, &answer)
	}
	return answer, err
}

func askAtCursor[R any](ctx context.Context, c *call.Call, query kernel.Query, args wire.KernelCursor) (answer R, err error) {
	length := utf8.RuneCountInString(args.Code)
	cursor := valueOr(args.Cursor, length)
	if cursor > length {
		return answer, wire.Invalid.Errorf("cursor is %d, but code has only %d characters", cursor, length)
	}
	err = c.Tree.Kernels.Ask(ctx, c.Lease.Spawn, args.Kernel, args.Language, kernel.Question{Query: query, Code: args.Code, Cursor: cursor}, &answer)
	return answer, err
}

func completeCode(ctx context.Context, c *call.Call, args wire.KernelCursor) (wire.Completions, error) {
	return askAtCursor[wire.Completions](ctx, c, kernel.Complete, args)
}

func inspectCode(ctx context.Context, c *call.Call, args wire.KernelCursor) (wire.Inspection, error) {
	return askAtCursor[wire.Inspection](ctx, c, kernel.Inspect, args)
}

func checkCode(ctx context.Context, c *call.Call, args wire.KernelCheck) (wire.Checked, error) {
	name := cmp.Or(args.Kernel, args.Language, kernel.Python)
	language := cmp.Or(args.Language, c.Tree.Kernels.LanguageOf(name))
	if language == kernel.Bash {
		unfinished, err := guard.UnfinishedShell(ctx, args.Code)
		return wire.Checked{Complete: !unfinished}, err
	}
	unfinished := false
	err := c.Tree.Kernels.Ask(ctx, c.Lease.Spawn, name, language, kernel.Question{Query: kernel.Unfinished, Code: args.Code}, &unfinished)
	return wire.Checked{Complete: !unfinished}, err
}
