package process

import (
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// StartJob starts a command. If ctx ends first, the command is killed with all its descendants. The
// caller must Release the job when it has read what it needs.
func (t *Table) StartJob(ctx context.Context, place Place, command Command) (*Process, error) {
	if err := command.Check(); err != nil {
		return nil, err
	}
	if err := place.Instance.Acquire(); err != nil {
		return nil, err
	}
	defer place.Instance.Release()
	if err := place.Instance.BeginStart(ctx); err != nil {
		return nil, err
	}
	defer place.Instance.EndStart()
	p := newProcess(place, command, newLogs(t.config.Budget))
	command.Capture.apply(p.Logs)
	outputs, err := p.spawn(place, command)
	if err != nil {
		return nil, err
	}
	p.ID = t.nextID(jobPrefix)
	t.serve(ctx, p, outputs, [2]func(int64){})
	return p, nil
}

func newLogs(budget *stream.Budget) stream.Pair {
	return stream.Pair{budget.NewLog(0), budget.NewLog(0)}
}

// serve adds a process that has been spawned, and moves its input and output in the background until
// it ends. beforeOutput is for stream.NewPipe.
func (t *Table) serve(ctx context.Context, p *Process, outputs []*os.File, beforeOutput [2]func(end int64)) {
	instance := p.instance
	var pipes []*stream.Pipe
	for i, file := range outputs {
		pipes = append(pipes, instance.CopyOutput(file, p.Logs[i], beforeOutput[i]))
	}
	instance.SetStderr(p.child.Mark(), pipes[len(pipes)-1], p.screen != nil)
	if p.input != nil {
		instance.Go(func() { p.input.writeInitial(p.done) })
	}
	if p.screen != nil {
		instance.Go(func() { p.screen.KeepUp(instance.Context()) })
	}
	t.add(p)
	instance.Go(func() {
		sandbox.MakeSparePipes()
		ending, err := p.awaitExit(ctx, pipes)
		for _, pipe := range pipes {
			pipe.Drain()
		}
		instance.Advise(p.child.Mark(), p.Logs, "")
		instance.ForgetStderr(p.child.Mark())
		if p.input != nil {
			p.input.abort()
		}
		closeAll(p.child.Slave)
		t.finish(p, ending, err)
	})
}

// awaitExit waits for the child's exit, and if the command asks for that, for the end of its output.
// It kills the child's family at the time limit, or when ctx ends.
func (p *Process) awaitExit(ctx context.Context, pipes []*stream.Pipe) (wire.Ending, error) {
	var limit <-chan struct{}
	if p.Command.Timeout > 0 {
		expired, stop := p.instance.Clock.After(p.Command.Timeout)
		defer stop()
		limit = expired
	}
	timedOut := false
	await := func(done <-chan struct{}) bool {
		select {
		case <-done:
			return true
		case <-limit:
			timedOut = true
		case <-ctx.Done():
		}
		return false
	}
	if await(p.child.Done()) {
		ending, err := p.child.Wait()
		awaitsOutput := p.Command.WaitForOutput && !p.Command.HasTerminal() && ending.Signal == "" && err == nil
		if !awaitsOutput || !slices.ContainsFunc(pipes, func(pipe *stream.Pipe) bool { return !await(pipe.Done()) }) {
			return ending, err
		}
	}
	p.child.Signal(syscall.SIGKILL, supervisor.Family)
	ending, err := p.child.Wait()
	ending.OOM = false
	if timedOut {
		ending.ExitCode = -1
		ending.TimedOut = true
	}
	return ending, err
}

// finish ends a run. err is not nil if the run could not begin, or if the end of the sandbox ended it.
func (t *Table) finish(p *Process, ending wire.Ending, err error) {
	p.endedAt = time.Now()
	p.duration = p.endedAt.Sub(p.StartedAt)
	p.ending = ending
	p.err = err
	if p.detached() {
		t.recordEnd(p)
	}
	t.moveToEnded(p)
	for _, log := range p.Logs {
		log.Close()
	}
	close(p.done)
	if !p.detached() || p.err == nil { // the output of a suspended process must last until Persist
		p.removeReader()
	}
}
