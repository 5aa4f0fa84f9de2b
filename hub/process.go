package hub

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

const sigkill = syscall.SIGKILL

// Exit is how a process ended.
type Exit struct {
	Code     int            `json:"code"`
	Signal   syscall.Signal `json:"signal,omitempty"`
	TimedOut bool           `json:"timed_out,omitempty"`
	OOM      bool           `json:"oom,omitempty"`
	Duration time.Duration  `json:"duration_ns"`
}

// Process is one run of a job, a cell or a detached process. Its exit is reported only once the
// output written before it is in Logs.
type Process struct {
	ID   string
	Tree *Tree
	// Command has no input and no environment, and only the start of a long script.
	Command   Command
	StartedAt time.Time
	Restarts  int
	Logs      stream.Pair
	// RunFrom holds the offsets at which this run's output starts.
	RunFrom [2]int64

	number   int   // of a detached process
	site     *site // nil for one that ended under an earlier sandbox
	child    *supervisor.Child
	oomKills int64 // the workspace's, when it started
	input    *input
	screen   *stream.Screen
	// waiting says that it is a record of an earlier run, which is due to start again.
	waiting bool
	// interrupt stands in for signals, in a cell.
	interrupt context.CancelFunc

	suspended atomic.Bool  // a stop is ending it
	killed    atomic.Bool  // a client is ending it
	readers   atomic.Int32 // those for whom the logs must stay: the run itself, and its caller

	done    chan struct{}
	exit    Exit
	err     error
	endedAt time.Time
}

func newProcess(s *site, command Command, logs stream.Pair) *Process {
	p := &Process{Tree: s.tree, Command: command.brief(), StartedAt: time.Now(), Logs: logs, site: s, done: make(chan struct{})}
	p.readers.Store(2)
	return p
}

// finish ends the run. err says why there is no exit to report.
func (p *Process) finish(exit Exit, err error) {
	p.endedAt = time.Now()
	exit.Duration = p.endedAt.Sub(p.StartedAt)
	p.exit = exit
	p.err = err
	if p.number != 0 {
		p.recordEnd()
	}
	p.Tree.workspace.processes.ended(p)
	for _, log := range p.Logs {
		log.Close()
	}
	close(p.done)
	if p.number == 0 || p.err == nil { // or else its output must last until it is shelved
		p.letGo()
	}
}

// Release says that the caller of a job or a cell has read what it needs. From then on, the output
// is kept only while there is room.
func (p *Process) Release() {
	for _, log := range p.Logs {
		log.Release()
	}
	p.letGo()
}

func (p *Process) letGo() {
	if p.readers.Add(-1) == 0 {
		for _, log := range p.Logs {
			log.Retire()
		}
	}
}

// Done closes when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns the exit. It is an error if ctx or the sandbox ends first.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	return p.exit, p.err
}

// Kill ends the process and all its descendants, by TERM and after two seconds by KILL. It
// interrupts a cell. It goes on if ctx ends, but returns at once.
func (p *Process) Kill(ctx context.Context) (Exit, error) {
	p.killed.Store(true)
	if p.interrupt != nil {
		p.interrupt()
	} else if p.site != nil && p.site.hold() == nil {
		terminated := make(chan struct{})
		go func() {
			defer p.site.tasks.Done()
			defer close(terminated)
			p.child.Terminate()
		}()
		select {
		case <-terminated:
		case <-ctx.Done():
		}
	}
	return p.Wait(ctx)
}

// Signal sends a signal to the process's group. Any signal interrupts a cell.
func (p *Process) Signal(signal syscall.Signal) {
	if p.interrupt != nil {
		p.interrupt()
	} else if p.Running() {
		p.child.Signal(signal, supervisor.Group)
	}
}

func (p *Process) errEnded() error {
	return wire.Conflict.Errorf("%s has ended; read what it wrote with process_output", p.ID)
}
