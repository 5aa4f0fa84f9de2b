package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"sandhub/hub/files"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

// The names that always exist.
const (
	DefaultWorkspace = "default"
	MainTree         = "main"
)

var (
	errShuttingDown = wire.Unavailable.Errorf("the hub is shutting down; call again once it is back")
	workspaceID     = regexp.MustCompile(`^ws-[0-9a-f]{16}$`)
)

// PrintableName reports whether a name is fit for a list and a log.
func PrintableName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// Blueprint describes a workspace to create.
type Blueprint struct {
	Name string
	// Dir is a host directory to work in, and From a workspace whose files to copy.
	Dir      string
	From     *Workspace
	Settings Settings
}

// load reads all records, and makes sure of the default workspace.
func (h *Hub) load() error {
	workspaces, err1 := h.store.Workspaces()
	trees, err2 := h.store.Trees()
	kernels, err3 := h.store.Kernels()
	skills, err4 := h.store.Skills()
	tokens, err5 := h.store.Tokens()
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	for _, row := range tokens {
		h.addToken(row)
	}
	for _, row := range workspaces {
		if row.Name == DefaultWorkspace && row.Dir != h.config.Dir {
			if err := h.store.SetDir(row.ID, h.config.Dir); err != nil {
				return err
			}
			row.Dir = h.config.Dir
		}
		var settings Settings
		if err := json.Unmarshal([]byte(row.Settings), &settings); err != nil {
			return err
		}
		w := h.newWorkspace(row, settings, row.JobLease)
		h.workspaces[w.ID] = w
		h.workspaces[w.Name] = w
	}
	for _, row := range trees {
		h.workspaces[row.Workspace].addTree(row)
	}
	for _, row := range kernels {
		h.workspaces[row.Workspace].trees[row.Tree].addSlot(row.Name, row.Language).lost = true
	}
	for _, row := range skills {
		if err := h.workspaces[row.Workspace].loadSkill(row); err != nil {
			return err
		}
	}
	if h.workspaces[DefaultWorkspace] != nil {
		return nil
	}
	_, err := h.Create(context.Background(), Blueprint{Name: DefaultWorkspace, Dir: h.config.Dir})
	return err
}

// Workspace finds a workspace by its id or its name.
func (h *Hub) Workspace(ref string) (*Workspace, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if w := h.workspaces[ref]; w != nil {
		return w, nil
	}
	return nil, errNoWorkspace(ref)
}

func errNoWorkspace(ref string) error {
	return wire.NotFound.Errorf("no workspace %.100q; see workspace_list, or make one with workspace_create", ref)
}

// Workspaces returns all workspaces, oldest first.
func (h *Hub) Workspaces() []*Workspace {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Compact(slices.SortedFunc(maps.Values(h.workspaces), func(a, b *Workspace) int { return a.serial - b.serial }))
}

// Create makes a workspace. Its sandbox starts with the first call that needs it.
func (h *Hub) Create(ctx context.Context, plan Blueprint) (_ *Workspace, err error) {
	var random [8]byte
	rand.Read(random[:])
	row := store.Workspace{ID: "ws-" + hex.EncodeToString(random[:]), CreatedAt: time.Now().UnixNano(), JobLease: jobLease}
	row.Name = cmp.Or(plan.Name, row.ID)
	if !PrintableName(row.Name) || strings.Contains(row.Name, "/") || workspaceID.MatchString(plan.Name) {
		return nil, wire.Invalid.Errorf("%.100q cannot be a workspace's name; use up to 64 printable characters, with no slash, unlike an id", plan.Name)
	}
	if err := cmp.Or(h.available(row.Name), h.checkSettings(plan.Settings)); err != nil {
		return nil, err
	}
	if plan.Dir != "" {
		if !filepath.IsAbs(plan.Dir) {
			return nil, wire.Invalid.Errorf("dir %q is relative; give the absolute path of a directory on the hub's host", plan.Dir)
		}
		if row.Dir, err = h.hostDir("dir", plan.Dir); err != nil {
			return nil, err
		}
	}
	var copied string
	if plan.From != nil {
		main, _ := plan.From.Tree(MainTree)
		if copied, err = main.copyOut(ctx, files.CopyArguments{}); err != nil {
			return nil, err
		}
		defer h.discard(copied)
	}

	if err := h.naming.enter(ctx); err != nil {
		return nil, err
	}
	defer h.naming.leave()
	if err := h.available(row.Name); err != nil {
		return nil, err
	}
	if copied != "" {
		if err := moveInto(copied, h.treePath(row.ID, MainTree)); err != nil {
			return nil, err
		}
	}
	row.Settings = plan.Settings.encode()
	if err := h.store.AddWorkspace(&row, MainTree); err != nil {
		h.discard(h.path("workspaces", row.ID))
		return nil, err
	}
	w := h.newWorkspace(row, plan.Settings, 0)
	w.addTree(store.Tree{Name: MainTree, CreatedAt: row.CreatedAt})
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errShuttingDown
	}
	h.workspaces[w.ID] = w
	h.workspaces[w.Name] = w
	return w, nil
}

func (h *Hub) available(name string) error {
	if w, err := h.Workspace(name); err == nil {
		return wire.Conflict.Errorf("the workspace %s is already named %q; use that one, or choose another name", w.ID, name)
	}
	return nil
}

// Delete ends a workspace's processes, and removes its records and its files. A host directory
// that it worked in stays as it is.
func (h *Hub) Delete(w *Workspace) error {
	if w.Name == DefaultWorkspace {
		return wire.Invalid.Errorf("the default workspace always exists; empty it with remove, or end its processes with workspace_stop")
	}
	gone := errNoWorkspace(w.Name)
	if !w.close(gone) {
		return gone
	}
	// The files go first: on a full disk, that is what lets the database record anything.
	if err := errors.Join(files.RemoveAll(h.path("workspaces", w.ID)), h.store.DeleteWorkspace(w.ID)); err != nil {
		w.reopen()
		return err
	}
	h.mu.Lock()
	delete(h.workspaces, w.ID)
	delete(h.workspaces, w.Name)
	h.mu.Unlock()
	w.processes.clear()
	w.feed.close(gone)
	_, err := h.dropTokens(func(t *Token) bool { return t.Workspace == w.ID })
	return err
}

func (h *Hub) treePath(workspace, tree string) string {
	return h.path("workspaces", workspace, "trees", tree)
}

func (h *Hub) discard(path string) { h.warn("removing "+path, files.RemoveAll(path)) }

// moveInto renames a directory, in place of whatever an interrupted attempt left there.
func moveInto(from, to string) error {
	if err := errors.Join(files.RemoveAll(to), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	return os.Rename(from, to)
}
