package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Group is one workspace's cgroups: one for each hierarchy.
type Group struct {
	unified bool
	dirs    map[string]string // by controller
	made    []string
	// oomFile is the file that counts OOM kills. It stays open, because every command reads it.
	oomFile *os.File
	// explainedKills counts the OOM kills whose victim is known.
	explainedKills atomic.Int64
	// ownKills counts those that the hub has made itself.
	ownKills atomic.Int64
}

// New creates a group. The caller must Remove it.
func (r *Root) New(name string, limits Limits) (_ *Group, err error) {
	g := &Group{unified: r.unified, dirs: map[string]string{}}
	for controller, pathPrefix := range r.dirs {
		dir := pathPrefix + "-" + name
		g.dirs[controller] = dir
		if !slices.Contains(g.made, dir) {
			g.made = append(g.made, dir)
			err = errors.Join(err, os.MkdirAll(dir, 0o755))
		}
	}
	if err == nil {
		err = g.Limit(limits)
	}
	if dir := g.dirs[Memory]; err == nil && dir != "" {
		name := "memory.oom_control"
		if g.unified {
			name = "memory.events"
		}
		g.oomFile, err = os.Open(filepath.Join(dir, name))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making a cgroup: %w", err), g.Remove())
	}
	return g, nil
}

// Limit applies the limits immediately. Swap counts as memory.
func (g *Group) Limit(limits Limits) error {
	value := func(limit int64) string {
		switch {
		case limit > 0:
			return strconv.FormatInt(limit, 10)
		case g.unified:
			return "max"
		}
		return "-1"
	}
	quota := int64(0)
	if limits.CPUs > 0 && limits.CPUs < float64(runtime.NumCPU()) {
		quota = max(1000, int64(limits.CPUs*period))
	}
	if g.unified && limits.PIDs > 0 {
		limits.PIDs = min(limits.PIDs+spawnerThreads, maxPIDs)
	}
	err := g.set(PIDs, "pids.max", strings.Replace(value(limits.PIDs), "-1", "max", 1))
	memory := value(limits.MemoryBytes)
	if g.unified {
		_ = g.set(Memory, "memory.swap.max", "0") // the file is missing if swap is not counted
		return errors.Join(err, g.set(Memory, "memory.max", memory), g.set(CPU, "cpu.max", fmt.Sprintf("%s %d", value(quota), period)))
	}
	// The memory+swap limit must never be below the memory limit. Setting it before and after handles both a
	// raise and a cut.
	_ = g.set(Memory, "memory.memsw.limit_in_bytes", memory)
	err = errors.Join(err, g.set(Memory, "memory.limit_in_bytes", memory), g.set(CPU, "cpu.cfs_quota_us", value(quota)))
	_ = g.set(Memory, "memory.memsw.limit_in_bytes", memory)
	return err
}

func (g *Group) set(controller, file, value string) error {
	if dir := g.dirs[controller]; dir != "" {
		return write(dir, file, value)
	}
	return nil
}

// Unified reports whether the group is one of cgroup v2.
func (g *Group) Unified() bool { return g.unified && g.made != nil }

// JoinFiles returns the files through which a thread joins the group, or if it is Unified, a process. The
// caller closes them, even after an error.
func (g *Group) JoinFiles() (files []*os.File, err error) {
	name := "tasks"
	if g.unified {
		name = "cgroup.procs"
	}
	for _, dir := range g.made {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

// Usage is a group's resource usage. A value that cannot be measured is -1.
type Usage struct {
	MemoryBytes, PIDs int64
	CPU               time.Duration
	// Throttled counts the periods in which the CPU limit throttled the group.
	Throttled int64
}

// Usage measures the group. Memory excludes the page cache that the kernel can drop.
func (g *Group) Usage() Usage {
	usage := Usage{PIDs: g.number(PIDs, "pids.current", ""), Throttled: g.number(CPU, "cpu.stat", "nr_throttled")}
	if g.unified {
		if usage.PIDs > 0 {
			usage.PIDs = max(0, usage.PIDs-spawnerThreads)
		}
		usage.MemoryBytes = g.number(Memory, "memory.current", "")
		usage.CPU = max(-1, time.Duration(g.number(cpuTime, "cpu.stat", "usage_usec"))*time.Microsecond)
	} else {
		usage.MemoryBytes = g.number(Memory, "memory.usage_in_bytes", "")
		usage.CPU = time.Duration(g.number(cpuTime, "cpuacct.usage", ""))
	}
	if usage.MemoryBytes > 0 {
		usage.MemoryBytes = max(0, usage.MemoryBytes-g.number(Memory, "memory.stat", "inactive_file")-g.number(Memory, "memory.stat", "active_file"))
	}
	return usage
}

// OOMKills counts the processes that have been killed for lack of memory.
type OOMKills struct {
	All int64
	// Unexplained leaves out those that ExplainOOMKill was called for.
	Unexplained int64
}

// CountOOMKill records a kill that the hub is about to make, where no cgroup limits memory.
func (g *Group) CountOOMKill() { g.ownKills.Add(1) }

// ExplainOOMKill records that the victim of one kill is known.
func (g *Group) ExplainOOMKill() { g.explainedKills.Add(1) }

// OOMKills returns the group's counts so far.
func (g *Group) OOMKills() OOMKills {
	var content [256]byte
	n, _ := g.oomFile.ReadAt(content[:], 0) // a nil file reads as empty
	all := max(0, numberIn(string(content[:n]), "oom_kill")) + g.ownKills.Load()
	return OOMKills{All: all, Unexplained: all - g.explainedKills.Load()}
}

func (g *Group) number(controller, file, key string) int64 {
	if g.dirs[controller] == "" {
		return -1
	}
	return numberIn(read(g.dirs[controller], file), key)
}

// numberIn returns the number after key, or the first number if key is empty. It returns -1 if there is none.
func numberIn(content, key string) int64 {
	before := ""
	for field := range strings.FieldsSeq(content) {
		if number, err := strconv.ParseInt(field, 10, 64); before == key && err == nil {
			return number
		}
		before = field
	}
	return -1
}

// Remove removes the group, whose processes must have been killed.
func (g *Group) Remove() (err error) {
	g.oomFile.Close()
	for _, dir := range g.made {
		failure := remove(dir)
		for pause := time.Millisecond; errors.Is(failure, syscall.EBUSY) && pause < time.Second; pause *= 2 {
			time.Sleep(pause) // the last process is still exiting
			failure = remove(dir)
		}
		err = errors.Join(err, failure)
	}
	return err
}
