package sandbox

import "golang.org/x/sys/unix"

const nativeArchitecture = unix.AUDIT_ARCH_X86_64

// legacyDenials cover the calls that newer architectures lack.
func legacyDenials() []filterRule {
	return []filterRule{
		deny(unix.SYS_CREAT, hasAny(1, setID)), deny(unix.SYS_MKNOD, hasAny(1, setID)),
		deny(unix.SYS_OPEN, hasAny(1, creating), hasAny(2, setID)),
	}
}

func withLegacyChmod(modeArguments map[int32]uint32) map[int32]uint32 {
	modeArguments[unix.SYS_CHMOD] = 1
	return modeArguments
}

var legacyChowns = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
