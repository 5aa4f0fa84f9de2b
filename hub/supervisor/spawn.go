package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sandhub/session/wire"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

var errNoDescriptors = wire.Limit.Errorf("the sandbox's supervisor is out of file descriptors; end some processes, or raise the hub's limit on open files")

func (s *server) spawn(req request, fds []int) {
	command := req.Command
	var terminal []int
	if command.Cols > 0 {
		var ends [2]int
		opened := make(chan error)
		go func() { // Landlock keeps this thread, like its children, from the host's terminals
			var err error
			ends, err = openTerminal(command.Cols, command.Rows)
			opened <- err
		}()
		if err := <-opened; err != nil {
			s.reply(reply{ID: req.ID, Error: wire.ErrorOf(wire.Limit.Errorf("cannot allocate a pty: %v", err))})
			return
		}
		defer closeAll(ends[:])
		terminal = ends[:]
		fds = append([]int{ends[1], ends[1], ends[1]}, fds...)
	} else if command.NoInput {
		fds = append([]int{0}, fds...) // the supervisor's own input is /dev/null
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	pid, err := s.start(command, req.Mark, fds)
	select {
	case s.spawned <- struct{}{}: // even a failure can leave a child to reap
	default:
	}
	var errno syscall.Errno
	switch {
	case err == nil:
		s.children[pid] = req.ID
		s.pids[req.ID] = pid
		s.reply(reply{ID: req.ID, PID: pid}, terminal...)
	case !errors.As(err, &errno):
		s.reply(reply{ID: req.ID, Error: wire.ErrorOf(err)})
	default:
		code := 126
		reason := errno.Error()
		if errno == unix.ENOENT {
			code = 127
			reason = "command not found"
		}
		_, _ = unix.Write(fds[2], fmt.Appendf(nil, "%.200s: %s\n", command.Argv[0], reason))
		s.reply(reply{ID: req.ID}, terminal...)
		s.reply(reply{ID: req.ID, Exit: new(unix.WaitStatus(code << 8))}) // as wait(2) encodes an exit code
	}
}

// start returns a bare errno only if the program itself is at fault.
func (s *server) start(command *Command, mark uint64, fds []int) (int, error) {
	if len(fds) < 3 {
		return 0, errNoDescriptors
	}
	dir, err := s.tree.Directory(command.Dir, command.Anywhere)
	if err != nil {
		return 0, err
	}
	env := slices.DeleteFunc(slices.Clone(s.config.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := command.Env[name]
		return replaced
	})
	for name, value := range command.Env {
		env = append(env, name+"="+value)
	}
	program, err := lookPath(command.Argv[0], dir, env)
	if err != nil && s.config.OnImage && command.Argv[0] == Shell {
		program, err = findShell(command.Argv, dir), nil
	}
	if err != nil {
		return 0, err
	}
	request := launch{Program: program, Dir: dir, Argv: command.Argv, Env: env, Terminal: command.Cols > 0, Mark: mark, Limits: command.Limits}
	var pid int
	if s.config.GroupTakesProcesses {
		pid, err = s.spawner.start(request, fds)
	} else {
		pid, err = request.start(fds, 0)
	}
	switch {
	case errors.Is(err, unix.E2BIG):
		return 0, wire.Limit.Errorf("the arguments and the environment are too long for Linux (128 KiB each); pass large data as stdin or in a file")
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM):
		return 0, wire.Limit.Errorf("no process can start: %v; the workspace is at its limit of processes or memory, so end some with process_kill or workspace_stop", err)
	}
	return pid, err
}

// Shell is the program that runs scripts. On an image that lacks it, sh does.
const Shell = "bash"

// findShell is for a PATH with no bash. If it settles for sh, it changes argv, since busybox goes by the name.
func findShell(argv []string, dir string) string {
	if program, err := lookPath(Shell, dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin"}); err == nil {
		return program
	}
	argv[0] = "sh"
	if len(argv) > 4 && argv[1] == "-c" && argv[4] == Shell { // the name in its messages
		argv[4] = "sh"
	}
	return "/bin/sh"
}

// lookPath searches the PATH of env, where exec.LookPath would search the supervisor's.
func lookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range env {
		path, ok := strings.CutPrefix(entry, "PATH=")
		if !ok {
			continue
		}
		for _, place := range filepath.SplitList(path) {
			if !filepath.IsAbs(place) {
				place = filepath.Join(dir, place)
			}
			program := filepath.Join(place, name)
			if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return program, nil
			}
		}
	}
	return "", unix.ENOENT
}

// openTerminal returns a non-blocking master and its slave. It is opened in the sandbox, so that it
// has a name and an owner there.
func openTerminal(cols, rows int) (ends [2]int, err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return ends, err
	}
	defer master.Close()
	defer slave.Close()
	if err := pty.Setsize(master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}); err != nil {
		return ends, err
	}
	if modes, err := unix.IoctlGetTermios(int(slave.Fd()), unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8 // so that backspace erases a character, not a byte
		_ = unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes)
	}
	if ends[0], err = unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return ends, err
	}
	if ends[1], err = unix.FcntlInt(slave.Fd(), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		closeAll(ends[:1])
		return ends, err
	}
	return ends, unix.SetNonblock(ends[0], true)
}
