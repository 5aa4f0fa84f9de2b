package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"sandhub/hub"
	"sandhub/hub/volume/bundle"
	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
)

// settleLater has the node compare its copy of a workspace or a snapshot with the entry, in the background.
func (n *Node) settleLater(id string) {
	n.mu.Lock()
	n.toSettle[id] = true
	n.mu.Unlock()
	select {
	case n.unsettled <- struct{}{}:
	default:
	}
}

// settleEverything is for a node that may have missed changes.
func (n *Node) settleEverything() {
	for _, w := range n.Hub.Workspaces() {
		n.settleLater(w.ID)
	}
	for id, entry := range n.workspaces.All() {
		if slices.Contains(entry.Copies, n.name) {
			n.settleLater(id)
		}
	}
	for id, entry := range n.snapshots.All() {
		if slices.Contains(entry.Copies, n.name) {
			n.settleLater(id)
		}
	}
}

func (n *Node) settleAll() {
	for {
		select {
		case <-n.unsettled:
		case <-time.After(n.leaseBucket.TTL): // what has failed is tried again
		case <-n.life.Done():
			return
		}
		n.mu.Lock()
		ids := slices.Collect(maps.Keys(n.toSettle))
		clear(n.toSettle)
		n.mu.Unlock()
		for _, id := range ids {
			settle := n.settleWorkspace
			if strings.HasPrefix(id, "sn-") {
				settle = n.settleSnapshot
			}
			if n.checkLease() != nil { // the next term settles everything
				break
			}
			if err := settle(n.life, id); err != nil {
				n.warn("bringing a copy into line with the cluster", err, "id", id)
				n.mu.Lock()
				n.toSettle[id] = true
				n.mu.Unlock()
			}
		}
	}
}

func (n *Node) settleWorkspace(ctx context.Context, id string) error {
	end, err := n.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer end()
	return n.settleInTurn(ctx, id)
}

// settleInTurn removes a copy that is no longer the node's own. It removes none of which the cluster has no entry.
func (n *Node) settleInTurn(ctx context.Context, id string) error {
	w, _ := n.Hub.Workspace(id)
	if w != nil && n.checkOwner(id, n.workspaces.Get(id)) == nil {
		return nil
	}
	entry, _, err := n.workspaces.Read(ctx, id)
	if entry == nil || err != nil {
		return err
	}
	if n.checkOwner(id, entry) == nil && (w != nil || entry.Save != nil) {
		return nil
	}
	if w != nil {
		if err := n.discard(ctx, w, entry); err != nil {
			return err
		}
	}
	n.forgetHolding(id)
	return n.workspaces.Change(ctx, id, func(entry *workspaceEntry) (*workspaceEntry, error) {
		if entry == nil || !slices.Contains(entry.Copies, n.name) {
			return nil, shared.Keep
		}
		if n.checkOwner(id, entry) == nil { // it was never made whole
			entry = &workspaceEntry{Deleted: true, Node: n.name, Copies: entry.Copies, Diverged: entry.Diverged}
		}
		entry.Copies = without(entry.Copies, n.name)
		entry.Diverged = without(entry.Diverged, n.name)
		if entry.Deleted && len(entry.Copies) == 0 {
			return nil, nil
		}
		return entry, nil
	})
}

func (n *Node) discard(ctx context.Context, w *workspace.Workspace, entry *workspaceEntry) error {
	if slices.Contains(entry.Diverged, n.name) {
		if err := n.preserve(ctx, w); err != nil {
			return err
		}
	}
	var gone error = workspace.ErrMoved
	if entry.Deleted {
		gone = workspace.NotFound(w.Name)
	}
	err := n.Hub.Discard(w, gone)
	if err != nil && !w.IsDeleted() {
		return err
	}
	return nil
}

// preserve makes a new workspace of a copy that has work which the cluster's own lacks. The first node that is called takes it.
func (n *Node) preserve(ctx context.Context, w *workspace.Workspace) error {
	if err := w.Abort(ctx); err != nil {
		return err
	}
	if err := n.shareImage(ctx, w.System().ImageID, w.ID); err != nil {
		return err
	}
	id := hub.NewWorkspaceID()
	entry := &workspaceEntry{Described: describe(w), CreatedAt: time.Now(), ImageID: w.System().ImageID}
	entry.Described.ID = id
	entry.Described.Name = id
	export := func(out *bundle.Writer) (bundle.Ref, error) { return w.Export(ctx, out, nil) }
	err := n.store(ctx, n.parentsOf(w.ID, w.Origins()), export, func(ref bundle.Ref) error {
		entry.Save = &save{Ref: ref, At: time.Now().UTC().Truncate(time.Millisecond)}
		return n.workspaces.Set(ctx, id, entry)
	})
	if err != nil {
		return err
	}
	name, err := n.claimAnyName(w.Name, func(name string) bool { return name == w.Name }, func(name string) error { return n.nameWorkspace(ctx, id, name) })
	n.log.Warn("a workspace has gone on elsewhere without this node's changes, which are now a workspace of their own", "was", w.ID, "workspace", id, "name", name)
	return err
}
