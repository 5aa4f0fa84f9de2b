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

// clearMountPoints makes it safe to mount beneath directories that commands have been able to write, as
// for a host directory in /tmp. bwrap follows links on the way to a mount point, with the hub's rights.
// mounts and writable both map a place in the sandbox to its source on the host.
func clearMountPoints(mounts, writable map[string]string) error {
	for place, source := range mounts {
		for top, dir := range writable {
			if place == top || !Contains(top, place) {
				continue
			}
			if err := clearPath(dir, strings.Split(strings.TrimPrefix(place, top+"/"), "/"), source); err != nil {
				return fmt.Errorf("preparing the mount point %s: %w", place, err)
			}
		}
	}
	return nil
}

// clearPath renames the first entry on a path that is not of the kind that the mount needs.
func clearPath(dir string, names []string, source string) error {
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
		path := filepath.Join(names[:i+1]...)
		wanted := fs.ModeDir
		if i == len(names)-1 && !mounted.IsDir() {
			wanted = 0 // a regular file
		}
		info, err := root.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case info.Mode().Type() != wanted:
			return root.Rename(path, filepath.Join(filepath.Dir(path), "sandhub-moved-"+rand.Text()[:8]))
		case info.IsDir() && info.Mode().Perm()&0o700 != 0o700:
			if err := root.Chmod(path, 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}
