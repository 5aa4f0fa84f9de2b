package tool

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/pattern"
	"sandhub/hub/process"
	"sandhub/hub/stream"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func processTools() []*call.Tool {
	return []*call.Tool{
		call.Define("process_output", call.Reads, onProcess(readProcess), "Gives a process's output from an offset. To get only new output, pass the result's next as since in the following call."),
		call.Define("process_attach", call.Reads|call.Live, onProcess(attachProcess), "Sends a process's output as events: first what has been kept, and then new output. It answers when the process exits."),
		call.Define("process_write", call.Frequent, onProcess(writeProcess), "Writes to a process's standard input, or types on its terminal.").Ordered(byInput),
		call.Define("process_close_stdin", 0, onProcess(closeStdin), "Ends a process's standard input.").Ordered(byInput),
		call.Define("process_wait", call.Reads, onProcess(waitForProcess), "Waits until a process exits, prints a pattern, or a port accepts connections."),
		call.Define("process_kill", call.StartsNoProcess|call.FreesSpace, onProcess(killProcess), "Ends a process with all its descendants, or sends it a signal. It interrupts a cell."),
		call.Define("process_list", call.Reads, listProcesses, "Lists the workspace's detached processes, with those that ended in the last 10 minutes."),
		call.Define("process_resize", call.Frequent, onProcess(resizeProcess), "Changes the size of a process's terminal.").Ordered(bySize),
		call.Define("process_screen", call.Reads, onProcess(showScreen), "Gives a process's terminal as a person would see it, for driving programs such as vim or top."),
	}
}

// onProcess looks up the process that a tool's arguments name.
func onProcess[A interface{ Process() string }, R any](run func(context.Context, *call.Call, *process.Process, A) (R, error)) func(context.Context, *call.Call, A) (R, error) {
	return func(ctx context.Context, c *call.Call, args A) (result R, err error) {
		p, err := c.Workspace.Processes.Find(args.Process())
		if err != nil {
			return result, err
		}
		if p.Command.HasTerminal() { // it shows what has been typed
			c.MarkSecret()
		}
		return run(ctx, c, p, args)
	}
}

func offsetsOf(p *process.Process, since wire.Offsets, fallback [2]int64) ([2]int64, error) {
	offsets := [2]int64{valueOr(since.Since, fallback[0]), valueOr(since.SinceErr, fallback[1])}
	for i, name := range []string{"since", "since_err"} {
		if end := p.Logs[i].End(); offsets[i] > end {
			return offsets, wire.Invalid.Errorf("%s is %d, but the %s of %s has only %d bytes; use the next of an earlier answer", name, offsets[i], wire.Streams[i], p.ID, end)
		}
	}
	return offsets, nil
}

