package tool

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"sandhub/hub/events"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func historyTools() []*call.Tool {
	return []*call.Tool{
		call.Define("history", call.Reads|call.Passive, showHistory, "Lists the workspace's last 10,000 calls, newest first: who ran what, when, and how it ended."),
		call.Define("call_get", call.Reads|call.Passive, getCall, "Gives what the hub has kept of any client's call: its arguments, and its answer with all output."),
		call.Define("call_attach", call.Reads|call.Passive|call.Live, attachCall, "Sends a call's events, first the kept and then the live ones. It answers as call_get does, once that call has ended."),
		call.Define("events", call.Reads|call.Passive|call.Live|call.Subscribes|call.SpansHub, watchEvents, "Sends an activity event for each call, process and kernel of the workspace, or with all of the whole hub, from any client, until it is cancelled. "+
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
	calls, err := c.Workspace.Journal.List(before, args, call.AccessOf(c.Grant))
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

func findCall(c *call.Call, id string) (*events.Record, error) {
	record, err := c.Workspace.Journal.Find(events.StartOf(id))
	if record == nil && err == nil {
		err = wire.NotFound.Errorf("no call %.100q in this workspace; see history, which has the last 10,000", id)
	}
	return record, err
}

func getCall(_ context.Context, c *call.Call, args wire.CallRef) (wire.CallRecord, error) {
	record, err := findCall(c, args.Call)
	if err != nil {
		return wire.CallRecord{}, err
	}
	return record.Describe(call.AccessOf(c.Grant)), nil
}

func attachCall(ctx context.Context, c *call.Call, args wire.CallAttach) (wire.CallRecord, error) {
	record, err := findCall(c, args.Call)
	if err != nil {
		return wire.CallRecord{}, err
	}
	var emit events.Emit
	if record.Shows(call.AccessOf(c.Grant)) {
		emit = c.Forward
	}
	err = record.Follow(ctx, events.CursorAt(args.Since), emit)
	return record.Describe(call.AccessOf(c.Grant)), err
}

var activityKinds = []string{"call", "process", "kernel", "workspace", "skill", "snapshot", "network", "secret"}

func watchEvents(ctx context.Context, c *call.Call, args wire.EventFilter) (wire.None, error) {
	for _, kind := range args.Kinds {
		if !slices.Contains(activityKinds, kind) {
			return wire.None{}, wire.Invalid.Errorf("no kind of activity %.100q; there are %s", kind, strings.Join(activityKinds, ", "))
		}
	}
	watch := c.Router.Hub.Feed.Watch
	switch {
	case !args.All:
		watch = c.Workspace.Feed.Watch
	case !c.Grant.IsAdmin():
		return wire.None{}, wire.Forbidden.Errorf("all needs the admin token; leave it out to watch this token's workspace")
	case c.Router.Cluster != nil && !c.IsPlaced():
		watch = c.Router.Cluster.Watch
	}
	emit := func(activity wire.Activity) error { return c.Emit(ctx, activity) }
	return wire.None{}, watch(ctx, args.Kinds, c.Subscribed, emit)
}
