package workspace

import (
	"cmp"
	"runtime"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// Below these limits, not even a shell starts.
const (
	minMemoryMB = 16
	minPIDs     = 8
	minCPUs     = 0.01
)

// defaultTmpMB applies unless half of the memory limit is more.
const defaultTmpMB = 2048

var builtInLimits = wire.Limits{MemoryMB: new(int64(4096)), CPUs: new(float64(runtime.NumCPU())), PIDs: new(int64(2048)), DiskMB: new(int64(0))}

// firstLimits takes each limit from the first of the sources that sets it. A source may be nil.
func firstLimits(sources ...*wire.Limits) (limits wire.Limits) {
	for _, source := range sources {
		if source != nil {
			limits.MemoryMB = cmp.Or(limits.MemoryMB, source.MemoryMB)
			limits.CPUs = cmp.Or(limits.CPUs, source.CPUs)
			limits.PIDs = cmp.Or(limits.PIDs, source.PIDs)
			limits.DiskMB = cmp.Or(limits.DiskMB, source.DiskMB)
			limits.TmpMB = cmp.Or(limits.TmpMB, source.TmpMB)
		}
	}
	return limits
}

// CheckLimits refuses limits under which nothing could run. They may be nil.
func CheckLimits(given *wire.Limits) error {
	l := firstLimits(given, &builtInLimits)
	if *l.DiskMB < 0 || l.TmpMB != nil && *l.TmpMB < 0 {
		return wire.Invalid.Errorf("disk_mb and tmp_mb must be at least 0")
	}
	if *l.MemoryMB != 0 && *l.MemoryMB < minMemoryMB || *l.PIDs != 0 && *l.PIDs < minPIDs || *l.CPUs != 0 && *l.CPUs < minCPUs {
		return wire.Invalid.Errorf("the limits leave no room for a shell; memory_mb must be at least %d, pids %d and cpus %g, or 0 for no limit", minMemoryMB, minPIDs, minCPUs)
	}
	return nil
}

// limits returns the limits in force. None of them is nil, and zero is no limit.
func (w *Workspace) limits() wire.Limits { return w.services.limitsOf(w.Settings()) }

func (s *Services) limitsOf(settings Settings) wire.Limits {
	limits := firstLimits(settings.Limits, &s.Defaults.Limits, &builtInLimits)
	if limits.TmpMB == nil {
		limits.TmpMB = new(max(defaultTmpMB, *limits.MemoryMB/2))
	}
	return limits
}

func cgroupLimits(l wire.Limits) cgroup.Limits {
	return cgroup.Limits{MemoryBytes: *l.MemoryMB << 20, PIDs: *l.PIDs, CPUs: *l.CPUs}
}

// CgroupLimits returns the limits of a cgroup for a workspace that has none of its own.
func (d Defaults) CgroupLimits() cgroup.Limits {
	return cgroupLimits(firstLimits(&d.Limits, &builtInLimits))
}

// rlimits replace the cgroup controller for processes, if the hub lacks it.
func (w *Workspace) rlimits(user sandbox.User) map[int]uint64 {
	limits := w.limits()
	cgroups := w.services.Cgroups
	rlimits := map[int]uint64{}
	if *limits.PIDs > 0 && !cgroups.Has(cgroup.PIDs) && w.services.Launcher.CountsOwnProcesses(user) {
		rlimits[unix.RLIMIT_NPROC] = uint64(max(*limits.PIDs, 4*minPIDs)) // the supervisor's threads count too
	}
	return rlimits
}

// Usage is what the workspace's commands use. What cannot be measured is negative.
func (w *Workspace) Usage() cgroup.Usage {
	group := w.group.Load()
	if group == nil {
		return cgroup.Usage{}
	}
	usage := group.Usage()
	if w.measuresMemory() {
		usage.MemoryBytes = w.memory.bytes.Load()
	}
	return usage
}
