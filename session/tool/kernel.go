package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"unicode/utf8"

	"sandhub/hub"
	"sandhub/hub/stream"
	"sandhub/kernel"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

const (
	// outputsRoom bounds the rich output in one result, and cellRoom what it leaves for the streams.
	outputsRoom = 6 << 20
	cellRoom    = answerRoom - outputsRoom - 2<<20
)

func kernelTools() []*Tool {
	return []*Tool{
		define("kernel_run", feedsKernel|startsKernel, runCell, "Runs code in an interpreter that keeps its state between calls, like a notebook's cell. "+
			"The first cell starts the kernel. The result has the output, the last expression's value, and plots and tables."),
		define("kernel_interrupt", 0, interruptKernel, "Interrupts a kernel's running cell, as Ctrl-C would. The state stays."),
		define("kernel_restart", startsKernel, restartKernel, "Replaces a kernel with a new one that has no state."),
		define("kernel_stop", 0, stopKernel, "Ends a kernel, with all that it started."),
		define("kernel_list", Reads, listKernels, "Lists the tree's kernels, and the languages that can run."),
		define("kernel_fork", feedsKernel|startsKernel, forkKernel, "Makes a new Python kernel with a copy of all of another's state, to try something without risk."),
		define("kernel_input", 0, answerKernel, "Answers a cell's input_request event."),
		define("kernel_variables", Reads|feedsKernel|startsKernel, listVariables, "Lists a kernel's variables. A kernel that is not running has none, and is not started."),
		define("kernel_complete", Reads|evaluates|feedsKernel|startsKernel, completeCode, "Completes the name at a cursor, from a kernel's state."),
		define("kernel_inspect", Reads|evaluates|feedsKernel|startsKernel, inspectCode, "Describes the name at a cursor: its signature and its documentation."),
		define("kernel_check", feedsKernel|startsKernel, checkCode, "Says whether code is complete, or whether a prompt should wait for more lines. It runs nothing."),
	}
}

func runCell(ctx context.Context, call *Call, args wire.KernelRun) (wire.Cell, error) {
	if err := call.vetCell(ctx, cmp.Or(args.Language, call.Tree.LanguageOf(cmp.Or(args.Kernel, kernel.Python))), args.Code); err != nil {
		return wire.Cell{}, err
	}
	result, _, err := runCellTo(ctx, call, args, false)
	return result, err
}

