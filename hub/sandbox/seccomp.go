package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// filterRule takes an action, one of seccomp's SECCOMP_RET values, on a system call if all its conditions hold.
type filterRule struct {
	call, action uint32
	when         []condition
}

// condition tests the low half of an argument. The kernel ignores the high half of all that are
// tested here, so a filter that compared it too could be passed by setting a bit there.
type condition struct {
	argument uint32
	test     uint16
	value    uint32
}

func equals(argument, value uint32) condition { return condition{argument, unix.BPF_JEQ, value} }
func hasAny(argument, bits uint32) condition  { return condition{argument, unix.BPF_JSET, bits} }

func failWith(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

func deny(call uint32, when ...condition) filterRule {
	return filterRule{call, failWith(unix.EPERM), when}
}

// ask sends a call to the hub.
func ask(call uint32, when ...condition) filterRule {
	return filterRule{call, unix.SECCOMP_RET_USER_NOTIF, when}
}

func denyAll(errno unix.Errno, calls ...uint32) (denials []filterRule) {
	for _, call := range calls {
		denials = append(denials, filterRule{call: call, action: failWith(errno)})
	}
	return denials
}

const (
	setID    = unix.S_ISUID | unix.S_ISGID
	creating = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
)

// denials are what no sandbox may do. Tracing stays allowed, for debuggers. A second filter deals with the setgid bit of chmod.
func denials(spec Spec) []filterRule {
	setIDs := setIDRules(failWith(unix.EPERM))
	if spec.Image != nil { // the second filter has them
		setIDs = pretences()
	}
	return slices.Concat(
		denyAll(unix.EPERM,
			unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR,
			unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_SETNS,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
			unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
			unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_REBOOT, unix.SYS_ACCT, unix.SYS_SYSLOG),
		// These keep their arguments in memory, which a filter cannot read. When they fail with ENOSYS, programs use the older calls.
		denyAll(unix.ENOSYS, unix.SYS_CLONE3, unix.SYS_OPENAT2, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER),
		[]filterRule{
			deny(unix.SYS_CLONE, hasAny(0, unix.CLONE_NEWUSER)), deny(unix.SYS_UNSHARE, hasAny(0, unix.CLONE_NEWUSER)),
			deny(unix.SYS_IOCTL, equals(1, unix.TIOCSTI)), deny(unix.SYS_IOCTL, equals(1, unix.TIOCLINUX)),
			deny(unix.SYS_MKNODAT, hasAny(2, setID)),
			deny(unix.SYS_SOCKET, equals(0, unix.AF_VSOCK)), // it reaches a virtual machine's host from any namespace
		},
		setIDs, legacyDenials())
}

// withoutNamespaces denies what namespaces would hide, and Landlock does not.
func withoutNamespaces(hostNetwork bool) []filterRule {
	sockets := filterRule{call: unix.SYS_SOCKET, action: failWith(unix.EACCES)}
	if hostNetwork {
		sockets.when = []condition{equals(0, unix.AF_UNIX)}
	}
	return append(denyAll(unix.EPERM, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV,
		unix.SYS_MSGCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK),
		// One end of a datagram pair can send to any path. Of the local types, only that one has this bit.
		sockets, deny(unix.SYS_SOCKETPAIR, hasAny(1, unix.SOCK_DGRAM)))
}

var allowAll = []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}

// assemble returns the program of a filter, over the struct seccomp_data of seccomp(2). rest decides the calls that match no rule.
func assemble(rules []filterRule, rest []unix.SockFilter) []unix.SockFilter {
	const number, architecture, arguments, x32 = 0, 4, 16, 0x40000000
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, ifSo, ifNot int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifSo), Jf: uint8(ifNot)}
	}
	take := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	// Another architecture's calls have other numbers, so none is let through.
	program := []unix.SockFilter{
		load(architecture), jump(unix.BPF_JEQ, nativeArchitecture, 1, 0), take(failWith(unix.ENOSYS)),
		load(number), jump(unix.BPF_JSET, x32, 0, 1), take(failWith(unix.ENOSYS)),
	}
	for _, d := range rules {
		if d.when == nil {
			program = append(program, jump(unix.BPF_JEQ, d.call, 0, 1), take(d.action))
			continue
		}
		program = append(program, jump(unix.BPF_JEQ, d.call, 0, 2*len(d.when)+2))
		for i, c := range d.when {
			program = append(program, load(arguments+8*c.argument), jump(c.test, c.value, 0, 2*(len(d.when)-i)-1))
		}
		program = append(program, take(d.action), load(number))
	}
	return append(program, rest...)
}
