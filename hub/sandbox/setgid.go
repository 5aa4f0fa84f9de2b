package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/hub/intercept"
)

// A filter cannot tell a directory from a program. So a chmod with the setgid bit goes to the hub, which
// performs it for a directory, and refuses it for anything else.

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

// setgidMode returns the mode of a call that sets the setgid bit.
func setgidMode(call *intercept.Call) (mode uint32, sets bool) {
	argument, isChmod := modeArguments[call.Number]
	mode = uint32(call.Arguments[argument]) & 0o7777
	return mode, isChmod && mode&unix.S_ISGID != 0
}

// chmodDirectory never leaves the call to the kernel, since the path could name a program by then.
func (s *Sandbox) chmodDirectory(call *intercept.Call, mode uint32) error {
	target, err := openChmodTarget(call)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	var stat unix.Stat_t
	if unix.Fstat(target, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR || !call.IsWaiting() {
		return unix.EPERM
	}
	return s.User.Do(func() error { return unix.Chmod(fmt.Sprint("/proc/self/fd/", target), mode&^unix.S_ISUID) })
}

// openChmodTarget opens the file through the sandbox's own mounts, so one that is read-only there stays so.
func openChmodTarget(call *intercept.Call) (int, error) {
	a := call.Arguments
	openOwn := func(name string) (int, error) {
		return unix.Open(fmt.Sprintf("/proc/%d/%s", call.PID, name), unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	dir, address := int32(a[0]), a[1]
	switch {
	case call.Number == unix.SYS_FCHMOD:
		return openOwn(fmt.Sprint("fd/", dir))
	case modeArguments[call.Number] == 1:
		dir, address = unix.AT_FDCWD, a[0]
	}
	path, err := call.ReadPath(dir, address)
	if err != nil {
		return 0, unix.EPERM
	}
	for _, prefix := range []string{"/proc/self/fd/", "/dev/fd/"} { // as in the C library's lchmod
		if fd, ok := strings.CutPrefix(path, prefix); ok && strings.Trim(fd, "0123456789") == "" {
			return openOwn("fd/" + fd)
		}
	}
	root, err := openOwn("root")
	if err != nil {
		return 0, err
	}
	defer unix.Close(root)
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	if call.Number == unix.SYS_FCHMODAT2 && a[3]&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how.Flags |= unix.O_NOFOLLOW
	}
	for range 100 {
		target, err := unix.Openat2(root, path, how)
		if err != unix.EAGAIN { // a rename anywhere can disturb a path with ..
			return target, err
		}
	}
	return 0, unix.EAGAIN
}
