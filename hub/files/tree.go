// Package files reads, edits and searches a tree. It runs inside the sandbox, with the rights of a
// command, so no path and no symbolic link can reach what a command could not.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"sandhub/hub/pattern"
	"sandhub/session/wire"
)

// Tree is a working directory. It is safe for concurrent use.
type Tree struct {
	workDir, state, home string
	workRoot             *os.Root
	// dir and root are the directory that names are relative to. That is the working directory, except in a view for Anywhere.
	dir      string
	root     *os.Root
	anywhere bool
	// changing is held by an edit, a write, a move or a removal.
	changing *semaphore.Weighted
	// deny lists the paths that the current operation must not touch.
	deny []pattern.PathRule
	// step is a hook for tests. If set, it runs before each step of an edit, and can make that step fail.
	step func() error
}

// maxLinks is how many symbolic links are followed in one path, as in Linux.
const maxLinks = 40

// Open opens the tree in dir. state is a directory outside the tree, with the same lifetime as the tree.
// home is where git finds the user's configuration.
func Open(dir, state, home string) (*Tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("opening the working directory: %w", err)
	}
	return &Tree{workDir: dir, workRoot: root, dir: dir, state: state, home: home, root: root, changing: semaphore.NewWeighted(1)}, nil
}

// Close releases the directory.
func (t *Tree) Close() { t.workRoot.Close() }

// Recover cleans up after an interrupted edit. Call it before any operation.
func (t *Tree) Recover() {
	// Ignore a failure, because commands must be able to run and fix its cause. The next edit retries, and
	// reports it.
	_ = t.cleanUpAfterCrash()
}

// HoldChanges waits for an operation that is changing files. Unless ctx ends first, it then makes all others wait until AllowChanges.
func (t *Tree) HoldChanges(ctx context.Context) error { return t.changing.Acquire(ctx, 1) }

// AllowChanges ends a HoldChanges.
func (t *Tree) AllowChanges() { t.changing.Release(1) }

// Directory returns the absolute path of a directory, which must be in the tree unless anywhere is set.
func (t *Tree) Directory(path string, anywhere bool) (string, error) {
	if path == "" {
		return t.dir, nil
	}
	view := *t
	if anywhere {
		view.anywhere = true
		view.dir = "/"
	}
	name, err := view.resolve(path, true)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(view.dir, name)
	return dir, explain(path, unix.Faccessat(unix.AT_FDCWD, dir+"/.", unix.X_OK, unix.AT_EACCESS))
}

// resolve turns a client's path into one that is relative to the root and has no symbolic links. If
// follow is false, the last element may be a link. The path need not exist.
//
// os.Root alone would refuse absolute links that stay inside the tree. It still guards every use of the
// result against a link that is swapped in later.
func (t *Tree) resolve(path string, follow bool) (string, error) {
	at, failure := t.absolute(path, follow)
	if at == "" {
		return "", failure
	}
	name, err := filepath.Rel(t.dir, at)
	switch {
	case err != nil || !filepath.IsLocal(name):
		return "", errOutside(path, t.dir)
	case failure != nil:
		return "", failure
	case isSupervisors(at):
		return "", explain(path, unix.EACCES)
	case t.denied(name):
		return "", errDeniedPath(path)
	}
	return name, nil
}

func errOutside(path, dir string) error {
	return wire.OutsideWorkspace.Errorf(`%s leads outside the working directory; use a path inside %s, or give a file tool "anywhere": true`, path, dir)
}

// absolute follows the symbolic links in a client's path. If a directory before a .. is missing, it returns both a path and an error.
func (t *Tree) absolute(path string, follow bool) (string, error) {
	if strings.ContainsRune(path, 0) || len(path) > unix.PathMax {
		return "", wire.Invalid.Errorf("%.100q is not a path: it holds a NUL byte, or is too long", path)
	}
	at := t.workDir
	rest := strings.Split(path, "/")
	switch {
	case filepath.IsAbs(path):
		at = "/"
	case rest[0] == "~" && !t.anywhere:
		return "", errOutside(path, t.workDir)
	case rest[0] == "~":
		at = t.home
		rest = rest[1:]
	}
	var noParent error
	for links := 0; len(rest) > 0; {
		if rest[0] == ".." && noParent == nil { // as in the kernel, only a directory that exists has a parent
			_, noParent = os.Stat(at + "/.")
		}
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		last := !slices.ContainsFunc(rest, func(element string) bool { return element != "" })
		target, err := os.Readlink(next)
		if err != nil || last && !follow {
			at = next
			continue
		}
		links++
		if links > maxLinks {
			return "", wire.Invalid.Errorf("%s: too many levels of symbolic links; remove the loop among them", path)
		}
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return at, explain(path, noParent)
}

func errDeniedPath(path string) error {
	return wire.Refused.Errorf("refused by the hub's policy: the path %s is denied; work with other files, or ask the hub's operator", path)
}

// open opens a regular file for reading, and does not hang on a FIFO.
func (t *Tree) open(path string) (file *os.File, name string, info fs.FileInfo, err error) {
	if name, err = t.resolve(path, true); err != nil {
		return nil, "", nil, err
	}
	if file, err = t.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err != nil {
		return nil, "", nil, explain(path, err)
	}
	if info, err = file.Stat(); err == nil {
		err = requireRegular(path, info)
	}
	if err != nil {
		file.Close()
		return nil, "", nil, explain(path, err)
	}
	return file, name, info, nil
}

func requireRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return wire.Invalid.Errorf("%s is a directory; name a file, or see its contents with list", cmp.Or(path, "."))
	case !info.Mode().IsRegular():
		return wire.Invalid.Errorf("%s is not a regular file; use exec for pipes, sockets and devices", path)
	}
	return nil
}

// explain turns the error of a system call on a client's path into an error for the client.
func explain(path string, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	switch errno {
	case unix.ENOENT:
		return wire.NotFound.Errorf("%s does not exist; paths are relative to the working directory", path)
	case unix.EROFS, unix.EBUSY, unix.EXDEV:
		return wire.Forbidden.Errorf("%s: %v; the system is read-only, and so are the files from which the host's git takes programs; change such a file on the host", path, errno)
	case unix.EACCES, unix.EPERM:
		return wire.Forbidden.Errorf("%s: %v; check its mode and that of its directory", path, errno)
	case unix.ENOSPC, unix.EDQUOT, unix.EFBIG:
		return wire.Limit.Errorf("%s: %v; nothing was changed, so free some space and try again", path, errno)
	case unix.EEXIST, unix.ENOTEMPTY:
		return wire.Conflict.Errorf("%s: %v", path, errno)
	case unix.ENOTDIR, unix.EISDIR, unix.EINVAL, unix.ENAMETOOLONG, unix.ELOOP, unix.ENXIO:
		return wire.Invalid.Errorf("%s: %v; check each part of the path with list", path, errno)
	}
	return fmt.Errorf("%s: %w", path, errno)
}

// RemoveAll is os.RemoveAll that also removes read-only directories, as in Go's module cache. It
// follows no symbolic link.
func RemoveAll(path string) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return removeAll(parent, filepath.Base(path))
}

func removeAll(root *os.Root, name string) error {
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	makeDirsWritable(root, name)
	return root.RemoveAll(name)
}

func makeDirsWritable(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() || parent.Chmod(name, 0o700) != nil {
		return
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			makeDirsWritable(dir, entry.Name())
		}
	}
}
