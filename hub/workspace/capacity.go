package workspace

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"sandhub/session/wire"
)

// Capacity shares the hub among workspaces: it enforces --max-running and --paused-memory-mb. Only state machines change it.
type Capacity struct {
	maxRunning     int
	maxPausedBytes int64
	errFull        error
	// anotherPaused wakes EnforcePausedBudget.
	anotherPaused chan struct{}

	// mu is taken after a machine's.
	mu              sync.Mutex
	running, paused map[*machine]bool
}

// NewCapacity returns the capacity of a hub. With a maxRunning of zero, any number of workspaces can run.
func NewCapacity(maxRunning int, maxPausedBytes int64) *Capacity {
	return &Capacity{
		maxRunning: maxRunning, maxPausedBytes: maxPausedBytes, anotherPaused: make(chan struct{}, 1),
		running: map[*machine]bool{}, paused: map[*machine]bool{},
		errFull: wire.Limit.Errorf("%d workspaces are running, which is the hub's limit, and all are busy; "+
			"call again later, pause one with workspace_pause, or raise --max-running", maxRunning),
	}
}

// Counts returns how many workspaces are starting or running, and how many are paused.
func (c *Capacity) Counts() (running, paused int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.running), len(c.paused)
}

// HasRoom reports whether another workspace can start without pausing one.
func (c *Capacity) HasRoom() bool { return c.Places() > 0 }

// Places returns how many more workspaces can start without pausing one.
func (c *Capacity) Places() int {
	running, _ := c.Counts()
	if c.maxRunning == 0 {
		return math.MaxInt32 - running
	}
	return c.maxRunning - running
}

// move records a machine's next state, unless that needs a place and there is none.
func (c *Capacity) move(m *machine, next state) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if next.countsAsRunning() && !c.running[m] && c.maxRunning > 0 && len(c.running) >= c.maxRunning {
		return c.errFull
	}
	delete(c.running, m)
	delete(c.paused, m)
	switch {
	case next.countsAsRunning():
		c.running[m] = true
	case next == paused:
		c.paused[m] = true
		select {
		case c.anotherPaused <- struct{}{}:
		default:
		}
	}
	return nil
}

// candidate is a workspace that could be paused or stopped, as it was a moment ago.
type candidate struct {
	machine *machine
	state   state
	inUse   bool
	lastUse time.Time
	footprint
}

// longestIdleFirst lists one of the capacity's two sets.
func (c *Capacity) longestIdleFirst(set map[*machine]bool) (candidates []candidate) {
	c.mu.Lock()
	machines := slices.Collect(maps.Keys(set))
	c.mu.Unlock()
	for _, m := range machines {
		candidates = append(candidates, m.candidate())
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.lastUse.Compare(b.lastUse) })
	return candidates
}

// admit applies an event that needs a place. To make room, it pauses the workspaces that have been idle the longest.
//
// The caller holds its workspace's lock, and a pause waits for another's. That cannot form a cycle:
// the caller was not running when it took its lock, so no later list has it.
func (c *Capacity) admit(ctx context.Context, m *machine, e event) error {
	for {
		err := m.apply(e, always)
		if !errors.Is(err, c.errFull) {
			return err
		}
		others := c.longestIdleFirst(c.running)
		idle := slices.IndexFunc(others, func(other candidate) bool { return other.state == running && !other.inUse })
		if idle < 0 {
			return m.apply(e, always) // one may have stopped meanwhile
		}
		_ = others[idle].machine.operator.pause(ctx, whenUnused) // if it has been deleted, its place is free too
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// EnforcePausedBudget stops paused workspaces whenever they hold too much memory, until ctx ends.
func (c *Capacity) EnforcePausedBudget(ctx context.Context) {
	for ctx.Err() == nil {
		if victim, found := nextToStop(c.longestIdleFirst(c.paused), c.maxPausedBytes); found {
			victim.machine.operator.stopIfPaused()
			continue
		}
		select {
		case <-c.anotherPaused:
		case <-ctx.Done():
		}
	}
}

// nextToStop chooses among paused workspaces, which are listed with the longest idle first.
func nextToStop(candidates []candidate, budget int64) (_ candidate, found bool) {
	var total int64
	for _, c := range candidates {
		if c.bytes > budget { // it must go in any case, and that may save the others
			return c, true
		}
		total += c.bytes
	}
	if total <= budget {
		return candidate{}, false
	}
	finished := slices.IndexFunc(candidates, func(c candidate) bool { return !c.unfinished && !c.inUse })
	return candidates[max(finished, 0)], true
}
