package supervisor

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func numberedEntries(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// processes lists the living processes that match, other than this one.
func processes(match func(pid int) bool) []int {
	pids, _ := numberedEntries("/proc")
	self := os.Getpid()
	return slices.DeleteFunc(pids, func(pid int) bool {
		if pid == self || !match(pid) {
			return true
		}
		stat, ok := statOf(pid)
		return !ok || stat.dead
	})
}

func procFile(pid int, name string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name) // empty once the process has gone
	return content
}

// MarkOf returns the mark of a process's family, or 0.
func MarkOf(pid int) uint64 {
	_, rest, _ := bytes.Cut(procFile(pid, "limits"), []byte("Max file locks"))
	soft, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	mark, _ := strconv.ParseUint(string(soft), 10, 64)
	return mark
}

type stat struct {
	// still says that the thread has stopped or exited, and dead that the whole process has exited.
	still, dead                        bool
	parent, group, foreground, threads int
	exit                               unix.WaitStatus
}

func statOf(pid int) (stat, bool) { return parseStat(procFile(pid, "stat")) }

// parseStat reads the format of proc_pid_stat(5). The second field is a name that may hold anything.
func parseStat(content []byte) (stat, bool) {
	fields := strings.Fields(string(content[bytes.LastIndexByte(content, ')')+1:]))
	if len(fields) < 50 {
		return stat{}, false
	}
	field := func(number int) int {
		value, _ := strconv.Atoi(fields[number-3])
		return value
	}
	// A process whose first thread has ended shows as a zombie while its others run.
	dead := (fields[0] == "Z" || fields[0] == "X") && field(20) <= 1
	still := strings.Contains("TtZX", fields[0])
	return stat{still: still, dead: dead, parent: field(4), group: field(5), foreground: field(8), threads: field(20), exit: unix.WaitStatus(field(52))}, true
}

// sumOfSizes adds up lines such as "RssAnon: 12 kB", and returns bytes.
func sumOfSizes(content []byte, labels ...string) (sum int64) {
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) == 3 && slices.Contains(labels, fields[0]) {
			kib, _ := strconv.ParseInt(fields[1], 10, 64)
			sum += kib << 10
		}
	}
	return sum
}

// descendants returns the processes beneath this one, including those that have exited but are not yet reaped.
func descendants() map[int]stat {
	pids, _ := numberedEntries("/proc")
	stats := map[int]stat{}
	children := map[int][]int{}
	for _, pid := range pids {
		if stat, ok := statOf(pid); ok {
			stats[pid] = stat
			children[stat.parent] = append(children[stat.parent], pid)
		}
	}
	found := map[int]stat{}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if _, seen := found[pid]; !seen && pid != os.Getpid() {
			found[pid] = stats[pid]
			queue = append(queue, children[pid]...)
		}
	}
	return found
}

// IsThreadOf reports whether a thread belongs to a process.
func IsThreadOf(pid, thread int) bool {
	return unix.Access("/proc/"+strconv.Itoa(pid)+"/task/"+strconv.Itoa(thread), unix.F_OK) == nil
}

// IsBeneath reports whether a process or a thread descends from a supervisor, which adopts all orphans.
func IsBeneath(supervisor, pid int) (beneath, exists bool) {
	const maxSteps = 10_000 // /proc may hide an ancestor that is another user's
	at := pid
	for step := 0; at > 1 && step < maxSteps; step++ {
		stat, ok := statOf(at)
		switch {
		case !ok && at == pid:
			return false, false
		case !ok: // an ancestor has just exited, so the chain has changed
			at = pid
		case stat.parent == supervisor:
			return true, true
		default:
			at = stat.parent
		}
	}
	return false, pid > 0
}

// MemberOfGroup returns a process of a process group, or 0.
func MemberOfGroup(group int) int {
	pids, _ := numberedEntries("/proc")
	for _, pid := range append([]int{group}, pids...) {
		if stat, ok := statOf(pid); ok && stat.group == group {
			return pid
		}
	}
	return 0
}
