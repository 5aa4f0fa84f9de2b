package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// input is standard input with cancellable reads. A cancelled read consumes nothing. The descriptor's
// blocking mode is not changed, because the shell shares it.
type input struct{ ctx context.Context }

func (in input) Read(buffer []byte) (int, error) {
	ended, ending, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer ended.Close()
	defer ending.Close()
	defer context.AfterFunc(in.ctx, func() { ending.Close() })()
	watched := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}, {Fd: int32(ended.Fd()), Events: unix.POLLIN}}
	for in.ctx.Err() == nil {
		if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) && in.ctx.Err() == nil {
			return os.Stdin.Read(buffer)
		}
	}
	return 0, context.Cause(in.ctx)
}

// readLine returns one line without its newline. It reads nothing past the newline.
func (in input) readLine() (string, error) {
	var line []byte
	for next := []byte{0}; ; line = append(line, next[0]) {
		_, err := io.ReadFull(in, next)
		if errors.Is(err, io.EOF) && len(line) > 0 {
			next[0] = '\n'
			err = nil
		}
		if err != nil || next[0] == '\n' {
			return string(line), err
		}
	}
}

// inBackground reports whether this process is a shell's background job, which reading the terminal
// would suspend.
func inBackground() bool {
	group, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && group != unix.Getpgrp()
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// terminalSize returns the terminal's size, or 80 by 24 if it has none.
func terminalSize() (cols, rows int) {
	if cols, rows, err := term.GetSize(unix.Stdin); err == nil && cols > 0 && rows > 0 {
		return cols, rows
	}
	return 80, 24
}

// rawTerminal puts the terminal in raw mode, until restore is called.
func rawTerminal() (restore func(), _ error) {
	before, err := term.MakeRaw(unix.Stdin)
	return func() { _ = term.Restore(unix.Stdin, before) }, err
}
