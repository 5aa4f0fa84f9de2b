package stream

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// maxAssured lets a command keep both its streams whole, whatever other workspaces do.
const maxAssured = 2 * (MaxKept + MaxUncut)

// Budget is one workspace's share of the memory for all logs. Retired logs may use an eighth of that memory.
// Pressure falls on the shares that use the most: first their retired logs are evicted, oldest first, and
// then their live logs shrink to their last MaxUncut bytes.
type Budget struct {
	pool *pool
	// assured is how much it can use even when the pool is spent.
	assured int64
	used    atomic.Int64
	// The pool's mu guards these.
	retired     list.List
	retiredSize int64
}

// pool is what all shares have together.
type pool struct {
	total int64
	used  atomic.Int64

	mu          sync.Mutex
	retiredSize int64
	withRetired map[*Budget]bool
}

type retiredLog struct {
	log  *Log
	size int64
}

// NewBudget returns the first share of a pool of total bytes.
func NewBudget(total int64) *Budget {
	return &Budget{pool: &pool{total: total, withRetired: map[*Budget]bool{}}}
}

// NewShare returns another share of the same pool.
func (b *Budget) NewShare() *Budget {
	return &Budget{pool: b.pool, assured: min(maxAssured, b.pool.total/3)}
}

// NewLog returns an empty log whose first byte will have the given offset.
func (b *Budget) NewLog(offset int64) *Log {
	return &Log{budget: b, base: offset, end: offset, headSize: MaxUncut, hold: noHold}
}

// Used is the number of bytes that the logs of all shares hold.
func (b *Budget) Used() int64 { return b.pool.used.Load() }

// exceeded reports whether the pool is spent, and this share has to give way.
func (b *Budget) exceeded() bool {
	return b.pool.used.Load() > b.pool.total && b.used.Load() > b.assured
}

func (b *Budget) charge(size int64) {
	b.used.Add(size)
	if b.pool.used.Add(size) > b.pool.total {
		b.pool.mu.Lock()
		defer b.pool.mu.Unlock()
		b.pool.evict()
	}
}

// evict needs mu.
func (p *pool) evict() {
	for p.retiredSize > p.total/8 || p.used.Load() > p.total {
		var largest *Budget
		for share := range p.withRetired {
			if (p.retiredSize > p.total/8 || share.exceeded()) && (largest == nil || share.retiredSize > largest.retiredSize) {
				largest = share
			}
		}
		if largest == nil {
			return
		}
		largest.free(largest.retired.Front().Value.(retiredLog).log)
	}
}

// free needs the pool's mu.
func (b *Budget) free(l *Log) {
	if l.retired != nil {
		b.addRetired(-b.retired.Remove(l.retired).(retiredLog).size)
		l.retired = nil
	}
	size := l.empty()
	b.used.Add(-size)
	b.pool.used.Add(-size)
}

// addRetired needs the pool's mu.
func (b *Budget) addRetired(size int64) {
	b.retiredSize += size
	b.pool.retiredSize += size
	if b.retiredSize > 0 {
		b.pool.withRetired[b] = true
	} else {
		delete(b.pool.withRetired, b)
	}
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
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	if l.retired == nil {
		l.retired = b.retired.PushBack(retiredLog{l, size})
		b.addRetired(size)
		b.pool.evict()
	}
}

// Free closes the log and gives its bytes back to the budget.
func (l *Log) Free() {
	l.budget.pool.mu.Lock()
	defer l.budget.pool.mu.Unlock()
	l.budget.free(l)
}
