package workspace

import "context"

// Keeper makes sure that only one hub of a cluster changes a workspace.
type Keeper interface {
	// Hold must succeed before a workspace runs or changes. No save counts as complete until release is called.
	Hold(ctx context.Context, w *Workspace) (release func(), err error)
	// Deleting must succeed before a workspace is deleted. Nothing runs in it any more.
	Deleting(ctx context.Context, w *Workspace) error
}

// Hold is Keeper.Hold, if there is a keeper, and a client has had the workspace.
func (w *Workspace) Hold(ctx context.Context) (release func(), err error) {
	if w.services.Keeper == nil || w.pooled.Load() {
		return func() {}, nil
	}
	return w.services.Keeper.Hold(ctx, w)
}

// lockToChange is lock for work that may start something, or change what a save holds.
func (w *Workspace) lockToChange(ctx context.Context) error {
	waiting, err := w.Hold(ctx) // this ends a save in the background, which has the lock
	if err != nil {
		return err
	}
	defer waiting()
	if err := w.lock(ctx); err != nil {
		return err
	}
	w.releaseHold, err = w.Hold(ctx) // the hub may have lost its lease meanwhile
	if err != nil {
		w.unlock()
	}
	return err
}

// Fence is Pause, but freezes the programs at once, even while something else has the lock.
func (w *Workspace) Fence(ctx context.Context) {
	for _, in := range w.liveInstances() {
		in.Pause()
	}
	_ = w.Pause(ctx) // it fails only for a workspace that has gone, or when the hub shuts down
}

// Abort stops a workspace that may be running elsewhere by now. None of its programs runs again, so its kernels are not saved.
func (w *Workspace) Abort(ctx context.Context) error { return w.StopFor(ctx, replacement{ErrMoved}) }

// StartProcesses wakes the workspace if it has restartable processes.
func (w *Workspace) StartProcesses(ctx context.Context) {
	for _, tree := range w.Trees() {
		if rows, _ := w.Processes.Restartable(tree.Name); len(rows) > 0 { // otherwise the next call starts them
			w.wakeAll(ctx, tree)
			return
		}
	}
}

// Discard is Delete for this hub's copy of a workspace, and tells neither the keeper nor the watchers. gone is the error of the calls that it ends.
func (w *Workspace) Discard(gone error, committed func()) error {
	return w.deleteWhen(context.Background(), always, replacement{gone}, committed)
}

// Rename is for a workspace that no client can reach yet.
func (w *Workspace) Rename(name string) error {
	if err := w.services.Store.Rename(w.ID, name); err != nil {
		return err
	}
	w.Name = name
	return nil
}
