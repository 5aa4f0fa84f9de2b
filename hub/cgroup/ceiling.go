package cgroup

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// MemoryCeiling returns how many bytes this process and its descendants may use: the machine's memory, or
// the lowest limit of the cgroups that it is in.
func MemoryCeiling() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad address
	membership, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return lowestMemoryLimit(ownDirs(string(membership), string(mounts)), int64(info.Totalram)*int64(info.Unit))
}

// MemoryAvailable returns how many bytes the machine can still give, up to the MemoryCeiling that this process started with.
func MemoryAvailable() int64 {
	available := firstCeiling()
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
			available = min(available, int64(*info.MemAvailableBytes))
		}
	}
	return available
}

var firstCeiling = sync.OnceValue(MemoryCeiling)

func lowestMemoryLimit(own map[string]string, lowest int64) int64 {
	for controller, file := range map[string]string{Memory: "memory.limit_in_bytes", "": "memory.max"} {
		for dir := own[controller]; len(dir) > 1; dir = filepath.Dir(dir) {
			if limit := numberIn(read(dir, file), ""); limit > 0 {
				lowest = min(lowest, limit)
			}
		}
	}
	return lowest
}
