package tool

import (
	"context"
	"math"
	"strings"
	"time"

	"sandhub/hub"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

func historyTools() []*Tool {
	return []*Tool{
		define("history", Reads|Passive, showHistory, "Lists the workspace's last 10,000 calls, newest first: who ran what, when, and how it ended."),
		define("events", Reads|Passive|Live|subscribes, watchEvents, "Sends an activity event for each call, process and kernel of the workspace, from any client, until it is cancelled. "+
			"It starts with the jobs and cells that are running."),
	}
}

// summarize says what a call is about. It leaves out the arguments that carry data or secrets, such as env and stdin.
func summarize(a *arguments) string {
	words := a.texts("cmd", "code", "command")
	if a.fields["stateful"] == true {
		words = a.texts("content")
	}
	if words == nil {
		words = a.texts("filename", "pattern", "paths", "files", "calls", "path", "from", "to", "id", "name", "kernel", "tag")
	}
	return strings.Clone(hub.Summarize(strings.Join(words, " ")))
}

func describeCall(c store.Call) wire.Call {
	return wire.Call{
		Tool: c.Tool, By: c.By, Summary: c.Summary, StartedAt: time.Unix(0, c.StartedAt).UTC(), DurationMS: c.DurationMS,
		Tree: c.Tree, Process: c.Process, ExitCode: c.ExitCode, Status: c.Status, Error: wire.Code(c.Error),
	}
}

func showHistory(_ context.Context, call *Call, args wire.History) (wire.Calls, error) {
	list := wire.Calls{Calls: []wire.Call{}}
	filter := store.Filter{Before: math.MaxInt64, Tool: args.Tool, Search: args.Search, Limit: args.Limit}
	if args.Before != "" {
		before, err := time.Parse(time.RFC3339Nano, args.Before)
		if err != nil {
			return list, wire.Invalid.Errorf("before is %.100q; give a time such as 2030-01-31T12:00:00Z, or the started_at of a call", args.Before)
		}
		filter.Before = int64(before.Sub(time.Unix(0, 0))) // which stops at the ends of the range
	}
	calls, err := call.Workspace.History(filter)
	room := answerRoom
	for _, c := range calls {
		described := describeCall(c)
		encoded, _ := wire.Marshal(described) // it holds only strings, numbers and a time
		room -= len(encoded) + 1
		if room < 0 {
			list.Truncated = true
			break
		}
		list.Calls = append(list.Calls, described)
	}
	return list, err
}

func watchEvents(ctx context.Context, call *Call, _ wire.Target) (wire.None, error) {
	return wire.None{}, call.Workspace.Watch(ctx, call.leaveLanes, func(a hub.Activity) error {
		return call.emit(ctx, wire.Activity{Kind: a.Kind, State: a.State, Call: describeCall(a.Call), Kernel: a.Kernel, Missed: a.Missed})
	})
}
