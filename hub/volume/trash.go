package volume

import (
	"os"
	"path/filepath"
	"strings"
)

// trashPrefix starts the name of a directory that has been deleted. Such a directory lies among the
// workspaces, so a delete needs to make no new directory on a full disk.
const trashPrefix = "deleted-"

// Trash is a directory that has been deleted, and whose record and files may still exist.
//
// The rename into the trash is the moment of deletion. Unlike a write to the database, it works on a
// full disk. After a crash, the next hub finds the directory in the trash, and finishes the work.
type Trash struct {
	// Name says which record belongs to the directory.
	Name string
	path string
}

// MoveToTrash deletes a directory in one step. The caller must then call DeleteRecord, and if that succeeds, Purge.
func (d *DataDir) MoveToTrash(dir, name string) (Trash, error) {
	trash := Trash{Name: name, path: d.Workspace(trashPrefix + name)}
	return trash, os.Rename(dir, trash.path)
}

// InTrash returns what earlier hubs have deleted, and have not purged.
func (d *DataDir) InTrash() (found []Trash, _ error) {
	entries, err := os.ReadDir(d.Path("workspaces"))
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.Name(), trashPrefix); ok {
			found = append(found, Trash{Name: name, path: d.Workspace(entry.Name())})
		}
	}
	return found, err
}

// DeleteRecord runs deleteRecord. If that fails, it removes the files to make room, and tries again.
// The directory itself stays in the trash.
func (d *DataDir) DeleteRecord(trash Trash, deleteRecord func() error) error {
	if deleteRecord() == nil {
		return nil
	}
	entries, _ := os.ReadDir(trash.path) // the second attempt reports what matters
	for _, entry := range entries {
		d.Discard(filepath.Join(trash.path, entry.Name()))
	}
	return deleteRecord()
}

// Purge removes a directory whose record is gone. What it cannot remove stays in the trash for the next start.
func (d *DataDir) Purge(trash Trash) { d.Discard(trash.path) }
