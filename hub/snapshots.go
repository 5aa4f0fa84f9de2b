package hub

import (
	"context"
	"time"

	"sandhub/hub/volume/image"
	"sandhub/hub/volume/snapshot"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// TakeSnapshot is Workspace.Snapshot, and in a cluster also shares the snapshot.
func (h *Hub) TakeSnapshot(ctx context.Context, w *workspace.Workspace, tree *workspace.Tree, name string) (*snapshot.Snapshot, error) {
	taken, err := w.Snapshot(ctx, tree, name)
	if err != nil || h.cluster == nil {
		return taken, err
	}
	if err := h.cluster.ShareSnapshot(ctx, taken); err != nil {
		h.services.Warn("deleting a snapshot that could not be shared", h.DeleteSnapshot(context.WithoutCancel(ctx), taken))
		return nil, err
	}
	return taken, nil
}

// Restore is Workspace.Restore. It also starts the snapshot's processes, and in a cluster shares the snapshot of what was replaced.
func (h *Hub) Restore(ctx context.Context, w *workspace.Workspace, tree *workspace.Tree, taken *snapshot.Snapshot) (replaced string, err error) {
	replaced, err = w.Restore(ctx, tree, taken)
	if err != nil {
		return "", err
	}
	w.StartProcessesOf(ctx, tree, taken)
	if h.cluster == nil || replaced == "" {
		return replaced, nil
	}
	if before, err := h.UseSnapshot(replaced); err == nil {
		defer h.ReleaseSnapshot(before)
		h.services.Warn("sharing a snapshot", h.cluster.ShareSnapshot(ctx, before)) // the cluster tries again
	}
	return replaced, nil
}

// UseSnapshot finds a snapshot by its id or its name. Its files stay until ReleaseSnapshot is called.
func (h *Hub) UseSnapshot(ref string) (*snapshot.Snapshot, error) {
	return h.services.Snapshots.Find(ref)
}

// ReleaseSnapshot ends a use of a snapshot.
func (h *Hub) ReleaseSnapshot(taken *snapshot.Snapshot) { h.services.ReleaseSnapshot(taken.ID) }

// Snapshots describes all snapshots, oldest first.
func (h *Hub) Snapshots() []wire.Snapshot {
	if h.cluster != nil {
		return h.cluster.Snapshots()
	}
	list := []wire.Snapshot{}
	for _, listed := range h.services.Snapshots.List() {
		list = append(list, h.DescribeSnapshot(&listed))
	}
	return list
}

// DescribeSnapshot returns a snapshot as snapshot_list shows it.
func (h *Hub) DescribeSnapshot(taken *snapshot.Snapshot) wire.Snapshot {
	return wire.Snapshot{
		ID: taken.ID, Name: taken.Name, Workspace: taken.Workspace, Tree: taken.Tree, Image: taken.System.Image,
		CreatedAt: taken.CreatedAt.UTC().Truncate(time.Millisecond), Size: taken.Size, Added: taken.Added,
		Lost: append([]string{}, taken.Lost...), Warm: h.services.Snapshots.Warm(taken), Ready: h.pools.ready(taken.ID),
	}
}

// KeepWarm sets the size of a snapshot's pool, which fills in the background.
func (h *Hub) KeepWarm(ctx context.Context, taken *snapshot.Snapshot, warm int) error {
	if h.cluster != nil {
		if err := h.cluster.SetWarm(ctx, taken.ID, warm); err != nil {
			return err
		}
	}
	return h.KeepWarmHere(taken, warm)
}

// KeepWarmHere is KeepWarm for this hub alone.
func (h *Hub) KeepWarmHere(taken *snapshot.Snapshot, warm int) error {
	if err := h.services.Snapshots.SetWarm(taken, warm); err != nil {
		return err
	}
	h.trimPool(taken)
	h.pools.askForRefill()
	return nil
}

// DeleteSnapshot deletes a snapshot that the caller uses, and ends that use. Its branches keep the files that they need.
func (h *Hub) DeleteSnapshot(ctx context.Context, taken *snapshot.Snapshot) error {
	if h.cluster == nil {
		return h.DeleteSnapshotHere(taken)
	}
	h.ReleaseSnapshot(taken)
	return h.cluster.DeleteSnapshot(ctx, taken.ID)
}

// DeleteSnapshotHere is DeleteSnapshot for this hub alone.
func (h *Hub) DeleteSnapshotHere(taken *snapshot.Snapshot) error {
	err := h.services.Snapshots.Delete(taken)
	h.trimPool(taken)
	h.services.Snapshots.Release(taken.ID)
	h.services.CollectSnapshots()
	return err
}

// PullImage gets an image from its source, unless the hub has that very image.
func (h *Hub) PullImage(ctx context.Context, reference string, progress func(wire.Progress)) (wire.Image, error) {
	if err := h.services.CheckImagesWork(); err != nil {
		return wire.Image{}, err
	}
	_, described, err := h.services.Images.Get(ctx, image.Request{Reference: reference, Refresh: true, Progress: progress})
	return described, err
}

// Images describes all images.
func (h *Hub) Images() []wire.Image { return h.services.Images.List() }

// HasImage reports whether an image has been pulled under a reference.
func (h *Hub) HasImage(reference string) bool { return h.services.Images.Has(reference) }

// DeleteImage deletes an image that no workspace and no snapshot has.
func (h *Hub) DeleteImage(reference string) error {
	h.services.CollectSnapshots() // a deleted one may still hold it
	return h.services.Images.Delete(reference)
}

// ImageProblem says why this hub cannot run images, or is nil.
func (h *Hub) ImageProblem() error { return h.services.Launcher.ImageProblem() }

// OverlaysFiles reports whether a branch shares its files with its snapshot, even on a file system with no reflinks.
func (h *Hub) OverlaysFiles() bool { return h.services.Launcher.OverlaysFiles() }
