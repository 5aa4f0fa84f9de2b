package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sandhub/hub/volume/bundle"
	"sandhub/hub/volume/snapshot"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// lookUpSnapshot finds a snapshot in the mirror, by its id or its name, or returns nil.
func (n *Node) lookUpSnapshot(ref string) *snapshotEntry {
	if entry := n.snapshots.Get(ref); entry.exists() {
		return entry
	}
	if named := n.snapshotNames.Get(n.conn.Hash(ref)); named != nil {
		if entry := n.snapshots.Get(*named); entry.exists() && entry.Described.Name == ref {
			return entry
		}
	}
	return nil
}

// findSnapshot is lookUpSnapshot, but makes sure before it reports that there is none.
func (n *Node) findSnapshot(ctx context.Context, ref string) (*snapshotEntry, error) {
	if entry := n.lookUpSnapshot(ref); entry != nil {
		return entry, nil
	}
	if err := n.catchUp(ctx); err != nil {
		return nil, err
	}
	if entry := n.lookUpSnapshot(ref); entry != nil {
		return entry, nil
	}
	return nil, snapshot.NotFound(ref)
}

// Snapshots implements hub.Cluster.
func (n *Node) Snapshots() []wire.Snapshot {
	entries := slices.SortedFunc(maps.Values(n.snapshots.All()), func(a, b *snapshotEntry) int { return a.CreatedAt.Compare(b.CreatedAt) })
	leases := n.leases.All()
	delete(leases, n.name)
	list := []wire.Snapshot{}
	for _, entry := range entries {
		if !entry.exists() {
			continue
		}
		described := entry.Described
		described.Ready = n.Hub.Ready(described.ID)
		for _, other := range leases {
			described.Ready += other.Ready[described.ID]
		}
		list = append(list, described)
	}
	return list
}

// ShareSnapshot implements hub.Cluster.
func (n *Node) ShareSnapshot(ctx context.Context, taken *snapshot.Snapshot) error {
	defer n.settleLater(taken.ID)
	if err := cmp.Or(n.checkLease(), n.announceSnapshot(ctx, taken, taken.Name)); err != nil {
		return err
	}
	return n.settleSnapshot(ctx, taken.ID)
}

// announceSnapshot makes a snapshot's entry, and then claims a name for it, unless that is empty.
func (n *Node) announceSnapshot(ctx context.Context, taken *snapshot.Snapshot, name string) error {
	err := n.snapshots.Change(ctx, taken.ID, func(entry *snapshotEntry) (*snapshotEntry, error) {
		if entry == nil {
			entry = &snapshotEntry{Described: n.Hub.DescribeSnapshot(taken), CreatedAt: taken.CreatedAt, ImageID: taken.System.ImageID}
		}
		entry.Described.Name = name
		entry.Copies = with(entry.Copies, n.name)
		return entry, nil
	})
	if err != nil || name == "" {
		return err
	}
	return n.claimName(ctx, n.snapshotNames, name, taken.ID, func(other string) error {
		entry, _, err := n.snapshots.Read(ctx, other)
		if entry.exists() && entry.Described.Name == name {
			return snapshot.NameTaken(other, name)
		}
		return err
	})
}

// bringSnapshots announces those that the cluster does not know. They are stored in the background.
func (n *Node) bringSnapshots(ctx context.Context) error {
	catalog := n.Hub.Services().Snapshots
	for _, listed := range catalog.List() {
		known := n.lookUpSnapshot(cmp.Or(listed.Name, listed.ID))
		if entry := n.snapshots.Get(listed.ID); entry != nil && (entry.Deleted || entry == known) {
			continue
		}
		if err := n.bringSnapshot(ctx, listed.ID); err != nil {
			return err
		}
	}
	records, err := n.Hub.E2BSnapshots.All()
	for _, record := range records {
		err = cmp.Or(err, n.E2BSnapshots().Save(record))
		if err == nil {
			err = n.Hub.E2BSnapshots.Delete(record.ID)
		}
	}
	return err
}

func (n *Node) bringSnapshot(ctx context.Context, id string) error {
	catalog := n.Hub.Services().Snapshots
	taken, err := catalog.Find(id)
	if err != nil {
		return err
	}
	defer n.Hub.ReleaseSnapshot(taken)
	isLocal := func(name string) bool {
		return name != taken.Name && slices.ContainsFunc(catalog.List(), func(other snapshot.Snapshot) bool { return other.Name == name })
	}
	name, err := n.claimAnyName(taken.Name, isLocal, func(name string) error { return n.announceSnapshot(ctx, taken, name) })
	if err != nil || name == taken.Name {
		return err
	}
	n.log.Warn("a snapshot is renamed, since the cluster has another with its name", "snapshot", id, "was", taken.Name, "name", name)
	return catalog.Rename(taken, name)
}

