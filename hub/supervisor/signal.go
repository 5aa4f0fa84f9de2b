package supervisor

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const termGrace = 2 * time.Second

func (s *server) signal(req request) {
	if req.Scope == Family {
		s.signalFamily(req, req.Signal)
	} else {
		s.signalChild(req.Child, req.Signal, req.Scope)
	}
	s.reply(reply{ID: req.ID})
}

func (s *server) signalChild(id uint64, signal syscall.Signal, scope Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pid, ok := s.pids[id]
	if !ok {
		return
	}
	if stat, ok := statOf(pid); ok && scope != Self {
		// A shell on a terminal moves each command to a group of its own; Ctrl-C would go there.
		pid = -stat.group
		if scope == Group && stat.foreground > 0 && signal == unix.SIGINT {
			pid = -stat.foreground
		}
	}
	if pid < -1 || pid > 1 {
		_ = unix.Kill(pid, signal)
	}
}

func (s *server) signalFamily(req request, signal syscall.Signal) {
	marked := func(pid int) bool { return MarkOf(pid) == req.Mark }
	if signal == unix.SIGKILL {
		s.signalChild(req.Child, signal, Family) // even if it has dropped its mark
		killAll(marked)
		return
	}
	for _, pid := range processes(marked) {
		_ = unix.Kill(pid, signal)
	}
}

func (s *server) terminate(req request) {
	s.signalFamily(req, unix.SIGTERM)
	s.freezer.unlessFrozen(func() { s.signalFamily(req, unix.SIGCONT) })
	deadline := time.Now().Add(termGrace)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 50*time.Millisecond) {
		if len(processes(func(pid int) bool { return MarkOf(pid) == req.Mark })) == 0 {
			break
		}
		time.Sleep(pause)
	}
	s.signalFamily(req, unix.SIGKILL)
	s.reply(reply{ID: req.ID})
}

// killAll kills the processes that match, until none is left or they prove unkillable. A process
// with KILL pending cannot fork, so this ends even against one that does nothing else.
func killAll(match func(pid int) bool) {
	for deadline := time.Now().Add(termGrace); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		left := processes(match)
		if len(left) == 0 {
			return
		}
		for _, pid := range left {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

// killDescendants works because the children of each one killed pass to the supervisor.
func killDescendants() {
	self := os.Getpid()
	killAll(func(pid int) bool {
		stat, ok := statOf(pid)
		return ok && stat.parent == self
	})
}

// KillOrphans kills what a supervisor without a process namespace left behind when it was killed itself.
func KillOrphans(markPrefix uint32) {
	killAll(func(pid int) bool { return MarkOf(pid)>>32 == uint64(markPrefix) })
}
