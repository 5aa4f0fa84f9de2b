package supervisor

import (
	"os"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// harmful are the signals that end or stop a Go program. Its runtime drops all others.
var harmful = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV,
	unix.SIGPIPE, unix.SIGTERM, unix.SIGSTKFLT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGSYS,
}

// resetSignals makes signals harmless to this process, and leaves none ignored for its
// children: exec resets a signal that is handled, but not one that is ignored.
func resetSignals() {
	for number := syscall.Signal(1); number <= 64; number++ {
		var action struct{ handler, flags, restorer, mask uint64 }
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
		const ignored = 1
		// 32 to 34 are out of os/signal's reach. The reaper needs no SIGCHLD, which by default wakes no thread.
		if action.handler == ignored || number == unix.SIGCHLD {
			action.handler = 0
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
		}
	}
	signal.Notify(make(chan os.Signal, 1), harmful...)
}

// unblockSignals is for the thread that forks, whose mask its children inherit.
func unblockSignals() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) }
