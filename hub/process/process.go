// Package process runs jobs, cells, detached processes and terminals in a sandbox, and keeps their output.
//
// Its locks guard only memory, and none is held while another is taken.
package process

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// Place is where a command runs, and what its workspace gives it.
type Place struct {
	Tree     string
	Instance *sandbox.Instance
	Env      *Environment
	// Rlimits are resource limits, by their numbers.
	Rlimits map[int]uint64
	// EnforceMemoryLimit reports whether the workspace is over a limit that is enforced by measuring, and if so, kills a process.
	EnforceMemoryLimit func() bool
}

// Process is one run of a job, a cell or a detached process. It reports its end only once all
// earlier output is in Logs.
type Process struct {
	ID, Tree string
	// Command has no input and no environment, and only the start of a long script.
	Command   Command
	StartedAt time.Time
	Restarts  int
	Logs      stream.Pair
	// RunFrom holds the offsets at which this run's output starts.
	RunFrom [2]int64

	// number is that of a detached process, or 0.
	number int
	// instance and child are nil for a process that was read from the database.
	instance *sandbox.Instance
	child    *child
	input    *input
	screen   *stream.Screen
	// awaitsRestart says that the process was read from the database, and is due to start again.
	awaitsRestart bool
	// interrupt takes the place of signals in a cell.
	interrupt context.CancelFunc

	// concluded is nil except in a cell. It closes once kept has its value.
	concluded chan struct{}
	kept      atomic.Pointer[wire.Cell]

	// suspended says that a stop is ending the process, and killed that it must not start again.
	suspended, killed atomic.Bool
	// readers counts who still needs the logs: the run itself, and its caller.
	readers atomic.Int32

	// These are set before done closes.
	done     chan struct{}
	ending   wire.Ending
	err      error
	endedAt  time.Time
	duration time.Duration
}

func newProcess(place Place, command Command, logs stream.Pair) *Process {
	p := &Process{Tree: place.Tree, Command: command.brief(), StartedAt: time.Now(), Logs: logs, instance: place.Instance, done: make(chan struct{})}
	p.readers.Store(2)
	return p
}

func (p *Process) detached() bool { return p.number != 0 }

// Release says that the caller of a job or a cell has read what it needs. From then on, the output
// is kept only while there is room.
func (p *Process) Release() {
	for _, log := range p.Logs {
		log.Release()
	}
	p.removeReader()
}

func (p *Process) removeReader() {
	if p.readers.Add(-1) == 0 {
		for _, log := range p.Logs {
			log.Retire()
		}
	}
}

// freeLogs gives the logs back to the budget, unless a caller is still reading them.
func (p *Process) freeLogs() {
	if p.readers.Load() == 0 {
		for _, log := range p.Logs {
			log.Free()
		}
	}
}

// PID is a job's process id in its sandbox, or 0 if its program could not be run.
func (p *Process) PID() int { return p.child.PID }

// Done closes when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns how the process ended. There is an error if ctx ends first, or if the end of the sandbox ended the process.
func (p *Process) Wait(ctx context.Context) (wire.Ending, error) {
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return wire.Ending{}, context.Cause(ctx)
	}
	return p.ending, p.err
}

// State says whether the process runs, or else how it ended. The error is that of Wait, and the state is true even then.
func (p *Process) State() (wire.State, error) {
	if p.Running() {
		return wire.State{Running: true}, nil
	}
	return wire.State{ExitCode: new(p.ending.ExitCode), Signal: p.ending.Signal, TimedOut: p.ending.TimedOut, OOM: p.ending.OOM}, p.err
}

// Duration is how long the process ran. It is valid once the process has ended.
func (p *Process) Duration() time.Duration { return p.duration }

// Kill sends TERM to the process and all its descendants, and KILL after two seconds. It interrupts
// a cell. If ctx ends, Kill returns at once, but the signals are still sent.
func (p *Process) Kill(ctx context.Context) (wire.Ending, error) {
	p.PreventRestart()
	if p.interrupt != nil {
		p.interrupt()
	} else if p.instance != nil && p.instance.Acquire() == nil {
		terminated := make(chan struct{})
		go func() {
			defer p.instance.Release()
			defer close(terminated)
			_ = p.instance.AwaitResume(context.Background()) // a frozen process could not use its two seconds
			p.child.terminate()
		}()
		select {
		case <-terminated:
		case <-ctx.Done():
		}
	}
	return p.Wait(ctx)
}

// PreventRestart makes the next end of a detached process its last.
func (p *Process) PreventRestart() { p.killed.Store(true) }

// Signal sends a signal to the process's group. Any signal interrupts a cell.
func (p *Process) Signal(ctx context.Context, signal syscall.Signal) error {
	if p.interrupt != nil {
		p.interrupt()
	} else if p.Running() {
		if err := p.instance.AwaitResume(ctx); err != nil { // CONT would end the pause for this group alone
			return err
		}
		p.child.ResetOOM()
		scope := supervisor.Group
		if p.Command.WaitForOutput && p.child.exited() { // only what it has left in the background is there
			scope = supervisor.Family
		}
		p.child.Signal(signal, scope)
	}
	return nil
}

// AwaitsRestart reports whether a stop has ended the process, and it is due to start again.
func (p *Process) AwaitsRestart() bool { return p.awaitsRestart }

func (p *Process) errEnded() error {
	return wire.Conflict.Errorf("%s has ended; read what it wrote with process_output", p.ID)
}
