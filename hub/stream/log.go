// Package stream keeps the output of commands: a bounded log with offsets, the pipe that fills it,
// and the rules that cut it to a head and a tail.
//
// Offsets count from a stream's first byte and never decrease. A reader's only state is its offset, so
// readers cost the writer nothing. Only a hold (see Log.Hold) makes a writer wait.
package stream

import (
	"container/list"
	"context"
	"math"
	"sync"
)

const (
	// MaxKept is how many of its most recent bytes a log keeps.
	MaxKept = 4 << 20
	// MaxUncut is the longest stream that is returned uncut by default. A log keeps this much even when the
	// budget is exceeded.
	MaxUncut = 512 << 10

	pageSize = 32 << 10
	// holdWindow is how far a writer may run ahead of a hold. holdWindow plus drainLimit must be below MaxKept.
	holdWindow = 512 << 10
	noHold     = math.MaxInt64
)

var pages = sync.Pool{New: func() any { return new([pageSize]byte) }}

// Log is the recent part of one stream. It is safe for concurrent use.
type Log struct {
	budget  *Budget
	retired *list.Element // guarded by the budget's lock

	mu       sync.Mutex
	pages    [][]byte // all but the last are full
	base     int64    // the offset of the first page
	end      int64
	head     []byte // the start of the stream, saved when its pages are dropped
	headSize int
	hold     int64
	closed   bool
	changed  chan struct{} // nil while nobody waits
	room     chan struct{} // nil while no writer waits
}

// Write appends to the log, and never blocks. After Close it discards.
func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return len(data), nil
	}
	before := l.size()
	l.append(data)
	l.trim()
	grown := l.size() - before
	wake(&l.changed)
	l.mu.Unlock()
	l.budget.charge(grown)
	return len(data), nil
}

func (l *Log) append(data []byte) {
	l.end += int64(len(data))
	for len(data) > 0 {
		switch {
		case len(l.pages) == 0:
			l.pages = append(l.pages, nil) // most streams are short, so the first page grows on demand
		case len(l.pages[len(l.pages)-1]) == pageSize:
			l.pages = append(l.pages, pages.Get().(*[pageSize]byte)[:0])
		}
		last := &l.pages[len(l.pages)-1]
		n := min(len(data), pageSize-len(*last))
		*last = append(*last, data[:n]...)
		data = data[n:]
	}
}

func (l *Log) trim() {
	keep := int64(MaxKept)
	if l.budget.exceeded() {
		keep = MaxUncut
	}
	for l.base+pageSize <= min(l.end-keep, l.hold) {
		page := l.pages[0]
		if l.base == int64(len(l.head)) && len(l.head) < l.headSize {
			l.head = append(l.head, page...)
		}
		pages.Put((*[pageSize]byte)(page))
		l.pages[0] = nil
		l.pages = l.pages[1:]
		l.base += pageSize
	}
}

func (l *Log) size() int64 { return l.end - l.base + int64(len(l.head)) }

func (l *Log) start() int64 { return min(max(l.base, l.end-MaxKept), max(l.base, l.hold)) }

// copyOut appends the bytes from one offset up to another. They must be in the pages.
func (l *Log) copyOut(dst []byte, from, to int64) []byte {
	for from < to {
		page := l.pages[(from-l.base)/pageSize][(from-l.base)%pageSize:]
		page = page[:min(int64(len(page)), to-from)]
		dst = append(dst, page...)
		from += int64(len(page))
	}
	return dst
}

// Chunk is a run of bytes read from a log.
type Chunk struct {
	Offset int64 // above the offset asked for, if those bytes had left the log
	Data   []byte
	Last   bool // the log is closed, and nothing follows
}

// Next is the offset after the chunk.
func (c Chunk) Next() int64 { return c.Offset + int64(len(c.Data)) }

// Read returns up to limit bytes from offset, in buffer if they fit. It never blocks. If offset has
// left the log, it starts at the oldest byte kept.
func (l *Log) Read(buffer []byte, offset int64, limit int) Chunk {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := max(offset, l.start())
	to := from + min(l.end-from, int64(limit))
	return Chunk{Offset: from, Data: l.copyOut(buffer[:0], from, to), Last: l.closed && to >= l.end}
}

// End is the offset of the next byte to be written.
func (l *Log) End() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// Changed returns a channel that closes at the next Write or Close. Take it before reading, so that
// no change is missed. A closed log never changes: its channel is nil.
func (l *Log) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil && !l.closed {
		l.changed = make(chan struct{})
	}
	return l.changed
}

// KeepHead makes the log keep its first size bytes for Excerpt, however long it grows.
func (l *Log) KeepHead(size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.headSize = size
}

// Hold keeps every byte from offset on. It also applies backpressure: the log's pipe is read only as
// fast as the hold advances. A log has one hold, and its owner must Release it.
func (l *Log) Hold(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hold = offset
	if l.end-offset < holdWindow/2 {
		wake(&l.room)
	}
}

// Release ends the hold, if there is one.
func (l *Log) Release() { l.Hold(noHold) }

func (l *Log) awaitRoom(ctx context.Context) {
	l.mu.Lock()
	if l.closed || l.end-l.hold < holdWindow {
		l.mu.Unlock()
		return
	}
	l.room = make(chan struct{})
	room := l.room
	l.mu.Unlock()
	select {
	case <-room:
	case <-ctx.Done():
	}
}

// Close ends the stream. What is kept stays readable.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	wake(&l.changed)
	wake(&l.room)
}

// empty closes the log and discards its bytes. It returns how many there were.
func (l *Log) empty() int64 {
	l.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	size := l.size()
	l.pages = nil
	l.head = nil
	l.base = l.end
	return size
}

func wake(waiters *chan struct{}) {
	if *waiters != nil {
		close(*waiters)
		*waiters = nil
	}
}
