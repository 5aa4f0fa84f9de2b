// Package kernel runs cells in stateful interpreters, and keeps the set of those that have names.
//
// A kernel is a small driver on the user's own interpreter. Requests and their answers cross a
// control socket. Output does not: it is the driver's descriptors 1 and 2, flushed before a cell's
// end is reported, so a caller that then drains both pipes has all of it. The process behind a
// kernel can change, when an atomic cell is rolled back.
//
// A driver is untrusted. One that breaks the protocol is killed.
package kernel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"sandhub/kernel/clock"
	"sandhub/session/wire"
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
	ErrNotReady    = wire.KernelNotReady.Errorf("the kernel did not become ready")
	ErrUnsupported = wire.Invalid.Errorf("not possible in this language")
	ErrNoPrompt    = wire.Conflict.Errorf("the kernel is not waiting for input")
	ErrNoAnswer    = wire.Unavailable.Errorf("the kernel did not answer")
)

// Process is a driver's process.
type Process interface {
	// Interrupt sends SIGINT to it and its children, and returns once that is done.
	Interrupt()
	// Kill kills it, and with family all its descendants.
	Kill(family bool)
	Done() <-chan struct{}
	// Wait returns how it ended. If its sandbox ended first, the error says why.
	Wait() (wire.Ending, error)
	// ResetOOM says that no earlier kill for lack of memory is the cause of its end.
	ResetOOM()
	// Adopt returns a process that it forked. mark is that of a new family, or 0 for its own.
	Adopt(pid int, mark uint64) (Process, error)
}

// Host is what a kernel needs of its sandbox.
type Host struct {
	// Sockets makes a connection, and its other end for a driver.
	Sockets func() (*net.UnixConn, *os.File, error)
	// Clock measures all time limits.
	Clock *clock.Clock
	// SaveDir is the directory for saves, as a driver sees it.
	SaveDir string
	// EnforceMemoryLimit reports whether a limit on memory has been passed without a kill so far.
	EnforceMemoryLimit func() bool
}

// Launcher starts a driver's process, with control as its descriptor 3.
type Launcher func(control *os.File) (Process, error)

// Kernel is one interpreter. Its owner makes calls take turns, apart from Interrupt, Input, Alive,
// awaitExit and Kill, which may come at any time.
type Kernel struct {
	language string
	host     Host
	count    int
	// stopping closes when the sandbox begins to stop. That interrupts whatever code is running.
	stopping chan struct{}

	mu      sync.Mutex
	driver  *driver
	killed  bool
	current *exchange
}

// Start launches a driver, and waits until it is ready.
func Start(ctx context.Context, language string, host Host, launch Launcher) (*Kernel, error) {
	conn, far, err := host.Sockets()
	if err != nil {
		return nil, err
	}
	process, err := launch(far)
	far.Close()
	if err != nil {
		conn.Close()
		return nil, err
	}
	d := newDriver(language, conn, host.Clock)
	d.process = process
	if _, err := d.await(ctx, "ready", ReadyLimit); err != nil {
		ending, gone := d.end(true)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case gone != nil:
			return nil, gone
		case errors.Is(err, context.DeadlineExceeded):
			return nil, fmt.Errorf("%w within %s", ErrNotReady, ReadyLimit)
		}
		return nil, fmt.Errorf("%w: it exited with code %d", ErrNotReady, ending.ExitCode)
	}
	return newKernel(host, d, 0), nil
}

func newKernel(host Host, d *driver, count int) *Kernel {
	return &Kernel{language: d.language, host: host, count: count, stopping: make(chan struct{}), driver: d}
}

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

// awaitExit waits for the end of the process that is now behind the kernel, which a rollback can
// still replace. There is an error if its sandbox has ended.
func (k *Kernel) awaitExit() error {
	k.mu.Lock()
	process := k.driver.process
	k.mu.Unlock()
	_, err := process.Wait()
	return err
}

func (k *Kernel) wasKilled() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.killed
}

// Kill ends the kernel and all that it started. A running cell ends as died.
func (k *Kernel) Kill() {
	k.mu.Lock()
	k.killed = true
	d := k.driver
	k.mu.Unlock()
	_, _ = d.end(true)
}
