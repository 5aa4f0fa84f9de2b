package client

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"strconv"

	"sandhub/session/wire"
)

// maxRemembered is larger than the number of events that the hub keeps for a call.
const maxRemembered = 1 << 16

// cursor records which of a call's events have been delivered. After a reconnection the hub replays all
// the events that it has kept, and cursor filters out the duplicates.
type cursor struct {
	delivered int
	next      map[string]int64 // by stream
	// retries counts the job's retries so far. replayed counts the retries seen on this connection.
	retries, replayed int
	// Events without offsets are identified by a hash. seen counts those delivered, and old those that may
	// still be replayed.
	seen, old map[[sha256.Size]byte]int
}

// rewind prepares for a new connection.
func (p *cursor) rewind() {
	if p.next == nil {
		p.next = map[string]int64{}
		p.seen = map[[sha256.Size]byte]int{}
	}
	p.replayed = 0
	p.old = maps.Clone(p.seen)
}

// resume returns the arguments of a process_attach that continues from the cursor.
func (p *cursor) resume(arguments json.RawMessage) json.RawMessage {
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

// deduplicate returns the part of an event that has not been delivered yet, or nil. encoded is the event as received.
func (p *cursor) deduplicate(event wire.Event, encoded []byte) (wire.Event, error) {
	switch e := event.(type) {
	case nil:
		return nil, nil
	case wire.Output:
		next := p.next[e.Stream]
		if p.replayed < p.retries || e.Next <= next && e.Offset < e.Next {
			return nil, nil
		}
		if had := next - e.Offset; had > 0 && int64(len(e.Data)) == e.Next-e.Offset {
			e.Offset = next
			e.Data = e.Data[had:]
		}
		event = e
		p.next[e.Stream] = e.Next
	case wire.Gap:
		if p.replayed < p.retries {
			return nil, wire.Unavailable.Errorf("the connection broke, and the hub no longer has enough of the job's output to tell its attempts apart; run it again")
		}
		e.From = max(e.From, p.next[e.Stream])
		if e.From >= e.To {
			return nil, nil
		}
		event = e
		p.next[e.Stream] = e.To
	case wire.Retrying:
		p.replayed = e.Attempt - 1
		if p.replayed <= p.retries {
			return nil, nil
		}
		p.retries = p.replayed
		clear(p.next)
	case wire.Change: // never sent again
	default:
		if p.isReplayed(encoded) {
			return nil, nil
		}
	}
	if _, unordered := event.(wire.Activity); !unordered {
		p.old = nil // after the first new event, the replay is over
	}
	p.delivered++
	return event, nil
}

func (p *cursor) isReplayed(encoded []byte) bool {
	sum := sha256.Sum256(encoded)
	if p.old[sum] > 0 {
		p.old[sum]--
		return true
	}
	if len(p.seen) == maxRemembered {
		clear(p.seen)
	}
	p.seen[sum]++
	return false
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
	switch name {
	case "output":
		output, ok := decodeAs[wire.Output](head).(wire.Output)
		if !ok {
			return nil
		}
		output.Data = data
		return output
	case "gap":
		return decodeAs[wire.Gap](head)
	case "started":
		return decodeAs[wire.Started](head)
	case "retry":
		return decodeAs[wire.Retrying](head)
	case "clear_output":
		return decodeAs[wire.ClearOutput](head)
	case "display":
		return decodeAs[wire.Display](head)
	case "input_request":
		return decodeAs[wire.InputRequest](head)
	case "change":
		return decodeAs[wire.Change](head)
	case "activity":
		return decodeAs[wire.Activity](head)
	case "progress":
		return decodeAs[wire.Progress](head)
	}
	return nil
}

func decodeAs[E wire.Event](head []byte) wire.Event {
	var event E
	if json.Unmarshal(head, &event) != nil {
		return nil
	}
	return event
}
