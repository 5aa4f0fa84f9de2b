package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Memory is what a sandbox's commands hold that Linux cannot simply drop.
type Memory struct {
	Bytes int64 `json:"bytes"`
	// Victim is the process to kill first, or 0. Score ranks it among the victims of other sandboxes.
	Victim int   `json:"victim"`
	Score  int64 `json:"score"`
}

// MeasureMemory stands in for a cgroup. Unless it is exact, it is quick, and counts a shared page once for each process.
func (c *Client) MeasureMemory(exact bool) Memory {
	answer, _ := c.ask(request{Op: opMeasure, Exact: exact}, nil, 0) // a sandbox that has ended holds nothing
	return answer.Memory
}

// KillVictim kills a process that MeasureMemory has named, and returns once its memory is free.
func (c *Client) KillVictim(pid int) { c.tell(request{Op: opKillVictim, PID: pid}) }

func (s *server) measure(req request) {
	var memory Memory
	var mapped int64
	inFiles := s.sharedBytes()
	seenFiles := map[uint64]bool{}
	for pid, stat := range s.commands() {
		thread := pid
		if stat.still && stat.threads > 1 { // its first thread may have ended, and then shows no memory
			threads, _ := numberedEntries("/proc/" + strconv.Itoa(pid) + "/task")
			thread = slices.Max(append(threads, pid))
		}
		private, shared := memoryOf(thread, req.Exact)
		held := memoryFileBytes(thread, seenFiles)
		inFiles += held
		memory.Bytes += private
		mapped += shared
		score := private + max(shared, held)
		if req.Exact && strings.TrimSpace(string(procFile(pid, "oom_score_adj"))) == "1000" { // an atomic cell asks to go before its checkpoint
			score += 1 << 50
		}
		if !stat.dead && score > memory.Score {
			memory.Victim = pid
			memory.Score = score
		}
	}
	memory.Bytes += max(mapped, inFiles) // the two overlap
	s.reply(reply{ID: req.ID, Memory: memory})
}

// sharedBytes returns the size of the files in /dev/shm, if that is the sandbox's own.
func (s *server) sharedBytes() int64 {
	var shm unix.Statfs_t
	if !s.config.OwnSharedMemory || unix.Statfs("/dev/shm", &shm) != nil {
		return 0
	}
	return int64(shm.Blocks-shm.Bfree) * shm.Frsize
}

// memoryFileBytes returns the size of the files from memfd_create that a process has open, other than those seen already.
func memoryFileBytes(pid int, seen map[uint64]bool) (size int64) {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	fds, _ := numberedEntries(dir)
	for _, fd := range fds {
		var file unix.Stat_t
		path := dir + strconv.Itoa(fd)
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "/memfd:") && unix.Stat(path, &file) == nil && !seen[file.Ino] {
			seen[file.Ino] = true
			size += file.Blocks * 512
		}
	}
	return size
}

func (s *server) killVictim(req request) {
	if _, ours := s.commands()[req.PID]; ours {
		killAll(func(pid int) bool { return pid == req.PID })
	}
	s.reply(reply{ID: req.ID})
}

// memoryOf returns a process's anonymous memory, and the shared memory that it has mapped. If it is
// exact, it divides each page among its users, unless the process hides its memory map.
func memoryOf(pid int, exact bool) (private, shared int64) {
	if exact {
		if rollup := procFile(pid, "smaps_rollup"); len(rollup) > 0 {
			return sumOfSizes(rollup, "Pss_Anon:", "SwapPss:"), sumOfSizes(rollup, "Pss_Shmem:")
		}
	}
	status := procFile(pid, "status")
	return sumOfSizes(status, "RssAnon:", "VmSwap:"), sumOfSizes(status, "RssShmem:")
}
