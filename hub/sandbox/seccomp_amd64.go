package sandbox

import "golang.org/x/sys/unix"

const nativeArchitecture = unix.AUDIT_ARCH_X86_64

// legacyDenials cover the calls that newer architectures lack.
func legacyDenials() []denial {
	return []denial{
		deny(unix.SYS_CHMOD, hasAny(1, setID)), deny(unix.SYS_CREAT, hasAny(1, setID)), deny(unix.SYS_MKNOD, hasAny(1, setID)),
		deny(unix.SYS_OPEN, hasAny(1, creating), hasAny(2, setID)),
	}
}
