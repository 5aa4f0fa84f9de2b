package gitguard

import (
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
	"sandhub/hub/intercept"
)

// command is one run of git, with all that it starts. They share a filter, and so a listener.
type command struct {
	writer *writer
	layout *atomic.Pointer[layout]
	tell   func(pid int, reason string)
	onHost func(path string) string
	// otherwise decides the calls that are not the guard's business.
	otherwise func(*intercept.Call) error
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

// serveCommand answers the calls of one command, until its last process has ended.
func (g *Guard) serveCommand(conn *net.UnixConn) {
	if listener := g.greet(conn); listener != nil {
		g.serveListener(g.ctx, listener, func(*intercept.Call) error { return intercept.ErrPass })
	}
}

func (g *Guard) serveListener(ctx context.Context, listener *os.File, otherwise func(*intercept.Call) error) {
	c := &command{writer: g.writer, layout: &g.layout, tell: g.tell, onHost: g.onHost, otherwise: otherwise}
	defer g.writer.forget(c)
	defer c.keepUndelivered(nil)
	intercept.Serve(ctx, listener, c.answer)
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

func (c *command) answer(call *intercept.Call) {
	result := c.perform(call)
	if errors.Is(result.err, intercept.ErrPass) {
		_ = call.Answer(c.otherwise(call)) // an interrupted call is repeated
		return
	}
	if refusal, ok := errors.AsType[*refusal](result.err); ok {
		c.tell(call.PID, refusal.Error())
	}
	var undelivered error
	if result.file != nil {
		undelivered = call.AnswerWithFile(result.file, result.request.flags)
	} else {
		undelivered = call.Answer(result.err)
	}
	if undelivered != nil {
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

func (c *command) perform(n *intercept.Call) outcome {
	decode := decoders[n.Number]
	if decode == nil {
		return outcome{err: intercept.ErrPass}
	}
	r, err := readRequest(n, decode(n.Arguments))
	if err != nil || !n.IsWaiting() {
		return outcome{err: intercept.ErrPass}
	}
	r.path = c.onHost(r.path)
	r.other = c.onHost(r.other)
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

// request is a call with a copy of what it points to, so the process can no longer change that.
type request struct {
	pid  int
	verb verb
	// path and other are clean and absolute.
	path, other string
	flags, mode uint32
	times       [2]unix.Timespec
}

func readRequest(n *intercept.Call, c call) (r request, err error) {
	r = request{pid: n.PID, verb: c.verb, flags: c.flags, mode: c.mode, times: [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}}
	r.path, err = readPath(n, c.path)
	if err == nil && c.verb == renaming {
		r.other, err = readPath(n, c.other)
	}
	if err == nil && c.times != 0 {
		_, err = n.ReadMemory(c.times, unsafe.Slice((*byte)(unsafe.Pointer(&r.times)), unsafe.Sizeof(r.times)))
	}
	return r, err
}

func readPath(n *intercept.Call, argument pathArgument) (string, error) {
	path, err := n.ReadPath(argument.dir, argument.address)
	return filepath.Clean(path), err
}

func pause(ctx context.Context) {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
}
