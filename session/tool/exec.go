package tool

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub"
	"sandhub/hub/stream"
	"sandhub/session/wire"
)

const (
	defaultJobTimeoutMS = 120_000
	maxJobTimeoutMS     = 600_000
)

func execTools() []*Tool {
	exec := define("exec", 0, execute, "Runs a command in the sandbox, and gives its exit code and output. Long output is cut to its head and tail. "+
		"With detach, it starts a process that lives on, such as a server, and gives only its id.")
	exec.Output = define("", 0, runJob, "").Output
	return []*Tool{exec}
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func commandOf(args wire.Exec) hub.Command {
	command := hub.Command{
		Script: args.Cmd.Script, Argv: args.Cmd.Argv, Dir: args.Cwd, Env: args.Env, Stdin: []byte(args.Stdin),
		OpenStdin: args.StdinOpen || args.Detach, Merge: args.Merge, Timeout: milliseconds(args.TimeoutMS), Restart: valueOr(args.Restart, !args.Pty),
	}
	if args.Pty {
		command.Cols = args.Cols
		command.Rows = args.Rows
	}
	return command
}

func execute(ctx context.Context, call *Call, args wire.Exec) (any, error) {
	if err := call.vetCommand(ctx, args); err != nil {
		return nil, err
	}
	if !args.Detach {
		return runJob(ctx, call, args)
	}
	if args.Stream || args.Parse != "" || args.Retry != nil {
		return nil, wire.Invalid.Errorf("stream, parse and retry are for a job that is waited for; follow a detached process with process_attach or process_output")
	}
	p, err := call.Tree.Detach(ctx, commandOf(args))
	if err != nil {
		return nil, err
	}
	call.record.Process = p.ID
	return wire.Detached{ID: p.ID}, nil
}

func runJob(ctx context.Context, call *Call, args wire.Exec) (wire.Ran, error) {
	if args.TimeoutMS > maxJobTimeoutMS {
		return wire.Ran{}, wire.Invalid.Errorf(`timeout_ms is %d, above the limit of %d; use "detach": true for longer work`, args.TimeoutMS, maxJobTimeoutMS)
	}
	if args.StdinOpen && call.sink == nil {
		return wire.Ran{}, wire.Invalid.Errorf(`stdin_open sends the job's id as an event, so it needs a WebSocket; or use "detach": true`)
	}
	began := time.Now()
	command := commandOf(args)
	deadline := began.Add(milliseconds(cmp.Or(args.TimeoutMS, defaultJobTimeoutMS)))
	for attempt := 1; ; attempt++ {
		command.Timeout = max(time.Until(deadline), time.Millisecond)
		ran, err := attemptJob(ctx, call, command, args)
		ran.DurationMS = time.Since(began).Milliseconds()
		if err != nil || args.Retry == nil {
			return ran, err
		}
		retry := args.Retry
		delay := milliseconds(args.Retry.DelayMS)
		wanted := len(retry.ExitCodes) == 0 || slices.Contains(retry.ExitCodes, ran.ExitCode)
		ran.Attempts = attempt
		if ran.Success || !wanted || attempt == retry.Attempts || time.Until(deadline) <= delay {
			return ran, nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ran, ctx.Err()
		}
		if args.Stream {
			if err := call.emit(ctx, wire.Retrying{Attempt: attempt + 1}); err != nil {
				return ran, err
			}
		}
	}
}

func attemptJob(ctx context.Context, call *Call, command hub.Command, args wire.Exec) (ran wire.Ran, err error) {
	ctx, cancel := context.WithCancel(ctx) // a job whose caller fails does not run on
	defer cancel()
	shape := call.shape(args.OutputOptions)
	command.Capture = shape.capture()
	job, err := call.Tree.StartJob(ctx, command)
	if err != nil {
		return ran, err
	}
	defer job.Release()
	call.began(job)
	if args.StdinOpen {
		err = call.emit(ctx, wire.Started{Process: job.ID})
	}
	if shape.Stream && err == nil {
		err = call.relay(ctx, stream.Follower{Logs: job.Logs, Held: true}, shape.Form)
	}
	if err != nil {
		return ran, err
	}
	exit, err := job.Wait(ctx)
	if err != nil {
		return ran, err
	}
	ran.Ending = endingOf(exit)
	ran.Success = exit.Code == 0
	call.record.ExitCode = &exit.Code
	if exit.TimedOut {
		call.record.Status = "timeout"
	}
	if args.Parse != "" {
		if ran.Parsed, err = parseOutput(ctx, call.Tree, job.Logs[0], args.Parse, args.Clean); err != nil {
			ran.ParseError = err.Error()
		}
		if ctx.Err() != nil {
			return ran, ctx.Err()
		}
	}
	ran.Printed = shape.printed(job, ran.Success, answerRoom-len(ran.Parsed))
	return ran, nil
}

func endingOf(exit hub.Exit) wire.Ending {
	return wire.Ending{ExitCode: exit.Code, Signal: strings.TrimPrefix(unix.SignalName(exit.Signal), "SIG"), TimedOut: exit.TimedOut, OOM: exit.OOM}
}
