package hub

import (
	"cmp"
	"context"

	"sandhub/hub/stream"
	"sandhub/kernel"
)

// Cell is a kernel's turn to run code. It is a process too, which any client can watch or kill.
type Cell struct {
	*Process
	// Restarted says that the kernel's earlier state is gone.
	Restarted bool
	Language  string

	ctx         context.Context
	slot        *slot
	interpreter *interpreter
	result      kernel.Result
}

// OpenCell waits for the kernel's turn, and starts the kernel if need be. An empty language is the
// kernel's own. The end of ctx interrupts the cell. The caller must Start it, and later Release it.
func (t *Tree) OpenCell(ctx context.Context, name, language string, capture Capture) (*Cell, error) {
	k, err := t.takeKernel(ctx, name, language)
	if err != nil {
		return nil, err
	}
	in, err := k.ensure(ctx, k.launch)
	if err == nil {
		err = in.site.hold()
	}
	if err != nil {
		k.turn.leave()
		return nil, err
	}
	in.users.Add(1)
	c := &Cell{Process: newProcess(in.site, Command{}, stream.Pair{in.pipes[0].Log(), in.pipes[1].Log()}), Language: k.language, slot: k, interpreter: in}
	capture.apply(c.Logs)
	c.ID = t.workspace.processes.nextID('c')
	c.ctx, c.interrupt = context.WithCancel(ctx)
	t.mu.Lock()
	k.inCell = true
	c.Restarted = k.lost
	k.lost = false
	if k.interrupted {
		c.interrupt()
	}
	t.mu.Unlock()
	t.workspace.processes.add(c.Process)
	return c, nil
}

// Start runs the code in the background.
func (c *Cell) Start(code kernel.Cell) {
	k := c.slot
	in := c.interpreter
	go func() {
		defer c.site.tasks.Done()
		defer c.interrupt()
		result, err := in.Run(c.ctx, code)
		if k.tree.workspace.HostDir != "" {
			c.Drain()
			c.site.explainGit(in.mark, c.Logs, cmp.Or(result.Error, &kernel.Error{}).Message)
		}
		for i, next := range k.tree.workspace.hub.newLogs() {
			in.pipes[i].Switch(next)
		}
		in.letGo()
		alive := in.Alive()
		k.tree.mu.Lock()
		k.count = max(k.count, result.Count)
		k.inCell = false
		k.lost = k.lost || err != nil && c.Restarted
		k.tree.mu.Unlock()
		if !alive {
			k.announceDeath(in)
		}
		k.turn.leave()
		c.result = result
		c.finish(exitOf(result), err)
	}()
}

// exitOf gives a cell the exit code that a script would have had.
func exitOf(result kernel.Result) Exit {
	exit := Exit{Code: 1, OOM: result.OOM}
	switch {
	case result.Status == kernel.TimedOut:
		exit.Code = -1
		exit.TimedOut = true
	case result.ExitCode != nil:
		exit.Code = *result.ExitCode
	case result.Status == kernel.OK:
		exit.Code = 0
	case result.Status == kernel.Interrupted:
		exit.Code = 130
	}
	return exit
}

// Drain returns once all that the cell has printed is in its logs.
func (c *Cell) Drain() {
	for _, pipe := range c.interpreter.pipes {
		pipe.Drain()
	}
}

// Result is how the cell ended. It is valid once Wait has returned no error.
func (c *Cell) Result() kernel.Result { return c.result }
