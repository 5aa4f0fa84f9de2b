package hub

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sandhub/hub/auth"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// DefaultWorkspace is the name of the workspace that always exists.
const DefaultWorkspace = "default"

// load reads all records, and makes sure that the default workspace exists and works in defaultDir.
func (h *Hub) load(defaultDir string) (err error) {
	s := h.services
	if err := s.FinishDeletes(); err != nil {
		return err
	}
	if err := s.Store.SetDir(DefaultWorkspace, defaultDir); err != nil {
		return err
	}
	h.Tokens, err = auth.LoadTokens(s.Store)
	if err != nil {
		return err
	}
	loaded, err := workspace.LoadAll(s)
	if err != nil {
		return err
	}
	inOrder := func(a, b *workspace.Workspace) int { return comparePosition(a, PositionOf(b)) }
	for _, w := range slices.SortedFunc(maps.Values(loaded), inOrder) {
		h.add(w)
	}
	if h.workspaces[DefaultWorkspace] == nil {
		_, err = h.Create(context.Background(), wire.WorkspaceCreate{Name: DefaultWorkspace, Dir: defaultDir}, nil)
	}
	return err
}

// Workspace finds a workspace by its id or its name.
func (h *Hub) Workspace(ref string) (*workspace.Workspace, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if w := h.workspaces[ref]; w != nil {
		return w, nil
	}
	return nil, workspace.NotFound(ref)
}

// Workspaces returns all workspaces, oldest first.
func (h *Hub) Workspaces() []*workspace.Workspace {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Clone(h.ordered)
}

// Position is a place in the order of workspaces. It stays valid when its workspace is deleted.
type Position struct {
	CreatedAt int64
	Serial    int
}

// PositionOf returns the position of a workspace.
func PositionOf(w *workspace.Workspace) Position { return Position{w.CreatedAt.UnixNano(), w.Serial} }

func comparePosition(w *workspace.Workspace, at Position) int {
	own := PositionOf(w)
	return cmp.Or(cmp.Compare(own.CreatedAt, at.CreatedAt), own.Serial-at.Serial)
}

// WorkspacesAfter returns the workspaces that follow a position, oldest first.
func (h *Hub) WorkspacesAfter(at Position) []*workspace.Workspace {
	h.mu.RLock()
	defer h.mu.RUnlock()
	index, found := slices.BinarySearchFunc(h.ordered, at, comparePosition)
	if found {
		index++
	}
	return slices.Clone(h.ordered[index:])
}

// add needs mu.
func (h *Hub) add(w *workspace.Workspace) {
	h.workspaces[w.ID] = w
	h.workspaces[w.Name] = w
	index, _ := slices.BinarySearchFunc(h.ordered, PositionOf(w), comparePosition)
	h.ordered = slices.Insert(h.ordered, index, w)
	w.Feed.ForwardTo(h.Feed)
}

// register makes a workspace known under a name. create runs only if that name is free.
func (h *Hub) register(name string, create func() (*workspace.Workspace, error)) (*workspace.Workspace, error) {
	h.creating.Lock()
	defer h.creating.Unlock()
	if err := h.checkNameIsFree(name); err != nil {
		return nil, err
	}
	w, err := create()
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, workspace.ErrShuttingDown
	}
	h.add(w)
	w.Feed.Publish(wire.Activity{Kind: "workspace", State: "created", Call: wire.Call{Summary: w.Name}})
	return w, nil
}

func (h *Hub) checkNameIsFree(name string) error {
	if w, err := h.Workspace(name); err == nil {
		return wire.Conflict.Errorf("the workspace %s is already named %q; use that one, or choose another name", w.ID, name)
	}
	return nil
}

// Delete deletes a workspace, and revokes its tokens.
func (h *Hub) Delete(w *workspace.Workspace) error {
	if w.Name == DefaultWorkspace {
		return wire.Invalid.Errorf("the default workspace always exists; empty it with remove, or end its processes with workspace_stop")
	}
	return w.Delete(func() { h.forget(w) })
}

// forget is for a workspace that has been deleted.
func (h *Hub) forget(w *workspace.Workspace) {
	h.mu.Lock()
	delete(h.workspaces, w.ID)
	delete(h.workspaces, w.Name)
	if index, found := slices.BinarySearchFunc(h.ordered, PositionOf(w), comparePosition); found {
		h.ordered = slices.Delete(h.ordered, index, index+1)
	}
	h.mu.Unlock()
	h.services.Warn("revoking tokens", h.Tokens.RevokeAll(w.ID))
}

// Update changes a workspace's settings.
func (h *Hub) Update(ctx context.Context, w *workspace.Workspace, args wire.WorkspaceUpdate) error {
	if w.Name == DefaultWorkspace && args.DeleteAfterMS != nil && *args.DeleteAfterMS > 0 {
		return wire.Invalid.Errorf("the default workspace always exists, so it cannot expire; give delete_after_ms to another workspace")
	}
	return w.Update(ctx, args)
}
