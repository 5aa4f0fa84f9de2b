package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

// pipe leads to or from a command. The hub's end is non-blocking.
type pipe struct{ hubEnd, commandEnd *os.File }

// spareOutputs has the pipes for the next command of any sandbox.
var spareOutputs = make(chan pipe, 2)

// MakeSparePipes saves the next command that work. It is for a caller that would otherwise wait.
func MakeSparePipes() {
	for len(spareOutputs) < cap(spareOutputs) {
		spare, err := newPipe(0, 1)
		if err != nil {
			return
		}
		select {
		case spareOutputs <- spare:
		default:
			spare.close()
		}
	}
}

func newPipe(hubIndex, commandIndex int) (pipe, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return pipe{}, wire.Unavailable.Errorf("the hub cannot make a pipe: %v; end some processes, or raise its limit on open files", err)
	}
	_, _ = unix.FcntlInt(uintptr(fds[hubIndex]), unix.F_SETFL, unix.O_NONBLOCK) // it fails only for a bad descriptor
	return pipe{hubEnd: os.NewFile(uintptr(fds[hubIndex]), "pipe"), commandEnd: os.NewFile(uintptr(fds[commandIndex]), "pipe")}, nil
}

func (p pipe) close() { closeFiles([]*os.File{p.hubEnd, p.commandEnd}) }

// OutputPipe returns a pipe that a command writes to. The hub's end is non-blocking.
func (i *Instance) OutputPipe() (hubEnd, commandEnd *os.File, err error) {
	select {
	case spare := <-spareOutputs:
		return i.giveToUser(spare, nil)
	default:
		return i.giveToUser(newPipe(0, 1))
	}
}

// InputPipe returns a pipe that a command reads from. The hub's end is non-blocking.
func (i *Instance) InputPipe() (hubEnd, commandEnd *os.File, err error) {
	return i.giveToUser(newPipe(1, 0))
}

// giveToUser lets a command open its end again, as /dev/stderr does. It takes the results of newPipe.
func (i *Instance) giveToUser(p pipe, failure error) (hubEnd, commandEnd *os.File, err error) {
	if failure != nil || i.User == Self() {
		return p.hubEnd, p.commandEnd, failure
	}
	if err := p.commandEnd.Chown(i.User.UID, i.User.GID); err != nil {
		p.close()
		return nil, nil, fmt.Errorf("preparing a pipe: %w", err)
	}
	return p.hubEnd, p.commandEnd, nil
}

// CopyOutput copies from a file to a log in the background, until the file or the instance ends.
// The caller must have acquired the instance. before is as for stream.NewPipe.
func (i *Instance) CopyOutput(file *os.File, log *stream.Log, before func(end int64)) *stream.Pipe {
	pipe := stream.NewPipe(file, log, before)
	i.Go(func() { pipe.Run(i.ctx) })
	return pipe
}
