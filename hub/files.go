package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"sandhub/hub/files"
	"sandhub/hub/gitguard"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// Files performs a file operation inside the tree's sandbox.
func (t *Tree) Files(ctx context.Context, call files.Call) error {
	s, err := t.running(ctx)
	if err != nil {
		return err
	}
	return s.explain(runFiles(ctx, s.Sandbox, call))
}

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

// copyOut copies files of the tree into a new directory, laid out as a tree, which the caller must
// move or discard. A sandbox of its own does the work, so the copy holds only what a command could
// read, and nothing that is running can reach it.
func (t *Tree) copyOut(ctx context.Context, args files.CopyArguments) (_ string, err error) {
	h := t.workspace.hub
	source, err := t.spec()
	if err != nil {
		return "", err
	}
	root := h.path("scratch", rand.Text())
	defer func() {
		if err != nil {
			h.discard(root)
		}
	}()
	spec := sandbox.TreeAt(root, source.User)
	copied := spec.Files
	spec.Files = source.Files
	spec.ShowAt = source.ShowAt
	spec.Borrowed = true
	if source.Borrowed { // its index says which files git tracks
		spec.Git.Linked = h.linkedRepository(gitguard.Host{Dir: source.Files, User: source.User})
	}
	release, err := t.Use(ctx) // which also makes the source's directories, and settles an edit
	if err != nil {
		return "", err
	}
	defer release()
	if err := spec.Prepare(); err != nil {
		return "", err
	}
	box, err := h.launcher.Start(spec)
	if err != nil {
		return "", wire.Unavailable.Errorf("the sandbox that copies files cannot start: %v", err)
	}
	err = runFiles(ctx, box, files.Call{Operation: files.Copy, Arguments: args})
	box.Stop()
	if err != nil {
		return "", err
	}
	made := filepath.Join(spec.State, files.CopyName)
	if info, err := os.Lstat(made); err != nil || !info.IsDir() { // a command has swapped the source for a link
		return "", wire.Conflict.Errorf("the directory changed while it was copied; try again")
	}
	return root, errors.Join(os.Chmod(made, 0o755), os.Rename(made, copied))
}

// WithCopy lends a private copy of a directory of the tree, which no sandbox can reach.
func (t *Tree) WithCopy(ctx context.Context, path string, use func(dir string) error) error {
	root, err := t.copyOut(ctx, files.CopyArguments{Path: path})
	if err != nil {
		return err
	}
	defer t.workspace.hub.discard(root)
	return use(sandbox.TreeAt(root, sandbox.User{}).Files)
}
