package gitguard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ifMissing says what to do about a path that does not exist. Only what exists can be mounted on, so
// an empty placeholder keeps the sandbox from making it.
type ifMissing int

const (
	leaveMissing ifMissing = iota
	makeDirectory
	makeFile
)

// maxLinks is how many symbolic links one path can pass, as in Linux.
const maxLinks = 40

// protect makes read-only what a path leads to, and returns that, or "".
func (f *finder) protect(path string, missing ifMissing) string {
	target := f.pin(path, missing)
	switch {
	case target == f.host.Dir:
		f.fail(fmt.Errorf("the host's git takes programs from %s, which is the directory itself; move them to a directory of their own", path))
	case target != "" && f.inside(target):
		f.found.readOnly[target] = true
	}
	return target
}

// keepClosed guards a directory that the hub cannot look into. A sandbox may have closed it to hide a
// repository, and could otherwise open it again.
func (f *finder) keepClosed(dir string) {
	if dir == f.host.Dir {
		f.fail(fmt.Errorf("it cannot be read; on the host, run chmod u+rwx on %s", dir))
		return
	}
	f.protect(dir, leaveMissing)
}

// pin resolves an absolute path as the kernel does, and pins each name on the way that the sandbox could change.
func (f *finder) pin(path string, missing ifMissing) (target string) {
	if len(f.found.pinned) > maxGuarded {
		f.fail(errTooMany)
	}
	at := "/"
	rest := strings.Split(strings.TrimRight(path, "/"), "/")
	if within, ok := strings.CutPrefix(path, f.host.Dir+"/"); ok {
		at = f.host.Dir
		rest = strings.Split(strings.TrimRight(within, "/"), "/")
	}
	for links := 0; len(rest) > 0 && links <= maxLinks && f.err == nil; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		changeable := f.inside(next) && next != f.host.Dir
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) && changeable && missing != leaveMissing && !f.found.underReadOnly(next) {
			f.makePlaceholder(next, missing == makeDirectory || len(rest) > 0)
			info, err = os.Lstat(next)
		}
		if errors.Is(err, fs.ErrPermission) && f.inside(at) {
			f.keepClosed(at)
		}
		if err != nil {
			return ""
		}
		if changeable {
			f.found.pinned[next] = true
		}
		if info.Mode().Type() != fs.ModeSymlink {
			at = next
			continue
		}
		link, _ := os.Readlink(next) // if it has just gone, so has what it led to
		links++
		rest = append(strings.Split(link, "/"), rest...)
		if filepath.IsAbs(link) {
			at = "/"
		}
	}
	if len(rest) > 0 {
		return ""
	}
	return at
}

func (f *finder) makePlaceholder(path string, directory bool) {
	root, err := os.OpenRoot(f.host.Dir)
	if err != nil {
		f.fail(err)
		return
	}
	defer root.Close()
	name := strings.TrimPrefix(path, f.host.Dir+"/")
	err = f.host.User.Do(func() error {
		if directory {
			return root.Mkdir(name, 0o755)
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		return file.Close()
	})
	if errors.Is(err, fs.ErrPermission) { // the sandbox could change that mode, so the parent must be read-only instead
		f.protect(filepath.Dir(path), leaveMissing)
	} else if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EROFS) {
		f.fail(err)
	}
}
