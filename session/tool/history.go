package tool

import (
	"context"
	"math"
	"time"

	"sandhub/session/call"
	"sandhub/session/wire"
)

func historyTools() []*call.Tool {
	return []*call.Tool{
		call.Define("history", call.Reads|call.Passive, showHistory, "Lists the workspace's last 10,000 calls, newest first: who ran what, when, and how it ended."),
		call.Define("events", call.Reads|call.Passive|call.Live|call.Subscribes, watchEvents, "Sends an activity event for each call, process and kernel of the workspace, from any client, until it is cancelled. "+
			"It starts with the jobs and cells that are running."),
	}
}

func showHistory(_ context.Context, c *call.Call, args wire.History) (_ wire.Calls, err error) {
	list := wire.Calls{Calls: []wire.Call{}}
	before := time.Unix(0, math.MaxInt64)
	if args.Before != "" {
		before, err = time.Parse(time.RFC3339Nano, args.Before)
		if err != nil {
			return list, wire.Invalid.Errorf("before is %.100q; give a time such as 2030-01-31T12:00:00Z, or the started_at of a call", args.Before)
		}
	}
	calls, err := c.Workspace.History(before, args)
	room := answerRoom
	for _, entry := range calls {
		encoded, _ := wire.Marshal(entry) // it holds only strings, numbers and a time
		room -= len(encoded) + 1
		if room < 0 {
			list.Truncated = true
			break
		}
		list.Calls = append(list.Calls, entry)
	}
	return list, err
}

func watchEvents(ctx context.Context, c *call.Call, _ wire.Target) (wire.None, error) {
	emit := func(activity wire.Activity) error { return c.Emit(ctx, activity) }
	return wire.None{}, c.Workspace.Feed.Watch(ctx, c.Subscribed, emit)
}
