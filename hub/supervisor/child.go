package supervisor

import (
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// Child is a process in a sandbox, as the hub knows it.
type Child struct {
	// Terminal is the non-blocking master of the child's terminal, if it has one. The caller closes it.
	Terminal *os.File
	// Slave is its other end, for the caller to close after the exit. Without it, a child that closed
	// its own descriptors would end the master's stream, and be hung up on.
	Slave *os.File
	// PID is what the sandbox says that the process id of a spawned child is. It is only for showing.
	PID int

	// send sends a request to the supervisor, and waits for its answer.
	send   func(request)
	id     uint64
	mark   uint64
	done   chan struct{}
	ending wire.Ending
	err    error
}

// NewMark returns the mark of a new family. A process joins a family by making the mark its soft
// RLIMIT_LOCKS, which Linux does not use, and which descendants inherit through setsid and exec.
func (c *Client) NewMark() uint64 { return uint64(c.markPrefix)<<32 | uint64(uint32(c.serial.Add(1))) }

// Spawn starts a command as the leader of a new session and a new family. The files follow any
// descriptors that the command itself provides for, and stay the caller's to close. A program that
// cannot be run is a child that exits with 126 or 127, as in a shell.
func (c *Client) Spawn(command Command, files ...*os.File) (*Child, error) {
	child := &Child{send: c.tell, mark: c.NewMark(), done: make(chan struct{})}
	terminals := min(command.Cols, 1)
	answer, err := c.ask(request{Op: opSpawn, Command: &command, Mark: child.mark}, child, 2*terminals, files...)
	if err != nil {
		return nil, err
	}
	child.PID = answer.PID
	if terminals > 0 {
		child.Terminal = answer.files[0]
		child.Slave = answer.files[1]
	}
	return child, nil
}

// Adopt makes a child of a process that another one forked. It must carry the mark.
func (c *Client) Adopt(pid int, mark uint64) (*Child, error) {
	child := &Child{send: c.tell, mark: mark, done: make(chan struct{})}
	if _, err := c.ask(request{Op: opAdopt, PID: pid, Mark: mark}, child, 0); err != nil {
		return nil, err
	}
	return child, nil
}

// Mark is the mark of the child's family.
func (c *Child) Mark() uint64 { return c.mark }

// Done closes when the child has exited, or its sandbox has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Wait returns how the child ended. If the sandbox ended first, the child was killed, and the error is ErrGone.
func (c *Child) Wait() (wire.Ending, error) {
	<-c.done
	return c.ending, c.err
}

// KilledBy returns the ending of a process that a signal has killed.
func KilledBy(signal syscall.Signal) wire.Ending {
	return wire.Ending{ExitCode: 128 + int(signal), Signal: strings.TrimPrefix(unix.SignalName(signal), "SIG")}
}

func endingOf(status unix.WaitStatus) wire.Ending {
	if status.Signaled() {
		return KilledBy(status.Signal())
	}
	return wire.Ending{ExitCode: status.ExitStatus()}
}

// Signal returns once the signal has been sent, or the sandbox has ended. A family can be signalled
// after the child's own exit.
func (c *Child) Signal(signal syscall.Signal, scope Scope) {
	c.send(request{Op: opSignal, Child: c.id, Mark: c.mark, Signal: signal, Scope: scope})
}

// Terminate sends TERM to the child's family, and KILL to what is left of it after two seconds.
func (c *Child) Terminate() {
	c.send(request{Op: opTerminate, Child: c.id, Mark: c.mark})
}
