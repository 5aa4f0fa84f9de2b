package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type psCommand struct {
	jsonFlag
	workspaceFlags
}

// Run is called by kong.
func (c *psCommand) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := client.ProcessList.Call(ctx, hub, wire.Target{})
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "STATE", "STARTED", "RESTARTS", "TREE", "COMMAND"}}
		for _, p := range list.Processes {
			rows = append(rows, []string{p.ID, stateText(p.State), localTime(p.StartedAt), fmt.Sprint(p.Restarts), p.Tree, shorten(commandText(p.Cmd))})
		}
		return c.show(list, rows...)
	})
}

func stateText(state wire.State) string {
	switch {
	case state.Running || state.ExitCode == nil:
		return "running"
	case state.TimedOut:
		return "timed out"
	case state.OOM:
		return "out of memory"
	case state.Signal != "":
		return "killed by " + state.Signal
	}
	return fmt.Sprint("exit ", *state.ExitCode)
}

func commandText(cmd wire.Cmd) string {
	var words []string
	for _, word := range cmd.Argv {
		quoted, _ := syntax.Quote(word, syntax.LangBash) // only a NUL fails, which no argument holds
		words = append(words, quoted)
	}
	return cmp.Or(strings.Join(words, " "), cmd.Script)
}

type logsCommand struct {
	ID     string `arg:"" help:"A process, a job or a cell, such as p1."`
	Follow bool   `short:"f" env:"-" help:"Go on printing until it exits."`
	workspaceFlags
}

// Run is called by kong.
func (c *logsCommand) Run() error {
	process := wire.ProcessRef{ID: c.ID}
	return c.with(func(ctx context.Context, hub *client.Client) error {
		if !c.Follow {
			return printStoredOutput(ctx, hub, process)
		}
		stream := client.ProcessAttach.Stream(ctx, hub, wire.ProcessAttach{ProcessRef: process})
		for event := range stream.Events() {
			switch event := event.(type) {
			case wire.Output:
				if err := printOutput(event); err != nil {
					return err
				}
			case wire.Gap:
				warnOfGap(event.Stream, event.To-event.From)
			}
		}
		_, err := stream.Result()
		return err
	})
}

func printStoredOutput(ctx context.Context, hub *client.Client, process wire.ProcessRef) error {
	kept, err := client.ProcessOutput.Call(ctx, hub, wire.ProcessOutput{ProcessRef: process, MaxBytes: wire.MaxMessage, Form: wire.Form{Encoding: "base64"}})
	if err != nil {
		return err
	}
	warnOfGap("stdout", kept.Dropped)
	warnOfGap("stderr", kept.DroppedErr)
	for i, encoded := range []string{kept.Stdout, kept.Stderr} {
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err = cmp.Or(err, printOutput(wire.Output{Stream: wire.Streams[i], Data: data})); err != nil {
			return err
		}
	}
	return nil
}

func warnOfGap(stream string, size int64) {
	if size > 0 {
		warn("%d bytes of %s are no longer kept", size, stream)
	}
}

type killCommand struct {
	IDs    []string `arg:"" name:"id" help:"Processes, jobs or cells, such as p1."`
	Signal string   `short:"s" env:"-" help:"A signal for the process group, such as INT. By default it and all its descendants get TERM, then KILL."`
	workspaceFlags
}

// Run is called by kong.
func (c *killCommand) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) (failures error) {
		for _, id := range c.IDs {
			_, err := client.ProcessKill.Call(ctx, hub, wire.ProcessKill{ProcessRef: wire.ProcessRef{ID: id}, Signal: c.Signal})
			failures = errors.Join(failures, err)
		}
		return failures
	})
}
