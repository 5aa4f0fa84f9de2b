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
	// Bash is the path of bash, which is the same as on the host. On an image it is a name, which the supervisor looks up.
	Bash string
	// Program is the command that starts this program in the sandbox.
	Program []string

	// env is what every command starts from.
	env []string
	// hostFiles is the working directory on the host.
	hostFiles   string
	onImage     bool
	launcher    *exec.Cmd
	program     *os.File
	greeting    supervisor.Greeting
	stderr      *os.File
	stopServing func()
	markPrefix  uint32 // finds the processes that a killed supervisor leaves; zero if a process namespace ends them
}

// commandLine is a command line under construction, with the descriptors that it refers to.
type commandLine struct {
	argv  []string
	files []*os.File
	owned []*os.File
	// mounts maps each place that bwrap is to mount something on to its source.
	mounts map[string]string
}

func (c *commandLine) add(args ...string) { c.argv = append(c.argv, args...) }

// pass gives the new process a file, and returns the number that the file will have there.
func (c *commandLine) pass(file *os.File) string {
	c.files = append(c.files, file)
	return strconv.Itoa(2 + len(c.files))
}

// passAndClose is pass for a file that is closed once the process has started.
func (c *commandLine) passAndClose(file *os.File) string {
	c.owned = append(c.owned, file)
	return c.pass(file)
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Start starts a sandbox, and returns once it takes commands. The caller must Stop it.
func (l *Launcher) Start(spec Spec) (*Sandbox, error) {
	view := l.backend.View(spec)
	box := &Sandbox{View: view, User: spec.User, Bash: l.bash, hostFiles: spec.Files, onImage: spec.Image != nil, program: l.program}
	if box.onImage {
		box.Bash = supervisor.Shell
	}
	start := &startup{config: supervisor.Config{
		Dir: view.Files, State: view.State, Home: view.Home, Env: lastOfEach(append(l.environment(view, spec), spec.Env...)),
		Drop: spec.User.UID != Self().UID, UID: spec.User.UID, GID: spec.User.GID, MarkPrefix: 1 + rand.Uint32N(1<<30),
		HostNetwork: spec.HostNetwork, Recover: spec.BeforeUse == nil, StateFiles: map[string]string{gitConfigName: l.gitConfig(spec.Git.Identity)},
	}}
	defer func() { closeFiles(start.configFiles) }()
	box.env = start.config.Env
	if !l.Promises(HidesProcesses) {
		box.markPrefix = start.config.MarkPrefix
	}
	conn, far, err := supervisor.SocketPair()
	if err != nil {
		return nil, err
	}
	if err := l.launch(box, spec, start, far); err != nil {
		conn.Close()
		return nil, err
	}
	box.Program = start.config.Self()
	box.Client, box.greeting, err = supervisor.Connect(conn, start.config, start.configFiles...)
	if err != nil {
		ending := box.wait()
		if errors.Is(err, supervisor.ErrGone) {
			err = errors.New(ending)
		}
		return nil, err
	}
	box.stopServing = box.serveCalls(spec.Mediator)
	if spec.Git.Socket == "" && len(spec.Lower) == 0 { // nothing will change or hold its mounts
		box.greeting.Mounts.Close()
	}
	if spec.BeforeUse == nil {
		return box, nil
	}
	err = spec.BeforeUse(box)
	if err == nil {
		err = box.Recover()
	}
	if err != nil {
		box.Stop()
		return nil, err
	}
	return box, nil
}

// launch starts the supervisor's process, with socket as its descriptor 3.
func (l *Launcher) launch(box *Sandbox, spec Spec, start *startup, socket *os.File) (err error) {
	command := &start.command
	defer func() { closeFiles(command.owned) }()
	command.passAndClose(socket)
	start.program = "/proc/self/fd/" + command.pass(l.program)
	if spec.Group != nil {
		start.configFiles, err = spec.Group.JoinFiles()
		if err != nil {
			return err
		}
		start.config.Groups = len(start.configFiles)
		start.config.GroupTakesProcesses = spec.Group.Unified()
	}
	if err := l.backend.confine(spec, start); err != nil {
		return err
	}
	if start.config.Program != nil {
		command.add(start.config.Program...)
	} else {
		command.add(start.program)
	}
	command.add(supervisor.Argument)
	command.add(start.arguments...)
	box.stderr, err = MemoryFile("stderr", nil)
	if err != nil {
		return err
	}
	box.launcher = &exec.Cmd{
		Path: command.argv[0], Args: command.argv, Env: []string{}, Dir: "/", Stderr: box.stderr,
		ExtraFiles: command.files, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := start.mounting.start(box.launcher); err != nil {
		box.stderr.Close()
		return err
	}
	return nil
}

// Network returns a handle on the sandbox's network, for Spec.Network. The caller closes it.
func (s *Sandbox) Network() (*os.File, error) { return duplicate(s.greeting.Network) }

// HoldOverlays returns a file that keeps the sandbox's overlays mounted until it is closed, or nil. An
// unmount waits until the whole disk has been written, so this lets the caller choose who waits.
func (s *Sandbox) HoldOverlays() *os.File {
	held, _ := duplicate(s.greeting.Mounts) // without it, the sandbox's own end waits
	return held
}

func duplicate(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// Stop ends the sandbox, if it has not ended, and returns once all its processes are gone. It must
// be called exactly once. The result is how the supervisor ended, for a log.
func (s *Sandbox) Stop() string {
	s.Close()
	defer s.stopServing()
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
	if err != nil && s.markPrefix != 0 {
		supervisor.KillOrphans(s.markPrefix)
	}
	defer s.stderr.Close()
	output := make([]byte, 2048)
	n, _ := s.stderr.ReadAt(output, 0)
	return fmt.Sprintf("%s (%s)", bytes.TrimSpace(output[:n]), s.launcher.ProcessState)
}
