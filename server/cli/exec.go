package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"sandhub/server/client"
	"sandhub/session/wire"
)

// maxJobTimeout is the hub's limit on a job's timeout. Jobs are preferred, because a slow reader never
// loses a job's output, but can lose a detached process's.
const maxJobTimeout = 10 * time.Minute

// cleanupGrace is how long a cancelled command may take to clean up in the sandbox.
const cleanupGrace = 5 * time.Second

// commandFlags are those of a command that runs in the sandbox.
type commandFlags struct {
	Cwd string   `short:"C" env:"-" placeholder:"DIR" help:"A directory of the workspace to run in."`
	Env []string `short:"e" env:"-" sep:"none" placeholder:"NAME[=VALUE]" help:"An environment variable; without a value, the local one. Can be repeated."`
	workspaceFlags
}

func (f commandFlags) exec(words []string) (wire.Exec, error) {
	env, err := environment(f.Env)
	return wire.Exec{Cmd: wire.Cmd{Argv: words}, Cwd: f.Cwd, Env: env}, err
}

func environment(settings []string) (map[string]string, error) {
	env := map[string]string{}
	for _, setting := range settings {
		name, value, given := strings.Cut(setting, "=")
		if !given {
			value, given = os.LookupEnv(name)
			if !given || !utf8.ValidString(value) {
				return nil, fmt.Errorf("%s is not set here, or is not UTF-8; give --env %s=VALUE", name, name)
			}
		}
		env[name] = value
	}
	return env, nil
}

// commandWords drops the -- that kong leaves.
func commandWords(words []string) []string {
	if len(words) > 0 && words[0] == "--" {
		return words[1:]
	}
	return words
}

type execCommand struct {
	Command   []string       `arg:"" passthrough:"partial" help:"A program and its arguments. For a script, use: bash -c SCRIPT."`
	Detach    bool           `short:"d" env:"-" help:"Start it in the background, and print its id."`
	KeepAwake bool           `env:"-" help:"With --detach: do not pause the workspace while it runs."`
	Timeout   *time.Duration `env:"-" help:"Kill it after this long; 0 means never. By default 10m, or never with --detach."`
	commandFlags
}

// Help is called by kong.
func (*execCommand) Help() string {
	return "The exit code is the command's, 124 at the time limit, or 125 if sandhub itself fails. Ctrl-C reaches the command, and a second one kills it."
}

// Validate is called by kong.
func (c *execCommand) Validate() error {
	if c.Timeout != nil && *c.Timeout < 0 {
		return errors.New("--timeout must be at least 0")
	}
	c.Command = commandWords(c.Command)
	if len(c.Command) == 0 {
		return errors.New("a command is missing, as in: sandhub exec -- make test")
	}
	return nil
}

// Run is called by kong.
func (c *execCommand) Run() error {
	args, err := c.exec(c.Command)
	if err != nil {
		return asHubFailure(err)
	}
	if c.Timeout != nil {
		args.TimeoutMS = millis(*c.Timeout)
	} else if !c.Detach {
		args.TimeoutMS = millis(maxJobTimeout)
	}
	if c.Detach {
		args.Detach = true
		args.KeepAwake = c.KeepAwake
		return asHubFailure(c.with(func(ctx context.Context, hub *client.Client) error {
			started, err := client.Exec.Call(ctx, hub, args)
			if err == nil {
				_, err = fmt.Println(started.ID)
			}
			return err
		}))
	}
	args.Merge = sameFile(os.Stdout, os.Stderr)
	return asHubFailure(c.within(context.Background(), func(ctx context.Context, hub *client.Client) error {
		f := newForeground(ctx, hub)
		defer f.close()
		if args.TimeoutMS == 0 || args.TimeoutMS > millis(maxJobTimeout) {
			return f.exit(f.process(args))
		}
		return f.exit(f.job(args))
	}))
}

// asHubFailure gives sandhub's own failures an exit code that differs from the command's.
func asHubFailure(err error) error {
	if _, chosen := errors.AsType[exit](err); err == nil || chosen {
		return err
	}
	return exit{exitHubFailure, err}
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
