package workspace

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/hub/volume"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
	"sandhub/session/wire"
)

// A restore first writes all new files to a staging directory, while the tree is paused. It happens at the moment
// that its plan appears in the tree's directory. What follows needs no free space, and any later start finishes it.
const (
	stagingName = "restore"
	planName    = "restore.plan"
	// The plan gets this name once the files are in place.
	appliedName = "restore.applied"
)

// restorePlan is stored with encoding/gob.
type restorePlan struct {
	Changes  []layer.Changes
	Layers   treeLayers
	Contents store.Contents
}

// replacement is the reason for a stop after which the tree's files and state are others. Nothing may run during it.
type replacement struct{ error }

func (r replacement) Unwrap() error { return r.error }

var errRestored = replacement{wire.Unavailable.Errorf("a snapshot was restored during this call, which ended it")}

// Restore puts a tree back to a snapshot, which the caller must be using. On a host directory it first takes
// a snapshot of what is there, and returns the id of that. If it returns an error, the tree is as it was.
func (w *Workspace) Restore(ctx context.Context, tree *Tree, taken *snapshot.Snapshot) (replaced string, err error) {
	if taken.System.ImageID != w.system.ImageID {
		return "", wire.Conflict.Errorf("the snapshot is of another system than this workspace has; branch from it with workspace_create instead")
	}
	defer w.machine.keepAwake()()
	if err := w.lockToChange(ctx); err != nil {
		return "", err
	}
	defer w.unlock()
	in, err := w.startForRestore(ctx, tree)
	if err != nil {
		return "", err
	}
	if in != nil && w.machine.current() != paused {
		defer w.takeBackRoomForSaves()
		defer in.Resume()
	}
	var before *snapshot.Snapshot
	switch {
	case tree.layout.Borrowed:
		before, err = w.snapshotAndHold(ctx, tree, in, "", w.roomForReplaced)
		if err != nil && wire.ErrorOf(err).Code == wire.Limit {
			err = wire.Limit.Errorf("a restore on a dir first takes a snapshot of what it replaces, but %s", wire.ErrorOf(err).Message)
		}
	case in != nil:
		err = holdStill(tree, in)
	}
	if err != nil {
		return "", err
	}
	err = w.commitRestore(ctx, tree, in, taken)
	if before != nil {
		replaced = before.ID
		if err != nil {
			w.services.Warn("deleting a snapshot", w.services.Snapshots.Delete(before))
		}
		w.services.ReleaseSnapshot(before.ID)
	}
	if err != nil {
		return "", err
	}
	w.stopTree(tree, errRestored)
	w.services.Warn("finishing a restore", w.finishRestore(tree)) // the next start tries again, and reports it
	w.Feed.Publish(wire.Activity{Kind: "snapshot", State: "restored", Call: wire.Call{Tree: tree.Name, Summary: taken.ID}})
	return replaced, nil
}

// StartProcessesOf wakes a tree that has just become equal to a snapshot, if that has processes.
func (w *Workspace) StartProcessesOf(ctx context.Context, tree *Tree, taken *snapshot.Snapshot) {
	if len(taken.Processes) > 0 {
		w.wakeAll(ctx, tree)
	}
}

func (w *Workspace) wakeAll(ctx context.Context, tree *Tree) {
	if lease, err := w.Use(ctx, tree, WakeAll); err == nil { // otherwise the next call starts them
		lease.Release()
	}
}

// startForRestore returns nil for a tree that needs no sandbox for that. A start finishes an interrupted
// edit, which would otherwise be undone over the restored files. It needs the lock.
func (w *Workspace) startForRestore(ctx context.Context, tree *Tree) (*instance, error) {
	if _, gone := tree.status(); gone != nil {
		return nil, gone
	}
	if tree.layout.Borrowed {
		in, err := w.wakeLocked(ctx, tree, WakePaused)
		if err != nil {
			return nil, err
		}
		return in, in.refreshGit(ctx)
	}
	if in, _ := tree.status(); in != nil {
		return w.startTree(ctx, tree)
	}
	if err := w.finishRestore(tree); err != nil {
		return nil, err
	}
	spec, err := w.specOf(tree)
	if err != nil {
		return nil, err
	}
	if files.HasJournal(spec.State) {
		return w.startTree(ctx, tree)
	}
	spec.Lower = nil // they are all replaced, even one that cannot be mounted
	return nil, volume.ExplainFull(spec.Prepare())
}

// commitRestore needs the lock. in is nil or paused.
func (w *Workspace) commitRestore(ctx context.Context, tree *Tree, in *instance, taken *snapshot.Snapshot) error {
	dir := w.services.Data.Tree(w.ID, tree.Name)
	w.discardStaging(tree)
	w.disk.mayCountStaging = true
	plan, err := w.stage(ctx, tree, in, taken)
	var encoded bytes.Buffer
	if err == nil {
		err = gob.NewEncoder(&encoded).Encode(plan)
	}
	staged := filepath.Join(dir, stagingName, planName)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(staged), 0o700), os.WriteFile(staged, encoded.Bytes(), 0o600))
	}
	if err == nil {
		err = os.Rename(staged, filepath.Join(dir, planName))
	}
	if err != nil {
		w.discardStaging(tree)
		return volume.ExplainFull(err)
	}
	w.services.use(plan.Layers)
	tree.restoring = plan
	return nil
}

