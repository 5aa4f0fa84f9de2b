package workspace

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"sandhub/hub/volume"
	"sandhub/session/wire"
)

// A directory in the trash is named by its workspace's id. That of a tree adds a dot and the tree's time of creation.

// Delete ends the workspace's processes, and removes its records and files. A host directory that it
// works in stays as it is. If Delete returns an error, nothing has been removed. Otherwise it has
// called committed as soon as the workspace was gone, before it removed the files.
func (w *Workspace) Delete(committed func()) error {
	trash, err := w.commitDelete()
	if err != nil {
		return err
	}
	err = w.services.deleteRecord(trash)
	committed()
	w.services.purge(trash, err)
	return nil
}

func (w *Workspace) commitDelete() (volume.Trash, error) {
	if err := w.lock(context.Background()); err != nil {
		return volume.Trash{}, err
	}
	defer w.unlock()
	gone := NotFound(w.Name)
	w.stop(beginStop, gone)
	trash, err := w.services.Data.MoveToTrash(w.services.Data.Workspace(w.ID), w.ID)
	if err != nil {
		return trash, errNotDeleted("workspace", err)
	}
	w.retire(remove, gone)
	w.Processes.Clear()
	return trash, nil
}

func errNotDeleted(what string, err error) error {
	return wire.Unavailable.Errorf("the %s was stopped but not deleted, since its directory cannot be renamed (%v); check the hub's data directory", what, err)
}

// DeleteTree ends a tree's processes and kernels, and removes its files. If it returns an error, nothing has been removed.
func (w *Workspace) DeleteTree(ctx context.Context, name string) error {
	if name == MainTree {
		return wire.Invalid.Errorf("the tree %q lasts as long as its workspace; use workspace_delete", MainTree)
	}
	if err := w.lock(ctx); err != nil {
		return err
	}
	trash, err := w.commitDeleteTree(name)
	if err != nil {
		w.unlock()
		return err
	}
	err = w.services.deleteRecord(trash)
	w.unlock()
	w.services.purge(trash, err)
	return nil
}

// commitDeleteTree needs the lock.
func (w *Workspace) commitDeleteTree(name string) (volume.Trash, error) {
	tree, err := w.Tree(name)
	if err != nil {
		return volume.Trash{}, err
	}
	w.stopTree(tree, wire.Unavailable.Errorf("the tree %q was deleted during this call", name))
	trash, err := w.services.Data.MoveToTrash(w.services.Data.Tree(w.ID, name), fmt.Sprint(w.ID, ".", tree.CreatedAt.UnixNano()))
	if err != nil {
		return trash, errNotDeleted("tree", err)
	}
	w.removeTree(name)
	tree.retire(errNoTree(name))
	return trash, nil
}

func (s *Services) deleteRecord(trash volume.Trash) error {
	return s.Data.DeleteRecord(trash, func() error {
		id, tree, isTree := strings.Cut(trash.Name, ".")
		if !isTree {
			return s.Store.DeleteWorkspace(id)
		}
		createdAt, _ := strconv.ParseInt(tree, 10, 64) // any other name matches no tree
		return s.Store.DeleteTree(id, createdAt)
	})
}

// purge removes a directory from the trash, unless the next hub needs it to delete the record.
func (s *Services) purge(trash volume.Trash, recordErr error) {
	s.Warn("deleting a record", recordErr)
	if recordErr == nil {
		s.Data.Purge(trash)
	}
}

// FinishDeletes completes the deletes that an earlier hub began. It must come before LoadAll.
func FinishDeletes(services *Services) error {
	found, err := services.Data.InTrash()
	for _, trash := range found {
		recordErr := services.deleteRecord(trash)
		services.purge(trash, recordErr)
		err = errors.Join(err, recordErr)
	}
	return err
}
