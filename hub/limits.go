package hub

import (
	"cmp"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// Limits bound a workspace's commands together. Zero is no limit, and nil the hub's default.
type Limits struct {
	MemoryMB *int64   `json:"memory_mb,omitempty"`
	CPUs     *float64 `json:"cpus,omitempty"`
	PIDs     *int64   `json:"pids,omitempty"`
	DiskMB   *int64   `json:"disk_mb,omitempty"`
}

// Over returns the limits with those of base where they are nil.
func (l Limits) Over(base Limits) Limits {
	return Limits{cmp.Or(l.MemoryMB, base.MemoryMB), cmp.Or(l.CPUs, base.CPUs), cmp.Or(l.PIDs, base.PIDs), cmp.Or(l.DiskMB, base.DiskMB)}
}

// Below these, not even a shell starts.
const minMemoryMB, minPIDs = 16, 8

func (l Limits) check() error {
	l = l.Over(defaultLimits())
	if *l.MemoryMB != 0 && *l.MemoryMB < minMemoryMB || *l.PIDs != 0 && *l.PIDs < minPIDs || *l.CPUs != 0 && *l.CPUs < 0.01 || *l.DiskMB < 0 {
		return wire.Invalid.Errorf("the limits leave no room for a shell; memory_mb is at least %d, pids %d and cpus 0.01, or 0 for no limit", minMemoryMB, minPIDs)
	}
	return nil
}

func defaultLimits() Limits {
	return Limits{new(int64(4096)), new(float64(runtime.NumCPU())), new(int64(2048)), new(int64(0))}
}

func (h *Hub) limitsOf(s Settings) Limits { return s.Limits.Over(h.config.Limits) }

// Limits are the limits in force. None is nil.
func (w *Workspace) Limits() Limits { return w.hub.limitsOf(w.Settings()) }

func (l Limits) forGroup() cgroup.Limits {
	return cgroup.Limits{MemoryBytes: *l.MemoryMB << 20, PIDs: *l.PIDs, CPUs: *l.CPUs}
}

// openGroup makes the workspace count as running. It needs the gate.
func (w *Workspace) openGroup() (*cgroup.Group, error) {
	if group := w.group.Load(); group != nil {
		return group, nil
	}
	h := w.hub
	if running := h.running.Add(1); h.config.MaxRunning > 0 && running > int64(h.config.MaxRunning) {
		h.running.Add(-1)
		return nil, wire.Limit.Errorf("%d workspaces are running, which is the hub's limit; stop one with workspace_stop, or raise --max-running", h.config.MaxRunning)
	}
	group, err := h.groups.New(w.ID, w.Limits().forGroup())
	if err != nil {
		h.running.Add(-1)
		return nil, err
	}
	w.group.Store(group)
	return group, nil
}

// closeGroup needs the gate.
func (w *Workspace) closeGroup() {
	if group := w.group.Swap(nil); group != nil {
		w.hub.running.Add(-1)
		w.hub.warn("removing a cgroup", group.Remove())
	}
}

// oomKills is a count that grows when a process of the workspace is killed for lack of memory.
func (w *Workspace) oomKills() int64 {
	if group := w.group.Load(); group != nil {
		return group.OOMKills()
	}
	return -1
}

// countsOwnProcesses reports whether RLIMIT_NPROC counts this workspace's processes and no others.
func (h *Hub) countsOwnProcesses(spec sandbox.Spec) bool {
	if sandbox.Self().UID == 0 {
		return spec.User.UID >= h.config.FirstUID
	}
	return h.Backend() == sandbox.Bwrap // in a user namespace, from Linux 5.14
}

// rlimits stand in for the controllers that the hub lacks. RLIMIT_AS would break Go, Node and Java,
// which reserve far more than they use; RLIMIT_DATA counts only what can be written.
func (s *site) rlimits() map[int]uint64 {
	w := s.tree.workspace
	limits := w.Limits()
	rlimits := map[int]uint64{}
	if *limits.MemoryMB > 0 && !w.hub.groups.Has(cgroup.Memory) {
		rlimits[unix.RLIMIT_DATA] = uint64(*limits.MemoryMB) << 20
	}
	if *limits.PIDs > 0 && !w.hub.groups.Has(cgroup.PIDs) && w.hub.countsOwnProcesses(sandbox.Spec{User: s.User}) {
		rlimits[unix.RLIMIT_NPROC] = uint64(max(*limits.PIDs, 4*minPIDs)) // the supervisor's threads count too
	}
	return rlimits
}

// Unenforced says, a sentence each, what is not enforced in the tree.
func (t *Tree) Unenforced() []string {
	w := t.workspace
	h := t.workspace.hub
	spec, _ := t.spec()
	gaps := append([]string{}, h.Backend().Gaps(spec)...)
	if !h.groups.Has(cgroup.Memory) {
		gaps = append(gaps, "With no cgroup, memory_mb bounds each process's private memory, not the workspace's total.")
	}
	if !h.groups.Has(cgroup.CPU) {
		gaps = append(gaps, "With no cgroup, cpus is not enforced.")
	}
	if !h.groups.Has(cgroup.PIDs) && !h.countsOwnProcesses(spec) {
		gaps = append(gaps, "With no cgroup, pids is not enforced.")
	}
	if asked := w.Settings().Network; asked != nil && asked.Mode != w.Network().Mode {
		gaps = append(gaps, fmt.Sprintf("The workspace's own network needs bwrap, so it has %q instead.", w.Network().Mode))
	}
	return gaps
}

// Usage is what the workspace's commands use. What cannot be measured is negative.
func (w *Workspace) Usage() cgroup.Usage {
	if group := w.group.Load(); group != nil {
		return group.Usage()
	}
	return cgroup.Usage{}
}
