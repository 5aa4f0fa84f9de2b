package workspace

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"sandhub/hub/store"
	"sandhub/hub/volume/bundle"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
	"sandhub/session/wire"
)

// recordsDir is the name of a workspace's records in a bundle. A part of a tree goes by partIn.
const recordsDir = "records"

// partIn names the parts of the main tree as those of a snapshot, so that each can be the other's parent.
func partIn(tree, part string) string {
	if tree == MainTree {
		return part
	}
	return path.Join(tree, part)
}

// exported is the record of a workspace's bundle.
type exported struct {
	Rows store.Whole `json:"rows"`
	// Secrets has the values, since each hub has a vault of its own.
	Secrets map[string]string `json:"secrets,omitempty"`
}

// ErrNotStopped is the error of an Export that may not stop the workspace.
var ErrNotStopped = errors.New("the workspace is not stopped")

// ErrMoved ends what runs in a workspace that goes to another node. Clients treat it as they do a restart of the hub.
var ErrMoved = &wire.Error{
	Code: wire.Unavailable, Message: "the workspace moved to another node during this call, which ended it; call again", Details: map[string]any{wire.ShuttingDown: true},
}

// Export writes all of a workspace to a bundle. Unless stopFor is nil, it first stops the workspace for that reason.
func (w *Workspace) Export(ctx context.Context, out *bundle.Writer, stopFor error) (bundle.Ref, error) {
	if err := w.lock(ctx); err != nil {
		return bundle.Ref{}, err
	}
	defer w.unlock()
	if stopFor != nil {
		w.stop(always, stopFor)
	}
	if !w.IsStopped() {
		return bundle.Ref{}, ErrNotStopped
	}
	for _, tree := range w.Trees() {
		if err := w.exportTree(ctx, out, tree); err != nil {
			return bundle.Ref{}, err
		}
	}
	s := w.services
	s.RetryDeletes() // a deleted tree may still have its row
	s.SaveActivity([]*Workspace{w}, true)
	w.Journal.Flush()
	rows, err := s.Store.ReadWhole(w.ID)
	if err == nil {
		err = out.Add(ctx, s.Layers, recordsDir, layer.Export{Dir: layer.Dir{Path: s.History.DirOf(w.ID)}})
	}
	if err != nil {
		return bundle.Ref{}, err
	}
	record := exported{Rows: rows, Secrets: map[string]string{}}
	for name, kept := range w.Settings().Secrets {
		if value, err := s.Vault.Decrypt(name, kept.Encrypted); err == nil { // one that is lost here stays lost
			record.Secrets[name] = value
		}
	}
	return out.Finish(ctx, record)
}

// Origins returns the ids of the snapshots that the workspace's trees are likely to share files with.
func (w *Workspace) Origins() []string {
	origins := map[string]bool{}
	for _, tree := range w.Trees() {
		origins[tree.layers().Origin] = true
	}
	delete(origins, "")
	return slices.Sorted(maps.Keys(origins))
}

func (w *Workspace) exportTree(ctx context.Context, out *bundle.Writer, tree *Tree) error {
	if err := w.finishRestore(tree); err != nil {
		return err
	}
	spec, err := w.specOf(tree)
	for _, overlay := range spec.Overlays() {
		err = errors.Join(err, overlay.EnsureMarks())
	}
	if err != nil {
		return err
	}
	for _, name := range allParts {
		request := layer.Export{Dir: w.dirOf(tree, spec, name), Lower: tree.layers().Lower[name].Stored}
		if name == systemPart && w.image == nil {
			continue
		}
		if name == systemPart {
			request.Image = w.image.Root()
		}
		if err := out.Add(ctx, w.services.Layers, partIn(tree.Name, name), request); err != nil {
			return err
		}
	}
	return nil
}

// ExportSnapshot writes a snapshot that is in use to a bundle.
func (s *Services) ExportSnapshot(ctx context.Context, out *bundle.Writer, taken *snapshot.Snapshot) (bundle.Ref, error) {
	for name, stored := range taken.Parts {
		request := layer.Export{Lower: stored}
		if name == systemPart {
			system, err := s.Images.Use(taken.System.ImageID, taken.ID)
			if err != nil {
				return bundle.Ref{}, err
			}
			request.Image = system.Root()
		}
		if err := out.Add(ctx, s.Layers, name, request); err != nil {
			return bundle.Ref{}, err
		}
	}
	return out.Finish(ctx, s.Snapshots.Copy(taken))
}