// runCellTo also returns the exit code that a script would have had. merge is for kernel.Cell.
func runCellTo(ctx context.Context, call *Call, args wire.KernelRun, merge bool) (result wire.Cell, _ hub.Exit, err error) {
	if args.AllowInput && call.sink == nil {
		return result, hub.Exit{}, wire.Invalid.Errorf("allow_input sends a prompt as an event, so it needs a call of its own on a WebSocket")
	}
	ctx, cancel := context.WithCancel(ctx) // a cell whose caller fails does not run on
	defer cancel()
	shape := call.shape(args.OutputOptions)
	cell, err := call.Tree.OpenCell(ctx, cmp.Or(args.Kernel, args.Language, kernel.Python), args.Language, shape.capture())
	if err != nil {
		return result, hub.Exit{}, err
	}
	defer cell.Release()
	call.began(cell.Process)

	// The kernel's goroutine hands events to this one, which alone may emit, and keeps them in order with the output.
	asides := make(chan func() error)
	code := kernel.Cell{Code: args.Code, Timeout: milliseconds(args.TimeoutMS), Atomic: args.Atomic, Merge: merge, Lockstep: shape.Stream}
	patience, giveUp := context.WithTimeout(ctx, code.Timeout)
	defer giveUp()
	hand := func(event wire.Event) {
		cell.Drain()
		sent := make(chan struct{})
		select {
		case asides <- func() error { defer close(sent); return call.emit(ctx, event) }:
			select {
			case <-sent:
			case <-patience.Done():
			}
		case <-patience.Done():
		}
	}
	kept := outputs{list: []wire.Display{}, room: outputsRoom}
	code.Display = func(display kernel.Display) {
		if display.Metadata == nil {
			display.Metadata = map[string]json.RawMessage{}
		}
		if shape.Stream {
			hand(wire.Display(display))
		} else {
			kept.add(wire.Display(display))
		}
	}
	if args.AllowInput {
		code.Prompt = func(prompt kernel.Prompt) { hand(wire.InputRequest(prompt)) }
	}
	cell.Start(code)
	if shape.Stream {
		err = call.relay(ctx, stream.Follower{Logs: cell.Logs, Held: true, Asides: asides}, shape.Form)
	}
	for running := true; running && err == nil; {
		select {
		case aside := <-asides:
			err = aside()
		case <-cell.Done():
			running = false
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return result, hub.Exit{}, err
	}
	exit, err := cell.Wait(ctx)
	if err != nil {
		return result, exit, err
	}

	ended := cell.Result()
	call.record.ExitCode = &exit.Code
	call.record.Status = string(ended.Status)
	return wire.Cell{
		Status: string(ended.Status), Printed: shape.printed(cell.Process, ended.Status == kernel.OK, cellRoom),
		Value: ended.Value, Outputs: kept.list, OutputsDropped: kept.dropped, Count: ended.Count, DurationMS: exit.Duration.Milliseconds(),
		Error: (*wire.CellError)(ended.Error), ExitCode: ended.ExitCode, OOM: ended.OOM, Restarted: cell.Restarted, RolledBack: ended.RolledBack,
	}, exit, nil
}

// outputs collects rich output for a result.
type outputs struct {
	list          []wire.Display
	room, dropped int
}

func (o *outputs) add(display wire.Display) {
	if size := displaySize(display); size <= o.room {
		o.list = append(o.list, display)
		o.room = o.room - size
	} else {
		o.dropped++
	}
}

func displaySize(display wire.Display) int {
	size := 512 // what the maps themselves take
	for _, part := range []map[string]json.RawMessage{display.Data, display.Metadata} {
		for name, value := range part {
			size += len(name) + len(value) + 8
		}
	}
	return size
}

func interruptKernel(_ context.Context, call *Call, args wire.KernelRef) (wire.None, error) {
	return wire.None{}, call.Tree.InterruptKernel(args.Kernel)
}

func restartKernel(ctx context.Context, call *Call, args wire.KernelRef) (wire.None, error) {
	return wire.None{}, call.Tree.RestartKernel(ctx, args.Kernel)
}

func stopKernel(_ context.Context, call *Call, args wire.KernelRef) (wire.None, error) {
	return wire.None{}, call.Tree.StopKernel(args.Kernel)
}

func listKernels(ctx context.Context, call *Call, _ wire.Target) (list wire.Kernels, err error) {
	list.Kernels = []wire.Kernel{}
	for _, k := range call.Tree.Kernels() {
		list.Kernels = append(list.Kernels, wire.Kernel(k))
	}
	if call.caller.grant.ReadOnly { // finding the Jupyter kernels would run a program of the workspace's
		list.Languages = kernel.BuiltIn
		return list, nil
	}
	list.Languages, err = call.Tree.Languages(ctx)
	return list, err
}

func forkKernel(ctx context.Context, call *Call, args wire.KernelFork) (wire.Forked, error) {
	return wire.Forked{Kernel: args.To}, call.Tree.ForkKernel(ctx, args.Kernel, args.To)
}

func answerKernel(_ context.Context, call *Call, args wire.KernelInput) (wire.None, error) {
	return wire.None{}, call.Tree.AnswerKernel(args.Kernel, args.Text)
}

func listVariables(ctx context.Context, call *Call, args wire.KernelRef) (wire.Variables, error) {
	answer := wire.Variables{Variables: []wire.Variable{}}
	err := call.Tree.AskLiveKernel(ctx, args.Kernel, kernel.Question{Query: kernel.Variables}, &answer)
	return answer, err
}

func askAtCursor[R any](ctx context.Context, call *Call, query kernel.Query, args wire.KernelCursor) (answer R, err error) {
	length := utf8.RuneCountInString(args.Code)
	cursor := valueOr(args.Cursor, length)
	if cursor > length {
		return answer, wire.Invalid.Errorf("cursor is %d, but code has only %d characters", cursor, length)
	}
	err = call.Tree.AskKernel(ctx, args.Kernel, "", kernel.Question{Query: query, Code: args.Code, Cursor: cursor}, &answer)
	return answer, err
}

func completeCode(ctx context.Context, call *Call, args wire.KernelCursor) (wire.Completions, error) {
	return askAtCursor[wire.Completions](ctx, call, kernel.Complete, args)
}

func inspectCode(ctx context.Context, call *Call, args wire.KernelCursor) (wire.Inspection, error) {
	return askAtCursor[wire.Inspection](ctx, call, kernel.Inspect, args)
}

func checkCode(ctx context.Context, call *Call, args wire.KernelCheck) (wire.Checked, error) {
	name := cmp.Or(args.Kernel, args.Language, kernel.Python)
	language := cmp.Or(args.Language, call.Tree.LanguageOf(name))
	if language == kernel.Bash {
		unfinished, err := guard.UnfinishedShell(ctx, args.Code)
		return wire.Checked{Complete: !unfinished}, err
	}
	unfinished := false
	err := call.Tree.AskKernel(ctx, name, language, kernel.Question{Query: kernel.Unfinished, Code: args.Code}, &unfinished)
	return wire.Checked{Complete: !unfinished}, err
}
