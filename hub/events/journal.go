package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"sandhub/hub/store"
	"sandhub/session/wire"
)

const (
	// MaxHistory is how many calls a workspace remembers.
	MaxHistory = 10_000
	// maxQueued and maxQueuedBytes bound what waits for the disk. Beyond them a call waits, so that only its own workspace is slowed.
	maxQueued      = 2 * MaxHistory
	maxQueuedBytes = 32 << 20
)

// Journal is one workspace's history, and the records of its calls. It is safe for concurrent use.
type Journal struct {
	// Share is the workspace's part of the MemoryBudget.
	Share *Share

	history   *History
	workspace string
	// The history's writing guards these.
	disk segments
	// untrimmed counts the calls since the history was last trimmed.
	untrimmed int

	// mu is taken before a record's.
	mu sync.Mutex
	// open has the calls that are running or are yet to be written, by their start.
	open        map[int64]*Record
	queue       []*Record
	ends        []processEnd
	queuedBytes int
	deleted     bool
}

type processEnd struct {
	store.ProcessEnd
	output *wire.Printed
}

// Begin puts a call in the history. The arguments, which may be nil, must have no secret, and must not change any more.
func (j *Journal) Begin(r *Record, entry wire.Call, arguments map[string]any, access Access) {
	j.mu.Lock()
	j.open[entry.StartedAt.UnixNano()] = r
	j.mu.Unlock()
	r.change(func() {
		r.journal = j
		r.details = details{entry: entry, arguments: arguments, access: access}
	})
}

func (j *Journal) enqueue(r *Record) {
	d := r.snapshot()
	size := 0
	if d.outcome != nil {
		size = wire.SizeOf(d.outcome.Answer) + wire.SizeOf(d.arguments) + wire.SizeOf(d.output) + r.bytes()
	}
	j.mu.Lock()
	if !r.queued {
		r.queued = true
		j.queue = append(j.queue, r)
	}
	j.queuedBytes += size
	full := len(j.queue) > maxQueued || j.queuedBytes > maxQueuedBytes
	j.mu.Unlock()
	j.history.schedule(j)
	if full {
		j.history.flush(j)
	}
}

// EndProcess adds the end of a detached process to the call with an id, which started it. output may be nil.
func (j *Journal) EndProcess(call string, exitCode int, output *wire.Printed) {
	j.mu.Lock()
	j.ends = append(j.ends, processEnd{store.ProcessEnd{Workspace: j.workspace, StartedAt: StartOf(call), ExitCode: exitCode}, output})
	j.mu.Unlock()
	j.history.schedule(j)
}

// written is what one flush takes from a journal.
type written struct {
	calls []store.Call
	ends  []store.ProcessEnd
}

// writeRecords needs the history's writing. It adds the rows that are to be saved.
func (j *Journal) writeRecords(rows *written, keepsRecords bool) (err error) {
	j.mu.Lock()
	queue, ends, deleted := j.queue, j.ends, j.deleted
	j.queue, j.ends, j.queuedBytes = nil, nil, 0
	for _, r := range queue {
		r.queued = false
	}
	j.mu.Unlock()
	room := int(j.disk.limit / 4)
	add := func(encode func() []byte) (offset *int64) {
		if keepsRecords && !deleted {
			var failure error
			offset, failure = j.disk.add(encode())
			err = errors.Join(err, failure)
		}
		return offset
	}
	addOutput := func(output *wire.Printed) *int64 {
		return add(func() []byte {
			if encoded, _ := wire.Marshal(output); output != nil && len(encoded) <= room { // it holds only strings and numbers
				return encoded
			}
			return nil
		})
	}
	for _, r := range queue {
		d := r.snapshot()
		row := store.Call{Workspace: j.workspace, Call: d.entry, Access: int(d.access)}
		if d.arguments != nil && (!r.hasArgumentsOnDisk || d.outcome != nil) { // those of a long call may have been dropped since
			row.ArgumentsAt = add(func() []byte { return encodeArguments(d.arguments, min(room, maxArguments)) })
			r.hasArgumentsOnDisk = true
		}
		if d.outcome != nil {
			row.OutcomeAt = add(func() []byte { return encodeOutcome(*d.outcome, &r.Replay, room) })
			row.OutputAt = addOutput(d.output)
			j.untrimmed++
		}
		rows.calls = append(rows.calls, row)
	}
	for _, end := range ends {
		end.OutputAt = addOutput(end.output)
		rows.ends = append(rows.ends, end.ProcessEnd)
	}
	return errors.Join(err, j.disk.write())
}

// forgetEnded is for calls whose rows have been saved, or never will be.
func (j *Journal) forgetEnded(calls []store.Call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, call := range calls {
		if !call.Running {
			delete(j.open, call.StartedAt.UnixNano())
		}
	}
}

// Flush writes out the calls that have ended.
func (j *Journal) Flush() { j.history.flush(j) }

// List returns the calls that started before a time and match a query, newest first. It searches only the records that an access shows.
func (j *Journal) List(before time.Time, query wire.History, access Access) (calls []wire.Call, _ error) {
	j.history.flush(j)
	j.history.warn(j.history.Store.TrimHistory(j.workspace, MaxHistory))
	for len(calls) < query.Limit {
		rows, err := j.history.Store.History(j.workspace, before, query, maxSummary-4) // a cut ends before a character, and adds an ellipsis
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if len(calls) < query.Limit && j.matches(row, strings.ToLower(query.Search), access) {
				row.ID = IDOf(row.StartedAt)
				calls = append(calls, row.Call)
			}
			before = row.StartedAt
		}
		if len(rows) < query.Limit {
			break
		}
	}
	return calls, nil
}

func (j *Journal) matches(row store.Call, search string, access Access) bool {
	if strings.Contains(strings.ToLower(row.Summary), search) {
		return true
	}
	if access < Access(row.Access) {
		return false
	}
	return strings.Contains(strings.ToLower(Subject(decodeArguments(j.read(row.ArgumentsAt)))), search)
}

func (j *Journal) read(offset *int64) []byte {
	j.history.writing.Lock()
	defer j.history.writing.Unlock()
	return j.disk.read(offset)
}

func decodeArguments(encoded []byte) (arguments map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&arguments) // they may not have been kept
	return arguments
}

// Find returns the record of the call that started at a time, or nil.
func (j *Journal) Find(startedAt int64) (*Record, error) {
	j.mu.Lock()
	r := j.open[startedAt]
	j.mu.Unlock()
	if r != nil && r.Outcome() == nil {
		return r, nil
	}
	j.history.flush(j) // so that a record is the same from its end on
	row, err := j.history.Store.CallAt(j.workspace, startedAt)
	if row == nil || row.Running { // the disk is full
		return r, err
	}
	row.ID = IDOf(row.StartedAt)
	r = &Record{details: details{entry: row.Call, access: Access(row.Access), arguments: decodeArguments(j.read(row.ArgumentsAt))}}
	r.outcome, r.recent = decodeOutcome(j.read(row.OutcomeAt))
	_ = json.Unmarshal(j.read(row.OutputAt), &r.output) // most calls have none
	r.End()
	return r, nil
}

// Delete removes the records of a workspace that has been deleted.
func (j *Journal) Delete() {
	j.mu.Lock()
	j.deleted = true
	j.mu.Unlock()
	j.history.writing.Lock()
	defer j.history.writing.Unlock()
	j.history.removeDir(j.disk.dir)
}
