// Package kernel runs cells in a stateful interpreter.
//
// A kernel is a small driver on the user's own interpreter. Requests and their answers cross a
// control socket. Output does not: it is the driver's descriptors 1 and 2, flushed before a cell's
// end is reported, so a caller that then drains both pipes has all of it. The process behind a
// kernel can change, when an atomic cell is rolled back.
//
// A driver is untrusted. One that sends nonsense is killed.
package kernel

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// ReadyLimit is how long a driver may take to start.
	ReadyLimit = 10 * time.Second
	maxMessage = 5 << 20
	// writeLimit is how long a driver may leave a request unread.
	writeLimit = time.Minute
)

// The kinds of error that this package's own errors wrap.
var (
	ErrNotReady    = errors.New("the kernel did not become ready")
	ErrUnsupported = errors.New("not possible in this language")
	ErrNoPrompt    = errors.New("the kernel is not waiting for input")
	ErrNoAnswer    = errors.New("the kernel did not answer")
)

// Exit is how a process ended.
type Exit struct {
	Code int
	OOM  bool
}

// Process is a driver's process.
type Process interface {
	// Interrupt sends SIGINT to it and its children, and returns once that is done.
	Interrupt()
	// Kill kills it, and with family all its descendants.
	Kill(family bool)
	Done() <-chan struct{}
	// Wait returns its exit, or the reason why the place that it ran in has ended.
	Wait() (Exit, error)
	// Adopt returns a process that it forked. mark is that of a new family, or 0 for its own.
	Adopt(pid int, mark uint64) (Process, error)
}

// Sockets makes a connection, and its other end for a driver.
type Sockets func() (*net.UnixConn, *os.File, error)

// Launcher starts a driver's process, with control as its descriptor 3.
type Launcher func(control *os.File) (Process, error)

// Kernel is one interpreter. Its owner makes calls take turns, apart from Interrupt, Input, Alive
// and Kill, which may come at any time.
type Kernel struct {
	language string
	sockets  Sockets
	count    int

	mu      sync.Mutex
	driver  *driver
	killed  bool
	current *exchange
}

// driver is a process and its control socket.
type driver struct {
	language string
	process  Process
	conn     *net.UnixConn
	messages chan message // closed at the socket's end, or at nonsense
}

type request struct {
	Op         string `json:"op"`
	Code       string `json:"code,omitempty"`
	Cursor     int    `json:"cursor,omitempty"`
	Count      int    `json:"count,omitempty"`
	Atomic     bool   `json:"atomic,omitempty"`
	AllowInput bool   `json:"allow_input,omitempty"`
	Lockstep   bool   `json:"lockstep,omitempty"`
	Mark       uint64 `json:"mark,omitempty"`
	Text       string `json:"text,omitempty"`
}

type message struct {
	Type string `json:"type"`
	PID  int    `json:"pid"`
	Display
	Prompt
	Status   Status          `json:"status"`
	Value    *string         `json:"value"`
	Error    *Error          `json:"error"`
	ExitCode *int            `json:"exit_code"`
	Answer   json.RawMessage `json:"answer"`
}

// Start launches a driver, and waits until it is ready.
func Start(ctx context.Context, language string, sockets Sockets, launch Launcher) (*Kernel, error) {
	conn, far, err := sockets()
	if err != nil {
		return nil, err
	}
	process, err := launch(far)
	far.Close()
	if err != nil {
		conn.Close()
		return nil, err
	}
	d := newDriver(language, conn)
	d.process = process
	if _, err := d.await(ctx, "ready", ReadyLimit); err != nil {
		exit, gone := d.end(true)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case gone != nil:
			return nil, gone
		case errors.Is(err, context.DeadlineExceeded):
			return nil, fmt.Errorf("%w within %s", ErrNotReady, ReadyLimit)
		}
		return nil, fmt.Errorf("%w: it exited with code %d", ErrNotReady, exit.Code)
	}
	return &Kernel{language: language, sockets: sockets, driver: d}, nil
}

func newDriver(language string, conn *net.UnixConn) *driver {
	d := &driver{language: language, conn: conn, messages: make(chan message, 1)}
	go func() {
		defer close(d.messages)
		lines := bufio.NewScanner(conn)
		lines.Buffer(nil, maxMessage)
		for lines.Scan() {
			var m message
			if json.Unmarshal(lines.Bytes(), &m) != nil {
				return
			}
			d.messages <- m
		}
	}()
	return d
}

// send closes the socket if it fails, which the reader of messages then sees.
func (d *driver) send(req request, files ...*os.File) {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if fds != nil {
		rights = syscall.UnixRights(fds...)
	}
	line := encode(d.language, req)
	_ = d.conn.SetWriteDeadline(time.Now().Add(writeLimit))
	n, _, err := d.conn.WriteMsgUnix(line, rights, nil)
	runtime.KeepAlive(files)
	if err == nil && n < len(line) {
		_, err = d.conn.Write(line[n:])
	}
	if err != nil {
		d.conn.Close()
	}
}

// await skips to the next message of a type.
func (d *driver) await(ctx context.Context, kind string, limit time.Duration) (message, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var exited <-chan struct{}
	if d.process != nil { // a copy is known only once it has answered
		exited = d.process.Done()
	}
	for {
		select {
		case m, open := <-d.messages:
			if !open {
				return message{}, ErrNoAnswer
			}
			if m.Type == kind {
				return m, nil
			}
		case <-exited:
			return message{}, ErrNoAnswer
		case <-ctx.Done():
			return message{}, ctx.Err()
		}
	}
}

// end kills the process, if it still runs, and waits for it and for the reader. It can be repeated.
func (d *driver) end(family bool) (Exit, error) {
	d.process.Kill(family)
	d.hangUp()
	return d.process.Wait()
}

func (d *driver) hangUp() {
	d.conn.Close()
	for range d.messages { // the reader ends once nothing holds it up
	}
}

// Language is the kernel's language.
func (k *Kernel) Language() string { return k.language }

// Alive reports whether the kernel can take a cell, now or after the current one.
func (k *Kernel) Alive() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	select {
	case <-k.driver.process.Done():
		return !k.killed && k.current != nil // a rollback may yet replace the process
	default:
		return !k.killed
	}
}

// Kill ends the kernel and all that it started. A running cell ends as died.
func (k *Kernel) Kill() {
	k.mu.Lock()
	k.killed = true
	d := k.driver
	k.mu.Unlock()
	_, _ = d.end(true)
}
