package hub

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"sandhub/hub/auth"
	"sandhub/hub/store"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// DefaultWorkspace is the name of the workspace that always exists.
const DefaultWorkspace = "default"

// ErrDefaultStays is the error of an attempt to delete it.
var ErrDefaultStays = wire.Invalid.Errorf("the default workspace always exists; empty it with remove, or end its processes with workspace_stop")

// load reads all records, and makes sure that the default workspace exists and works in defaultDir.
func (h *Hub) load(defaultDir string) (err error) {
	s := h.services
	if err := s.FinishDeletes(); err != nil {
		return err
	}
	ownsDefault, err := h.ownsDefault()
	if err == nil && ownsDefault {
		err = s.Store.SetDir(DefaultWorkspace, defaultDir)
	}
	if err != nil {
		return err
	}
	var tokens auth.Store = s.Store
	if h.cluster != nil {
		tokens = h.cluster
	}
	h.Tokens, err = auth.LoadTokens(s.Store, tokens)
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
	switch {
	case !ownsDefault && defaultDir != "":
		s.Log.Warn("--dir is ignored, since the cluster has its default workspace; to work there, make a workspace with dir", "dir", defaultDir)
	case h.workspaces[DefaultWorkspace] == nil && (h.cluster == nil || defaultDir != ""):
		_, err = h.Create(context.Background(), wire.WorkspaceCreate{Name: DefaultWorkspace, Dir: defaultDir}, nil)
	}
	return err
}

// ownsDefault reports whether --dir applies. It does not to a cluster's default workspace, which can move.
func (h *Hub) ownsDefault() (bool, error) {
	db := h.services.Store
	joined, err := db.Value(InCluster)
	if joined == nil || err != nil {
		return true, err
	}
	if h.cluster == nil {
		h.services.Log.Warn("this data directory belongs to a cluster, which may wake its workspaces elsewhere; if that is not intended, start the hub with --cluster")
		return true, db.DeleteValue(InCluster)
	}
	rows, err := db.Workspaces()
	return slices.ContainsFunc(rows, func(row store.Workspace) bool { return row.Name == DefaultWorkspace && row.Dir != "" }), err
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

const positionFormat = "%d-%d"

// String returns the position as clients get it.
func (p Position) String() string { return fmt.Sprintf(positionFormat, p.CreatedAt, p.Serial) }

// ParsePosition reverses String. An empty text comes before all workspaces.
func ParsePosition(text string) (p Position, _ error) {
	if _, err := fmt.Sscanf(text, positionFormat, &p.CreatedAt, &p.Serial); err != nil && text != "" {
		return p, wire.Invalid.Errorf("after is %.100q; use the value of next from an earlier answer", text)
	}
	return p, nil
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
	return w, nil
}

// registerNew is register for a workspace that no other hub has had.
func (h *Hub) registerNew(ctx context.Context, name string, create func() (*workspace.Workspace, error)) (*workspace.Workspace, error) {
	w, err := h.register(name, create)
	if err == nil && h.cluster != nil {
		err = h.cluster.Announce(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	w.Feed.Publish(wire.Activity{Kind: "workspace", State: "created", Call: wire.Call{Summary: w.Name}})
	return w, nil
}

func (h *Hub) checkNameIsFree(name string) error {
	if w, err := h.Workspace(name); err == nil {
		return NameTaken(w.ID, name)
	}
	return nil
}

// NameTaken returns the error for a name that the workspace with an id has.
func NameTaken(id, name string) error {
	return wire.Conflict.Errorf("the workspace %s is already named %q; use that one, or choose another name", id, name)
}

// Delete deletes a workspace, and revokes its tokens.
func (h *Hub) Delete(w *workspace.Workspace) error {
	if w.Name == DefaultWorkspace {
		return ErrDefaultStays
	}
	return w.Delete(func() { h.forget(w) })
}

// forget is for a workspace that has been deleted.
func (h *Hub) forget(w *workspace.Workspace) {
	h.unregister(w)
	h.services.Warn("revoking tokens", h.Tokens.RevokeAll(w.ID))
}

func (h *Hub) unregister(w *workspace.Workspace) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.workspaces, w.ID)
	delete(h.workspaces, w.Name)
	if index, found := slices.BinarySearchFunc(h.ordered, PositionOf(w), comparePosition); found {
		h.ordered = slices.Delete(h.ordered, index, index+1)
	}
}

// Update changes a workspace's settings.
func (h *Hub) Update(ctx context.Context, w *workspace.Workspace, args wire.WorkspaceUpdate) error {
	if w.Name == DefaultWorkspace && args.DeleteAfterMS != nil && *args.DeleteAfterMS > 0 {
		return wire.Invalid.Errorf("the default workspace always exists, so it cannot expire; give delete_after_ms to another workspace")
	}
	return w.Update(ctx, args)
}
