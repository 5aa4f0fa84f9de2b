package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"sandhub/hub/sandbox"
	"sandhub/hub/volume"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// Snapshot takes a snapshot of a tree, which goes on as it was. The caller uses the snapshot, and must release it.
func (w *Workspace) Snapshot(ctx context.Context, tree *Tree, name string) (*snapshot.Snapshot, error) {
	defer w.machine.keepAwake()()
	if err := w.lockToChange(ctx); err != nil { // a stop or a delete waits for the snapshot
		return nil, err
	}
	defer w.unlock()
	in, err := w.wakeLocked(ctx, tree, WakePaused)
	if err != nil {
		return nil, err
	}
	defer w.takeBackRoomForSaves()
	defer in.Resume()
	return w.snapshotAndHold(ctx, tree, in, name, w.roomForSnapshot)
}

// snapshotAndHold leaves the instance paused, unless it fails early. It needs the lock. The caller must call takeBackRoomForSaves.
func (w *Workspace) snapshotAndHold(ctx context.Context, tree *Tree, in *instance, name string, roomFor snapshotRoom) (_ *snapshot.Snapshot, err error) {
	snapshots := w.services.Snapshots
	taken, err := snapshots.Begin(w.ID, tree.Name, name, false)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			snapshots.Abandon(taken)
		}
	}()
	room, _ := roomFor()
	w.disk.mayCountStaging = true
	kernels, release, err := tree.Kernels.Capture(ctx, max(room, 1), w.lendRoomForSaves)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := holdStill(tree, in); err != nil {
		return nil, err
	}
	if err := w.describeContents(taken, tree, kernels); err != nil {
		return nil, err
	}
	if err := w.capture(ctx, taken, tree, allParts, roomFor); err != nil {
		return nil, err
	}
	if err := snapshots.Commit(taken, false); err != nil {
		return nil, err
	}
	w.Feed.Publish(wire.Activity{Kind: "snapshot", State: "saved", Call: wire.Call{Tree: tree.Name, Summary: taken.ID}})
	return taken, nil
}

// holdStill pauses an instance. Whatever it returns, the caller must see to it that the instance resumes or stops.
func holdStill(tree *Tree, in *instance) error {
	if !in.Pause().Still {
		return wire.Conflict.Errorf("the tree %q could not be paused; try again, or stop the workspace first with workspace_stop", tree.Name)
	}
	return nil
}

// snapshotRoom returns how much a new snapshot may add, and the error for one that needs more.
type snapshotRoom func() (int64, *wire.Error)

// roomForReplaced lets one snapshot go past disk_mb, since a tree that has outgrown that needs its undo the most.
func (w *Workspace) roomForReplaced() (int64, *wire.Error) {
	if room, full := w.roomForSnapshot(); room < 0 {
		return room, full
	}
	return w.services.Data.Space().Room(), volume.ErrFull
}

func (w *Workspace) roomForSnapshot() (int64, *wire.Error) {
	room := w.services.Data.Space().Room()
	limitMB := *w.limits().DiskMB
	if own := limitMB<<20 - w.services.Snapshots.Bytes(w.ID); limitMB > 0 && own < room {
		return own, wire.Limit.Errorf("the workspace's snapshots would take more than its disk_mb of %d; delete some with snapshot_delete, or raise the limit with workspace_update", limitMB)
	}
	return room, volume.ErrFull
}

func (w *Workspace) describeContents(taken *snapshot.Snapshot, tree *Tree, kernels []kernel.Captured) error {
	taken.System = w.system
	if w.HostDir != "" && w.services.Launcher.Promises(sandbox.PrivateTemp) { // kernels and virtual environments hold that path
		taken.System.Workdir = tree.View.Files
	}
	own := w.Settings() // a snapshot never changes, so a secret in it could not be withdrawn
	taken.Settings = json.RawMessage(encodeSettings(Settings{Env: own.Env, IdleTimeoutMS: own.IdleTimeoutMS, Network: own.Network, NetworkFilter: own.NetworkFilter, Limits: own.Limits}))
	taken.Skills = w.Skills.List()
	for _, k := range kernels {
		stored := snapshot.Kernel{Name: k.Name, Language: k.Language}
		if k.Save != nil {
			stored.Save = k.Save.Name
			stored.Count = k.Save.Count
			stored.Lost = k.Save.Lost
		}
		taken.Kernels = append(taken.Kernels, stored)
		taken.Lost = append(taken.Lost, lostOf(k)...)
	}
	rows, err := w.Processes.Restartable(tree.Name)
	for _, row := range rows {
		taken.Processes = append(taken.Processes, snapshot.Process{Number: row.Number, Command: json.RawMessage(row.Command)})
	}
	return err
}

