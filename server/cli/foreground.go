package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sandhub/server/client"
	"sandhub/session/wire"
)

// foreground ties a command in the sandbox to this process's streams and signals.
type foreground struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	hub     *client.Client
	signals chan os.Signal
	started chan wire.ProcessRef
	tasks   sync.WaitGroup
	lost    int64
	// terminal is set for a process that runs on a pty. It runs concurrently with the process.
	terminal func(wire.ProcessRef)
}

func newForeground(ctx context.Context, hub *client.Client) *foreground {
	f := &foreground{hub: hub, signals: make(chan os.Signal, 4), started: make(chan wire.ProcessRef, 1)}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	signal.Notify(f.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	catchSIGPIPE()
	f.tasks.Go(f.forwardSignals)
	return f
}

// catchSIGPIPE turns a write to a closed pipe into an error. Dying of SIGPIPE would leave a call running.
func catchSIGPIPE() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func (f *foreground) close() {
	f.cancel(nil)
	f.tasks.Wait()
	signal.Stop(f.signals)
}

// forwardSignals forwards the first signal to the process. A second signal cancels the call, as does one
// that comes before the process has started.
func (f *foreground) forwardSignals() {
	var process wire.ProcessRef
	for {
		select {
		case process = <-f.started:
		case received := <-f.signals:
			number := received.(syscall.Signal)
			if len(f.started) > 0 {
				process = <-f.started
			}
			if process.ID == "" {
				f.cancel(exit{code: 128 + int(number)})
				signal.Stop(f.signals) // so that another signal kills this process, even if it is stuck
				return
			}
			args := wire.ProcessKill{ProcessRef: process, Signal: unix.SignalName(number)}
			f.tasks.Go(func() { _, _ = client.ProcessKill.Call(f.ctx, f.hub, args) }) // it may have ended
			process.ID = ""
		case <-f.ctx.Done():
			return
		}
	}
}

// forwardInput starts forwarding signals and standard input to a process.
func (f *foreground) forwardInput(id string) wire.ProcessRef {
	process := wire.ProcessRef{ID: id}
	if f.terminal == nil {
		f.started <- process
	} else { // Ctrl-C arrives as a key, so a signal means that the local terminal is closing
		f.tasks.Go(func() { f.terminal(process) })
	}
	f.tasks.Go(func() {
		stdin := f.hub.Stdin(f.ctx, process)
		if !inBackground() {
			// Each write is one call. A larger pipe buffer lets each call carry more.
			_, _ = unix.FcntlInt(uintptr(unix.Stdin), unix.F_SETPIPE_SZ, 1<<20)
			// Ignore errors: a command need not read its input, and the main call reports a lost hub.
			_, _ = io.CopyBuffer(stdin, input{f.ctx}, make([]byte, 1<<20))
		}
		stdin.Close()
	})
	return process
}

func (f *foreground) job(args wire.Exec) (wire.Ending, error) {
	args.StdinOpen = true
	args.Encoding = "base64"
	stream := client.Exec.Stream(f.ctx, f.hub, args)
	f.relay(stream.Events())
	ran, err := stream.Result()
	return ran.Ending, err
}

// process runs a detached process and follows it to its exit. If following fails, it kills the process.
func (f *foreground) process(args wire.Exec) (wire.Ending, error) {
	args.Detach = true
	args.Restart = new(false)
	uncancellable := context.WithoutCancel(f.ctx)
	started, err := client.Exec.Call(uncancellable, f.hub, args) // not cancellable: the id is needed to kill the process
	if err != nil {
		return wire.Ending{}, err
	}
	process := f.forwardInput(started.ID)
	stream := client.ProcessAttach.Stream(f.ctx, f.hub, wire.ProcessAttach{ProcessRef: process})
	f.relay(stream.Events())
	ending, err := stream.Result()
	if err != nil {
		cleanupCtx, cancel := context.WithTimeout(uncancellable, cleanupGrace)
		defer cancel()
		if args.Pty { // an interactive shell ignores TERM, but not a hang-up
			_, _ = client.ProcessKill.Call(cleanupCtx, f.hub, wire.ProcessKill{ProcessRef: process, Signal: "HUP"})
		}
		_, _ = client.ProcessKill.Call(cleanupCtx, f.hub, wire.ProcessKill{ProcessRef: process}) // err says why this may fail too
	}
	return ending, err
}

func (f *foreground) relay(events iter.Seq[wire.Event]) {
	for event := range events {
		switch event := event.(type) {
		case wire.Started:
			f.forwardInput(event.Process)
		case wire.Gap:
			f.lost += event.To - event.From
		case wire.Output:
			if err := printOutput(event); err != nil {
				f.cancel(err)
				return
			}
		}
	}
}

func printOutput(output wire.Output) error {
	out := os.Stdout
	if output.Stream == "stderr" {
		out = os.Stderr
	}
	_, err := out.Write(output.Data)
	if errors.Is(err, syscall.EPIPE) {
		return exit{code: exitBrokenPipe}
	}
	return err
}

// exit turns the way a command ended into this process's exit code.
func (f *foreground) exit(ending wire.Ending, err error) error {
	switch {
	case err != nil && f.ctx.Err() != nil:
		return context.Cause(f.ctx)
	case err != nil:
		return err
	case f.lost > 0:
		return fmt.Errorf("%d bytes of output are missing, since they were not read in time; the exit code was %d. Write such output to a file, and fetch it with \"sandhub cp\"", f.lost, ending.ExitCode)
	case ending.TimedOut:
		return exit{exitTimeout, errors.New("the command was killed at its time limit; raise --timeout, or give 0 for none")}
	case ending.OOM:
		return exit{ending.ExitCode, errors.New(`the command was killed for lack of memory; see --memory-mb of "sandhub workspace update"`)}
	}
	return exit{code: ending.ExitCode}
}
