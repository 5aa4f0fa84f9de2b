package workspace

import (
	"context"
	"errors"

	"sandhub/hub/volume"
	"sandhub/session/wire"
)

// deletion is the reason for a stop after which nothing is left, so that no kernel needs saving.
type deletion struct{ error }

func (d deletion) Unwrap() error { return d.error }

// Delete ends the workspace's processes, and removes its records and files. A host directory that it
// works in stays as it is. If Delete returns an error, nothing has been removed. Otherwise it has
// called committed as soon as the workspace was gone, before it removed the files.
func (w *Workspace) Delete(committed func()) error {
	return w.deleteWhen(context.Background(), always, NotFound(w.Name), committed)
}

// deleteWhen does nothing unless the condition holds. gone is the error of the calls that it ends.
func (w *Workspace) deleteWhen(ctx context.Context, when condition, gone error, committed func()) error {
	trash, err := w.stopAndCommitDelete(ctx, when, gone)
	if errors.Is(err, errInUse) {
		return nil
	}
	if err != nil {
		return err
	}
	err = w.services.deleteRecord(trash)
	committed()
	w.Journal.Delete()
	w.services.purge(trash, err)
	return nil
}

func (w *Workspace) stopAndCommitDelete(ctx context.Context, when condition, gone error) (volume.Trash, error) {
	if err := w.lock(ctx); err != nil {
		return volume.Trash{}, err
	}
	defer w.unlock()
	if !w.stop(when, deletion{gone}) && !w.machine.is(stopped, when) {
		return volume.Trash{}, errInUse
	}
	isCopy := errors.As(gone, new(replacement))
	if keeper := w.services.Keeper; keeper != nil && !isCopy && !w.pooled.Load() {
		if err := keeper.Deleting(ctx, w); err != nil {
			return volume.Trash{}, err
		}
	}
	trash, err := w.services.commitDelete(w.services.Data.Workspace(w.ID), w.ID)
	if err != nil {
		return trash, errNotDeleted("workspace", err)
	}
	if !isCopy {
		w.Feed.Publish(wire.Activity{Kind: "workspace", State: "deleted", Call: wire.Call{Summary: w.Name}})
	}
	w.retire(remove, gone)
	w.Processes.Clear()
	for _, tree := range w.Trees() {
		w.releaseLayers(tree)
	}
	w.services.Images.Release(w.system.ImageID, w.ID)
	return trash, nil
}

// releaseLayers is for a tree that has been deleted. It needs the lock.
func (w *Workspace) releaseLayers(tree *Tree) {
	w.services.release(tree.layers())
	if tree.restoring != nil {
		w.services.release(tree.restoring.Layers)
	}
}

func errNotDeleted(what string, err error) error {
	return wire.Unavailable.Errorf("the %s was stopped, but not deleted: %v; check the disk of the hub's data directory", what, err)
}

// DeleteTree ends a tree's processes and kernels, and removes its files. If it returns an error, nothing has been removed.
func (w *Workspace) DeleteTree(ctx context.Context, name string) error {
	if name == MainTree {
		return wire.Invalid.Errorf("the tree %q lasts as long as its workspace; use workspace_delete", MainTree)
	}
	if err := w.lockToChange(ctx); err != nil {
		return err
	}
	trash, err := w.stopAndCommitDeleteTree(name)
	if err != nil {
		w.unlock()
		return err
	}
	err = w.services.deleteRecord(trash)
	w.unlock()
	w.services.purge(trash, err)
	return nil
}

// stopAndCommitDeleteTree needs the lock.
func (w *Workspace) stopAndCommitDeleteTree(name string) (volume.Trash, error) {
	tree, err := w.Tree(name)
	if err != nil {
		return volume.Trash{}, err
	}
	w.stopTree(tree, deletion{wire.Unavailable.Errorf("the tree %q was deleted during this call", name)})
	trash, err := w.services.commitDelete(w.services.Data.Tree(w.ID, name), treeTrashName(w.ID, tree.CreatedAt.UnixNano()))
	if err != nil {
		return trash, errNotDeleted("tree", err)
	}
	w.removeTree(name)
	w.releaseLayers(tree)
	tree.retire(errNoTree(name))
	return trash, nil
}
