package supervisor

import (
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// Cgroup v2 moves only whole processes, and the supervisor must stay outside its commands' limits. So
// there a second process, the spawner, is in the workspace's cgroup, and forks the commands as children of
// the supervisor. It has no state, so if a limit or a command kills it, another takes its place.

const (
	spawnerArgument = "spawn-commands"
	// spawnerPatience is how many seconds a spawner may take, which a low limit on CPU time can stretch.
	spawnerPatience = 12
)

// launch is a program to fork and execute.
type launch struct {
	Program, Dir string
	Argv, Env    []string
	Terminal     bool
	Mark         uint64
	Limits       map[int]uint64
}

// launched is a spawner's answer.
type launched struct {
	PID   int
	Errno syscall.Errno
	Error *wire.Error
}

// start returns a bare errno only if fork or exec has failed.
func (l launch) start(fds []int, cloneFlags uintptr) (int, error) {
	attr := &syscall.ProcAttr{Dir: l.Dir, Env: l.Env, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: l.Terminal, Cloneflags: cloneFlags}}
	for _, fd := range fds {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	if err := setMark(l.Mark); err != nil {
		return 0, wire.Unavailable.Errorf("marking the command: %v; the hub needs an unlimited hard limit on file locks (ulimit -Hx)", err)
	}
	return limited(l.Limits, func() (int, error) { return syscall.ForkExec(l.Program, l.Argv, attr) })
}

func setMark(mark uint64) error {
	return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: mark, Max: unix.RLIM_INFINITY})
}

// serveSpawns is the whole life of a spawner.
func serveSpawns() {
	unix.CloseOnExec(socketFD)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	resetSignals()
	unblockSignals()
	for {
		var request launch
		fds, err := receive(descriptor(socketFD), &request, maxRequest)
		if err != nil {
			unix.Exit(0)
		}
		var answer launched
		answer.PID, err = request.start(fds, unix.CLONE_PARENT)
		if !errors.As(err, &answer.Errno) {
			answer.Error = wire.ErrorOf(err)
		}
		_ = setMark(unix.RLIM_INFINITY) // or else it would be killed with the command's family
		closeAll(fds)
		_ = send(descriptor(socketFD), answer, nil) // the next receive fails too
	}
}

// spawner is the supervisor's end of a spawner. The server's mu guards it, apart from reads of pid.
type spawner struct {
	// group is the cgroup's file of processes.
	group int
	// self is the command that starts this program.
	self []string
	// pid is 0 while there is no spawner.
	pid    atomic.Int64
	socket descriptor
}

func (s *spawner) start(request launch, fds []int) (int, error) {
	if s.pid.Load() != 0 && s.send(request, fds) == nil {
		return s.receive(request)
	}
	s.kill()
	if err := s.restart(); err != nil {
		return 0, err
	}
	if s.send(request, fds) != nil {
		return 0, unix.EAGAIN
	}
	return s.receive(request)
}

func (s *spawner) send(request launch, fds []int) error {
	_ = unix.Kill(int(s.pid.Load()), unix.SIGCONT) // a command may have stopped it
	return send(s.socket, request, fds)
}

func (s *spawner) receive(request launch) (int, error) {
	var answer launched
	if _, err := receive(s.socket, &answer, maxReply); err != nil { // it was denied a thread, or memory
		s.kill()
		killAll(func(pid int) bool { return MarkOf(pid) == request.Mark })
		return 0, unix.EAGAIN
	}
	switch {
	case answer.Error != nil:
		return 0, answer.Error
	case answer.Errno != 0:
		return 0, answer.Errno
	}
	return answer.PID, nil
}

// restart holds the new process at its first instruction until it is in the cgroup, so that nothing can make it fork outside.
func (s *spawner) restart() error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return errNoDescriptors
	}
	defer unix.Close(ends[1])
	for _, option := range []int{unix.SO_RCVTIMEO, unix.SO_SNDTIMEO} {
		_ = unix.SetsockoptTimeval(ends[0], unix.SOL_SOCKET, option, &unix.Timeval{Sec: spawnerPatience})
	}
	pid, err := syscall.ForkExec(s.self[0], append(s.self, spawnerArgument), &syscall.ProcAttr{
		Env: []string{"GOMAXPROCS=1"}, Files: []uintptr{0, 0, 0, uintptr(ends[1])}, Sys: &syscall.SysProcAttr{Setsid: true, Ptrace: true},
	})
	if err != nil {
		_ = unix.Close(ends[0])
		return wire.Unavailable.Errorf("the process that starts commands cannot start: %v", err)
	}
	s.socket = descriptor(ends[0])
	s.pid.Store(int64(pid))
	err = restart(func() error {
		return unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	})
	if err == nil {
		_, err = unix.Write(s.group, []byte(strconv.Itoa(pid)))
	}
	if err == nil {
		err = unix.PtraceDetach(pid)
	}
	if err != nil {
		s.kill()
		return wire.Unavailable.Errorf("joining the workspace's cgroup: %v", err)
	}
	return nil
}

func (s *spawner) kill() {
	if pid := s.pid.Load(); pid != 0 {
		_ = unix.Kill(int(pid), unix.SIGKILL)
		s.forget(int(pid))
	}
}

// forget takes the id of any process that has been reaped.
func (s *spawner) forget(pid int) {
	if s.pid.CompareAndSwap(int64(pid), 0) {
		_ = unix.Close(int(s.socket))
	}
}

// commands returns the processes beneath the supervisor, other than the spawner.
func (s *server) commands() map[int]stat {
	found := descendants()
	delete(found, int(s.spawner.pid.Load()))
	return found
}

func isSpawner() bool { return len(os.Args) == 2 && os.Args[1] == spawnerArgument }
