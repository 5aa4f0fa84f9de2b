package workspace

import (
	"context"
	"errors"
	"slices"
	"sync"

	"sandhub/hub/process"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// ErrStopped is the error of a call that a stop ends.
var ErrStopped = wire.Unavailable.Errorf("the workspace was stopped during this call; the next call starts it again")

// Wake says how far a call wakes a workspace. Each level includes the one before.
type Wake int

const (
	// WakeFiles starts the tree's sandbox, and lets none of the workspace's own programs run.
	WakeFiles Wake = iota
	// WakePaused also ends a pause.
	WakePaused
	// WakeAll also starts the detached processes that a stop or a crash has ended.
	WakeAll
)

// wake returns the tree's instance, and starts it if necessary.
func (w *Workspace) wake(ctx context.Context, tree *Tree, level Wake) (*instance, error) {
	if w.machine.current() == running && w.Processes.Resumed() {
		if in := tree.liveInstance(); in != nil {
			return in, nil
		}
	}
	if err := w.lockToChange(ctx); err != nil {
		return nil, err
	}
	defer w.unlock()
	return w.wakeLocked(ctx, tree, level)
}

// wakeLocked is wake for a caller that has the lock.
func (w *Workspace) wakeLocked(ctx context.Context, tree *Tree, level Wake) (*instance, error) {
	if level >= WakePaused {
		if err := w.resume(ctx); err != nil {
			return nil, err
		}
	}
	in, err := w.startTree(ctx, tree)
	if err != nil {
		return nil, err
	}
	w.services.RetryDeletes() // the processes of a deleted tree must not be loaded
	return in, w.Processes.Resume(level == WakeAll, func(name string) (process.Place, error) { return w.startPlace(ctx, name) })
}

// startPlace starts the named tree for a detached process. It needs the lock.
func (w *Workspace) startPlace(ctx context.Context, name string) (process.Place, error) {
	tree, err := w.Tree(name)
	if err != nil {
		return process.Place{}, err
	}
	in, err := w.startTree(ctx, tree)
	if err != nil {
		return process.Place{}, err
	}
	return w.placeIn(tree, in), nil
}

func (w *Workspace) placeIn(tree *Tree, in *instance) process.Place {
	return process.Place{
		Tree: tree.Name, Instance: in.Instance, Env: w.environment(),
		Rlimits: w.rlimits(in.User), EnforceMemoryLimit: w.enforceMemoryLimit,
	}
}

// startTree returns the tree's instance, and starts it if necessary. It needs the lock.
func (w *Workspace) startTree(ctx context.Context, tree *Tree) (*instance, error) {
	old, gone := tree.status()
	switch {
	case gone != nil:
		return nil, gone
	case old != nil && old.Alive():
		return old, nil
	case old != nil:
		w.forgetCrashed(tree, old)
	}
	first := w.machine.current() == stopped
	if first {
		if err := w.services.Capacity.admit(ctx, w.machine, beginStart); err != nil {
			return nil, err
		}
		w.measureAtStart()
	}
	in, err := w.launch(tree)
	if err != nil {
		w.stopIfEmpty(err)
		return nil, err
	}
	tree.setInstance(in)
	w.services.Tasks.Go(func() { w.supervise(tree, in) })
	if first {
		w.mustApply(finishStart)
	}
	if w.machine.current() == paused {
		in.Pause()
	} else {
		w.Feed.Publish(wire.Activity{Kind: "workspace", State: "started"})
	}
	return in, nil
}

// mustApply is for an event that the caller's lock makes sure is allowed.
func (w *Workspace) mustApply(e event) {
	w.services.Warn("changing a workspace's state", w.machine.apply(e, always))
}

// supervise cleans up after an instance, however that ends.
func (w *Workspace) supervise(tree *Tree, in *instance) {
	crash := in.cleanUp()
	if crash == nil {
		return
	}
	w.services.Log.Warn("a sandbox crashed", "workspace", w.ID, "tree", tree.Name, "error", crash)
	if w.lock(context.Background()) == nil {
		defer w.unlock()
		w.forgetCrashed(tree, in)
	}
}

// forgetCrashed removes an instance that has died, unless that has been done. It needs the lock.
func (w *Workspace) forgetCrashed(tree *Tree, in *instance) {
	if current, _ := tree.status(); current == in {
		w.stopTree(tree, supervisor.ErrGone)
	}
}

// stopTree stops one tree's instance, and the workspace too if that was its last. It needs the lock.
func (w *Workspace) stopTree(tree *Tree, reason error) {
	w.stopInstance(tree, reason)
	w.Processes.Persist(tree.Name)
	w.stopIfEmpty(reason)
}

func (w *Workspace) stopInstance(tree *Tree, reason error) {
	in, _ := tree.status()
	if in == nil {
		return
	}
	tree.setInstance(nil)
	alive := in.Alive()
	if alive {
		in.BeginStop(reason)
	}
	replaced := errors.As(reason, new(replacement))
	kept := !replaced && !errors.As(reason, new(deletion))
	if replaced {
		in.Close()
	}
	in.Resume() // even after a crash, since the tree's next instance gets the same clock
	if alive && !replaced {
		w.Processes.Suspend(in.Instance)
		if kept {
			w.saveKernels(tree, in)
		}
		in.Close()
	}
	<-in.cleanedUp
	w.unmount(tree, in, kept)
}

// stopIfEmpty stops a workspace that has no instance left. It needs the lock.
func (w *Workspace) stopIfEmpty(reason error) {
	hasInstance := func(tree *Tree) bool {
		in, _ := tree.status()
		return in != nil
	}
	if !slices.ContainsFunc(w.Trees(), hasInstance) {
		w.stop(always, reason)
	}
}

// stop stops all sandboxes, if the state and the condition allow that, and reports whether they did. The
// calls that it ends get reason as their error. It needs the lock, so new calls wait until it has finished.
func (w *Workspace) stop(when condition, reason error) bool {
	hadStarted := w.machine.current() != starting
	if w.machine.apply(beginStop, when) != nil {
		return false
	}
	w.makeRoomForSaves()
	var stops sync.WaitGroup
	for _, tree := range w.Trees() {
		stops.Go(func() { w.stopInstance(tree, reason) })
	}
	stops.Wait()
	w.Processes.Persist(process.AllTrees)
	w.network.close()
	w.stopWatchingMemory()
	if group := w.group.Swap(nil); group != nil {
		w.services.Warn("removing a cgroup", group.Remove())
	}
	w.mustApply(finishStop)
	if hadStarted {
		w.Feed.Publish(wire.Activity{Kind: "workspace", State: "stopped", Call: wire.Call{Summary: reason.Error()}})
	}
	return true
}

// Stop ends the workspace's sandboxes. Its files stay, its kernels are saved, and its processes start again at the next call.
func (w *Workspace) Stop(ctx context.Context) error { return w.StopFor(ctx, ErrStopped) }

// StopFor is Stop with another error for the calls that it ends.
func (w *Workspace) StopFor(ctx context.Context, reason error) error {
	if err := w.lock(ctx); err != nil {
		return err
	}
	defer w.unlock()
	w.stop(always, reason)
	return nil
}

// Close stops the workspace for the rest of this hub's life.
func (w *Workspace) Close() {
	if w.lock(context.Background()) == nil {
		defer w.unlock()
		w.stop(always, ErrShuttingDown)
		w.retire(shutDown, ErrShuttingDown)
	}
}

// retire moves a stopped workspace to a final state. It needs the lock.
func (w *Workspace) retire(final event, reason error) {
	w.mustApply(final)
	for _, tree := range w.Trees() {
		tree.retire(reason)
	}
	w.Feed.Close(reason)
}
