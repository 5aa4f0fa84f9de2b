package workspace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/supervisor"
)

const (
	// fillRate is about the fastest that programs can fill memory, in bytes a second.
	fillRate      = 4 << 30
	minMemoryPoll = 20 * time.Millisecond
	maxMemoryPoll = time.Second
)

// memoryWatch enforces memory_mb on a host that gives the hub no cgroup for it. It measures what is
// really in use. A resource limit would count what is only reserved, as by a sanitizer or for a thread's stack.
type memoryWatch struct {
	// bytes is the latest measurement.
	bytes atomic.Int64
	// enforcing is held from a measurement until the kill that it calls for.
	enforcing sync.Mutex
	kills     atomic.Int64
	// updating says that the limit is being changed. A lower one is a reason for a stop, which saves the kernels, and not for a kill.
	updating atomic.Bool
	// stop is nil unless the watch runs. The workspace's lock guards it.
	stop context.CancelFunc
}

func (w *Workspace) measuresMemory() bool { return !w.services.Cgroups.Has(cgroup.Memory) }

// watchMemory starts the watch afresh, if the host needs one. It needs the lock.
func (w *Workspace) watchMemory() {
	w.stopWatchingMemory()
	if !w.measuresMemory() {
		return
	}
	ctx, cancel := context.WithCancel(w.services.Life)
	w.memory.stop = cancel
	w.services.Tasks.Go(func() {
		for ctx.Err() == nil {
			began := time.Now()
			if w.machine.current() != paused {
				w.enforceMemoryLimit()
			}
			sleep(ctx, 5*time.Since(began))
			w.awaitGrowth(ctx)
		}
	})
}

// stopWatchingMemory needs the lock.
func (w *Workspace) stopWatchingMemory() {
	if w.memory.stop != nil {
		w.memory.stop()
		w.memory.stop = nil
	}
}

// awaitGrowth returns when the workspace may have reached its limit. The host's free memory is a cheap sign of that.
func (w *Workspace) awaitGrowth(ctx context.Context) {
	room := *w.limits().MemoryMB<<20 - w.memory.bytes.Load()
	if *w.limits().MemoryMB == 0 {
		room = fillRate
	}
	poll := min(max(time.Duration(float64(room)/fillRate*float64(time.Second)), minMemoryPoll), maxMemoryPoll)
	mostFree := freeMemory()
	for began := time.Now(); time.Since(began) < maxMemoryPoll && ctx.Err() == nil; {
		sleep(ctx, poll)
		free := freeMemory()
		mostFree = max(mostFree, free)
		if mostFree-free > room/4 {
			return
		}
	}
}

func freeMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad address
	return int64(info.Freeram) * int64(info.Unit)
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// enforceMemoryLimit kills the largest process if the workspace is over its limit, and reports whether it was.
func (w *Workspace) enforceMemoryLimit() (exceeded bool) {
	if !w.measuresMemory() {
		return false
	}
	kills := w.memory.kills.Load()
	w.memory.enforcing.Lock()
	defer w.memory.enforcing.Unlock()
	in, worst, exceeded := w.measureMemory()
	if exceeded && in != nil && !w.memory.updating.Load() && w.machine.current() == running {
		in.KillForMemory(worst.Victim)
		w.memory.kills.Add(1)
		w.measureMemory()
	}
	return exceeded || w.memory.kills.Load() != kills
}

// measureMemory also returns the sandbox with the process to kill first, or nil.
func (w *Workspace) measureMemory() (in *instance, worst supervisor.Memory, exceeded bool) {
	limit := *w.limits().MemoryMB << 20
	for _, exact := range []bool{false, true} {
		var total int64
		in, worst = nil, supervisor.Memory{}
		for _, each := range w.liveInstances() {
			memory := each.MeasureMemory(exact)
			total += memory.Bytes
			if memory.Score > worst.Score {
				in, worst = each, memory
			}
		}
		w.memory.bytes.Store(total)
		if limit == 0 || total <= limit {
			return nil, worst, false
		}
	}
	return in, worst, true
}

// applyLimits gives a workspace that has sandboxes its new limits, unless it already uses more memory. It needs the lock.
func (w *Workspace) applyLimits() (usesTooMuch bool) {
	group := w.group.Load()
	if group == nil {
		return false
	}
	if w.measuresMemory() {
		_, _, usesTooMuch = w.measureMemory()
		w.watchMemory()
	}
	return group.Limit(cgroupLimits(w.limits())) != nil || usesTooMuch
}
