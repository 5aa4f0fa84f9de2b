package layer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
)

// Dir is a directory of a tree.
type Dir struct {
	Path string
	// User, unless nil, is who it belongs to under a hub that is root.
	User *sandbox.User
	// Borrowed says that it is a host's directory, where the hub uses only that user's rights.
	Borrowed bool
}

// run is one operation, and holds its open directories.
type run struct {
	ctx     context.Context
	dataDir string
	places  []*place
	layers  map[string]*place
	pieces
}

func (r *run) close() {
	for _, p := range r.places {
		_ = unix.Close(p.fd)
	}
}

// place is an open directory.
type place struct {
	Dir
	fd int
	// isLayer says that nothing in it changes.
	isLayer bool
}

func (r *run) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(r.dataDir, name)
}

func (r *run) open(dir Dir) (*place, error) {
	fd, err := openat2(unix.AT_FDCWD, r.absolute(dir.Path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: r.absolute(dir.Path), Err: err}
	}
	p := &place{Dir: dir, fd: fd}
	r.places = append(r.places, p)
	return p, nil
}

// layer returns the same place for the same name.
func (r *run) layer(name string) (*place, error) {
	if p := r.layers[name]; p != nil {
		return p, nil
	}
	p, err := r.open(Dir{Path: name})
	if err == nil {
		p.isLayer = true
		r.layers[name] = p
	}
	return p, err
}

func openat2(dir int, name string, flags, mode uint64) (int, error) {
	how := &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Mode: mode, Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		fd, err := unix.Openat2(dir, name, how)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// do runs operations on the path at with the rights that the place calls for. Calls must not be nested.
func (p *place) do(at string, operations func() error) (err error) {
	if p.Borrowed && p.User != nil {
		err = p.User.Do(operations)
	} else {
		err = operations()
	}
	return failureAt(at, err)
}

// failureAt adds the path to a bare errno.
func failureAt(at string, err error) error {
	if errno, isBare := err.(unix.Errno); isBare { //nolint:errorlint // one that is wrapped has its path
		return &fs.PathError{Path: at, Err: errno}
	}
	return err
}

func (p *place) open(at string, flags, mode uint64) (fd int, err error) {
	err = p.do(at, func() (err error) {
		fd, err = openat2(p.fd, at, flags, mode)
		return err
	})
	return fd, err
}

// inParent runs an operation on the last element of a path.
func (p *place) inParent(at string, operation func(parent int, name string) error) error {
	return p.do(at, func() error {
		parent, err := openat2(p.fd, path.Dir(at), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(parent)
		return operation(parent, path.Base(at))
	})
}

func (p *place) stat(at string) (stat unix.Stat_t, err error) {
	err = p.inParent(at, func(parent int, name string) error {
		return unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	})
	return stat, err
}

// giveAway makes a new entry the user's. An empty name stands for fd itself.
func (p *place) giveAway(fd int, name string) error {
	if p.User == nil || p.Borrowed {
		return nil
	}
	return unix.Fchownat(fd, name, p.User.UID, p.User.GID, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
}

// setDir sets the mode of a directory, and unless modified is nil, its time.
func (p *place) setDir(at string, mode uint32, modified *int64) error {
	return p.do(at, func() error {
		fd, err := openat2(p.fd, at, unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		self := fmt.Sprint("/proc/self/fd/", fd)
		if err := unix.Chmod(self, mode&0o7777); err != nil || modified == nil {
			return err
		}
		return unix.UtimesNano(self, times(*modified))
	})
}

// attributes returns the user's extended attributes of a directory. One that cannot be read shows none.
func (p *place) attributes(at string) map[string]string {
	fd, err := p.open(at, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	return files.UserAttributes(fd)
}

// setAttributes replaces those attributes, if the file system has any.
func (p *place) setAttributes(at string, attributes map[string]string) error {
	return p.do(at, func() error {
		fd, err := openat2(p.fd, at, unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		err = files.SetUserAttributes(fd, attributes)
		if errors.Is(err, unix.ENOTSUP) {
			return nil
		}
		return err
	})
}

func times(modified int64) []unix.Timespec {
	when := unix.NsecToTimespec(modified)
	return []unix.Timespec{when, when}
}

// setTime is futimens(3), which package unix lacks.
func setTime(fd int, modified int64) error {
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times(modified)[0])), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// namesIn lists an open directory, in order.
func namesIn(dir int) (names []string, _ error) {
	var buffer [8192]byte
	for {
		size, err := unix.ReadDirent(dir, buffer[:])
		if err != nil || size == 0 {
			slices.Sort(names)
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:size], -1, names)
	}
}
