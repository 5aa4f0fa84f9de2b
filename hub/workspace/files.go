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

// CopyFiles copies files of a tree, as they are at one moment, into a new directory that is laid out as a
// tree. The tree is paused meanwhile. The caller must move or discard the directory.
func (w *Workspace) CopyFiles(ctx context.Context, tree *Tree, args files.CopyArguments) (string, error) {
	defer w.machine.keepAwake()()
	if err := w.lock(ctx); err != nil { // a stop or a delete waits for the copy
		return "", err
	}
	defer w.unlock()
	source, err := w.specOf(tree)
	if err != nil {
		return "", err
	}
	in, err := w.startTree(ctx, tree) // this also makes the source's directories, and finishes an interrupted edit
	if err != nil {
		return "", err
	}
	if w.machine.current() != paused {
		defer in.Resume()
	}
	if !in.Pause().Still {
		return "", wire.Conflict.Errorf("the tree %q could not be paused for the copy; try again, or stop the workspace first with workspace_stop", tree.Name)
	}
	root := w.services.Data.NewScratchPath()
	args.Verify = source.Borrowed
	if err := w.services.copyInSandbox(ctx, source, root, args); err != nil {
		w.services.Data.Discard(root)
		return "", err
	}
	return root, nil
}

// copyInSandbox lets a sandbox of its own do the work. So the copy holds only what a command could
// read, and nothing that is running can reach it.
func (s *Services) copyInSandbox(ctx context.Context, source sandbox.Spec, root string, args files.CopyArguments) error {
	destination := sandbox.TreeAt(root, source.User)
	spec := destination
	spec.Home = source.Home
	spec.Files = source.Files
	spec.ShowAt = source.ShowAt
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
	root, err := w.CopyFiles(ctx, tree, files.CopyArguments{Path: path})
	if err != nil {
		return err
	}
	defer w.services.Data.Discard(root)
	return use(sandbox.TreeAt(root, sandbox.User{}).Files)
}
