package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sandhub/hub/auth"
	"sandhub/hub/files"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// DefaultWorkspace is the name of the workspace that always exists.
const DefaultWorkspace = "default"

var workspaceID = regexp.MustCompile(`^ws-[0-9a-f]{16}$`)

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
	for _, w := range loaded {
		h.workspaces[w.ID] = w
		h.workspaces[w.Name] = w
	}
	if h.workspaces[DefaultWorkspace] == nil {
		_, err = h.Create(context.Background(), wire.WorkspaceCreate{Name: DefaultWorkspace, Dir: defaultDir})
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
	return slices.Compact(slices.SortedFunc(maps.Values(h.workspaces), func(a, b *workspace.Workspace) int { return a.Serial - b.Serial }))
}

// Create makes a workspace. Its sandbox starts with the first call that needs it.
func (h *Hub) Create(ctx context.Context, args wire.WorkspaceCreate) (_ *workspace.Workspace, err error) {
	if args.From != "" && args.Dir != "" {
		return nil, wire.Invalid.Errorf("give dir or from, not both: a copy gets a directory of its own")
	}
	var source *workspace.Workspace
	if args.From != "" {
		source, err = h.Workspace(args.From)
		if err != nil {
			return nil, err
		}
		args.Settings = workspace.Inherit(source.Settings(), args.Settings)
	}
	record, err := h.newRecord(args)
	if err != nil {
		return nil, err
	}
	if source == nil {
		return h.register(record, "")
	}
	record.Skills = source.Skills.List()
	copied, err := source.CopyFiles(ctx, source.Main(), files.CopyArguments{Home: true})
	if err != nil {
		return nil, err
	}
	defer h.services.Data.Discard(copied)
	return h.register(record, copied)
}

// newRecord checks the arguments, and chooses an id.
func (h *Hub) newRecord(args wire.WorkspaceCreate) (record workspace.Record, err error) {
	var random [8]byte
	rand.Read(random[:])
	id := "ws-" + hex.EncodeToString(random[:])
	record = workspace.Record{ID: id, Name: cmp.Or(args.Name, id), Settings: args.Settings}
	if !wire.PrintableName(record.Name) || strings.Contains(record.Name, "/") || workspaceID.MatchString(args.Name) {
		return record, wire.Invalid.Errorf("%.100q cannot be a workspace's name; use up to 64 printable characters with no slash, and not the form of an id", args.Name)
	}
	if err := cmp.Or(h.checkNameIsFree(record.Name), h.services.CheckSettings(args.Settings)); err != nil {
		return record, err
	}
	if args.Dir == "" {
		return record, nil
	}
	if !filepath.IsAbs(args.Dir) {
		return record, wire.Invalid.Errorf("dir %q is relative; give the absolute path of a directory on the hub's host", args.Dir)
	}
	record.HostDir, err = h.services.Data.HostDir("dir", args.Dir)
	return record, err
}

func (h *Hub) register(record workspace.Record, copied string) (*workspace.Workspace, error) {
	h.creating.Lock()
	defer h.creating.Unlock()
	if err := h.checkNameIsFree(record.Name); err != nil {
		return nil, err
	}
	w, err := workspace.Create(h.services, record, copied)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, workspace.ErrShuttingDown
	}
	h.workspaces[w.ID] = w
	h.workspaces[w.Name] = w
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
	return w.Delete(func() {
		h.mu.Lock()
		delete(h.workspaces, w.ID)
		delete(h.workspaces, w.Name)
		h.mu.Unlock()
		h.services.Warn("revoking tokens", h.Tokens.RevokeAll(w.ID))
	})
}
