package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type shellCommand struct {
	Command []string `arg:"" optional:"" passthrough:"partial" help:"A program and its arguments. By default, bash."`
	commandFlags
}

// Validate is called by kong.
func (c *shellCommand) Validate() error {
	c.Command = commandWords(c.Command)
	if len(c.Command) == 0 {
		c.Command = []string{"bash"}
	}
	return nil
}

// Run is called by kong.
func (c *shellCommand) Run() error {
	args, err := c.exec(c.Command)
	if err != nil {
		return asHubFailure(err)
	}
	return asHubFailure(c.within(context.Background(), func(ctx context.Context, hub *client.Client) error {
		if _, err := client.WorkspaceInfo.Call(ctx, hub, wire.Target{}); err != nil {
			return err
		}
		if !isTerminal(os.Stdin) {
			return errors.New(`shell needs a terminal; for a script, use "sandhub exec -- bash"`)
		}
		f := newForeground(ctx, hub)
		defer f.close()
		restore, err := rawTerminal()
		if err != nil {
			return err
		}
		defer restore()
		resized := make(chan os.Signal, 1)
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
		f.terminal = func(process wire.ProcessRef) { followSize(f.ctx, hub, process, resized) }
		args.Pty = true
		args.Cols, args.Rows = terminalSize()
		ending, err := f.process(args)
		f.lost = 0 // on a terminal, lost output has only scrolled away, which is not a failure
		return f.exit(ending, err)
	}))
}

func followSize(ctx context.Context, hub *client.Client, process wire.ProcessRef, resized <-chan os.Signal) {
	for {
		select {
		case <-resized:
			cols, rows := terminalSize()
			_, _ = client.ProcessResize.Call(ctx, hub, wire.ProcessResize{ProcessRef: process, Cols: cols, Rows: rows}) // it may have ended
		case <-ctx.Done():
			return
		}
	}
}
