package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/hub/intercept"
)

// A filter cannot tell a directory from a program. So a chmod with the setgid bit goes to the hub, which
// performs it for a directory, and refuses it for anything else. In the system of an image, packages install
// setuid and setgid programs. There the hub performs such a call too, but leaves those bits out.

// modeArguments maps each form of chmod to the position of its mode.
var modeArguments = withLegacyChmod(map[int32]uint32{unix.SYS_FCHMOD: 1, unix.SYS_FCHMODAT: 2, unix.SYS_FCHMODAT2: 2})

// chmodRules matches the calls that set a bit of the mode.
func chmodRules(action uint32, bit uint32) (rules []filterRule) {
	for call, argument := range modeArguments {
		rules = append(rules, filterRule{uint32(call), action, []condition{hasAny(argument, bit)}})
	}
	slices.SortFunc(rules, func(a, b filterRule) int { return int(a.call) - int(b.call) })
	return rules
}

// setIDRules matches the other calls that only a sandbox on an image may make.
func setIDRules(action uint32) []filterRule {
	return append(chmodRules(action, unix.S_ISUID), filterRule{unix.SYS_OPENAT, action, []condition{hasAny(2, creating), hasAny(3, setID)}})
}

// setIDMode returns the mode of a chmod that sets the setuid or the setgid bit.
func setIDMode(call *intercept.Call) (mode uint32, sets bool) {
	argument, isChmod := modeArguments[call.Number]
	mode = uint32(call.Arguments[argument]) & 0o7777
	return mode, isChmod && mode&setID != 0
}

func createsSetID(call *intercept.Call) bool {
	return call.Number == unix.SYS_OPENAT && call.Arguments[2]&creating != 0 && call.Arguments[3]&setID != 0
}

// chmod never leaves the call to the kernel, since the path could name a program by then.
func (s *Sandbox) chmod(call *intercept.Call, mode uint32) error {
	target, err := openChmodTarget(call)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	var stat unix.Stat_t
	switch {
	case unix.Fstat(target, &stat) != nil:
		return unix.EPERM
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		mode &^= unix.S_ISUID
	case s.isInSystem(call, target):
		mode &^= setID
	default:
		return unix.EPERM
	}
	if !call.IsWaiting() {
		return unix.EPERM
	}
	return s.User.Do(func() error { return unix.Chmod(fmt.Sprint("/proc/self/fd/", target), mode) })
}

// create performs an openat that makes a new file in the system of an image.
func (s *Sandbox) create(call *intercept.Call) error {
	flags := uint32(call.Arguments[2])
	path, err := call.ReadPath(int32(call.Arguments[0]), call.Arguments[1])
	if err != nil || flags&unix.O_CREAT == 0 {
		return unix.EPERM
	}
	dir, name := filepath.Split(path)
	parent, err := openInSandbox(call, dir, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if !s.isInSystem(call, parent) || !call.IsWaiting() {
		return unix.EPERM
	}
	var fd int
	err = s.User.Do(func() (err error) {
		kept := int(flags & (unix.O_ACCMODE | unix.O_APPEND))
		fd, err = unix.Openat(parent, name, kept|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err == nil {
			_ = unix.Fchmod(fd, uint32(call.Arguments[3])&0o755) // its owner can always do that
		}
		return err
	})
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	_ = call.AnswerWithFile(file, flags) // it fails only if the caller has gone
	return intercept.ErrAnswered
}

// isInSystem reports whether an open file lies in the writable system of the caller's sandbox.
func (s *Sandbox) isInSystem(call *intercept.Call, fd int) bool {
	var file, root unix.Statx_t
	return s.onImage && unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &file) == nil &&
		unix.Statx(unix.AT_FDCWD, fmt.Sprintf("/proc/%d/root", call.PID), 0, unix.STATX_MNT_ID, &root) == nil && file.Mnt_id == root.Mnt_id
}

func openOwn(call *intercept.Call, name string) (int, error) {
	return unix.Open(fmt.Sprintf("/proc/%d/%s", call.PID, name), unix.O_PATH|unix.O_CLOEXEC, 0)
}

// openChmodTarget opens the file through the sandbox's own mounts, so one that is read-only there stays so.
func openChmodTarget(call *intercept.Call) (int, error) {
	a := call.Arguments
	dir, address := int32(a[0]), a[1]
	switch {
	case call.Number == unix.SYS_FCHMOD:
		return openOwn(call, fmt.Sprint("fd/", dir))
	case modeArguments[call.Number] == 1:
		dir, address = unix.AT_FDCWD, a[0]
	}
	path, err := call.ReadPath(dir, address)
	if err != nil {
		return 0, unix.EPERM
	}
	for _, prefix := range []string{"/proc/self/fd/", "/dev/fd/"} { // as in the C library's lchmod
		if fd, ok := strings.CutPrefix(path, prefix); ok && strings.Trim(fd, "0123456789") == "" {
			return openOwn(call, "fd/"+fd)
		}
	}
	if call.Number == unix.SYS_FCHMODAT2 && a[3]&unix.AT_SYMLINK_NOFOLLOW != 0 {
		return openInSandbox(call, path, unix.O_NOFOLLOW)
	}
	return openInSandbox(call, path, 0)
}

func openInSandbox(call *intercept.Call, path string, flags uint64) (int, error) {
	root, err := openOwn(call, "root")
	if err != nil {
		return 0, err
	}
	defer unix.Close(root)
	how := &unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for range 100 {
		target, err := unix.Openat2(root, path, how)
		if err != unix.EAGAIN { // a rename anywhere can disturb a path with ..
			return target, err
		}
	}
	return 0, unix.EAGAIN
}
