package events

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"time"

	"sandhub/session/wire"
)

// Access says who may see the details of a record. It is stored as a number.
type Access int

// Each level is for fewer than the one before.
const (
	ForReaders Access = iota
	ForWriters
	ForAdmin
	// ForCaller shows the answer only to a replay of the call's key.
	ForCaller
)

const idPrefix = "call-"

// IDOf returns the id of the call that started at a time from UniqueNow.
func IDOf(startedAt time.Time) string { return idPrefix + strconv.FormatInt(startedAt.UnixNano(), 36) }

// StartOf undoes IDOf. It returns 0 for anything else.
func StartOf(id string) int64 {
	digits, hasPrefix := strings.CutPrefix(id, idPrefix)
	startedAt, err := strconv.ParseInt(digits, 36, 64)
	if !hasPrefix || err != nil {
		return 0
	}
	return startedAt
}

// Outcome is how a call was answered.
type Outcome struct {
	// Answer has all the output, as a client without events gets it.
	Answer wire.Answer
	// AfterEvents, unless nil, is the result without the output that the events have carried.
	AfterEvents any
	// Secret keeps the answer and the events off the disk, and the answer from all but the caller.
	Secret bool
}

// For returns the answer for a client that has had the call's events, or has not.
func (o Outcome) For(hadEvents bool) wire.Answer {
	if hadEvents && o.AfterEvents != nil && o.Answer.Error == nil {
		return wire.Answer{Result: o.AfterEvents}
	}
	return o.Answer
}

// Record is what is known of one call. It is safe for concurrent use.
type Record struct {
	Replay

	mu sync.Mutex
	// journal is nil until the call is in a history.
	journal *Journal
	details

	// The journal's mu guards queued, which says that it is going to write the record. Only a write uses hasArgumentsOnDisk.
	queued, hasArgumentsOnDisk bool
}

// details are the parts of a record. Each is replaced, and never changed in place.
type details struct {
	entry  wire.Call
	access Access
	// arguments has no secret. It is nil if the call's were invalid, or were not kept.
	arguments map[string]any
	// outcome is nil while the call runs, and if it was not kept. output is that of a command whose call has no result for it.
	outcome *Outcome
	output  *wire.Printed
}

// NewRecord returns the record of a call that is about to start. share may be nil.
func NewRecord(share *Share) *Record { return &Record{Replay: Replay{share: share}} }

func (r *Record) snapshot() details {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.details
}

// Update changes the entry of a running call.
func (r *Record) Update(entry wire.Call) { r.change(func() { r.entry = entry }) }

// Finish ends the call and its events. output may be nil.
func (r *Record) Finish(entry wire.Call, outcome Outcome, output *wire.Printed) {
	r.change(func() {
		r.entry = entry
		r.outcome = &outcome
		r.output = output
	})
	r.End()
}

func (r *Record) change(apply func()) {
	r.mu.Lock()
	apply()
	journal := r.journal
	r.mu.Unlock()
	if journal != nil {
		journal.enqueue(r)
	}
}

// Outcome returns nil while the call runs, and if its answer was not kept.
func (r *Record) Outcome() *Outcome { return r.snapshot().outcome }

// Shows reports whether a client with some access may see more than the entry.
func (r *Record) Shows(access Access) bool { return access >= r.snapshot().access }

// Describe returns the record as call_get shows it to a client with some access.
func (r *Record) Describe(access Access) wire.CallRecord {
	d := r.snapshot()
	shown := wire.CallRecord{Call: d.entry, Running: d.entry.Running}
	if d.entry.Error != "" {
		shown.Error = d.entry.Error.Errorf("the hub has not kept the message, or had crashed before the call's end")
	}
	if access < min(d.access, ForAdmin) {
		shown.Missing = "withheld"
		if shown.Error != nil {
			shown.Error = d.entry.Error.Errorf("this token may not see the message")
		}
		return shown
	}
	if d.arguments != nil {
		shown.Arguments = encodeArguments(d.arguments, maxArguments)
	}
	shown.Output = d.output
	switch {
	case d.entry.Running:
	case d.outcome == nil:
		shown.Missing = "dropped"
	case d.outcome.Answer.Error != nil:
		shown.Error = d.outcome.Answer.Error
	case d.outcome.Secret || d.access == ForCaller:
		shown.Missing = "withheld"
	default:
		shown.Result, _ = wire.Marshal(d.outcome.Answer.Result) // its caller has been told of a failure
	}
	if len(shown.Result)+len(shown.Arguments) > wire.MaxMessage-1<<20 {
		shown.Result = nil
		shown.Missing = "dropped"
	}
	return shown
}

// maxArguments bounds the arguments of a record, as JSON.
const maxArguments = 1 << 20

// encodeArguments cuts the longest strings until the arguments fit in a size. It returns nil if they cannot.
func encodeArguments(arguments map[string]any, room int) json.RawMessage {
	for longest := room / 2; longest >= 64; longest /= 8 {
		if encoded, err := wire.Marshal(withShortStrings(arguments, longest)); err == nil && len(encoded) <= room {
			return encoded
		}
	}
	return nil
}

func withShortStrings(value any, longest int) any {
	switch v := value.(type) {
	case string:
		if len(v) > longest {
			return strings.ToValidUTF8(v[:longest], "") + "\n[... " + strconv.Itoa(len(v)-longest) + " bytes cut ...]"
		}
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = withShortStrings(item, longest)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			fields[name] = withShortStrings(field, longest)
		}
		return fields
	}
	return value
}
