package tool

import (
	"cmp"
	"context"
	"slices"

	"sandhub/hub/volume/snapshot"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func snapshotTools() []*call.Tool {
	return []*call.Tool{
		call.Define("snapshot_create", call.Passive, createSnapshot, "Saves a tree as it is now: its files, home, /tmp and system, the variables of its kernels, and its restartable processes. The tree goes on as it was."),
		call.Define("snapshot_restore", call.Passive, restoreSnapshot, "Puts a tree back to a snapshot, and ends all that runs in it. On a dir it first takes a snapshot of what it replaces, and leaves .git alone."),
		call.Define("snapshot_list", call.Global|call.Reads, listSnapshots, "Lists the snapshots that the token may use, oldest first."),
		call.Define("snapshot_update", call.Global|call.Admin, updateSnapshot, "Sets how many branches of a snapshot are kept ready for workspace_create."),
		call.Define("snapshot_delete", call.Global|call.FreesSpace, deleteSnapshot, "Deletes a snapshot. Its branches keep their files."),
	}
}

func imageTools() []*call.Tool {
	return []*call.Tool{
		call.Define("image_pull", call.Global|call.Admin, pullImage, "Gets the latest version of an image, and sends progress events. Workspaces keep the version that they were made on."),
		call.Define("image_list", call.Global|call.Admin|call.Reads, listImages, "Lists the images that the hub has."),
		call.Define("image_delete", call.Global|call.Admin|call.FreesSpace, deleteImage, "Deletes an image that no workspace and no snapshot has."),
	}
}

// useSnapshot does not tell a scoped token which other snapshots exist. The caller must release the result.
func useSnapshot(c *call.Call, ref string) (*snapshot.Snapshot, error) {
	taken, err := c.Router.Hub.UseSnapshot(ref)
	if err == nil && !c.Grant.MayUseSnapshot(taken.Workspace, taken.Name) {
		c.Router.Hub.ReleaseSnapshot(taken)
		return nil, snapshot.NotFound(ref)
	}
	return taken, err
}

func createSnapshot(ctx context.Context, c *call.Call, args wire.SnapshotCreate) (wire.Snapshot, error) {
	if !c.Grant.MayUseSnapshot(c.Workspace.ID, args.Name) {
		return wire.Snapshot{}, wire.Forbidden.Errorf("a snapshot's name needs the admin token; leave name out, and use the id")
	}
	taken, err := c.Router.Hub.TakeSnapshot(ctx, c.Workspace, c.Tree, args.Name)
	if err != nil {
		return wire.Snapshot{}, err
	}
	defer c.Router.Hub.ReleaseSnapshot(taken)
	c.Record.Summary = cmp.Or(taken.Name, taken.ID)
	return c.Router.Hub.DescribeSnapshot(taken), nil
}

func restoreSnapshot(ctx context.Context, c *call.Call, args wire.SnapshotRestore) (restored wire.Restored, _ error) {
	taken, err := useSnapshot(c, args.Snapshot)
	if err != nil {
		return restored, err
	}
	defer c.Router.Hub.ReleaseSnapshot(taken)
	restored.Replaced, err = c.Router.Hub.Restore(ctx, c.Workspace, c.Tree, taken)
	return restored, err
}

func listSnapshots(_ context.Context, c *call.Call, args wire.SnapshotList) (wire.Snapshots, error) {
	only := args.Workspace // the id of a deleted workspace still finds its snapshots
	if id, _, found := c.Router.Hub.Identify(only); found {
		only = id
	}
	list := slices.DeleteFunc(c.Router.Hub.Snapshots(), func(s wire.Snapshot) bool {
		return !c.Grant.MayUseSnapshot(s.Workspace, s.Name) || only != "" && s.Workspace != only
	})
	return wire.Snapshots{Snapshots: list}, nil
}

func updateSnapshot(ctx context.Context, c *call.Call, args wire.SnapshotUpdate) (wire.Snapshot, error) {
	taken, err := useSnapshot(c, args.Snapshot)
	if err != nil {
		return wire.Snapshot{}, err
	}
	defer c.Router.Hub.ReleaseSnapshot(taken)
	err = c.Router.Hub.KeepWarm(ctx, taken, args.Warm)
	return c.Router.Hub.DescribeSnapshot(taken), err
}

func deleteSnapshot(ctx context.Context, c *call.Call, args wire.SnapshotRef) (wire.None, error) {
	taken, err := useSnapshot(c, args.Snapshot)
	if err != nil {
		return wire.None{}, err
	}
	c.Workspace, _ = c.Router.Hub.Workspace(taken.Workspace) // for the history, if it still exists
	return wire.None{}, c.Router.Hub.DeleteSnapshot(ctx, taken)
}

// progressOf sends a pull's progress to the caller.
func progressOf(ctx context.Context, c *call.Call) func(wire.Progress) {
	return func(progress wire.Progress) { _ = c.Emit(ctx, progress) } // it fails only when the call ends
}

func pullImage(ctx context.Context, c *call.Call, args wire.ImageRef) (wire.Image, error) {
	return c.Router.Hub.PullImage(ctx, args.Image, progressOf(ctx, c))
}

func listImages(_ context.Context, c *call.Call, _ wire.None) (wire.Images, error) {
	return wire.Images{Images: c.Router.Hub.Images()}, nil
}

func deleteImage(_ context.Context, c *call.Call, args wire.ImageRef) (wire.None, error) {
	return wire.None{}, c.Router.Hub.DeleteImage(args.Image)
}
