package workspace

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"sandhub/hub/cgroup"
	"sandhub/session/wire"
)

// Describe returns the workspace as workspace_info shows it for a tree. If the size of its files is
// out of date, Describe waits up to diskWait for a new measurement.
func (w *Workspace) Describe(tree *Tree, diskWait time.Duration) wire.Workspace {
	usage := w.describeUsage(w.disk.all.read(diskWait))
	// Clients know only two states. "stopped" promises them that the workspace has no place under --max-running.
	shown := stopped
	current := w.machine.current()
	if current.countsAsRunning() {
		shown = running
	}
	var mounts []string
	for _, mount := range w.system.Mounts {
		mounts = append(mounts, mount.Place)
	}
	return wire.Workspace{
		Image: w.system.Image, Snapshot: w.Origin, Mounts: mounts, EnvNames: slices.Sorted(maps.Keys(w.Settings().Env)),
		ID: w.ID, Name: w.Name, State: string(shown), Paused: current == paused, Dir: tree.View.Files, HostDir: w.HostDir, Sandbox: string(w.services.Launcher.Backend().Kind()),
		CreatedAt: w.CreatedAt.UTC().Truncate(time.Millisecond), IdleTimeoutMS: w.idleTimeout().Milliseconds(),
		Network: w.Network(), Limits: w.limits(), Usage: usage, Unenforced: w.Unenforced(tree),
	}
}

func (w *Workspace) describeUsage(disk measurement) wire.Usage {
	used := w.Usage()
	usage := wire.Usage{MemoryMB: inUnits(used.MemoryBytes, 1<<20), CPUSeconds: inUnits(int64(used.CPU), 1e9)}
	if !disk.began.IsZero() {
		usage.DiskMB = inUnits(disk.bytes, 1<<20)
	}
	if used.PIDs >= 0 {
		usage.PIDs = &used.PIDs
	}
	return usage
}

// inUnits rounds to two decimals. It returns nil for a value that could not be measured.
func inUnits(value int64, unit float64) *float64 {
	if value < 0 {
		return nil
	}
	return new(math.Round(100*float64(value)/unit) / 100)
}

// Unenforced says what is not enforced in a tree, in a sentence each.
func (w *Workspace) Unenforced(tree *Tree) []string {
	launcher := w.services.Launcher
	cgroups := w.services.Cgroups
	spec, _ := w.specOf(tree) // the next start reports a directory that has gone
	gaps := append([]string{}, launcher.Backend().Gaps(spec)...)
	if !cgroups.Has(cgroup.Memory) {
		gaps = append(gaps, "With no cgroup, memory_mb is enforced by measuring, so commands can exceed it for a moment.")
	}
	if !cgroups.Has(cgroup.CPU) {
		gaps = append(gaps, "With no cgroup, cpus is not enforced.")
	}
	if !cgroups.Has(cgroup.PIDs) && !launcher.CountsOwnProcesses(spec.User) {
		gaps = append(gaps, "With no cgroup, pids is not enforced.")
	}
	if asked := w.Settings().Network; asked != nil && asked.Mode != w.Network().Mode {
		gaps = append(gaps, fmt.Sprintf("The workspace's own network needs bwrap, so it has %q instead.", w.Network().Mode))
	}
	return gaps
}
