// Package intercept answers the system calls that a seccomp filter sends to the hub. See seccomp_unotify(2).
package intercept

import (
	"context"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrPass is the answer that lets the kernel perform a call under the sandbox's own rights and mounts.
var ErrPass = errors.New("left to the kernel")

// ErrAnswered is the answer to a call that has already had one.
var ErrAnswered = errors.New("answered already")

// These are the kernel's structs.
type (
	notification struct {
		id         uint64
		pid, flags uint32
		number     int32
		_          uint32 // the architecture
		_          uint64 // the instruction pointer
		arguments  [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	addedFile struct {
		id                         uint64
		flags, source, _, newFlags uint32
	}
)

// Call is a system call that waits for its answer.
type Call struct {
	// PID is the id of the calling thread on the host.
	PID       int
	Number    int32
	Arguments [6]uint64

	ctx      context.Context
	listener uintptr
	id       uint64
}

// Serve calls answer for each call on a non-blocking listener, one at a time. It returns when the filter's
// last process has ended, or ctx has. It closes the listener.
func Serve(ctx context.Context, listener *os.File, answer func(*Call)) {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	raw, err := listener.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) (done bool) { // it fails only when ctx ends
		for ctx.Err() == nil {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) {
				continue
			}
			if state[0].Revents&unix.POLLIN == 0 {
				return state[0].Revents != 0
			}
			call := &Call{ctx: ctx, listener: fd}
			if call.receive() == nil { // otherwise the process was interrupted, or has died
				answer(call)
			}
		}
		return true
	})
}

func (c *Call) receive() error {
	var n notification
	_, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
	c.id = n.id
	c.PID = int(n.pid)
	c.Number = n.number
	c.Arguments = n.arguments
	return err
}

func (c *Call) ioctl(operation uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, c.listener, operation, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EINTR || c.ctx.Err() != nil {
			return 0, errno
		}
	}
}

// IsWaiting reports whether the call still waits. If so, its PID has not been given to another process.
func (c *Call) IsWaiting() bool {
	_, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err == nil
}

// Answer ends the call with success, an errno, or ErrPass. Any other error becomes EPERM. It fails if the call no longer waits.
func (c *Call) Answer(outcome error) error { return c.answer(0, outcome) }

// AnswerWithFile ends a call of open with a copy of a descriptor. Of its flags, only O_CLOEXEC counts.
func (c *Call) AnswerWithFile(file *os.File, flags uint32) error {
	added := addedFile{id: c.id, source: uint32(file.Fd()), newFlags: flags & unix.O_CLOEXEC}
	return c.answer(c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&added)))
}

func (c *Call) answer(value int, outcome error) error {
	if errors.Is(outcome, ErrAnswered) {
		return nil
	}
	answer := response{id: c.id, value: int64(value)}
	if errors.Is(outcome, ErrPass) {
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if errno, ok := errors.AsType[unix.Errno](outcome); ok {
		answer.errno = -int32(errno)
	} else if outcome != nil {
		answer.errno = -int32(unix.EPERM)
	}
	_, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	return err
}
