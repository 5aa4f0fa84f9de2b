package gitguard

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/git"
	"sandhub/hub/sandbox"
)

// target is a path in a git directory of the host.
type target struct {
	dir gitDir
	// name is the path within dir.
	name string
	rule rule
	user sandbox.User
}

func (t target) path() string { return t.dir.path + "/" + t.name }

// refusal is a change that the rules do not allow.
type refusal struct{ path, reason string }

func (r *refusal) Error() string { return "sandhub: refused to change " + r.path + ": " + r.reason }

func (t target) refuse(reason string) error { return &refusal{t.path(), reason} }

func openDirectory(at int, path string) (int, error) {
	return unix.Openat2(at, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// inParent runs an operation on the last element of the path, as the user. No symbolic link leads to its directory.
func (t target) inParent(operation func(parent int, base string) error) error {
	top, err := openDirectory(unix.AT_FDCWD, t.dir.path) // the user may be unable to reach it from /
	if err != nil {
		return err
	}
	defer unix.Close(top)
	return t.user.Do(func() error {
		parent, err := openDirectory(top, filepath.Dir(t.name))
		if err != nil {
			return err
		}
		defer unix.Close(parent)
		return operation(parent, filepath.Base(t.name))
	})
}

func (t target) open(flags, mode uint32) (file *os.File, err error) {
	const allowed = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC | unix.O_APPEND
	err = t.inParent(func(parent int, base string) error {
		// Without O_NONBLOCK, a FIFO would hold up the hub. On a regular file it has no effect.
		fd, err := unix.Openat(parent, base, int(flags&allowed)|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, mode&0o755)
		if err == nil {
			file = os.NewFile(uintptr(fd), t.path())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The descriptor is of the host's own mount. From that of a directory, .. would lead to all the host.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, unix.EISDIR
	}
	return file, nil
}

// read returns the content of a file, and what else is known of it.
func (t target) read(limit int64) ([]byte, fs.FileInfo, error) {
	file, err := t.open(unix.O_RDONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	content, err := git.ReadOpenFile(file, limit)
	return content, info, err
}

// replace puts a new file in place. The sandbox has never had it open, so cannot change it afterwards.
func (t target) replace(content []byte, mode fs.FileMode, modified time.Time) error {
	return t.inParent(func(parent int, base string) error {
		staged := ".sandhub~" + rand.Text() // no rule allows a name with a ~ inside
		fd, err := unix.Openat(parent, staged, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), staged)
		_, err = file.Write(content)
		when := unix.NsecToTimespec(modified.UnixNano())
		err = errors.Join(err, file.Chmod(mode&0o666|0o600), file.Close(), unix.UtimesNanoAt(parent, staged, []unix.Timespec{when, when}, 0))
		if err == nil {
			err = unix.Renameat(parent, staged, parent, base)
		}
		if err != nil {
			_ = unix.Unlinkat(parent, staged, 0)
		}
		return err
	})
}

func (t target) unlink(flags int) error {
	return t.inParent(func(parent int, base string) error { return unix.Unlinkat(parent, base, flags) })
}

// renameTo moves a regular file. A directory could bring files along that its new place does not allow.
func (t target) renameTo(to target, flags uint) error {
	top, err := openDirectory(unix.AT_FDCWD, to.dir.path)
	if err != nil {
		return err
	}
	defer unix.Close(top)
	return t.inParent(func(parent int, base string) error {
		if kind, err := kindAt(parent, base); err != nil || kind != unix.S_IFREG {
			return cmp.Or(err, error(unix.EXDEV))
		}
		newParent, err := openDirectory(top, filepath.Dir(to.name))
		if err != nil {
			return err
		}
		defer unix.Close(newParent)
		return unix.Renameat2(parent, base, newParent, filepath.Base(to.name), flags)
	})
}

func kindAt(parent int, base string) (uint32, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat.Mode & unix.S_IFMT, err
}

// id is the zero value if there is no such file.
func (t target) id() fileID { return idOf(t.path()) }

func (t target) exists() bool { return t.id() != fileID{} }
