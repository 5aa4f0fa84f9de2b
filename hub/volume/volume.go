// Package volume decides where files lie: in the data directory, or in a directory of the host.
package volume

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
)

// DataDir is a hub's data directory. It is safe for concurrent use.
type DataDir struct {
	root string
	// secrets are files of the host that no sandbox may see.
	secrets []string
	lock    *os.File
	log     *slog.Logger
}

// Open makes the data directory if necessary, and locks it against other hubs. The caller must Close it.
func Open(dir string, secrets []string, log *slog.Logger) (*DataDir, error) {
	d := &DataDir{log: log}
	for _, secret := range secrets {
		resolved, err := realPath(secret)
		if err != nil {
			return nil, err
		}
		d.secrets = append(d.secrets, resolved)
	}
	if err := d.openLock(dir); err != nil {
		return nil, fmt.Errorf("the data directory cannot be used; choose another with --data-dir: %w", err)
	}
	err := unix.Flock(int(d.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		err = fmt.Errorf("another hub is already using %s; stop it, or choose another directory with --data-dir", dir)
	case err != nil:
		err = fmt.Errorf("locking %s: %w", dir, err)
	default:
		d.Discard(d.Scratch())
		err = errors.Join(os.MkdirAll(d.Scratch(), 0o700), os.MkdirAll(d.Path("workspaces"), 0o700))
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *DataDir) openLock(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err != nil {
		return err
	}
	d.root, err = realPath(dir)
	if err != nil {
		return err
	}
	d.lock, err = os.OpenFile(d.Path("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	return err
}

// Close lets another hub use the directory.
func (d *DataDir) Close() {
	// A child between its fork and its exec has the file open too, so closing alone might not unlock it.
	_ = unix.Flock(int(d.lock.Fd()), unix.LOCK_UN)
	d.lock.Close()
}

// Secrets returns the real paths of the files that no sandbox may see.
func (d *DataDir) Secrets() []string { return d.secrets }

// Path returns the real path of something in the data directory, or with no elements, of the directory itself.
func (d *DataDir) Path(elements ...string) string {
	return filepath.Join(append([]string{d.root}, elements...)...)
}

// Scratch is the directory for temporary files. Each start of the hub empties it.
func (d *DataDir) Scratch() string { return d.Path("scratch") }

// NewScratchPath returns an unused path in Scratch.
func (d *DataDir) NewScratchPath() string { return d.Path("scratch", rand.Text()) }

// Workspace is the directory of the workspace with an id.
func (d *DataDir) Workspace(id string) string { return d.Path("workspaces", id) }

// Tree is the directory that holds a tree's files, home and state.
func (d *DataDir) Tree(workspace, name string) string {
	return d.Path("workspaces", workspace, "trees", name)
}

// Discard removes a path that nothing needs any more. It only logs a failure.
func (d *DataDir) Discard(path string) {
	if err := files.RemoveAll(path); err != nil {
		d.log.Warn("files are left over", "path", path, "error", err)
	}
}

// MoveInto renames a directory. It replaces whatever an interrupted attempt has left at the new path.
func MoveInto(from, to string) error {
	if err := errors.Join(files.RemoveAll(to), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	return os.Rename(from, to)
}