func lostOf(k kernel.Captured) (lost []string) {
	switch {
	case k.Why != "":
		return []string{fmt.Sprintf("the kernel %s, since %s", k.Name, k.Why)}
	case k.Save == nil:
		return nil
	case k.Name == kernel.Python:
		return k.Save.Lost
	}
	for _, name := range k.Save.Lost {
		lost = append(lost, k.Name+": "+name)
	}
	return lost
}

// capture stores some parts of a tree that is paused.
func (w *Workspace) capture(ctx context.Context, taken *snapshot.Snapshot, tree *Tree, names []string, roomFor snapshotRoom) error {
	spec, err := w.specOf(tree)
	if err != nil {
		return err
	}
	previous, err := w.previousVersion(ctx, tree)
	if err != nil {
		return err
	}
	defer w.services.ReleaseSnapshot(previous.snapshot)
	request := layer.Capture{Layers: taken.Layers(), Index: taken.Index()}
	request.Room, request.Full = roomFor()
	copyOnly := !w.services.Launcher.OverlaysFiles()
	for _, name := range names {
		part := layer.Source{Dir: w.dirOf(tree, spec, name), Name: name, Previous: previous.parts[name], IsSystem: name == systemPart}
		part.CopyOnly = copyOnly && !part.IsSystem
		if !part.Borrowed {
			part.Lower = tree.layers().Lower[name].Stored
		}
		if len(part.Previous.Stack) == 0 {
			part.Previous = part.Lower
		}
		if name == statePart {
			part.CopyOnly = true
			part.Only = savesOf(taken)
		}
		if (name != statePart || part.Only != nil) && (name != systemPart || w.image != nil) {
			request.Sources = append(request.Sources, part)
		}
	}
	captured, err := w.services.Layers.Capture(ctx, request)
	taken.Parts = captured.Parts
	taken.Size = captured.Size
	taken.Added = captured.Added
	return err
}

func savesOf(taken *snapshot.Snapshot) (names []string) {
	for _, k := range taken.Kernels {
		if k.Save != "" {
			names = append(names, k.Save)
		}
	}
	return names
}

// dirOf returns the directory of one part of a tree.
func (w *Workspace) dirOf(tree *Tree, spec sandbox.Spec, name string) layer.Dir {
	dir := layer.Dir{Path: filepath.Join("workspaces", w.ID, "trees", tree.Name, name)}
	if name == filesPart && spec.Borrowed {
		dir = layer.Dir{Path: spec.Files, Borrowed: true}
	}
	if spec.User != sandbox.Self() {
		dir.User = &spec.User
	}
	return dir
}

// previousVersion returns what the tree is most likely to share files with. The caller must release its snapshot.
func (w *Workspace) previousVersion(ctx context.Context, tree *Tree) (source, error) {
	s := w.services
	layers := tree.layers()
	latest := s.Snapshots.UseLatestOf(w.ID, tree.Name)
	if latest == nil || latest.CreatedAt.Before(layers.Since) {
		if origin, err := s.Snapshots.Find(layers.Origin); err == nil {
			if latest != nil {
				s.ReleaseSnapshot(latest.ID)
			}
			return sourceOf(origin), nil
		}
	}
	switch {
	case latest != nil:
		return sourceOf(latest), nil
	case w.image == nil:
		return source{}, nil
	}
	from, err := sourceIn(ctx, w.image, tree.View, tree.layout.Borrowed)
	maps.DeleteFunc(from.parts, func(name string, _ layer.Stored) bool { return len(layers.Lower[name].Stack) > 0 })
	return from, err
}

// captureOverlays takes a snapshot, which no client knows, of those of some parts that are overlays. It returns nil if none
// is. The tree must be paused. The caller must release the snapshot.
func (w *Workspace) captureOverlays(ctx context.Context, tree *Tree, names ...string) (*snapshot.Snapshot, error) {
	names = slices.DeleteFunc(names, func(name string) bool { return !tree.isOverlay(name) })
	if len(names) == 0 {
		return nil, nil
	}
	snapshots := w.services.Snapshots
	taken, err := snapshots.Begin(w.ID, tree.Name, "", true)
	if err != nil {
		return nil, err
	}
	taken.System = w.system
	err = w.capture(ctx, taken, tree, names, w.roomForSnapshot)
	if err == nil {
		err = snapshots.Commit(taken, true)
	}
	if err != nil {
		snapshots.Abandon(taken)
		return nil, err
	}
	return taken, nil
}
