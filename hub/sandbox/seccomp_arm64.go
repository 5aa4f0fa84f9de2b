package sandbox

import "golang.org/x/sys/unix"

const nativeArchitecture = unix.AUDIT_ARCH_AARCH64

func legacyDenials() []filterRule { return nil }

func withLegacyChmod(modeArguments map[int32]uint32) map[int32]uint32 { return modeArguments }

var legacyChowns []uint32
