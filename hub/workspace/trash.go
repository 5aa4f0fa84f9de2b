package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"sandhub/hub/volume"
)

// treeTrashName is a tree's name in the trash. That of a workspace is its id.
func treeTrashName(workspace string, createdAt int64) string {
	return fmt.Sprint(workspace, ".", createdAt)
}

// commitDelete is the one step after which a workspace or a tree is gone.
func (s *Services) commitDelete(dir, trashName string) (volume.Trash, error) {
	trash, err := s.Data.MoveToTrash(dir, trashName)
	if errors.Is(err, fs.ErrNotExist) { // a workspace that has never run is only a record
		err = s.deleteRow(trashName)
	}
	return trash, err
}

func (s *Services) deleteRow(trashName string) error {
	id, tree, isTree := strings.Cut(trashName, ".")
	if !isTree {
		return s.Store.DeleteWorkspace(id)
	}
	createdAt, _ := strconv.ParseInt(tree, 10, 64) // any other name matches no tree
	return s.Store.DeleteTree(id, createdAt)
}

func (s *Services) deleteRecord(trash volume.Trash) error {
	return s.Data.DeleteRecord(trash, func() error { return s.deleteRow(trash.Name) })
}

// purge removes a directory from the trash. If its record could not be deleted, it keeps it for another attempt.
func (s *Services) purge(trash volume.Trash, recordErr error) {
	if recordErr == nil {
		s.Data.Purge(trash)
		return
	}
	s.Warn("deleting a record", recordErr)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unfinishedDeletes = append(s.unfinishedDeletes, trash)
}

// RetryDeletes tries again to delete the records that the database has failed to delete.
func (s *Services) RetryDeletes() {
	s.mu.Lock()
	unfinished := s.unfinishedDeletes
	s.unfinishedDeletes = nil
	s.mu.Unlock()
	for _, trash := range unfinished {
		s.purge(trash, s.deleteRecord(trash))
	}
}

// FinishDeletes completes the deletes that an earlier hub began. It must come before LoadAll.
func (s *Services) FinishDeletes() error {
	found, err := s.Data.InTrash()
	if err != nil {
		return err
	}
	for _, trash := range found {
		restored, err := s.hasBeenRestored(trash)
		if err == nil && !restored {
			err = s.deleteRecord(trash)
		}
		if err != nil {
			return err
		}
		s.Data.Purge(trash)
	}
	return nil
}

// hasBeenRestored reports whether a deleted directory is back in its place, as after unpacking a backup.
func (s *Services) hasBeenRestored(trash volume.Trash) (bool, error) {
	trees, err := s.Store.Trees()
	dir := s.Data.Workspace(trash.Name)
	for _, tree := range trees {
		if treeTrashName(tree.Workspace, tree.CreatedAt) == trash.Name {
			dir = s.Data.Tree(tree.Workspace, tree.Name)
		}
	}
	_, missing := os.Lstat(dir)
	return !errors.Is(missing, fs.ErrNotExist), err
}
