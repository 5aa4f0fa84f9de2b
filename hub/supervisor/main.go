package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/hub/git"
	"sandhub/session/wire"
)

const (
	// Argument makes the program a supervisor when it is the first argument. A second argument is the
	// descriptor of a Landlock ruleset for the supervisor itself.
	Argument = "supervise-sandbox"
	// socketFD is the descriptor on which a supervisor finds its hub.
	socketFD = 3
	// exitLimit is how long an exit waits for a file operation.
	exitLimit = 3 * time.Second
)

var name = []byte("sandhub\x00")

// Any program that links this package becomes a supervisor if it is started as one. Doing so here
// spares each sandbox the initialisation of the hub's other packages, and keeps the first thread
// from being the one that joins the cgroups.
func init() {
	if isSpawner() {
		serveSpawns()
	}
	if len(os.Args) < 2 || os.Args[1] != Argument {
		return
	}
	if len(os.Args) > 2 {
		fmt.Fprintln(os.Stderr, "applying Landlock:", restartWithin(os.Args[2]))
		os.Exit(1)
	}
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0) // or else ps shows the descriptor's number
	s := &server{children: map[int]uint64{}, pids: map[uint64]int{}, spawned: make(chan struct{}, 1), confined: make(chan struct{})}
	s.resettingSignals.Go(resetSignals)
	go s.serve()
	// To change user, Go 1.26 stops all goroutines. If the poll below began at that very moment, it would wait for that to return.
	<-s.confined
	// This thread has nothing else to do, so it notices that the hub has gone even while a spawn is stuck.
	_ = restart(func() error {
		_, err := unix.Poll([]unix.PollFd{{Fd: socketFD, Events: unix.POLLRDHUP}}, -1)
		return err
	})
	s.exit()
}

type server struct {
	config  Config
	spawned chan struct{}
	// confined closes once the process has its final user and capabilities.
	confined chan struct{}
	writing  sync.Mutex
	freezer  freezer
	spawner  spawner
	// resettingSignals takes long enough to be worth doing beside the rest of the start.
	resettingSignals sync.WaitGroup

	mu       sync.Mutex // held across a spawn, so that the reaper knows every child that it finds
	tree     *files.Tree
	children map[int]uint64
	pids     map[uint64]int
}

// serve answers requests on a thread of its own, whose state every child inherits.
func (s *server) serve() {
	runtime.LockOSThread()
	for {
		var req request
		fds, err := receive(descriptor(socketFD), &req, maxRequest)
		if err != nil {
			s.exit()
		}
		switch req.Op {
		case opConfigure:
			s.configure(req, fds)
		case opRecover:
			s.tree.Recover()
			s.reply(reply{ID: req.ID})
		case opSpawn:
			s.spawn(req, fds)
		case opAdopt:
			s.adopt(req)
		case opSignal:
			go s.signal(req)
		case opTerminate:
			go s.terminate(req)
		case opFreeze:
			go s.freeze(req)
		case opThaw:
			go s.thaw(req)
		case opMeasure:
			go s.measure(req)
		case opKillVictim:
			go s.killVictim(req)
		case opFiles:
			s.serveFiles(req, fds)
			continue
		default:
			go s.serveNetwork(req)
		}
		closeAll(fds)
	}
}

func (s *server) reply(answer reply, fds ...int) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = send(descriptor(socketFD), answer, fds) // if the hub has gone, the first thread exits
}

func (s *server) serveFiles(req request, fds []int) {
	if len(fds) == 0 {
		s.reply(reply{ID: req.ID, Error: wire.ErrorOf(errNoDescriptors)})
		return
	}
	_ = unix.SetNonblock(fds[0], true)
	go s.tree.Serve(os.NewFile(uintptr(fds[0]), "hub"))
	s.reply(reply{ID: req.ID})
}

func (s *server) configure(req request, given []int) {
	s.config = *req.Config
	fds, err := s.harden(given)
	listener := -1
	if err == nil { // from here on, a call of this thread can wait for the hub
		listener, err = s.config.filterCommands()
	}
	if listener >= 0 {
		fds = append(fds, listener)
	}
	s.reply(reply{ID: req.ID, Error: wire.ErrorOf(err), Listens: listener >= 0}, fds...)
	closeAll(fds)
}

// harden prepares the process to run beside untrusted code. It returns the files of the Greeting.
func (s *server) harden(given []int) ([]int, error) {
	if err := closeStrayDescriptors(); err != nil {
		return nil, err
	}
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return nil, fmt.Errorf("pidfd_open, which Linux has from 5.3: %w", err)
	}
	network, err := unix.Open("/proc/self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening the network namespace: %w", err)
	}
	mounts, err := unix.Open("/proc/self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening the mount namespace: %w", err)
	}
	if err := s.config.confine(given); err != nil {
		return nil, err
	}
	close(s.confined)
	if s.config.GroupTakesProcesses {
		s.spawner.self = s.config.Self()
		s.spawner.group, err = unix.FcntlInt(uintptr(given[0]), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
	}
	err = errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	if err != nil {
		return nil, err
	}
	unix.Umask(0o022)
	s.resettingSignals.Wait()
	unblockSignals()
	for name, content := range s.config.StateFiles {
		writeIfChanged(filepath.Join(s.config.State, name), content)
	}
	tree, err := files.Open(s.config.Dir, s.config.State, s.config.Home)
	if err != nil {
		return nil, err
	}
	if s.config.Recover {
		tree.Recover()
	}
	s.mu.Lock()
	s.tree = tree
	s.mu.Unlock()
	go s.reap()
	return []int{self, network, mounts}, nil
}

// writeIfChanged gives up on a full disk, where commands must still run. A command may have put anything at the path.
func writeIfChanged(path, content string) {
	if present, err := git.ReadFile(path, int64(len(content))); err != nil || string(present) != content {
		_ = files.RemoveAll(path)
		_ = os.WriteFile(path, []byte(content), 0o644)
	}
}

// closeStrayDescriptors closes what the launchers left open. Go's own are all close-on-exec.
func closeStrayDescriptors() error {
	unix.CloseOnExec(socketFD)
	open, err := numberedEntries("/proc/self/fd")
	for _, fd := range open {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > socketFD && err == nil && flags == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

// exit lets an edit finish, and ends every process of the sandbox.
func (s *server) exit() {
	// A stuck spawn or freeze holds a lock. The journal covers the edit then.
	if s.mu.TryLock() && s.tree != nil && s.freezer.mu.TryLock() {
		s.holdFiles(exitLimit)
	}
	if os.Getpid() != 1 { // the kernel does this for the first process of a namespace
		killDescendants()
	}
	unix.Exit(0) // under the race detector, os.Exit would first sleep for a second
}
