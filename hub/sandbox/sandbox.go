package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/supervisor"
)

// exitGrace is how long a supervisor has to exit once its socket has closed.
const exitGrace = 5 * time.Second

// Sandbox is a running supervisor.
type Sandbox struct {
	*supervisor.Client
	View View
	User User

	launcher *exec.Cmd
	program  *os.File
	greeting supervisor.Greeting
	stderr   *os.File
	clan     uint32 // zero where a process namespace makes strays impossible
}

// launch is a command line under construction, with the descriptors that it refers to.
type launch struct {
	argv  []string
	files []*os.File
	owned []*os.File
}

func (l *launch) add(args ...string) { l.argv = append(l.argv, args...) }

// lend returns the number that file will have in the new process.
func (l *launch) lend(file *os.File) string {
	l.files = append(l.files, file)
	return strconv.Itoa(2 + len(l.files))
}

// give is lend for a file that is closed once the process has started.
func (l *launch) give(file *os.File) string {
	l.owned = append(l.owned, file)
	return l.lend(file)
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Start starts a sandbox, and returns once it takes commands. The caller must Stop it.
func (l *Launcher) Start(spec Spec) (_ *Sandbox, err error) {
	box := &Sandbox{View: l.View(spec), User: spec.User, program: l.program}
	config := supervisor.Config{
		Dir: box.View.Files, State: box.View.State, Home: box.View.Home, Env: append(l.environment(box.View, spec.User), spec.Env...),
		Drop: spec.User.UID != Self().UID, UID: spec.User.UID, GID: spec.User.GID, Clan: 1 + rand.Uint32N(1<<30),
		HostNetwork: spec.HostNetwork || l.backend != Bwrap,
		StateFiles:  map[string]string{gitConfigName: l.gitConfig(spec.Git.Identity)},
	}
	var given []*os.File
	var home, ruleset *os.File
	defer func() { closeFiles(append(given, home, ruleset)) }()
	if spec.Group != nil {
		if given, home, err = spec.Group.Entrances(); err != nil {
			return nil, err
		}
		config.Groups = len(given)
		config.SharesMemory = home != nil
	}
	switch l.backend {
	case Bwrap:
		config.Filter = assemble(denials())
	case Landlock:
		rulesets, err := l.rulesets(spec)
		if err != nil {
			return nil, err
		}
		ruleset = rulesets[0]
		given = append(given, rulesets[1])
		config.Filter = assemble(append(denials(), withoutNamespaces(spec.HostNetwork)...))
	}
	if l.backend != Bwrap {
		box.clan = config.Clan
		config.Temp = box.View.Temp
	}
	conn, far, err := supervisor.SocketPair()
	if err != nil {
		return nil, err
	}
	if err := l.launch(box, spec, far, home, ruleset); err != nil {
		conn.Close()
		return nil, err
	}
	if box.Client, box.greeting, err = supervisor.Connect(conn, config, given...); err != nil {
		if words := box.wait(); errors.Is(err, supervisor.ErrGone) {
			err = errors.New(words)
		}
		return nil, err
	}
	if spec.Git.Socket == "" { // nothing will change its mounts
		box.greeting.Mounts.Close()
	}
	if spec.BeforeUse != nil {
		err = spec.BeforeUse(box)
	}
	if err == nil {
		err = box.Recover()
	}
	if err != nil {
		box.Stop()
		return nil, err
	}
	return box, nil
}

func (l *Launcher) launch(box *Sandbox, spec Spec, socket, group, ruleset *os.File) (err error) {
	var command launch
	defer func() { closeFiles(command.owned) }()
	command.give(socket)
	program := "/proc/self/fd/" + command.lend(l.program)
	if l.backend == Bwrap {
		if err := l.wrap(&command, spec, box.View); err != nil {
			return err
		}
	}
	command.add(program, supervisor.Argument)
	if ruleset != nil {
		command.add(command.lend(ruleset))
	}
	if box.stderr, err = MemoryFile("stderr", nil); err != nil {
		return err
	}
	box.launcher = &exec.Cmd{
		Path: command.argv[0], Args: command.argv, Env: []string{}, Dir: "/", Stderr: box.stderr,
		ExtraFiles: command.files, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if group != nil {
		box.launcher.SysProcAttr.UseCgroupFD = true
		box.launcher.SysProcAttr.CgroupFD = int(group.Fd())
	}
	if err := box.launcher.Start(); err != nil {
		box.stderr.Close()
		return err
	}
	return nil
}

// Network returns a handle on the sandbox's network, for Spec.Network. The caller closes it.
func (s *Sandbox) Network() (*os.File, error) {
	fd, err := unix.FcntlInt(s.greeting.Network.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "network"), nil
}

// Stop ends the sandbox, if it has not ended, and returns once all its processes are gone. It must
// be called exactly once. The result is how the supervisor ended, for a log.
func (s *Sandbox) Stop() string {
	s.Close()
	defer s.greeting.Network.Close()
	defer s.greeting.Mounts.Close()
	defer s.greeting.Process.Close()
	return s.wait()
}

func (s *Sandbox) wait() string {
	killed := make(chan struct{})
	kill := time.AfterFunc(exitGrace, func() {
		defer close(killed)
		if s.greeting.Process != nil {
			_ = unix.PidfdSendSignal(int(s.greeting.Process.Fd()), unix.SIGKILL, nil, 0)
		}
		_ = s.launcher.Process.Kill()
	})
	err := s.launcher.Wait()
	if !kill.Stop() {
		<-killed
	}
	if err != nil && s.clan != 0 {
		supervisor.KillClan(s.clan)
	}
	defer s.stderr.Close()
	words := make([]byte, 2048)
	n, _ := s.stderr.ReadAt(words, 0)
	return fmt.Sprintf("%s (%s)", bytes.TrimSpace(words[:n]), s.launcher.ProcessState)
}
