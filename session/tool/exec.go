package tool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sandhub/hub/process"
	"sandhub/hub/stream"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	defaultJobTimeoutMS = 120_000
	maxJobTimeoutMS     = 600_000
	// untimedMS is a century.
	untimedMS = 100 * 365 * 24 * 3_600_000
)

func execTools() []*call.Tool {
	exec := call.Define("exec", 0, runOrDetach, "Runs a command in the sandbox, and gives its exit code and output. Long output is cut to its head and tail. "+
		"With detach, it starts a process that lives on, such as a server, and gives only its id.")
	exec.Results = []call.Result{call.ResultOf[wire.Ran](""), call.ResultOf[wire.Detached]("detach"), call.Unfinished}
	return []*call.Tool{exec}
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func commandOf(args wire.Exec) process.Command {
	command := process.Command{
		Script: args.Cmd.Script, Argv: args.Cmd.Argv, Dir: args.Cwd, Env: args.Env, Stdin: []byte(args.Stdin),
		OpenStdin: args.StdinOpen || args.Detach, Merge: args.Merge, Timeout: milliseconds(args.TimeoutMS), Restart: valueOr(args.Restart, !args.Pty),
		KeepAwake: args.KeepAwake, Anywhere: args.Anywhere, Profile: args.Profile, WaitForOutput: args.WaitForOutput,
	}
	if args.Pty {
		command.Cols = args.Cols
		command.Rows = args.Rows
	}
	return command
}

func runOrDetach(ctx context.Context, c *call.Call, args wire.Exec) (any, error) {
	if err := c.CheckCommand(ctx, args); err != nil {
		return nil, err
	}
	if !args.Detach {
		ran, err := runJob(ctx, c, args)
		if args.Stream && !args.KeepOutput && c.Sink != nil {
			rest := ran
			rest.Printed = wire.Printed{}
			c.Streamed(rest)
		}
		return ran, err
	}
	if args.Stream || args.Parse != "" || args.Retry != nil {
		return nil, wire.Invalid.Errorf("stream, parse and retry are for a job that is waited for; follow a detached process with process_attach or process_output")
	}
	command := commandOf(args)
	command.Call = c.Record.ID
	p, err := c.Lease.Detach(ctx, command)
	if err != nil {
		return nil, err
	}
	c.Record.Process = p.ID
	return wire.Detached{ID: p.ID}, nil
}

func runJob(ctx context.Context, c *call.Call, args wire.Exec) (wire.Ran, error) {
	if args.TimeoutMS > maxJobTimeoutMS {
		return wire.Ran{}, wire.Invalid.Errorf(`timeout_ms is %d, above the limit of %d; use "detach": true and "keep_awake": true for longer work`, args.TimeoutMS, maxJobTimeoutMS)
	}
	if args.StdinOpen && c.Sink == nil {
		return wire.Ran{}, wire.Invalid.Errorf(`stdin_open sends the job's id as an event, so it needs a WebSocket; or use "detach": true`)
	}
	if args.Untimed {
		args.TimeoutMS = untimedMS
	}
	began := time.Now()
	command := commandOf(args)
	clock := c.Tree.Clock
	deadline := clock.Now().Add(milliseconds(cmp.Or(args.TimeoutMS, defaultJobTimeoutMS)))
	for attempt := 1; ; attempt++ {
		command.Timeout = max(clock.Until(deadline), time.Millisecond)
		ran, err := attemptJob(ctx, c, command, args)
		ran.DurationMS = time.Since(began).Milliseconds()
		if err != nil || args.Retry == nil {
			return ran, err
		}
		retry := args.Retry
		delay := milliseconds(args.Retry.DelayMS)
		wanted := len(retry.ExitCodes) == 0 || slices.Contains(retry.ExitCodes, ran.ExitCode)
		ran.Attempts = attempt
		if ran.Success || !wanted || attempt == retry.Attempts || clock.Until(deadline) <= delay {
			return ran, nil
		}
		waiting, cancel := clock.WithTimeout(ctx, delay) // otherwise the next attempt would end a pause
		<-waiting.Done()
		cancel()
		if ctx.Err() != nil {
			return ran, ctx.Err()
		}
		if args.Stream {
			if err := c.Emit(ctx, wire.Retrying{Attempt: attempt + 1}); err != nil {
				return ran, err
			}
		}
	}
}

func attemptJob(ctx context.Context, c *call.Call, command process.Command, args wire.Exec) (ran wire.Ran, err error) {
	ctx, cancel := context.WithCancel(ctx) // kill the job if this function fails
	defer cancel()
	format := newFormat(c, args.OutputOptions)
	command.Capture = format.capture()
	job, err := c.Lease.StartJob(ctx, command)
	if err != nil {
		return ran, err
	}
	defer job.Release()
	defer func() { format.keepOutput(c, job, err) }()
	if args.Pty && (args.StdinOpen || args.Stdin != "") { // a terminal shows what is typed
		c.MarkSecret()
	}
	c.Started(job.ID)
	if args.StdinOpen || args.Announce {
		err = c.Emit(ctx, wire.Started{Process: job.ID, PID: job.PID()})
	}
	if format.Stream && err == nil {
		err = relay(ctx, c, stream.Follower{Logs: job.Logs, Held: true}, format.Form)
	}
	if err != nil {
		return ran, err
	}
	ran.Ending, err = job.Wait(ctx)
	if err != nil {
		return ran, err
	}
	ran.Success = ran.ExitCode == 0
	c.Record.ExitCode = new(ran.ExitCode)
	if ran.TimedOut {
		c.Record.Status = "timeout"
	}
	if args.Parse != "" {
		if ran.Parsed, err = parseOutput(ctx, c.Lease, job.Logs[0], args.Parse, args.Clean); err != nil {
			ran.ParseError = err.Error()
		}
		if ctx.Err() != nil {
			return ran, ctx.Err()
		}
	}
	ran.Printed = format.printed(job, ran.Success, answerRoom-len(ran.Parsed))
	return ran, nil
}
