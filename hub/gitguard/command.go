package gitguard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"sandhub/hub/gitguard/shim"
)

// These are the structs of seccomp_unotify(2).
type (
	notification struct {
		id         uint64
		pid, flags uint32
		number     int32
		_          uint32 // the architecture
		_          uint64 // the instruction pointer
		arguments  arguments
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

// command is one run of git, with all that it starts. They share a filter, and so a listener.
type command struct {
	ctx      context.Context
	writer   *writer
	layout   *atomic.Pointer[layout]
	listener int
	tell     func(pid int, reason string)
	// undelivered is the outcome of a call that a signal interrupted after the hub had performed it. The
	// process repeats that call, which must not be performed twice.
	undelivered *outcome
}

// outcome is what became of a request.
type outcome struct {
	request request
	// file, unless nil, is what an open returns.
	file *os.File
	err  error
}

// errPass lets the kernel perform a call, under the sandbox's own rights and mounts.
var errPass = errors.New("left to the kernel")

// serveCommand answers the calls of one command, until its last process has ended.
func (g *Guard) serveCommand(conn *net.UnixConn, tell func(pid int, reason string)) {
	listener := g.greet(conn)
	if listener == nil {
		return
	}
	defer listener.Close()
	defer context.AfterFunc(g.ctx, func() { listener.Close() })()
	c := &command{ctx: g.ctx, writer: g.writer, layout: &g.layout, tell: tell}
	defer g.writer.forget(c)
	defer c.keepUndelivered(nil)
	raw, err := listener.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) (done bool) { // it fails only when the guard closes
		c.listener = int(fd)
		for g.ctx.Err() == nil {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) {
				continue
			}
			if state[0].Revents&unix.POLLIN == 0 {
				return state[0].Revents != 0
			}
			c.answerOne()
		}
		return true
	})
}

// greet gives the shim its filter, and returns the filter's listener, or nil.
func (g *Guard) greet(conn *net.UnixConn) *os.File {
	defer conn.Close()
	defer context.AfterFunc(g.ctx, func() { conn.Close() })()
	var greeting shim.Greeting
	if len(g.layout.Load().gitDirs) > 0 {
		greeting.Filter = filter()
	}
	encoded, _ := json.Marshal(greeting) // it holds only numbers
	if _, err := conn.Write(encoded); err != nil {
		return nil
	}
	rights := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), rights) // after a failure there are no rights
	messages, _ := unix.ParseSocketControlMessage(rights[:max(size, 0)])
	var listener *os.File
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			kind, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
			if listener == nil && kind == "anon_inode:seccomp notify" && unix.SetNonblock(fd, true) == nil {
				listener = os.NewFile(uintptr(fd), "seccomp")
			} else {
				_ = unix.Close(fd)
			}
		}
	}
	return listener
}

func (c *command) ioctl(operation uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), operation, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EINTR || c.ctx.Err() != nil {
			return 0, errno
		}
	}
}

func (c *command) answerOne() {
	var n notification
	if _, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err != nil {
		return // the process was interrupted, or has died
	}
	result := c.perform(n)
	if refusal, ok := errors.AsType[*refusal](result.err); ok {
		c.tell(int(n.pid), refusal.Error())
	}
	if c.respond(n.id, result) != nil && !errors.Is(result.err, errPass) {
		c.keepUndelivered(&result)
	} else if result.file != nil {
		result.file.Close()
	}
}

func (c *command) keepUndelivered(result *outcome) {
	if c.undelivered != nil && c.undelivered.file != nil {
		c.undelivered.file.Close()
	}
	c.undelivered = result
}

func (c *command) perform(n notification) outcome {
	decode := decoders[n.number]
	if decode == nil {
		return outcome{err: errPass}
	}
	r, err := readRequest(int(n.pid), decode(n.arguments))
	if err != nil {
		return outcome{err: errPass}
	}
	// If the call is still waiting, its process id was not given to another while the hub read from it.
	if _, err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
		return outcome{err: errPass}
	}
	if earlier := c.undelivered; earlier != nil && earlier.request == r {
		c.undelivered = nil
		return *earlier
	}
	if r.verb == checkingAccess && r.path == shim.Probe {
		return outcome{}
	}
	file, err := c.writer.perform(c, c.layout.Load(), r)
	return outcome{r, file, err}
}

func (c *command) respond(id uint64, result outcome) error {
	answer := response{id: id}
	err := result.err
	if result.file != nil {
		added := addedFile{id: id, source: uint32(result.file.Fd()), newFlags: result.request.flags & unix.O_CLOEXEC}
		var fd int
		fd, err = c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&added))
		answer.value = int64(fd)
	}
	if errors.Is(err, errPass) {
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if errno, ok := errors.AsType[unix.Errno](err); ok {
		answer.errno = -int32(errno)
	} else if err != nil {
		answer.errno = -int32(unix.EPERM)
	}
	_, err = c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	return err
}

// request is a call with a copy of what it points to, so the process can no longer change that.
type request struct {
	pid  int
	verb verb
	// path and other are clean and absolute. A sandbox sees a host directory at its own path.
	path, other string
	flags, mode uint32
	times       [2]unix.Timespec
}

func readRequest(pid int, c call) (r request, err error) {
	r = request{pid: pid, verb: c.verb, flags: c.flags, mode: c.mode, times: [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}}
	r.path, err = readPath(pid, c.path)
	if err == nil && c.verb == renaming {
		r.other, err = readPath(pid, c.other)
	}
	if err == nil && c.times != 0 {
		_, err = readMemory(pid, c.times, unsafe.Slice((*byte)(unsafe.Pointer(&r.times)), unsafe.Sizeof(r.times)))
	}
	return r, err
}

func readPath(pid int, argument pathArgument) (string, error) {
	var buffer [unix.PathMax]byte
	size, err := readMemory(pid, argument.address, buffer[:])
	if err != nil {
		return "", err
	}
	text, _, ended := bytes.Cut(buffer[:size], []byte{0})
	if !ended || len(text) == 0 {
		return "", unix.EINVAL
	}
	if text[0] == '/' {
		return filepath.Clean(string(text)), nil
	}
	link := fmt.Sprintf("/proc/%d/cwd", pid)
	if argument.dir != unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/fd/%d", pid, argument.dir)
	}
	dir, err := os.Readlink(link)
	return filepath.Join("/", dir, string(text)), err
}

// readMemory fills as much of the buffer as the process has mapped. The kernel reads a range whole or
// not at all, so the range is split where a page could end.
func readMemory(pid int, address uint64, buffer []byte) (int, error) {
	const page = 4096
	first := min(len(buffer), page-int(address%page))
	local := []unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: len(buffer) - first}}
	return unix.ProcessVMReadv(pid, local, remote, 0)
}

func pause(ctx context.Context) {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
}
