package cluster

import (
	"context"
	"errors"

	"sandhub/hub"
	"sandhub/hub/volume/image"
	"sandhub/hub/workspace"
	"sandhub/session/call"
	"sandhub/session/wire"
)

// global finds the node or the nodes for a call that acts in no workspace.
func (d *dispatch) global(ctx context.Context) error {
	args := d.call.Check()
	if args == nil || d.Tool == "node_list" || d.Placed && d.call.Has(call.Reads) {
		return d.here(ctx)
	}
	if err := d.checkLease(); err != nil {
		return err
	}
	if d.Key != "" && !d.call.Has(call.Reads) && d.Hops == 0 {
		if node := d.claimant(ctx, d.call.GlobalKey()); node == d.name || d.peer(node) != nil { // it has the answer
			d.Replays = true
			return d.toNodes(ctx, []string{node}, d.here)
		}
	}
	if d.Replays {
		return d.here(ctx)
	}
	switch args := args.(type) {
	case wire.WorkspaceCreate:
		return d.create(ctx, args)
	case wire.WorkspaceDelete:
		return d.toWorkspace(ctx, args.Workspace, d.globalIn, func(id string, entry *workspaceEntry) error { return d.deleteAbandoned(ctx, id, entry) })
	case wire.WorkspaceFilter:
		return d.listWorkspaces(ctx, args)
	case wire.SnapshotUpdate:
		return d.toSnapshot(ctx, args.Snapshot)
	case wire.SnapshotRef:
		return d.toSnapshot(ctx, args.Snapshot)
	case wire.NodeDrain:
		return d.toNodeIfUp(ctx, args.Node)
	case wire.WorkspaceRecover:
		return d.recover(ctx, args.Workspace)
	}
	switch d.Tool {
	case "image_list":
		return d.listImages(ctx)
	case "image_delete":
		return d.deleteImage(ctx)
	}
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	d.answer = d.call.Here(ctx)
	if d.Tool == "image_pull" {
		d.tellOfImages(ctx)
	}
	return nil
}

func (d *dispatch) globalIn(ctx context.Context, _ *workspace.Workspace, _ func()) error {
	return d.here(ctx)
}

// tellOfImages lets the other nodes know this one's images now, and not only with its next lease.
func (d *dispatch) tellOfImages(ctx context.Context) {
	if d.renew(ctx) == nil {
		d.syncAll(ctx)
	}
}

// toNodes takes the call to the first of some nodes that can be reached, or if there is none, to this one.
func (d *dispatch) toNodes(ctx context.Context, nodes []string, here func(context.Context) error) error {
	if d.Placed {
		return here(ctx)
	}
	d.Placed = true
	for _, node := range nodes {
		if node == d.name {
			break
		}
		if p := d.peer(node); p != nil {
			if err := d.there(ctx, p); !errors.Is(err, errNotReached) {
				return err
			}
		}
	}
	return here(ctx)
}

func (d *dispatch) toNodeIfUp(ctx context.Context, node string) error {
	if err := errors.Join(d.leaseBucket.Refresh(ctx), d.catchUp(ctx)); err != nil {
		return err
	}
	if p := d.peer(node); p != nil {
		return d.there(ctx, p)
	}
	return d.here(ctx)
}

func (d *dispatch) create(ctx context.Context, args wire.WorkspaceCreate) error {
	if args.From != "" {
		return d.toWorkspace(ctx, args.From, d.globalIn, nil)
	}
	if _, err := d.usableSnapshot(ctx, args.Snapshot); err != nil {
		return err
	}
	var nodes []string
	if !d.Placed && args.Dir == "" && len(args.Mounts) == 0 { // those are paths of the node that was called
		nodes = d.nodesFor(args.Snapshot, args.Image, image.IsInRegistry(args.Image))
	}
	if len(nodes) > 0 {
		d.notePlaced(nodes[0])
	}
	return d.toNodes(ctx, nodes, func(ctx context.Context) error {
		if err := d.fetchSnapshotFor(ctx, args.Snapshot); err != nil {
			return err
		}
		if old, err := d.Hub.Workspace(args.Name); err == nil && d.checkOwner(old.ID, d.workspaces.Get(old.ID)) != nil {
			d.warn("removing an old copy", d.settleWorkspace(ctx, old.ID), "workspace", old.ID)
		}
		return d.here(ctx)
	})
}

// toSnapshot prefers a node that has the snapshot.
func (d *dispatch) toSnapshot(ctx context.Context, ref string) error {
	entry, err := d.usableSnapshot(ctx, ref)
	if err != nil {
		return err
	}
	if entry == nil {
		return d.here(ctx)
	}
	nodes := entry.Copies
	if d.localSnapshot(entry.Described.ID) != "" {
		nodes = nil
	}
	return d.toNodes(ctx, nodes, func(ctx context.Context) error {
		if d.Tool == "snapshot_delete" && d.localSnapshot(entry.Described.ID) == "" {
			return d.answerWith(wire.None{}, d.DeleteSnapshot(ctx, entry.Described.ID))
		}
		if err := d.fetchSnapshot(ctx, ref); err != nil {
			return err
		}
		return d.here(ctx)
	})
}

func (d *dispatch) answerWith(result any, err error) error {
	if err == nil {
		d.answer = d.call.Elsewhere(wire.Answer{Result: result}, call.Ending{})
	}
	return err
}

// deleteAbandoned deletes a workspace whose node is down. That removes its copy when it returns.
func (d *dispatch) deleteAbandoned(ctx context.Context, id string, entry *workspaceEntry) error {
	switch {
	case !entry.exists():
		return errChanged
	case entry.Described.Name == hub.DefaultWorkspace:
		return hub.ErrDefaultStays
	}
	if err := d.markDeleted(ctx, id, entry.Node); err != nil {
		return err
	}
	d.warn("revoking tokens", d.Hub.Tokens.RevokeAll(id), "workspace", id)
	d.Hub.Feed.Publish(wire.Activity{Kind: "workspace", State: "deleted", Workspace: id, Call: wire.Call{Summary: entry.Described.Name}})
	d.log.Info("a workspace is deleted while its node is down", "workspace", id, "node", entry.Node)
	return d.answerWith(wire.None{}, nil)
}

// recover goes to the owner if that is up, since only it knows whether it has lost its copy.
func (d *dispatch) recover(ctx context.Context, ref string) error {
	_, entry, err := d.find(ctx, ref, true)
	if err != nil {
		return err
	}
	return d.toNodes(ctx, append([]string{entry.Node}, d.rank(d.hasImageID(entry.ImageID), "")...), d.here)
}
