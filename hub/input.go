package hub

import (
	"context"
	"errors"
	"os"
	"time"

	"sandhub/session/wire"
)

const (
	endOfFile = 0x04 // Ctrl-D
	// endOfFileEvery is how often a terminal with nobody at it is told so, since each read uses up one.
	endOfFileEvery = 200 * time.Millisecond
)

// input is a process's standard input. Writes take turns, each one whole.
type input struct {
	file     *os.File
	terminal bool
	turn     gate
	// The turn guards these.
	given   []byte
	closed  bool
	midLine bool
}

// newInput keeps the first turn for feed.
func newInput(file *os.File, command Command) *input {
	in := &input{file: file, terminal: command.Cols > 0, turn: newGate(), given: command.Stdin, closed: !command.OpenStdin}
	in.turn <- struct{}{}
	return in
}

// feed writes the input that came with the command, and ends it unless it is to stay open.
func (in *input) feed(done <-chan struct{}) {
	_, _ = in.write(in.given) // a command need not read it
	unattended := in.closed
	in.given = nil
	if unattended {
		in.end()
	}
	in.turn.leave()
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

// abandon fails the write in progress. A terminal is left to its reader to close.
func (in *input) abandon() {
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
	if err := in.turn.enter(ctx); err != nil {
		return err
	}
	defer in.turn.leave()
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
	if _, moot := errors.AsType[*wire.Error](err); moot {
		return nil
	}
	return err
}
