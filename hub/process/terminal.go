package process

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

func (p *Process) requireTerminal() error {
	if !p.Command.HasTerminal() {
		return wire.Invalid.Errorf(`%s has no terminal; start it with "pty": true`, p.ID)
	}
	return nil
}

// Screen returns what the process's terminal shows.
func (p *Process) Screen(ctx context.Context) (stream.Frame, error) {
	if err := p.requireTerminal(); err != nil {
		return stream.Frame{}, err
	}
	screen := p.screen
	if screen == nil { // it ended under an earlier sandbox
		screen = stream.NewScreen(p.Logs[0], 0, p.Command.Cols, p.Command.Rows)
	}
	return screen.Render(ctx)
}

// Resize changes the size of the process's terminal.
func (p *Process) Resize(ctx context.Context, cols, rows int) error {
	if err := p.requireTerminal(); err != nil {
		return err
	}
	if !p.Running() {
		return p.errEnded()
	}
	if err := p.screen.Resize(ctx, cols, rows); err != nil {
		return err
	}
	// pty.Setsize would make the file blocking again.
	raw, err := p.child.Terminal.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)})
	}) != nil {
		return p.errEnded()
	}
	return err
}

// Foreground names the program to which a shell has given its terminal. It is "" while the shell itself has it.
// hasChildren also covers a job that is suspended, or in the background.
func (p *Process) Foreground() (name string, hasChildren bool) {
	if !p.Command.HasTerminal() || !p.Running() {
		return "", false
	}
	raw, err := p.child.Terminal.SyscallConn()
	if err != nil {
		return "", false
	}
	_ = raw.Control(func(fd uintptr) { // it fails once the process has ended
		group, _ := unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP)
		session, _ := unix.IoctlGetUint32(int(fd), unix.TIOCGSID)
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", session)) // some kernels lack it
		hasChildren = len(children) > 0
		if group == 0 || group == session {
			return
		}
		name = "a pipeline" // whose first program has ended
		if comm, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", group)); err == nil {
			name = strings.ToValidUTF8(strings.TrimSpace(string(comm)), "")
		}
	})
	return name, hasChildren
}
