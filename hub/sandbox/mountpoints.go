package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// mountPoints are the places of a sandbox's mounts. Both maps lead from a place in the sandbox to its source on the host.
type mountPoints struct {
	Mounts map[string]string
	// Writable has the directories that commands have been able to write.
	Writable map[string]string
	// Owner, unless nil, gets the directories that are made.
	Owner *User
}

// prepare makes it safe to mount beneath the writable directories, as for a host directory in /tmp.
// bwrap follows links on the way to a mount point, with the hub's rights.
func (m mountPoints) prepare() error {
	for place, source := range m.Mounts {
		for top, dir := range m.Writable {
			if place == top || !Contains(top, place) {
				continue
			}
			below, _ := filepath.Rel(top, place) // both are absolute
			if err := m.preparePath(dir, strings.Split(below, "/"), source); err != nil {
				return fmt.Errorf("preparing the mount point %s: %w", place, err)
			}
		}
	}
	return nil
}

// preparePath renames the first entry on a path that is not of the kind that the mount needs, and makes the missing directories.
func (m mountPoints) preparePath(dir string, names []string, source string) error {
	mounted, err := os.Stat(source)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i := range names {
		wanted := fs.ModeDir
		if i == len(names)-1 && !mounted.IsDir() {
			wanted = 0 // a regular file
		}
		if err := m.prepareEntry(root, filepath.Join(names[:i+1]...), wanted); err != nil {
			return err
		}
	}
	return nil
}

func (m mountPoints) prepareEntry(root *os.Root, path string, wanted fs.FileMode) error {
	info, err := root.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.Mode().Type() != wanted:
		if err := root.Rename(path, filepath.Join(filepath.Dir(path), "sandhub-moved-"+rand.Text()[:8])); err != nil {
			return err
		}
	case info.IsDir() && info.Mode().Perm()&0o700 != 0o700:
		return root.Chmod(path, 0o755)
	default:
		return nil
	}
	if wanted != fs.ModeDir { // bwrap makes the file
		return nil
	}
	if err := errors.Join(root.Mkdir(path, 0o755), root.Chmod(path, 0o755)); err != nil || m.Owner == nil {
		return err
	}
	return root.Lchown(path, m.Owner.UID, m.Owner.GID)
}
