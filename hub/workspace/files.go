package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"sandhub/hub/files"
	"sandhub/hub/gitguard"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

func runFiles(ctx context.Context, box *sandbox.Sandbox, call files.Call) error {
	conn, err := box.Files()
	if err != nil {
		return err
	}
	if call.Result == nil {
		call.Result = &struct{}{}
	}
	return call.Run(ctx, conn)
}

// CopyFiles copies files of a tree, as they are at one moment. With the home, the copy gets the system too.
// The tree is paused meanwhile.
func (w *Workspace) CopyFiles(ctx context.Context, tree *Tree, args files.CopyArguments) (*Seed, error) {
	defer w.machine.keepAwake()()
	if err := w.lockToChange(ctx); err != nil { // a stop or a delete waits for the copy
		return nil, err
	}
	defer w.unlock()
	in, err := w.startTree(ctx, tree) // this also makes the source's directories, and finishes an interrupted edit
	if err != nil {
		return nil, err
	}
	if w.machine.current() != paused {
		defer in.Resume()
	}
	if err := holdStill(tree, in); err != nil {
		return nil, err
	}
	seed := &Seed{services: w.services, dir: w.services.Data.NewScratchPath()}
	if err := w.copyPaused(ctx, tree, seed, args); err != nil {
		seed.Discard()
		return nil, err
	}
	return seed, nil
}

// copyPaused reads an overlay through a snapshot of it, since it can be mounted only once.
func (w *Workspace) copyPaused(ctx context.Context, tree *Tree, seed *Seed, args files.CopyArguments) error {
	s := w.services
	spec, err := w.specOf(tree)
	if err != nil {
		return err
	}
	args.Verify = spec.Borrowed
	names := []string{filesPart, homePart}
	if args.Home {
		names = append(names, systemPart)
	}
	overlays, err := w.captureOverlays(ctx, tree, names...)
	if err != nil {
		return err
	}
	var from source
	if overlays != nil {
		defer s.ReleaseSnapshot(overlays.ID)
		from = sourceOf(overlays)
	}
	second, err := s.newSeed(ctx, from, filesPart, homePart)
	if err != nil {
		return err
	}
	defer second.Discard()
	if err := w.readThrough(second, tree, &spec); err != nil {
		return err
	}
	if err := s.copyInSandbox(ctx, spec, seed.dir, args); err != nil {
		return err
	}
	return seed.add(ctx, from, systemPart)
}

// readThrough replaces the overlays in a tree's spec with those of a seed. The system is then the bare image.
func (w *Workspace) readThrough(seed *Seed, tree *Tree, spec *sandbox.Spec) error {
	moved := sandbox.TreeAt(seed.dir, spec.User)
	hasOverlays := len(spec.Lower) > 0
	w.services.mountLayers(spec, seed.dir, seed.layers)
	if tree.isOverlay(filesPart) {
		spec.Files = moved.Files
	}
	if tree.isOverlay(homePart) {
		spec.Home = moved.Home
	}
	if w.image != nil {
		spec.System = moved.System
		spec.Lower[spec.System] = []string{w.services.Data.Path(w.image.Root().Stack[0])}
		moved.Image = spec.Image
	}
	if !hasOverlays {
		return nil
	}
	return moved.Prepare()
}

// copyInSandbox lets a sandbox of its own do the work. So the copy holds only what a command could
// read, and nothing that is running can reach it.
func (s *Services) copyInSandbox(ctx context.Context, source sandbox.Spec, root string, args files.CopyArguments) error {
	destination := sandbox.TreeAt(root, source.User)
	spec := destination
	spec.Home = source.Home
	spec.Files = source.Files
	spec.ShowAt = source.ShowAt
	spec.UserName = source.UserName
	spec.Lower = source.Lower
	spec.TemporaryOverlays = true
	spec.Image = source.Image
	spec.System = source.System
	if (spec.Image != nil || spec.UserName != "") && !s.Launcher.Backend().View(spec).HasOwnHome() {
		args.Home = false
	}
	spec.Borrowed = true
	if source.Borrowed { // the repository's index says which files git tracks
		spec.Git.Linked = s.linkedRepository(gitguard.Host{Dir: source.Files, User: source.User})
	}
	if err := spec.Prepare(); err != nil {
		return err
	}
	box, err := s.Launcher.Start(spec)
	if err != nil {
		return wire.Unavailable.Errorf("the sandbox that copies files cannot start: %v", err)
	}
	err = runFiles(ctx, box, files.Call{Operation: files.Copy, Arguments: args})
	box.Stop()
	if err != nil {
		return err
	}
	err = moveCopy(filepath.Join(spec.State, files.CopyName), destination.Files)
	if err == nil && args.Home {
		err = moveCopy(filepath.Join(spec.State, files.HomeCopyName), destination.Home)
	}
	return errors.Join(err, files.RemoveAll(spec.Temp), files.RemoveAll(spec.VarTemp)) // they hold only mount points
}

func moveCopy(made, destination string) error {
	if info, err := os.Lstat(made); err != nil || !info.IsDir() { // a command has replaced the source with a link
		return wire.Conflict.Errorf("the directory changed while it was copied; try again")
	}
	return errors.Join(os.Chmod(made, 0o755), os.Rename(made, destination))
}

// WithCopy calls use with a temporary copy of a directory of a tree, which no sandbox can reach.
func (w *Workspace) WithCopy(ctx context.Context, tree *Tree, path string, use func(dir string) error) error {
	copied, err := w.CopyFiles(ctx, tree, files.CopyArguments{Path: path})
	if err != nil {
		return err
	}
	defer copied.Discard()
	return use(sandbox.TreeAt(copied.dir, sandbox.User{}).Files)
}
