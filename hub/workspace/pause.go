package workspace

import (
	"context"
	"slices"

	"sandhub/hub/process"
	"sandhub/session/wire"
)

// sandboxBytes is the memory of an idle supervisor and its launcher.
const sandboxBytes = 3 << 20

var errEvicted = wire.Unavailable.Errorf("the workspace was paused, and then stopped to free its memory; the next call starts it again")

// Pause freezes a running workspace until a call needs it. If nothing is running in it, it stops instead.
func (w *Workspace) Pause(ctx context.Context) error { return w.pause(ctx, always) }

func (w *Workspace) pause(ctx context.Context, when condition) error {
	if err := w.lock(ctx); err != nil {
		return err
	}
	defer w.unlock()
	if !w.machine.is(running, when) {
		return nil
	}
	// The freeze comes first, so that a workspace that is shown as paused is one.
	held, processes := w.freeze()
	if processes == 0 && !held.unfinished && w.stop(whenUnused, ErrStopped) {
		return nil
	}
	w.machine.setFootprint(held)
	if w.machine.apply(pause, when) != nil { // a call has arrived
		w.thaw()
		return nil
	}
	w.Feed.Publish(wire.Activity{Kind: "workspace", State: "stopped", Paused: true, Call: wire.Call{Summary: "paused; the next call finds everything as it was"}})
	return nil
}

// freeze pauses every sandbox, and returns what they hold. It needs the lock.
func (w *Workspace) freeze() (held footprint, processes int) {
	var processBytes int64
	for _, tree := range w.Trees() {
		in := tree.liveInstance()
		if in == nil {
			continue
		}
		frozen := in.Pause()
		if !frozen.Still && in.Alive() {
			w.services.Log.Warn("a process or a file operation has not stopped for a pause", "workspace", w.ID, "tree", tree.Name)
		}
		processes += frozen.Processes
		processBytes += frozen.MemoryBytes
		held.bytes += sandboxBytes
		held.unfinished = held.unfinished || frozen.SharedBytes > 0 || frozen.Processes > tree.Kernels.Processes()
	}
	if w.measuresMemory() {
		w.measureMemory()
	}
	held.bytes += max(processBytes, w.Usage().MemoryBytes) // these also count /dev/shm
	held.unfinished = held.unfinished || slices.ContainsFunc(w.Processes.Detached(), (*process.Process).Running)
	return held, processes
}

// thaw needs the lock.
func (w *Workspace) thaw() {
	for _, in := range w.liveInstances() {
		in.Resume()
	}
}

// resume lets a paused workspace run on. It does nothing in another state. It needs the lock.
func (w *Workspace) resume(ctx context.Context) error {
	if w.machine.current() != paused {
		return nil
	}
	if err := w.services.Capacity.admit(ctx, w.machine, resume); err != nil {
		return err
	}
	w.thaw()
	w.Feed.Publish(wire.Activity{Kind: "workspace", State: "started", Call: wire.Call{Summary: "resumed"}})
	return nil
}

func (w *Workspace) stopIfPaused() {
	if w.lock(context.Background()) != nil {
		return
	}
	defer w.unlock()
	if w.machine.current() == paused {
		w.services.Log.Info("stopping a paused workspace to free its memory", "workspace", w.ID)
		w.stop(always, errEvicted)
	}
}
