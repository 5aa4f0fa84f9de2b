package hub

import (
	"context"

	"sandhub/hub/auth"
	"sandhub/hub/cgroup"
	"sandhub/hub/volume/bundle"
	"sandhub/hub/volume/snapshot"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// The names under which a data directory keeps what it knows of its cluster.
const (
	// InCluster is the id of the cluster that knows of all changes to the workspaces. A start without a cluster removes it.
	InCluster = "in cluster"
	// NodeName is set once the hub has joined any cluster.
	NodeName = "node name"
)

// Cluster is what a hub tells the other hubs of its cluster, and asks of them.
type Cluster interface {
	workspace.Keeper
	auth.Store
	// Name is this hub's own.
	Name() string
	// Announce gives a new workspace its name in the whole cluster. After an error, it has discarded the workspace.
	Announce(ctx context.Context, w *workspace.Workspace) error
	// Identify finds a workspace of any hub by its id or its name. It does not block.
	Identify(ref string) (id, name string, found bool)
	// ShareSnapshot makes a new snapshot usable on every hub.
	ShareSnapshot(ctx context.Context, taken *snapshot.Snapshot) error
	// SetWarm sets a snapshot's Warm on every hub.
	SetWarm(ctx context.Context, id string, warm int) error
	// DeleteSnapshot deletes a snapshot on every hub, this one too.
	DeleteSnapshot(ctx context.Context, id string) error
	// Snapshots describes those of all hubs, oldest first.
	Snapshots() []wire.Snapshot
}

// Identify finds a workspace by its id or its name, even if another hub of the cluster has it.
func (h *Hub) Identify(ref string) (id, name string, found bool) {
	if h.cluster != nil {
		return h.cluster.Identify(ref)
	}
	w, err := h.Workspace(ref)
	if err != nil {
		return "", "", false
	}
	return w.ID, w.Name, true
}

// Rename is for a hub that serves no client yet.
func (h *Hub) Rename(w *workspace.Workspace, name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := w.Name
	if err := w.Rename(name); err != nil {
		return err
	}
	delete(h.workspaces, old)
	h.workspaces[name] = w
	return nil
}

// Discard removes this hub's copy of a workspace. gone is the error of the calls that it ends.
func (h *Hub) Discard(w *workspace.Workspace, gone error) error {
	return w.Discard(gone, func() { h.unregister(w) })
}

// Import adds a workspace that another hub has exported. Its image must be in use under its id.
func (h *Hub) Import(ctx context.Context, in *bundle.Bundle, id, name string) (*workspace.Workspace, error) {
	if !workspaceID.MatchString(id) {
		return nil, wire.Invalid.Errorf("%.100q is not a workspace's id", id)
	}
	arrival, err := h.services.Import(ctx, in, id, name)
	if err != nil {
		return nil, err
	}
	defer arrival.Discard()
	return h.register(name, arrival.Commit)
}

// Services is what the hub's workspaces share. It is for the cluster, which carries their snapshots and images.
func (h *Hub) Services() *workspace.Services { return h.services }

// Ready returns how many branches of a snapshot wait in its pool.
func (h *Hub) Ready(snapshotID string) int { return h.pools.ready(snapshotID) }

// typicalMemory is what Room expects a workspace to use: about that of a Python kernel with a few libraries.
const typicalMemory = 64 << 20

// Room returns about how many more workspaces could run, by the memory that is free and by --max-running. It is 0 while the disk is low.
func (h *Hub) Room() int {
	if h.services.Data.Space().Low() {
		return 0
	}
	return min(h.services.Capacity.Places(), int(cgroup.MemoryAvailable()/typicalMemory))
}

// Example returns the default workspace, or if another hub has that, one like it that must only be described.
func (h *Hub) Example() *workspace.Workspace {
	if w, err := h.Workspace(DefaultWorkspace); err == nil {
		return w
	}
	return workspace.Example(h.services)
}
