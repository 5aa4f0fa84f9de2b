package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// confine gives up all that commands must not inherit. It runs on the thread that spawns them.
// fds are the files of the Config.
func (c Config) confine(fds []int) error {
	if len(fds) < c.Groups {
		return errNoDescriptors
	}
	// Only this thread joins the limited groups: Go aborts if it is denied a thread.
	for _, group := range fds[:c.Groups] {
		if c.GroupTakesProcesses {
			break
		}
		if _, err := unix.Write(group, []byte("0")); err != nil {
			return fmt.Errorf("joining the workspace's cgroup: %w", err)
		}
	}
	rulesets := fds[c.Groups:]
	if err := c.dropPrivileges(len(rulesets) > 0 && unix.Geteuid() == 0); err != nil {
		return fmt.Errorf("becoming user %d (in a container with few ids, lower --first-uid): %w", c.UID, err)
	}
	for _, ruleset := range rulesets {
		if err := restrictThread(ruleset); err != nil {
			return fmt.Errorf("applying Landlock: %w", err)
		}
	}
	if len(c.Filter) == 0 {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if thread, err := addFilter(c.Filter, unix.SECCOMP_FILTER_FLAG_TSYNC); err != nil || thread != 0 {
		return fmt.Errorf("applying the seccomp filter: %w", cmp.Or(err, error(unix.ESRCH)))
	}
	return nil
}

func addFilter(filter []unix.SockFilter, flags uintptr) (int, error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	result, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// filterCommands adds the second filter to the thread that spawns commands. It returns the filter's listener, or -1.
func (c Config) filterCommands() (listener int, err error) {
	if c.MediatingFilter != nil {
		listener, err = addFilter(c.MediatingFilter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
		if errors.Is(err, unix.EINVAL) { // the second flag came with Linux 5.19
			listener, err = addFilter(c.MediatingFilter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
		}
		if err == nil {
			return listener, unix.SetNonblock(listener, true)
		}
	}
	if c.UnmediatedFilter != nil {
		_, err = addFilter(c.UnmediatedFilter, 0)
	}
	if err != nil {
		return -1, fmt.Errorf("applying the seccomp filter of commands: %w", err)
	}
	return -1, nil
}

// restrictThread puts the calling thread, and all that it starts, into a narrower Landlock domain.
func restrictThread(ruleset int) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	return ll.LandlockRestrictSelf(ruleset, 0)
}

// restartWithin runs the program again inside a domain. Restricting each thread would give each a
// domain of its own, from which it could neither signal nor inspect the children of another.
func restartWithin(ruleset string) error {
	fd, err := strconv.Atoi(ruleset)
	if err == nil {
		err = restrictThread(fd)
	}
	if err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], os.Args[:2], nil)
}

// dropPrivileges changes user. With no mount namespace, the path to the sandbox's directories leads through
// root's. In that case the new user keeps the one capability that it needs to pass through them.
func (c Config) dropPrivileges(rootOnHost bool) error {
	if rootOnHost {
		const noRoot, noSetuidFixup, locked = 1, 4, 2 | 8 // the securebits of capabilities(7)
		if err := ll.AllThreadsPrctl(unix.PR_SET_SECUREBITS, noRoot|noSetuidFixup|locked, 0, 0, 0); err != nil {
			return err
		}
	}
	if c.Drop {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(c.GID), syscall.Setuid(c.UID)); err != nil {
			return err
		}
	}
	switch {
	case c.OnImage: // these reach only the files of the namespace's one user
		return setCapabilities(1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	case !rootOnHost:
		return nil
	case !c.Drop:
		return setCapabilities(0)
	}
	if err := setCapabilities(1 << unix.CAP_DAC_READ_SEARCH); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_DAC_READ_SEARCH, 0, 0)
}

// setCapabilities leaves every thread only the capabilities in a mask.
func setCapabilities(mask uint32) error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := &[2]unix.CapUserData{{Effective: mask, Permitted: mask, Inheritable: mask}}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(header)
	pinned.Pin(sets)
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(sets)), 0); errno != 0 {
		return errno
	}
	return nil
}

// limited runs spawn so that its child has the resource limits. The supervisor lowers its own soft
// limits for that moment, since Go can run no code between fork and exec. It then sets the
// child's hard limits.
func limited(limits map[int]uint64, spawn func() (int, error)) (int, error) {
	for resource, limit := range limits {
		var own unix.Rlimit
		if unix.Getrlimit(resource, &own) == nil && unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit, own.Max), Max: own.Max}) == nil {
			defer unix.Setrlimit(resource, &own) //nolint:errcheck // a soft limit can always go back up
		}
	}
	pid, err := spawn()
	for resource, limit := range limits {
		if err == nil {
			_ = unix.Prlimit(pid, resource, &unix.Rlimit{Cur: limit, Max: limit}, nil) // it may have exited
		}
	}
	return pid, err
}
