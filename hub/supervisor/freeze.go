package supervisor

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// freezeLimit is how long a freeze waits for file operations, and then for processes.
	freezeLimit = 10 * time.Second
	// parentLimit is how long a parent that does not stop can keep its children running.
	parentLimit = time.Second
)

// Frozen is what a sandbox holds once it has been frozen.
type Frozen struct {
	// Still says that every process has stopped, and that no file operation is under way.
	Still     bool `json:"still"`
	Processes int  `json:"processes"`
	// SharedBytes is the size of the files in the sandbox's own /dev/shm.
	SharedBytes int64 `json:"shared_bytes"`
	// MemoryBytes is the memory of those processes that Linux cannot simply drop.
	MemoryBytes int64 `json:"memory_bytes"`
}

// Freeze stops the sandbox's processes, other than the families with the spared marks, and holds back
// operations that change files. It needs no cgroup. The caller must see to it that nothing is spawned until Thaw.
func (c *Client) Freeze(spared ...uint64) Frozen {
	answer, _ := c.ask(request{Op: opFreeze, Spared: spared}, nil, 0) // a sandbox that has ended holds nothing
	return answer.Frozen
}

// Thaw undoes Freeze. A process that was already stopped before it stays stopped.
func (c *Client) Thaw() { c.tell(request{Op: opThaw}) }

// freezer is the state of a supervisor's freeze.
type freezer struct {
	mu sync.Mutex
	// stopped lists the processes that the freeze has stopped, parents before their children.
	stopped    []int
	holdsFiles bool
}

func (s *server) freeze(req request) {
	f := &s.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	s.holdFiles(freezeLimit)
	pids, still := f.stopAll(s.commands, req.Spared)
	frozen := Frozen{Still: still && f.holdsFiles, Processes: len(pids), SharedBytes: s.sharedBytes()}
	for _, pid := range pids {
		private, shared := memoryOf(pid, true)
		frozen.MemoryBytes += private + shared
	}
	s.reply(reply{ID: req.ID, Frozen: frozen})
}

// holdFiles needs the freezer's lock.
func (s *server) holdFiles(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if !s.freezer.holdsFiles {
		s.freezer.holdsFiles = s.tree.HoldChanges(ctx) == nil
	}
}

// stopAll stops a process only once its parent has stopped. Otherwise an interactive shell would see its
// job stop, take the terminal back, and run the next keystrokes itself. It returns the living processes.
func (f *freezer) stopAll(commands func() map[int]stat, spared []uint64) (pids []int, still bool) {
	began := time.Now()
	signalled := map[int]bool{}
	var stillBefore map[int]bool
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		found := commands()
		stillNow := map[int]bool{}
		pids = nil
		for pid, stat := range found {
			stillNow[pid] = isStill(pid, stat) || len(spared) > 0 && slices.Contains(spared, MarkOf(pid))
			if !stat.dead {
				pids = append(pids, pid)
			}
		}
		// A process can fork between the listing and its stop, so all must have been still before the listing.
		still = true
		for pid, stat := range found {
			parentIsStill, parentIsOurs := stillNow[stat.parent]
			if !stillNow[pid] && (parentIsStill || !parentIsOurs || time.Since(began) > parentLimit) {
				_ = unix.Kill(pid, unix.SIGSTOP)
				if !signalled[pid] {
					signalled[pid] = true
					f.stopped = append(f.stopped, pid)
				}
			}
			still = still && stillNow[pid] && stillBefore[pid]
		}
		still = still && stillBefore != nil
		if still || time.Since(began) > freezeLimit {
			return pids, still
		}
		stillBefore = stillNow
		time.Sleep(pause)
	}
}

// thaw continues children before their parents, for the reason that stopAll gives.
func (s *server) thaw(req request) {
	f := &s.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range slices.Backward(f.stopped) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
	f.stopped = nil
	if f.holdsFiles {
		s.tree.AllowChanges()
		f.holdsFiles = false
	}
	s.reply(reply{ID: req.ID})
}

// unlessFrozen runs an action that would let a process run.
func (f *freezer) unlessFrozen(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped == nil {
		action()
	}
}

// isStill reports whether all threads of a process have stopped or exited.
func isStill(pid int, first stat) bool {
	if !first.still || first.threads <= 1 {
		return first.still
	}
	threads, _ := numberedEntries("/proc/" + strconv.Itoa(pid) + "/task")
	return !slices.ContainsFunc(threads, func(thread int) bool {
		stat, ok := parseStat(procFile(pid, "task/"+strconv.Itoa(thread)+"/stat"))
		return ok && !stat.still
	})
}
