package process

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"sandhub/session/wire"
)

const (
	endOfFile = 0x04 // Ctrl-D
	// endOfFileEvery is how often a terminal without open input gets Ctrl-D, since each read consumes one.
	endOfFileEvery = 200 * time.Millisecond
)

// input is a process's standard input. Writes take turns, each one whole.
type input struct {
	file     *os.File
	terminal bool
	turn     *semaphore.Weighted
	// The turn guards these.
	initial []byte
	closed  bool
	midLine bool
}

// newInput keeps the first turn for writeInitial.
func newInput(file *os.File, command Command) *input {
	in := &input{file: file, terminal: command.HasTerminal(), turn: semaphore.NewWeighted(1), initial: command.Stdin, closed: !command.OpenStdin}
	in.turn.TryAcquire(1)
	return in
}

// writeInitial writes the input that came with the command, and ends it unless it is to stay open.
func (in *input) writeInitial(done <-chan struct{}) {
	_, _ = in.write(in.initial) // a command need not read it
	unattended := in.closed
	in.initial = nil
	if unattended {
		in.end()
	}
	in.turn.Release(1)
	for unattended && in.terminal {
		select {
		case <-time.After(endOfFileEvery):
			_, _ = in.file.Write([]byte{endOfFile})
		case <-done:
			return
		}
	}
}

func (in *input) write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	in.midLine = data[len(data)-1] != '\n' && data[len(data)-1] != '\r'
	return in.file.Write(data)
}

// end gives the reader the end of its input. A terminal stays open, and can be typed on again.
func (in *input) end() {
	if !in.terminal {
		in.file.Close()
		in.closed = true
		return
	}
	if in.midLine { // the first Ctrl-D only sends the line
		_, _ = in.file.Write([]byte{endOfFile})
	}
	_, _ = in.file.Write([]byte{endOfFile})
	in.midLine = false
}

// abort fails the write in progress. A terminal is left to its reader to close.
func (in *input) abort() {
	if in.terminal {
		_ = in.file.SetWriteDeadline(time.Unix(1, 0))
	} else {
		in.file.Close()
	}
}

// useInput runs action on its turn, and makes its writes fail if ctx ends.
func (p *Process) useInput(ctx context.Context, action func(*input) error) error {
	in := p.input
	if !p.Running() {
		return p.errEnded()
	}
	if in == nil {
		return wire.Conflict.Errorf(`%s takes no input; start a job with "stdin_open": true, or answer a cell with kernel_input`, p.ID)
	}
	if in.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer in.turn.Release(1)
	expired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(expired)
		_ = in.file.SetWriteDeadline(time.Unix(1, 0))
	})
	err := action(in)
	if !stop() {
		<-expired
		if p.Running() {
			_ = in.file.SetWriteDeadline(time.Time{})
		}
		if err != nil {
			return context.Cause(ctx)
		}
	}
	return err
}

// Write sends data to the process's input. It returns once the pipe or the terminal has taken all of it.
func (p *Process) Write(ctx context.Context, data []byte) error {
	return p.useInput(ctx, func(in *input) error {
		if in.closed {
			return wire.Conflict.Errorf("the input of %s has been closed", p.ID)
		}
		p.child.ResetOOM() // a shell that takes input has outlived its earlier commands
		if n, err := in.write(data); err != nil {
			return wire.Conflict.Errorf("%s ended, or closed its input, after %d of %d bytes; see process_output", p.ID, n, len(data))
		}
		return nil
	})
}

// CloseInput ends the process's input, after all earlier writes. It does nothing if that has ended.
func (p *Process) CloseInput(ctx context.Context) error {
	err := p.useInput(ctx, func(in *input) error {
		if !in.closed {
			in.end()
		}
		return nil
	})
	if _, alreadyEnded := errors.AsType[*wire.Error](err); alreadyEnded {
		return nil
	}
	return err
}
