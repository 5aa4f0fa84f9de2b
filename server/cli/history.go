package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type historyCommand struct {
	Search string `arg:"" optional:"" help:"Only calls whose command, code or path holds this text."`
	Limit  int    `short:"n" env:"-" default:"30" help:"How many of the newest calls to list."`
	Tool   string `env:"-" help:"Only calls of this tool."`
	By     string `env:"-" help:"Only calls of the token with this name."`
	Failed bool   `env:"-" help:"Only calls that failed."`
	jsonFlag
	workspaceFlags
}

// Run is called by kong.
func (c *historyCommand) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := client.History.Call(ctx, hub, wire.History{Limit: c.Limit, Tool: c.Tool, Search: c.Search, By: c.By, Failed: c.Failed})
		if err != nil {
			return err
		}
		rows := [][]string{{"STARTED", "BY", "TOOL", "ID", "TOOK", "OUTCOME", "SUMMARY"}}
		for _, call := range slices.Backward(list.Calls) { // the newest is printed last, next to the prompt
			outcome := cmp.Or(string(call.Error), call.Status)
			if call.Running {
				outcome = "running"
			}
			if outcome == "" && call.ExitCode != nil {
				outcome = fmt.Sprint("exit ", *call.ExitCode)
			}
			rows = append(rows, []string{localTime(call.StartedAt), call.By, call.Tool, cmp.Or(call.Process, "-"), duration(call.DurationMS), cmp.Or(outcome, "ok"), shorten(call.Summary)})
		}
		return c.show(list, rows...)
	})
}