func readProcess(ctx context.Context, _ *call.Call, p *process.Process, args wire.ProcessOutput) (wire.NewOutput, error) {
	since, err := offsetsOf(p, args.Offsets, [2]int64{})
	if err != nil {
		return wire.NewOutput{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, milliseconds(args.WaitMS))
	defer cancel()
	for {
		changed := [2]<-chan struct{}{p.Logs[0].Changed(), p.Logs[1].Changed()}
		state, _ := p.State() // before the output, so that an exit comes with all of it
		output := readLogs(p.Logs, since, args)
		fresh := output.Next > since[0]+output.Dropped || output.NextErr > since[1]+output.DroppedErr // a gap alone is not new output
		output.State = state
		if fresh || !state.Running || waiting.Err() != nil {
			return output, ctx.Err()
		}
		select {
		case <-changed[0]:
		case <-changed[1]:
		case <-p.Done():
		case <-waiting.Done():
		}
	}
}

func readLogs(logs stream.Pair, since [2]int64, args wire.ProcessOutput) wire.NewOutput {
	for limit := min(args.MaxBytes, stream.MaxKept); ; limit /= 2 {
		var chunks [2]stream.Chunk
		var texts [2][]byte
		for i, log := range logs {
			read := log.ReadText
			if args.Encoding == "base64" {
				read = log.Read
			}
			chunks[i] = read(nil, since[i], limit)
			texts[i] = chunks[i].Data
			if args.Clean {
				// The next read takes an unfinished escape code whole, unless it alone fills the limit.
				if whole := stream.WholeCodes(texts[i]); !chunks[i].Last && (len(whole) > 0 || len(texts[i]) < limit) {
					chunks[i].Data = whole
				}
				texts[i] = stream.Clean(chunks[i].Data)
			}
			texts[i] = encode(args.Form, texts[i])
		}
		if fits(texts, answerRoom) {
			return wire.NewOutput{
				Stdout: string(texts[0]), Next: chunks[0].Next(), Dropped: chunks[0].Offset - since[0],
				Stderr: string(texts[1]), NextErr: chunks[1].Next(), DroppedErr: chunks[1].Offset - since[1],
			}
		}
	}
}

func attachProcess(ctx context.Context, c *call.Call, p *process.Process, args wire.ProcessAttach) (wire.Ending, error) {
	since, err := offsetsOf(p, args.Offsets, [2]int64{})
	if err == nil {
		err = relay(ctx, c, stream.Follower{Logs: p.Logs, Offsets: since}, args.Form)
	}
	if err != nil {
		return wire.Ending{}, err
	}
	return p.Wait(ctx)
}

func writeProcess(ctx context.Context, _ *call.Call, p *process.Process, args wire.ProcessWrite) (_ wire.Written, err error) {
	data := []byte(args.Data)
	if args.Encoding == "base64" {
		if data, err = base64.StdEncoding.DecodeString(args.Data); err != nil {
			return wire.Written{}, wire.Invalid.Errorf("data is not base64: %v", err)
		}
	}
	return wire.Written{Written: len(data)}, p.Write(ctx, data)
}

func closeStdin(ctx context.Context, _ *call.Call, p *process.Process, _ wire.ProcessRef) (wire.None, error) {
	return wire.None{}, p.CloseInput(ctx)
}

func waitForProcess(ctx context.Context, c *call.Call, p *process.Process, args wire.ProcessWait) (waited wire.Waited, err error) {
	if args.Pattern != "" && args.Port != 0 {
		return waited, wire.Invalid.Errorf("give pattern or port, not both; wait for one after the other")
	}
	since, err := offsetsOf(p, args.Offsets, p.RunFrom)
	if err != nil {
		return waited, err
	}
	waiting, cancel := context.WithTimeout(ctx, milliseconds(valueOr(args.TimeoutMS, 30_000)))
	defer cancel()
	found := false
	var until [2]int64
	switch {
	case args.Pattern != "":
		compiled, invalid := pattern.CompileRegexp(args.Pattern, "m")
		if invalid != nil {
			return waited, invalid
		}
		waited.Reason = "pattern"
		found, until, err = p.AwaitPattern(waiting, compiled, since)
	case args.Port != 0:
		waited.Reason = "port"
		found, err = p.AwaitPort(waiting, args.Port, c.Workspace.Ports)
	}
	if !found && err == nil {
		_, err = p.Wait(waiting)
	}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return waited, err
	}
	waited.State, err = p.State()
	if !found && waited.Running {
		waited.Reason = "timeout"
	} else if !found {
		waited.Reason = "exit"
	}
	if waited.Reason != "pattern" {
		until = p.Ends()
	}
	if args.MaxBytes > 0 {
		waited.Output = new(p.Recent(since, until, args.MaxBytes, args.Clean))
	}
	if !waited.Running {
		waited.Cell = p.KeptResult(ctx)
	}
	return waited, err
}

// endingSignals are those that also end a process which is waiting to start again. Zero stands for no signal.
var endingSignals = []syscall.Signal{0, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT}

func killProcess(ctx context.Context, c *call.Call, p *process.Process, args wire.ProcessKill) (_ wire.State, err error) {
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(args.Signal), "SIG"))
	if number, err := strconv.ParseUint(args.Signal, 10, 6); err == nil {
		signal = syscall.Signal(number)
	}
	if signal == 0 && args.Signal != "" {
		return wire.State{}, wire.Invalid.Errorf("no signal %.40q; use a name such as INT, TERM, HUP or KILL", args.Signal)
	}
	if p.AwaitsRestart() && slices.Contains(endingSignals, signal) {
		p, err = c.Lease.CancelRestart(ctx, p.ID)
		if err != nil {
			return wire.State{}, err
		}
	}
	if signal == 0 {
		_, err = p.Kill(ctx)
	} else {
		err = p.Signal(ctx, signal)
	}
	if err != nil {
		return wire.State{}, err
	}
	return p.State()
}

func listProcesses(_ context.Context, c *call.Call, _ wire.Target) (wire.Processes, error) {
	processes := []wire.Process{}
	for _, p := range c.Workspace.Processes.Detached() {
		state, _ := p.State()
		foreground, hasChildren := p.Foreground()
		processes = append(processes, wire.Process{
			ID: p.ID, Cmd: wire.Cmd{Script: p.Command.Script, Argv: p.Command.Argv}, State: state,
			StartedAt: p.StartedAt.UTC().Truncate(time.Millisecond), Restarts: p.Restarts, Pty: p.Command.HasTerminal(), Tree: p.Tree,
			KeepAwake: p.Command.KeepAwake, Foreground: foreground, HasChildren: hasChildren,
		})
	}
	return wire.Processes{Processes: processes}, nil
}

func resizeProcess(ctx context.Context, _ *call.Call, p *process.Process, args wire.ProcessResize) (wire.None, error) {
	return wire.None{}, p.Resize(ctx, args.Cols, args.Rows)
}

func showScreen(ctx context.Context, _ *call.Call, p *process.Process, args wire.ProcessScreen) (wire.Screen, error) {
	s, err := p.Screen(ctx)
	if !args.Redraw {
		s.Redraw = ""
	}
	return wire.Screen{Text: s.Text, Cursor: wire.Cursor{Row: s.Row, Col: s.Col}, Cols: s.Cols, Rows: s.Rows, Redraw: s.Redraw, Next: s.Next}, err
}
