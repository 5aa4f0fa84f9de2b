package client

import (
	"encoding/json"
	"strconv"

	"sandhub/session/wire"
)

// cursor records which of a call's events have been delivered. After a reconnection the hub replays all
// the events that it has kept, and cursor filters out the duplicates.
type cursor struct {
	delivered int
	// seq is the number of the last event that has been received.
	seq  int
	next map[string]int64 // by stream
}

// resume returns the arguments with which a tool that only watches continues from the cursor.
func (p *cursor) resume(arguments json.RawMessage) json.RawMessage {
	p.seq = 0
	var fields map[string]json.RawMessage
	if json.Unmarshal(arguments, &fields) != nil || fields == nil {
		return arguments
	}
	for i, name := range []string{"since", "since_err"} {
		if next, ok := p.next[wire.Streams[i]]; ok {
			fields[name] = strconv.AppendInt(nil, next, 10)
		}
	}
	resumed, _ := wire.Marshal(fields) // cannot fail: it was just decoded from JSON
	return resumed
}

// deduplicate returns the part of an event that has not been delivered yet, or nil. The event may be nil.
func (p *cursor) deduplicate(event wire.Event, seq int) wire.Event {
	if event == nil || seq <= p.seq {
		return nil
	}
	p.seq = seq
	if p.next == nil {
		p.next = map[string]int64{}
	}
	switch e := event.(type) {
	case wire.Output:
		p.next[e.Stream] = e.Next
	case wire.Gap: // it may begin in what has been delivered
		e.From = max(e.From, p.next[e.Stream])
		p.next[e.Stream] = e.To
		event = e
	case wire.Retrying:
		clear(p.next)
	}
	p.delivered++
	return event
}

// missedNotice returns the event that reports a break in a feed that has no replay. It returns nil for other tools.
func missedNotice(tool string) wire.Event {
	switch tool {
	case "watch":
		return wire.Change{Op: "overflow"}
	case "events":
		return wire.Activity{Missed: 1}
	}
	return nil
}

// decodeEvent returns nil for an event that this client does not know.
func decodeEvent(name string, head, data []byte) wire.Event {
	event := wire.DecodeEvent(name, head)
	if output, ok := event.(wire.Output); ok {
		output.Data = data
		return output
	}
	return event
}