// settleSnapshot stores the node's copy if the cluster lacks it, follows its Warm, and removes it once it has been deleted.
func (n *Node) settleSnapshot(ctx context.Context, id string) error {
	end, err := n.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer end()
	entry := n.snapshots.Get(id)
	if entry != nil && entry.Deleted {
		return n.dropSnapshot(ctx, id)
	}
	taken, missing := n.Hub.UseSnapshot(id)
	if missing != nil {
		return nil // the node has no copy
	}
	defer n.Hub.ReleaseSnapshot(taken)
	switch {
	case entry == nil && taken.Name == "":
		return n.announceSnapshot(ctx, taken, "")
	case entry == nil:
		return nil
	case entry.Bundle == nil:
		return n.storeSnapshot(ctx, taken)
	case entry.Described.Warm != n.Hub.Services().Snapshots.Warm(taken):
		return n.Hub.KeepWarmHere(taken, entry.Described.Warm)
	}
	return nil
}

func (n *Node) storeSnapshot(ctx context.Context, taken *snapshot.Snapshot) error {
	if err := n.shareImage(ctx, taken.System.ImageID, taken.ID); err != nil {
		return err
	}
	var origins []string
	if w, err := n.Hub.Workspace(taken.Workspace); err == nil {
		origins = w.Origins()
	}
	export := func(out *bundle.Writer) (bundle.Ref, error) { return n.Hub.Services().ExportSnapshot(ctx, out, taken) }
	return n.store(ctx, n.parentsOf(taken.Workspace, origins), export, func(ref bundle.Ref) error {
		return n.changeSnapshot(ctx, taken.ID, func(entry *snapshotEntry) { entry.Bundle = &ref })
	})
}

func (n *Node) changeSnapshot(ctx context.Context, id string, change func(*snapshotEntry)) error {
	return n.snapshots.Change(ctx, id, func(entry *snapshotEntry) (*snapshotEntry, error) {
		if !entry.exists() {
			return nil, snapshot.NotFound(id)
		}
		change(entry)
		return entry, nil
	})
}

// SetWarm implements hub.Cluster.
func (n *Node) SetWarm(ctx context.Context, id string, warm int) error {
	return n.changeSnapshot(ctx, id, func(entry *snapshotEntry) { entry.Described.Warm = warm })
}

// DeleteSnapshot implements hub.Cluster.
func (n *Node) DeleteSnapshot(ctx context.Context, id string) error {
	err := n.snapshots.Change(ctx, id, func(entry *snapshotEntry) (*snapshotEntry, error) {
		if entry == nil {
			return &snapshotEntry{Deleted: true, Copies: []string{n.name}}, nil
		}
		return &snapshotEntry{Deleted: true, Copies: with(entry.Copies, n.name)}, nil
	})
	if err != nil {
		return err
	}
	n.syncAll(ctx)
	return n.settleSnapshot(ctx, id)
}

// dropSnapshot needs the snapshot's turn.
func (n *Node) dropSnapshot(ctx context.Context, id string) error {
	if taken, err := n.Hub.UseSnapshot(id); err == nil {
		if err := n.Hub.DeleteSnapshotHere(taken); err != nil {
			return err
		}
	}
	return n.snapshots.Change(ctx, id, func(entry *snapshotEntry) (*snapshotEntry, error) {
		if entry == nil {
			return nil, shared.Keep
		}
		if entry.Copies = without(entry.Copies, n.name); len(entry.Copies) == 0 {
			return nil, nil
		}
		return entry, nil
	})
}

// fetchSnapshot makes sure that the hub has a snapshot, under its id and its name.
func (n *Node) fetchSnapshot(ctx context.Context, ref string) error {
	entry, err := n.findSnapshot(ctx, ref)
	if err != nil {
		return err
	}
	id, name := entry.Described.ID, entry.Described.Name
	if n.localSnapshot(id) != "" {
		return nil
	}
	if other := n.localSnapshot(name); other != "" { // it has been deleted
		if err := n.settleSnapshot(ctx, other); err != nil {
			return err
		}
	}
	end, err := n.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer end()
	switch {
	case n.localSnapshot(id) != "":
		return nil
	case entry.Bundle == nil:
		return wire.Unavailable.Errorf("the node %s has not finished storing the snapshot in the cluster; call again later", entry.Copies)
	}
	return n.unpackSnapshot(ctx, entry)
}

// localSnapshot returns the id of the hub's own snapshot with an id or a name, or "".
func (n *Node) localSnapshot(ref string) string {
	taken, err := n.Hub.UseSnapshot(ref)
	if err != nil {
		return ""
	}
	defer n.Hub.ReleaseSnapshot(taken)
	return taken.ID
}

func (n *Node) unpackSnapshot(ctx context.Context, entry *snapshotEntry) error {
	id := entry.Described.ID
	services := n.Hub.Services()
	err := n.changeSnapshot(ctx, id, func(entry *snapshotEntry) { entry.Copies = with(entry.Copies, n.name) })
	if err != nil {
		return err
	}
	in, err := n.open(ctx, *entry.Bundle)
	if err == nil {
		err = n.fetchImage(ctx, entry.ImageID, id)
	}
	if err == nil {
		err = services.ImportSnapshot(ctx, in, id, entry.Described.Name)
	}
	if err != nil {
		services.Images.Release(entry.ImageID, id)
	}
	return err
}
