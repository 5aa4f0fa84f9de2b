package stream

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// Budget limits the total memory of all logs. Retired logs may use an eighth of it. When the budget is
// exceeded, retired logs are evicted, oldest first. If that is not enough, live logs shrink to their
// last MaxUncut bytes.
type Budget struct {
	total int64
	used  atomic.Int64

	mu          sync.Mutex
	retired     list.List
	retiredSize int64
}

type retiredLog struct {
	log  *Log
	size int64
}

// NewBudget returns a budget of total bytes.
func NewBudget(total int64) *Budget { return &Budget{total: total} }

// NewLog returns an empty log whose first byte will have the given offset.
func (b *Budget) NewLog(offset int64) *Log {
	return &Log{budget: b, base: offset, end: offset, headSize: MaxUncut, hold: noHold}
}

// Used is the number of bytes that the logs hold.
func (b *Budget) Used() int64 { return b.used.Load() }

func (b *Budget) exceeded() bool { return b.used.Load() > b.total }

func (b *Budget) charge(size int64) {
	if b.used.Add(size) > b.total {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.evict()
	}
}

func (b *Budget) evict() {
	for b.retired.Len() > 0 && (b.retiredSize > b.total/8 || b.exceeded()) {
		b.free(b.retired.Front().Value.(retiredLog).log)
	}
}

func (b *Budget) free(l *Log) {
	if l.retired != nil {
		b.retiredSize -= b.retired.Remove(l.retired).(retiredLog).size
		l.retired = nil
	}
	b.used.Add(-l.empty())
}

// Retire closes the log, and lets the budget evict it when memory is needed.
func (l *Log) Retire() {
	l.Close()
	l.mu.Lock()
	size := l.size()
	l.mu.Unlock()
	if size == 0 {
		return
	}
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.retired == nil {
		l.retired = b.retired.PushBack(retiredLog{l, size})
		b.retiredSize += size
		b.evict()
	}
}

// Free closes the log and gives its bytes back to the budget.
func (l *Log) Free() {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.budget.free(l)
}
