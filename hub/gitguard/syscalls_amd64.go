package gitguard

import "golang.org/x/sys/unix"

// withOlderCalls adds the calls that newer architectures lack.
func withOlderCalls(calls map[int32]func(arguments) call) map[int32]func(arguments) call {
	here := func(address uint64) pathArgument { return pathArgument{unix.AT_FDCWD, address} }
	calls[unix.SYS_OPEN] = func(a arguments) call {
		return call{verb: opening, path: here(a[0]), flags: uint32(a[1]), mode: uint32(a[2])}
	}
	calls[unix.SYS_ACCESS] = func(a arguments) call { return call{verb: checkingAccess, path: here(a[0]), mode: uint32(a[1])} }
	calls[unix.SYS_MKDIR] = func(a arguments) call { return call{verb: makingDirectory, path: here(a[0]), mode: uint32(a[1])} }
	calls[unix.SYS_UNLINK] = func(a arguments) call { return call{verb: removing, path: here(a[0])} }
	calls[unix.SYS_RMDIR] = func(a arguments) call { return call{verb: removing, path: here(a[0]), flags: unix.AT_REMOVEDIR} }
	calls[unix.SYS_RENAME] = func(a arguments) call { return call{verb: renaming, path: here(a[0]), other: here(a[1])} }
	calls[unix.SYS_CHMOD] = func(a arguments) call { return call{verb: changingMode, path: here(a[0]), mode: uint32(a[1])} }
	return calls
}
