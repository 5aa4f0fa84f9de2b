package workspace

import (
	"context"
	"slices"
	"sync"

	"sandhub/hub/process"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

var errStopped = wire.Unavailable.Errorf("the workspace was stopped during this call; the next call starts it again")

// wake returns the tree's running instance, and starts it if necessary. With restart, it also
// starts the detached processes that a stop or a crash has ended.
func (w *Workspace) wake(ctx context.Context, tree *Tree, restart bool) (*instance, error) {
	if w.machine.current() == running && w.Processes.Resumed() {
		if in := tree.liveInstance(); in != nil {
			return in, nil
		}
	}
	if err := w.lock(ctx); err != nil {
		return nil, err
	}
	defer w.unlock()
	in, err := w.startTree(tree)
	if err != nil {
		return nil, err
	}
	w.services.RetryDeletes() // the processes of a deleted tree must not be loaded
	return in, w.Processes.Resume(restart, w.startPlace)
}

// startPlace starts the named tree for a detached process. It needs the lock.
func (w *Workspace) startPlace(name string) (process.Place, error) {
	tree, err := w.Tree(name)
	if err != nil {
		return process.Place{}, err
	}
	in, err := w.startTree(tree)
	if err != nil {
		return process.Place{}, err
	}
	return w.placeIn(tree, in), nil
}

func (w *Workspace) placeIn(tree *Tree, in *instance) process.Place {
	return process.Place{Tree: tree.Name, Instance: in.Instance, Env: w.Settings().Env, Rlimits: w.rlimits(in.User)}
}

// startTree returns the tree's running instance, and starts it if necessary. It needs the lock.
func (w *Workspace) startTree(tree *Tree) (*instance, error) {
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
		if err := w.machine.apply(beginStart); err != nil {
			return nil, err
		}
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
	w.Feed.Publish(wire.Activity{Kind: "workspace", State: "started"})
	return in, nil
}

// mustApply is for an event that the caller's lock makes sure is allowed.
func (w *Workspace) mustApply(e event) {
	w.services.Warn("changing a workspace's state", w.machine.apply(e))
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
	if in.Alive() {
		in.BeginStop(reason)
		w.Processes.Suspend(in.Instance)
		in.Close()
	}
	<-in.cleanedUp
}

// stopIfEmpty stops a workspace that has no instance left. It needs the lock.
func (w *Workspace) stopIfEmpty(reason error) {
	hasInstance := func(tree *Tree) bool {
		in, _ := tree.status()
		return in != nil
	}
	if !slices.ContainsFunc(w.Trees(), hasInstance) {
		w.stop(beginStop, reason)
	}
}

// stop applies beginStop or idleTimeout, and if the state allows that, stops all sandboxes. The calls
// that it ends get reason as their error. It needs the lock, so new calls wait until it has finished.
func (w *Workspace) stop(trigger event, reason error) {
	wasRunning := w.machine.current() == running
	if w.machine.apply(trigger) != nil {
		return
	}
	var stops sync.WaitGroup
	for _, tree := range w.Trees() {
		stops.Go(func() { w.stopInstance(tree, reason) })
	}
	stops.Wait()
	w.Processes.Persist(process.AllTrees)
	w.network.close()
	if group := w.group.Swap(nil); group != nil {
		w.services.Warn("removing a cgroup", group.Remove())
	}
	w.mustApply(finishStop)
	if wasRunning {
		w.Feed.Publish(wire.Activity{Kind: "workspace", State: "stopped", Call: wire.Call{Summary: reason.Error()}})
	}
}

// Stop ends the workspace's sandboxes. Its files stay, and its processes start again at the next call.
func (w *Workspace) Stop(ctx context.Context) error {
	if err := w.lock(ctx); err != nil {
		return err
	}
	defer w.unlock()
	w.stop(beginStop, errStopped)
	return nil
}

func (w *Workspace) stopIfIdle() {
	if w.lock(context.Background()) == nil {
		defer w.unlock()
		w.stop(idleTimeout, errStopped)
	}
}

// Close stops the workspace for the rest of this hub's life.
func (w *Workspace) Close() {
	if w.lock(context.Background()) == nil {
		defer w.unlock()
		w.stop(beginStop, ErrShuttingDown)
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
