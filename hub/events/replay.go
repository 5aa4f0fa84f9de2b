package events

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

// eventOverhead is about what an event takes beside its data.
const eventOverhead = 128

// Numbered is an event with its place among those of its call, from 1.
type Numbered struct {
	Seq   int
	Event wire.Event
}

// Emit sends an event. It must not keep the data of an Output.
type Emit func(ctx context.Context, event wire.Event, seq int) error

// Replay holds a call's recent events, for any number of followers. It is safe for concurrent use.
type Replay struct {
	// share, unless nil, is charged for the events.
	share *Share

	mu sync.Mutex
	// marks stands for the events that have been dropped: it has gaps in place of output, and each start and retry.
	marks  []Numbered
	recent []Numbered
	size   int
	last   int
	// spare is the buffer of an output that has been dropped.
	spare []byte
	// pacers are the followers for the fastest of which Add waits.
	pacers  []*Cursor
	ended   bool
	changed chan struct{} // nil while nobody waits
}

// Cursor is the number of the last event that a follower has had.
type Cursor struct{ seq int }

// CursorAt returns a cursor that holds nothing up.
func CursorAt(seq int) *Cursor { return &Cursor{seq} }

// Pace returns a cursor at the start, which must be given to Follow. No event is dropped before some such cursor has had it.
func (r *Replay) Pace() *Cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pacers = append(r.pacers, &Cursor{})
	return r.pacers[len(r.pacers)-1]
}

// wake needs mu.
func (r *Replay) wake() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// wait needs mu, and releases it meanwhile.
func (r *Replay) wait(ctx context.Context) error {
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	changed := r.changed
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func sizeOf(event wire.Event) int {
	switch e := event.(type) {
	case wire.Output:
		return eventOverhead + cap(e.Data)
	case wire.Display:
		return eventOverhead + e.Size()
	}
	return eventOverhead
}

// Add keeps a copy of an event, and returns its number.
func (r *Replay) Add(ctx context.Context, event wire.Event) (seq int, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.recent) > 0 && (r.size > stream.MaxKept || r.size > stream.MaxUncut/8 && r.share.mustShrink()) {
		if len(r.pacers) == 0 || slices.ContainsFunc(r.pacers, func(c *Cursor) bool { return c.seq >= r.recent[0].Seq }) {
			r.dropOldest()
		} else if err := r.wait(ctx); err != nil {
			return 0, err
		}
	}
	if output, ok := event.(wire.Output); ok {
		if cap(r.spare) > 2*len(output.Data) {
			r.spare = nil
		}
		output.Data = append(r.spare[:0], output.Data...)
		r.spare = nil
		event = output
	}
	r.last++
	r.recent = append(r.recent, Numbered{r.last, event})
	r.charge(sizeOf(event))
	r.wake()
	return r.last, nil
}

// charge needs mu.
func (r *Replay) charge(size int) {
	r.size += size
	r.share.Charge(size)
}

// dropOldest needs mu.
func (r *Replay) dropOldest() {
	oldest := r.recent[0]
	r.recent[0] = Numbered{}
	r.recent = r.recent[1:]
	r.charge(-sizeOf(oldest.Event))
	r.marks = withMark(r.marks, oldest)
	if output, ok := oldest.Event.(wire.Output); ok {
		r.spare = output.Data
	}
}

// withMark adds what is to stay of an event that is dropped. A stream has one gap for each attempt of a job.
func withMark(marks []Numbered, dropped Numbered) []Numbered {
	var gap wire.Gap
	switch e := dropped.Event.(type) {
	case wire.Started, wire.Retrying:
		return append(marks, dropped)
	case wire.Output:
		gap = wire.Gap{Stream: e.Stream, From: e.Offset, To: e.Next}
	case wire.Gap:
		gap = e
	default:
		return marks
	}
	for i, mark := range slices.Backward(marks) {
		earlier, isGap := mark.Event.(wire.Gap)
		if !isGap {
			break
		}
		if earlier.Stream == gap.Stream {
			gap.From = earlier.From
			marks = slices.Delete(marks, i, i+1)
			break
		}
	}
	return append(marks, Numbered{dropped.Seq, gap})
}

// End says that no event follows.
func (r *Replay) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	r.spare = nil
	r.wake()
}

// Uncharge takes a replay that has ended off its share.
func (r *Replay) Uncharge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.share.Charge(-r.size)
	r.share = nil
}

// kept returns the events of a replay that has ended, with as many of the latest as fit in a size.
func (r *Replay) kept(room int) []Numbered {
	r.mu.Lock()
	defer r.mu.Unlock()
	marks := slices.Clone(r.marks)
	recent := r.recent
	for size := r.size; size > room && len(recent) > 0; recent = recent[1:] {
		size -= sizeOf(recent[0].Event)
		marks = withMark(marks, recent[0])
	}
	return append(marks, recent...)
}

func (r *Replay) bytes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.size
}

// after needs mu.
func (r *Replay) after(seq int) (Numbered, bool) {
	for _, events := range [][]Numbered{r.marks, r.recent} {
		at, _ := slices.BinarySearchFunc(events, seq+1, func(e Numbered, seq int) int { return cmp.Compare(e.Seq, seq) })
		if at < len(events) {
			return events[at], true
		}
	}
	return Numbered{}, false
}

// Follow emits the events after a cursor, first the kept and then the live ones, until the replay has ended. emit may be nil.
func (r *Replay) Follow(ctx context.Context, c *Cursor, emit Emit) (err error) {
	r.mu.Lock()
	defer func() {
		r.pacers = slices.DeleteFunc(r.pacers, func(other *Cursor) bool { return other == c })
		r.wake()
		r.mu.Unlock()
	}()
	var buffer []byte
	sent := map[string]int64{}
	for err == nil {
		next, found := r.after(c.seq)
		switch {
		case found:
			c.seq = next.Seq
			r.wake()
		case r.ended:
			return nil
		default:
			err = r.wait(ctx)
		}
		if !found || emit == nil {
			continue
		}
		switch e := next.Event.(type) {
		case wire.Output: // Add uses its buffer again
			buffer = append(buffer[:0], e.Data...)
			e.Data = buffer
			next.Event = e
			sent[e.Stream] = e.Next
		case wire.Gap:
			e.From = max(e.From, sent[e.Stream])
			next.Event = e
			sent[e.Stream] = e.To
		case wire.Retrying:
			clear(sent)
		}
		r.mu.Unlock()
		err = emit(ctx, next.Event, next.Seq)
		r.mu.Lock()
	}
	return err
}
