package sandbox

import (
	"golang.org/x/sys/unix"

	"sandhub/hub/intercept"
	"sandhub/hub/supervisor"
)

// Before ABI 6, Landlock does not confine signals. There, each call that can cause one goes to the hub,
// which lets it through only if its target is one of the sandbox's commands.

// targetArguments maps those calls to the position of their target. A limit on CPU time causes a signal too.
var targetArguments = map[int32]uint32{
	unix.SYS_KILL: 0, unix.SYS_TKILL: 0, unix.SYS_TGKILL: 0, unix.SYS_RT_SIGQUEUEINFO: 0, unix.SYS_RT_TGSIGQUEUEINFO: 0,
	unix.SYS_PRLIMIT64: 0, unix.SYS_FCNTL: 2,
}

func signalRules() []filterRule {
	const setSocketOwner = 0x8901 // FIOSETOWN
	return []filterRule{
		ask(unix.SYS_KILL), ask(unix.SYS_TKILL), ask(unix.SYS_TGKILL), ask(unix.SYS_RT_SIGQUEUEINFO), ask(unix.SYS_RT_TGSIGQUEUEINFO),
		ask(unix.SYS_PRLIMIT64, hasAny(0, ^uint32(0))), ask(unix.SYS_FCNTL, equals(1, unix.F_SETOWN)),
		// These name their target in memory or by a descriptor, which could change after a check.
		{call: unix.SYS_PIDFD_SEND_SIGNAL, action: failWith(unix.ENOSYS)}, deny(unix.SYS_FCNTL, equals(1, unix.F_SETOWN_EX)),
		deny(unix.SYS_IOCTL, equals(1, setSocketOwner)), deny(unix.SYS_IOCTL, equals(1, unix.SIOCSPGRP)),
	}
}

// checkSignal takes a target as kill(2) does: a process, a group if it is negative, or 0 for the caller's own group.
func (s *Sandbox) checkSignal(call *intercept.Call, target int) error {
	own := s.launcher.Process.Pid
	switch {
	case target == 0 || supervisor.IsThreadOf(own, call.PID):
		return intercept.ErrPass
	case target == -1:
		return unix.EPERM
	case target < 0: // a group lies within one session, and commands have sessions of their own
		target = supervisor.MemberOfGroup(-target)
	}
	inside, exists := supervisor.IsBeneath(own, target)
	switch {
	case inside:
		return intercept.ErrPass
	case exists:
		return unix.EPERM
	}
	return unix.ESRCH
}
