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
	current := w.machine.current()
	settings := w.Settings()
	var mounts []string
	for _, mount := range w.system.Mounts {
		mounts = append(mounts, mount.Place)
	}
	var node string
	if w.services.Node != nil {
		node = w.services.Node()
	}
	return wire.Workspace{
		Node: node, Image: w.system.Image, Snapshot: w.Origin, Mounts: mounts, EnvNames: slices.Sorted(maps.Keys(settings.Env)),
		Labels: union(settings.Labels, nil), SecretHosts: settings.secretHosts(),
		LastActiveAt: w.machine.lastActive().UTC().Truncate(time.Millisecond), DeleteAfterMS: w.deleteAfter().Milliseconds(),
		ID: w.ID, Name: w.Name, State: string(current.shown()), Paused: current == paused, Dir: tree.View.Files, HostDir: w.HostDir, Sandbox: string(w.services.Launcher.Backend().Kind()),
		CreatedAt: w.CreatedAt.UTC().Truncate(time.Millisecond), IdleTimeoutMS: w.idleTimeout().Milliseconds(),
		Network: w.Network(), NetworkFilter: settings.Filter(), Limits: w.limits(), Usage: usage, Unenforced: w.Unenforced(tree),
	}
}

// IsStopped reports whether the workspace has no sandbox, not even a paused one.
func (w *Workspace) IsStopped() bool { return w.machine.current() == stopped }

// IsRunning reports whether the workspace has started, and is not paused.
func (w *Workspace) IsRunning() bool { return w.machine.current() == running }

// IsDeleted reports whether the workspace has been deleted.
func (w *Workspace) IsDeleted() bool { return w.machine.current() == deleted }

// shown returns one of the two states that clients know. "stopped" promises them that the workspace has no place under --max-running.
func (s state) shown() state {
	if s.countsAsRunning() {
		return running
	}
	return stopped
}

// Matches reports whether a filter lets the workspace through. It leaves pages to the caller.
func (w *Workspace) Matches(filter wire.WorkspaceFilter) bool {
	current := w.machine.current()
	return filter.Matches(wire.Workspace{ID: w.ID, Name: w.Name, Labels: w.Settings().Labels, State: string(current.shown()), Paused: current == paused})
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
	if w.Settings().Filter() != nil && w.Network().Mode == HostNetwork {
		gaps = append(gaps, "The workspace's network_filter needs bwrap, so it refuses nothing.")
	}
	if len(w.Settings().Secrets) > 0 && !w.proxied() {
		gaps = append(gaps, "The workspace does not use the hub's proxy, so requests go out with the placeholders of its secrets.")
	}
	return gaps
}
