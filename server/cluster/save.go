package cluster

import (
	"context"
	"errors"
	"time"

	"sandhub/hub/volume/bundle"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// endingCalls is how long a save waits for the calls that a stop has ended.
const endingCalls = time.Second

// needsSave reports whether a save of the node's own copy is due, and could succeed.
func (n *Node) needsSave(w *workspace.Workspace) bool {
	n.mu.Lock()
	h := n.holdings[w.ID]
	unsaved := h != nil && h.unsaved
	n.mu.Unlock()
	return unsaved && w.HostDir == "" && n.checkLease() == nil && n.checkOwner(w.ID, n.workspaces.Get(w.ID)) == nil
}

// saveStopped saves the workspaces that have stopped by themselves, or have changed while they were stopped. A call ends such a save.
func (n *Node) saveStopped() {
	var due []string
	n.mu.Lock()
	for id, h := range n.holdings {
		if h.unsaved && h.holds == 0 && h.gate == nil && time.Now().After(h.saveAfter) {
			due = append(due, id)
		}
	}
	n.mu.Unlock()
	for _, id := range due {
		if w, err := n.Hub.Workspace(id); err == nil && w.IsStopped() && n.needsSave(w) {
			n.saveInBackground(w)
		}
	}
}

func (n *Node) saveInBackground(w *workspace.Workspace) {
	ctx, cancel := context.WithCancel(n.life)
	defer cancel()
	n.withHolding(w.ID, func(h *holding) { h.cancelSave = cancel })
	err := n.save(ctx, w, nil)
	failed := err != nil && ctx.Err() == nil && !errors.Is(err, workspace.ErrNotStopped)
	n.withHolding(w.ID, func(h *holding) {
		h.cancelSave = nil
		if failed {
			h.saveAfter = time.Now().Add(3 * n.leaseBucket.TTL)
		}
	})
	if failed {
		n.warn("saving a workspace", err, "workspace", w.ID)
	}
}

// saveAfterStop is the end of workspace_stop.
func (n *Node) saveAfterStop(ctx context.Context, w *workspace.Workspace, inner bool) error {
	if w.HostDir != "" {
		return nil
	}
	if !inner { // its own caller would still hold it
		n.awaitQuiet(ctx, w.ID, endingCalls, func(h *holding) bool { return h.holds == 0 })
	}
	err := n.save(ctx, w, workspace.ErrStopped)
	if err != nil && ctx.Err() == nil {
		return wire.Unavailable.Errorf("the workspace has stopped, and its files are on the node %s, but the cluster has not stored them: %v", n.name, err)
	}
	return context.Cause(ctx)
}

// save stores a workspace, unless its save is up to date. stopFor is as in Workspace.Export.
func (n *Node) save(ctx context.Context, w *workspace.Workspace, stopFor error) error {
	end, err := n.turns.take(ctx, w.ID)
	if err != nil {
		return err
	}
	defer end()
	var h *holding
	var before holding
	n.withHolding(w.ID, func(present *holding) { h, before = present, *present })
	if !before.unsaved {
		return nil
	}
	if err := n.shareImage(ctx, w.System().ImageID, w.ID); err != nil {
		return err
	}
	export := func(out *bundle.Writer) (bundle.Ref, error) { return w.Export(ctx, out, stopFor) }
	return n.store(ctx, n.parentsOf(w.ID, w.Origins()), export, func(ref bundle.Ref) error { return n.commitSave(ctx, w, h, before, ref) })
}

// commitSave marks the entry as saved only if nothing has held the workspace since before.
func (n *Node) commitSave(ctx context.Context, w *workspace.Workspace, h *holding, before holding, ref bundle.Ref) error {
	if h.marking.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer h.marking.Release(1)
	n.mu.Lock()
	complete := before.holds == 0 && h.generation == before.generation
	if complete {
		h.markedIn = 0
	}
	n.mu.Unlock()
	stored := &save{Ref: ref, At: time.Now().UTC().Truncate(time.Millisecond)}
	err := n.workspaces.Change(ctx, w.ID, func(entry *workspaceEntry) (*workspaceEntry, error) {
		if err := n.checkOwner(w.ID, entry); err != nil {
			return nil, err
		}
		entry.Save = stored
		entry.Unsaved = !complete
		entry.Described = describe(w)
		return entry, nil
	})
	if err == nil && complete {
		n.mu.Lock()
		h.unsaved = false
		n.mu.Unlock()
	}
	return err
}

// redescribe brings an entry's labels and settings up to date.
func (n *Node) redescribe(ctx context.Context, w *workspace.Workspace) {
	err := n.workspaces.Change(ctx, w.ID, func(entry *workspaceEntry) (*workspaceEntry, error) {
		if err := n.checkOwner(w.ID, entry); err != nil {
			return nil, err
		}
		entry.Described = describe(w)
		return entry, nil
	})
	n.warn("describing a workspace to the cluster", err, "workspace", w.ID) // its next save does that too
}
