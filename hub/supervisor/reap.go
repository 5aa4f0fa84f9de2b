package supervisor

import (
	"errors"
	"os"

	"sandhub/session/wire"

	"golang.org/x/sys/unix"
)

// reap collects every child and every orphan, and reports the exits of the children.
func (s *server) reap() {
	for {
		// WNOWAIT keeps the pid from being reused until the lock is held, so no signal goes to an unrelated process.
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT, nil); errors.Is(err, unix.ECHILD) {
			<-s.spawned
			continue
		}
		s.mu.Lock()
		var status unix.WaitStatus
		if pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil); pid > 0 {
			s.spawner.forget(pid)
			s.report(pid, status)
		}
		s.mu.Unlock()
	}
}

// report needs the lock.
func (s *server) report(pid int, status unix.WaitStatus) {
	id, ok := s.children[pid]
	if !ok {
		return
	}
	delete(s.children, pid)
	delete(s.pids, id)
	s.reply(reply{ID: id, Exit: &status})
}

// adopt watches a process whose parent may be another. A second fork would make it the supervisor's
// own, but copying and dropping the page tables of a large interpreter again triples the cost.
func (s *server) adopt(req request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fd, err := unix.PidfdOpen(req.PID, 0)
	if _, taken := s.children[req.PID]; err != nil || taken || req.PID == os.Getpid() || MarkOf(req.PID) != req.Mark {
		if err == nil {
			_ = unix.Close(fd)
		}
		s.reply(reply{ID: req.ID, Error: wire.ErrorOf(wire.Unavailable.Errorf("the forked process has already exited"))})
		return
	}
	s.children[req.PID] = req.ID
	s.pids[req.ID] = req.PID
	s.reply(reply{ID: req.ID})
	go func() {
		defer unix.Close(fd)
		_ = restart(func() error {
			_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
			return err
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, unreported := s.pids[req.ID]; unreported {
			status := unix.WaitStatus(unix.SIGKILL) // if its parent was quicker, the cause is unknown
			if stat, ok := statOf(req.PID); ok {
				status = stat.exit
			}
			s.report(req.PID, status)
		}
	}()
}
