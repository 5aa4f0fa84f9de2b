package gitguard

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// verb is what a system call does.
type verb int

const (
	opening verb = iota
	checkingAccess
	makingDirectory
	removing
	renaming
	changingMode
	touching
)

// pathArgument is a path in the memory of a process, and the directory that it starts from.
type pathArgument struct {
	dir     int32
	address uint64
}

// call is a system call, in terms that are the same for its older and newer forms.
type call struct {
	verb        verb
	path, other pathArgument
	flags, mode uint32
	// times is the address of utimensat's two times, or 0.
	times uint64
}

type arguments = [6]uint64

func at(dir, address uint64) pathArgument { return pathArgument{int32(dir), address} }

// decoders has the system calls that the hub is asked about. git falls back from link to rename, so that needs none.
var decoders = withOlderCalls(map[int32]func(a arguments) call{
	unix.SYS_OPENAT: func(a arguments) call {
		return call{verb: opening, path: at(a[0], a[1]), flags: uint32(a[2]), mode: uint32(a[3])}
	},
	unix.SYS_FACCESSAT:  decodeAccess,
	unix.SYS_FACCESSAT2: decodeAccess,
	unix.SYS_MKDIRAT:    func(a arguments) call { return call{verb: makingDirectory, path: at(a[0], a[1]), mode: uint32(a[2])} },
	unix.SYS_UNLINKAT:   func(a arguments) call { return call{verb: removing, path: at(a[0], a[1]), flags: uint32(a[2])} },
	unix.SYS_RENAMEAT:   func(a arguments) call { return call{verb: renaming, path: at(a[0], a[1]), other: at(a[2], a[3])} },
	unix.SYS_RENAMEAT2: func(a arguments) call {
		return call{verb: renaming, path: at(a[0], a[1]), other: at(a[2], a[3]), flags: uint32(a[4])}
	},
	unix.SYS_FCHMODAT:  func(a arguments) call { return call{verb: changingMode, path: at(a[0], a[1]), mode: uint32(a[2])} },
	unix.SYS_UTIMENSAT: func(a arguments) call { return call{verb: touching, path: at(a[0], a[1]), times: a[2]} },
})

func decodeAccess(a arguments) call {
	return call{verb: checkingAccess, path: at(a[0], a[1]), mode: uint32(a[2])}
}

// filter returns the seccomp program that sends those calls to the hub. The sandbox's own filter
// has refused the calls of other architectures.
func filter() []unix.SockFilter {
	const number, thirdArgument = 0, 32 // offsets in the struct seccomp_data of seccomp(2)
	statement := func(code uint16, value uint32) unix.SockFilter { return unix.SockFilter{Code: code, K: value} }
	jump := func(test uint16, value uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifSo, Jf: ifNot}
	}
	const load = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	allow := statement(unix.BPF_RET, unix.SECCOMP_RET_ALLOW)
	ask := statement(unix.BPF_RET, unix.SECCOMP_RET_USER_NOTIF)
	program := []unix.SockFilter{
		// git status opens each directory, and each .gitignore with O_NOFOLLOW. The hub need see neither.
		statement(load, number),
		jump(unix.BPF_JEQ, unix.SYS_OPENAT, 0, 6),
		statement(load, thirdArgument),
		jump(unix.BPF_JSET, unix.O_DIRECTORY|unix.O_PATH, 2, 0),
		jump(unix.BPF_JSET, writeFlags, 2, 0),
		jump(unix.BPF_JSET, unix.O_NOFOLLOW, 0, 1),
		allow,
		ask,
	}
	for _, asked := range slices.Sorted(maps.Keys(decoders)) {
		program = append(program, jump(unix.BPF_JEQ, uint32(asked), 0, 1), ask)
	}
	return append(program, allow)
}

// writeFlags are the flags of open that a read-only mount refuses.
const writeFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
