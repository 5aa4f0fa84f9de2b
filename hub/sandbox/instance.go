package sandbox

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sandhub/hub/cgroup"
	"sandhub/hub/supervisor"
	"sandhub/kernel/clock"
	"sandhub/session/wire"
)

// Instance is one run of a tree's sandbox. It owns the goroutines that serve the commands in it.
type Instance struct {
	*Sandbox
	StartedAt time.Time
	// Clock stands still while the instance is paused. Every time limit on its work runs on it.
	Clock *clock.Clock

	group *cgroup.Group
	// advise returns a line that explains the last output of a failed command, or "". It may be nil.
	advise func(output string) string
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// starting is shared by the commands that may be running, but are not in stderrs yet.
	starting sync.RWMutex

	mu sync.Mutex
	// stopReason is set once the hub has decided to stop the instance.
	stopReason error
	ended      bool
	// resumed is nil unless the instance is paused, and closes when that ends.
	resumed chan struct{}
	// stderrs maps the mark of a running family to its stderr, where the hub explains refusals.
	stderrs map[uint64]stderr
}

// NewInstance takes over a sandbox whose commands run in a cgroup. The caller must call Wait.
func NewInstance(box *Sandbox, group *cgroup.Group, clock *clock.Clock, advise func(output string) string) *Instance {
	ctx, cancel := context.WithCancel(context.Background())
	return &Instance{Sandbox: box, StartedAt: time.Now(), Clock: clock, group: group, advise: advise, ctx: ctx, cancel: cancel, stderrs: map[uint64]stderr{}}
}

// Alive reports whether the supervisor is still connected.
func (i *Instance) Alive() bool {
	select {
	case <-i.Done():
		return false
	default:
		return true
	}
}

// Context ends once all processes of the sandbox are gone.
func (i *Instance) Context() context.Context { return i.ctx }

// BeginStop makes the instance refuse new work. The calls that the stop ends get reason as their error.
func (i *Instance) BeginStop(reason error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stopReason = reason
}

// StopReason returns the reason that BeginStop was given, or nil.
func (i *Instance) StopReason() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.stopReason
}

// Wait returns when the sandbox has ended, and all its processes and goroutines are gone. It must
// be called exactly once. If nobody had called BeginStop, the error says how the supervisor ended.
func (i *Instance) Wait() (crash error) {
	<-i.Done()
	ending := i.Stop()
	i.mu.Lock()
	i.ended = true
	if i.stopReason == nil {
		crash = fmt.Errorf("the sandbox ended by itself: %s", ending)
	}
	i.mu.Unlock()
	i.cancel()
	i.tasks.Wait()
	return crash
}

// Acquire keeps Wait from returning until Release is called. It fails if the instance is stopping or has ended.
// Until the Release, the caller must not wait for the workspace to start or stop.
func (i *Instance) Acquire() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stopReason != nil {
		return i.stopReason
	}
	if i.ended {
		return supervisor.ErrGone
	}
	i.tasks.Add(1)
	return nil
}

// Release ends an Acquire.
func (i *Instance) Release() { i.tasks.Done() }

// Go runs a goroutine that Wait waits for. The caller must have acquired the instance.
func (i *Instance) Go(task func()) { i.tasks.Go(task) }

// Explain replaces an error that only says that the sandbox is gone with the reason for its stop.
func (i *Instance) Explain(err error) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if err != nil && i.stopReason != nil && wire.ErrorOf(err).Code == wire.Unavailable {
		return i.stopReason
	}
	return err
}

// OOMKills counts the kills for lack of memory in the whole workspace.
func (i *Instance) OOMKills() cgroup.OOMKills { return i.group.OOMKills() }

// KillForMemory kills a victim that MeasureMemory has named, as a cgroup would.
func (i *Instance) KillForMemory(pid int) {
	i.group.CountOOMKill()
	i.KillVictim(pid)
}

// ExplainOOMKill records that the victim of one of those kills is known.
func (i *Instance) ExplainOOMKill() { i.group.ExplainOOMKill() }
