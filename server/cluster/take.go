package cluster

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// abandonLeases is how long a node is down, in leases, before the others take the saved workspaces that nobody has called.
const abandonLeases = 15

// errUnsaved is the error for a workspace that only its own node can wake.
func errUnsaved(entry *workspaceEntry) *wire.Error {
	failure := wire.Unavailable.Errorf("the workspace is on the node %s, which is down, and has never been saved; "+
		"wait for that node, or start it afresh with workspace_recover", entry.Node)
	details := map[string]any{"node": entry.Node}
	switch {
	case entry.isPinned():
		failure = wire.Unavailable.Errorf("the workspace works in a directory of the node %s, which is down; wait for that node", entry.Node)
	case entry.Save != nil:
		details["saved_at"] = entry.Save.At
		failure = wire.Unavailable.Errorf("the workspace is on the node %s, which is down, and has run or changed since its last save, at %s; "+
			"wait for that node, or go back to that save with workspace_recover", entry.Node, entry.Save.At.Format(time.RFC3339))
	}
	failure.Details = details
	return failure
}

// errChanged says that an entry is no longer as a node has found it.
var errChanged = wire.Unavailable.Errorf("the workspace was used or moved while this node was taking it; call again")

// take makes this node the owner of a workspace that from has. Unless discarding is set, the workspace must be saved.
// The files come first, so a node that cannot unpack them changes nothing.
func (n *Node) take(ctx context.Context, id, from string, discarding bool) error {
	end, err := n.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer end()
	_, entry, err := n.find(ctx, id, true)
	if err != nil {
		return err
	}
	_, missing := n.Hub.Workspace(id)
	switch {
	case entry.Node == n.name && missing == nil:
		return nil
	case entry.Node != from:
		return errChanged
	case entry.isPinned() || entry.Unsaved && !discarding:
		return errUnsaved(entry)
	}
	defer n.settleLater(id) // this removes the copy after a failure
	if err := n.makeWayFor(ctx, id, entry.Described.Name); err != nil {
		return err
	}
	if entry.Save == nil {
		return n.startAfresh(ctx, id, entry)
	}
	if err := n.unpack(ctx, id, entry); err != nil {
		return err
	}
	if err := n.becomeOwner(ctx, id, entry); err != nil {
		return err
	}
	n.log.Info("a workspace has moved to this node", "workspace", id, "from", from, "saved_at", entry.Save.At)
	return nil
}

// makeWayFor deals with the old copies that have a workspace's id or its name. It needs the workspace's turn.
func (n *Node) makeWayFor(ctx context.Context, id, name string) error {
	if err := n.settleInTurn(ctx, id); err != nil {
		return err
	}
	if other, err := n.Hub.Workspace(name); err == nil && other.ID != id {
		return n.settleWorkspace(ctx, other.ID)
	}
	return nil
}

func (n *Node) unpack(ctx context.Context, id string, entry *workspaceEntry) error {
	in, err := n.open(ctx, entry.Save.Ref)
	if err == nil {
		err = n.fetchImage(ctx, entry.ImageID, id)
	}
	if err == nil {
		_, err = n.Hub.Import(ctx, in, id, entry.Described.Name)
	}
	if err != nil {
		n.Hub.Services().Images.Release(entry.ImageID, id)
		if ctx.Err() == nil {
			err = wire.Unavailable.Errorf("the node %s cannot take the workspace: %v", n.name, err)
		}
		return err
	}
	n.Arrived(id)
	return nil
}

// becomeOwner succeeds only if the entry is as it was found.
func (n *Node) becomeOwner(ctx context.Context, id string, found *workspaceEntry) error {
	return n.workspaces.Change(ctx, id, func(entry *workspaceEntry) (*workspaceEntry, error) {
		switch {
		case !entry.exists():
			return nil, workspace.NotFound(id)
		case entry.Node == n.name && found.Node != n.name:
			return nil, shared.Keep
		case entry.Node != found.Node || entry.root() != found.root() || entry.Unsaved != found.Unsaved:
			return nil, errChanged
		}
		if entry.Unsaved && entry.Node != n.name {
			// A node that gets its lease back after this read must write the entry before it resumes anything.
			if owner, _, err := n.leases.Read(ctx, entry.Node); owner != nil || err != nil {
				return nil, errChanged
			}
			entry.Diverged = with(entry.Diverged, entry.Node)
		}
		entry.Node = n.name
		entry.Copies = with(entry.Copies, n.name)
		entry.Unsaved = entry.Save == nil
		return entry, nil
	})
}

// startAfresh makes a workspace that has never been saved again, from what the cluster knows of it.
func (n *Node) startAfresh(ctx context.Context, id string, entry *workspaceEntry) error {
	was := entry.Described
	args := wire.WorkspaceCreate{Name: was.Name, Image: was.Image, Mounts: was.Mounts, Settings: wire.Settings{
		IdleTimeoutMS: &was.IdleTimeoutMS, Network: &was.Network, NetworkFilter: was.NetworkFilter, Limits: &was.Limits, Labels: was.Labels, DeleteAfterMS: &was.DeleteAfterMS,
	}}
	if args.Name == id {
		args.Name = ""
	}
	if was.Snapshot != "" && n.fetchSnapshot(ctx, was.Snapshot) == nil {
		args.Snapshot = was.Snapshot
		args.Image = ""
	}
	if err := n.becomeOwner(ctx, id, entry); err != nil {
		return err
	}
	_, err := n.Hub.Recreate(ctx, id, args)
	return err
}

// Recover implements call.Cluster.
func (n *Node) Recover(ctx context.Context, ref string) (recovered wire.Recovered, _ error) {
	id, entry, err := n.find(ctx, ref, true)
	if err == nil {
		err = n.leaseBucket.Refresh(ctx)
	}
	if err != nil {
		return recovered, err
	}
	_, missing := n.Hub.Workspace(id)
	if n.leases.Get(entry.Node) != nil && (entry.Node != n.name || missing == nil) {
		return recovered, wire.Conflict.Errorf("the workspace is on the node %s, which is up, so there is nothing to recover; a node that has just died counts as up for %v",
			entry.Node, n.leaseBucket.TTL)
	}
	if err := n.take(ctx, id, entry.Node, true); err != nil {
		return recovered, err
	}
	recovered.Node = n.name
	if entry.Save != nil {
		recovered.SavedAt = &entry.Save.At
	}
	n.log.Warn("a workspace has been recovered without its unsaved changes", "workspace", id, "from", entry.Node)
	return recovered, nil
}

// takeAbandoned takes this node's share of the saved workspaces of nodes that have long been down, so that their timeouts apply again.
func (n *Node) takeAbandoned() {
	for id, entry := range n.workspaces.All() {
		if !entry.exists() || entry.Unsaved || !n.hasLongBeenDown(entry.Node) {
			continue
		}
		if n.heirOf(id) == n.name && n.checkLease() == nil && n.measureLoad().Room > 0 {
			n.warn("taking a workspace of a node that is down", n.take(n.life, id, entry.Node, false), "workspace", id)
		}
	}
}

// heirOf chooses a node for a workspace, the same on every node.
func (n *Node) heirOf(id string) (heir string) {
	var highest [sha256.Size]byte
	for name, other := range n.leases.All() {
		if rank := sha256.Sum256([]byte(id + name)); !other.Draining && slices.Compare(rank[:], highest[:]) > 0 {
			highest = rank
			heir = name
		}
	}
	return heir
}
