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

// CopyFiles copies files of a tree into a new directory that is laid out as a tree. The caller must move or discard it.
func (w *Workspace) CopyFiles(ctx context.Context, tree *Tree, args files.CopyArguments) (string, error) {
	source, err := w.specOf(tree)
	if err != nil {
		return "", err
	}
	lease, err := w.Use(ctx, tree, false) // this also makes the source's directories, and finishes an interrupted edit
	if err != nil {
		return "", err
	}
	defer lease.Release()
	root := w.services.Data.NewScratchPath()
	err = w.services.copyInSandbox(ctx, source, root, args)
	// A delete renames the source before it removes any file, so a copy that has missed some ends after that.
	if _, gone := tree.status(); gone != nil {
		err = gone
	}
	if err != nil {
		w.services.Data.Discard(root)
		return "", err
	}
	return root, nil
}

// copyInSandbox lets a sandbox of its own do the work. So the copy holds only what a command could
// read, and nothing that is running can reach it.
func (s *Services) copyInSandbox(ctx context.Context, source sandbox.Spec, root string, args files.CopyArguments) error {
	spec := sandbox.TreeAt(root, source.User)
	destination := spec.Files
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
	made := filepath.Join(spec.State, files.CopyName)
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
