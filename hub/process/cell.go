package process

import (
	"context"
	"syscall"

	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// Cell is one run of code in a kernel. It is a process too, which any client can watch or kill.
type Cell struct {
	*Process
	Restart kernel.Restart

	table  *Table
	pipes  [2]*stream.Pipe
	code   chan kernel.Cell
	result kernel.Result
	// callerGone returns an error once no caller waits for the result.
	callerGone func() error
}

// OpenCell makes a cell that uses a kernel's turn, and ends that turn later. The end of ctx interrupts
// the cell. The caller must Start it, and later Conclude and Release it.
func (t *Table) OpenCell(ctx context.Context, tree string, turn kernel.Turn[*Interpreter], capture Capture) (*Cell, error) {
	in := turn.Interpreter
	if err := in.instance.Acquire(); err != nil {
		turn.End(0, false)
		return nil, err
	}
	defer in.instance.Release()
	if err := turn.DiscardSave(); err != nil {
		turn.End(0, false)
		return nil, err
	}
	in.logUsers.Add(1)
	p := newProcess(Place{Tree: tree, Instance: in.instance}, Command{}, stream.Pair{in.pipes[0].Log(), in.pipes[1].Log()})
	p.ID = t.nextID(cellPrefix)
	p.concluded = make(chan struct{})
	capture.apply(p.Logs)
	running, interrupt := context.WithCancel(ctx)
	p.interrupt = interrupt
	if turn.Interrupted {
		p.interrupt()
	}
	c := &Cell{Process: p, Restart: turn.Restart, callerGone: ctx.Err, table: t, pipes: in.pipes, code: make(chan kernel.Cell, 1)}
	t.add(p)
	in.instance.Go(func() { t.runCell(running, c, turn) })
	return c, nil
}

// Start runs the code in the background.
func (c *Cell) Start(code kernel.Cell) { c.code <- code }

func (t *Table) runCell(ctx context.Context, c *Cell, turn kernel.Turn[*Interpreter]) {
	defer c.interrupt()
	in := turn.Interpreter
	result, err := in.kernel.Run(ctx, <-c.code)
	if in.instance.Advises() {
		c.Drain()
		in.instance.Advise(in.mark, c.Logs, result.ErrorMessage())
	}
	for i, next := range newLogs(in.budget) {
		in.pipes[i].Switch(next)
	}
	in.removeLogUser()
	stopReason := in.instance.StopReason()
	if stopReason != nil && result.Status == kernel.Interrupted { // the stop has interrupted it, to save the kernel
		err = stopReason
	}
	turn.End(result.Count, err == nil && c.callerGone() == nil)
	c.result = result
	ending := endingOf(result)
	if err != nil && (stopReason != nil || !in.instance.Alive()) {
		ending = supervisor.KilledBy(syscall.SIGKILL)
	}
	t.finish(c.Process, ending, err)
}

// endingOf gives a cell the exit code that a script would have had.
func endingOf(result kernel.Result) wire.Ending {
	ending := wire.Ending{ExitCode: 1, OOM: result.OOM}
	switch {
	case result.Status == kernel.TimedOut:
		ending.ExitCode = -1
		ending.TimedOut = true
	case result.ExitCode != nil:
		ending.ExitCode = *result.ExitCode
	case result.Status == kernel.OK:
		ending.ExitCode = 0
	case result.Status == kernel.Interrupted:
		ending.ExitCode = 128 + int(syscall.SIGINT)
	}
	return ending
}

// Drain returns once all that the cell has printed is in its logs.
func (c *Cell) Drain() {
	for _, pipe := range c.pipes {
		pipe.Drain()
	}
}

// Result is how the cell ended. It is valid once Wait has returned no error.
func (c *Cell) Result() kernel.Result { return c.result }
