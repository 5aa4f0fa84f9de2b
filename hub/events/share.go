package events

import (
	"sync/atomic"

	"sandhub/hub/stream"
)

const (
	// MemoryBudget bounds the events and the answers that calls keep in memory. Running calls drop their events only at twice that.
	MemoryBudget = 48 << 20
	// assured is how much of that a workspace's running calls can always keep.
	assured = 2 * stream.MaxKept
)

// Share is one workspace's use of the MemoryBudget. A nil one counts nothing.
type Share struct {
	total *atomic.Int64
	used  atomic.Int64
}

// Charge adds a size, which may be negative.
func (s *Share) Charge(size int) {
	if s != nil {
		s.used.Add(int64(size))
		s.total.Add(int64(size))
	}
}

// Used is what has been charged.
func (s *Share) Used() int64 { return s.used.Load() }

// OverBudget reports whether all shares together use more than the budget.
func (s *Share) OverBudget() bool { return s.total.Load() > MemoryBudget }

func (s *Share) mustShrink() bool {
	return s != nil && s.Used() > assured && s.total.Load() > 2*MemoryBudget
}