// stage changes a plain directory where it differs, and replaces an overlay whole.
func (w *Workspace) stage(ctx context.Context, tree *Tree, in *instance, taken *snapshot.Snapshot) (*restorePlan, error) {
	s := w.services
	spec, err := w.specOf(tree)
	if err != nil {
		return nil, err
	}
	plan := &restorePlan{Layers: treeLayers{Lower: maps.Clone(tree.layers().Lower), Origin: taken.ID, Since: time.Now()}}
	staging := w.dirOf(tree, spec, stagingName).Path
	swaps := layer.Changes{Dir: layer.Dir{Path: filepath.Dir(staging)}, Staging: staging}
	var fresh []string
	for _, name := range mountedParts {
		switch {
		case tree.isOverlay(name):
			fresh = append(fresh, name)
			delete(plan.Layers.Lower, name)
			swaps.Steps = append(swaps.Steps, layer.Step{Path: name, Staged: name}, layer.Step{Path: sandbox.OverlayRecords(name)})
		case name != systemPart:
			changes, err := s.Layers.Stage(ctx, w.stageOf(tree, in, w.dirOf(tree, spec, name), taken.Parts[name], filepath.Join(staging, name)))
			if err != nil {
				return nil, err
			}
			plan.Changes = append(plan.Changes, changes)
		}
	}
	for _, save := range savesOf(taken) {
		name := filepath.Join(statePart, save)
		swaps.Steps = append(swaps.Steps, layer.Step{Path: name, Staged: name})
	}
	targets := s.targets(sourceOf(taken), staging, append(fresh, statePart), &plan.Layers)
	for i := range targets {
		targets[i].User = w.dirOf(tree, spec, statePart).User
	}
	if err := s.Layers.Checkout(ctx, layer.Checkout{Targets: targets}); err != nil {
		return nil, err
	}
	plan.Changes = append(plan.Changes, swaps)
	plan.Contents = contentsOf(taken, plan.Layers, taken.Workspace == w.ID && taken.Tree == tree.Name, tree.Name == MainTree)
	return plan, nil
}

func (w *Workspace) stageOf(tree *Tree, in *instance, dir layer.Dir, want layer.Stored, staging string) layer.Stage {
	stage := layer.Stage{Dir: dir, Want: want, Staging: staging}
	if dir.Borrowed {
		stage.Staging = w.hostStaging(tree)
	}
	if dir.Borrowed && in.guard != nil {
		stage.Keep = in.guard.Protected()
	}
	return stage
}

// hostStaging is on the same file system as the host's directory. It is "" for another tree.
func (w *Workspace) hostStaging(tree *Tree) string {
	if !tree.layout.Borrowed {
		return ""
	}
	return filepath.Join(w.HostDir, files.ScratchPrefix+"restore-"+w.ID)
}

// discardStaging frees the tree's own staging directory in the background, since that can hold a whole tree.
func (w *Workspace) discardStaging(tree *Tree) {
	s := w.services
	if host := w.hostStaging(tree); host != "" && checkHostPath("dir", w.HostDir, s.Data.HostDir) == nil {
		s.Data.Discard(host)
	}
	staging := filepath.Join(s.Data.Tree(w.ID, tree.Name), stagingName)
	trash := s.Data.NewScratchPath()
	switch err := os.Rename(staging, trash); {
	case err == nil && !s.Data.Space().Low():
		s.Tasks.Go(func() { s.Data.Discard(trash) })
	case !errors.Is(err, fs.ErrNotExist):
		s.Data.Discard(trash)
		s.Data.Discard(staging)
	}
}

// finishRestore does nothing unless a restore is unfinished. The tree must have no instance. It needs the lock.
func (w *Workspace) finishRestore(tree *Tree) error {
	plan := tree.restoring
	if plan == nil {
		return nil
	}
	s := w.services
	dir := s.Data.Tree(w.ID, tree.Name)
	if _, err := os.Lstat(filepath.Join(dir, planName)); err == nil {
		for _, changes := range plan.Changes {
			if err := s.Layers.Apply(changes); err != nil {
				return wire.Unavailable.Errorf("a restore cannot be finished: %v", err)
			}
		}
		if err := os.Rename(filepath.Join(dir, planName), filepath.Join(dir, appliedName)); err != nil {
			return err
		}
	}
	w.discardStaging(tree)
	if err := s.Store.SetContents(w.ID, tree.Name, plan.Contents); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(dir, appliedName)); err != nil {
		return err
	}
	s.release(tree.layers())
	tree.change(func() { tree.lower.Store(&plan.Layers) })
	tree.restoring = nil
	return w.takeContents(tree, plan.Contents)
}

// resumeRestore deals with what an earlier hub has left of a restore.
func (w *Workspace) resumeRestore(tree *Tree) error {
	for _, name := range []string{planName, appliedName} {
		encoded, err := os.ReadFile(filepath.Join(w.services.Data.Tree(w.ID, tree.Name), name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		plan := &restorePlan{}
		if err := errors.Join(err, gob.NewDecoder(bytes.NewReader(encoded)).Decode(plan)); err != nil {
			return err
		}
		w.services.use(plan.Layers)
		tree.restoring = plan
		return w.finishRestore(tree)
	}
	w.discardStaging(tree)
	return nil
}
