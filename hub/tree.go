package hub

import (
	"context"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

const maxTrees = 64

var treeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Tree is a working copy, with a sandbox, a home and kernels of its own.
type Tree struct {
	Name, Parent string
	CreatedAt    time.Time

	workspace *Workspace
	// The workspace's lock guards these.
	site     *site
	lookouts []*lookout

	mu      sync.Mutex
	kernels map[string]*slot
}

func (w *Workspace) addTree(row store.Tree) *Tree {
	t := &Tree{Name: row.Name, Parent: row.Parent, CreatedAt: time.Unix(0, row.CreatedAt), workspace: w, kernels: map[string]*slot{}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trees[t.Name] = t
	return t
}

// Tree finds a tree by its name.
func (w *Workspace) Tree(name string) (*Tree, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.trees[name]; t != nil {
		return t, nil
	}
	return nil, errNoTree(name)
}

func errNoTree(name string) error {
	return wire.NotFound.Errorf("no tree %.100q in this workspace; see tree_list, or make one with tree_create", name)
}

// Trees returns the workspace's trees, oldest first.
func (w *Workspace) Trees() []*Tree {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedFunc(maps.Values(w.trees), func(a, b *Tree) int { return a.CreatedAt.Compare(b.CreatedAt) })
}

func (t *Tree) layout() sandbox.Spec {
	w := t.workspace
	spec := sandbox.TreeAt(w.hub.treePath(w.ID, t.Name), w.hub.userOf(w.serial))
	spec.ShowAt = w.HostDir
	if w.HostDir != "" && t.Name == MainTree {
		spec.Files = w.HostDir
		spec.Borrowed = true
	}
	return spec
}

// spec describes the tree's sandbox. In a host directory, commands run as its owner.
func (t *Tree) spec() (sandbox.Spec, error) {
	spec := t.layout()
	dir := t.workspace.HostDir
	if dir == "" {
		return spec, nil
	}
	resolved, err := t.workspace.hub.hostDir("dir", dir)
	if err != nil {
		return spec, err
	}
	if resolved != dir { // a command in a workspace on one of its parents could have put the link there
		return spec, wire.Conflict.Errorf("dir %s now leads to %s; make a new workspace there if that is meant", dir, resolved)
	}
	info, err := os.Stat(dir)
	if err == nil && sandbox.Self().UID == 0 {
		spec.User = sandbox.OwnerOf(info)
	}
	return spec, err
}

// View is where commands see the tree's directories.
func (t *Tree) View() sandbox.View { return t.workspace.hub.launcher.View(t.layout()) }

// CreateTree makes a tree with a copy of another's files.
func (w *Workspace) CreateTree(ctx context.Context, name string, from *Tree) (*Tree, error) {
	if err := w.treeAvailable(name); err != nil {
		return nil, err
	}
	copied, err := from.copyOut(ctx, files.CopyArguments{Base: true})
	if err != nil {
		return nil, err
	}
	defer w.hub.discard(copied)
	if err := w.enterGate(ctx); err != nil {
		return nil, err
	}
	defer w.gate.leave()
	if err := w.treeAvailable(name); err != nil {
		return nil, err
	}
	row := store.Tree{Workspace: w.ID, Name: name, Parent: from.Name, CreatedAt: time.Now().UnixNano()}
	if err := moveInto(copied, w.hub.treePath(w.ID, name)); err != nil {
		return nil, err
	}
	if err := w.hub.store.AddTree(row); err != nil {
		w.hub.discard(w.hub.treePath(w.ID, name))
		return nil, err
	}
	return w.addTree(row), nil
}

func (w *Workspace) treeAvailable(name string) error {
	if len(name) > 64 || !treeName.MatchString(name) {
		return wire.Invalid.Errorf("%.100q cannot be a tree's name; use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.trees[name] != nil {
		return wire.Conflict.Errorf("the tree %q exists; use it, delete it with tree_delete, or choose another name", name)
	}
	if len(w.trees) >= maxTrees {
		return wire.Limit.Errorf("this workspace has %d trees, which is the limit; delete one with tree_delete", maxTrees)
	}
	return nil
}

// Delete ends the tree's processes and kernels, and removes its files.
func (t *Tree) Delete(ctx context.Context) error {
	w := t.workspace
	if t.Name == MainTree {
		return wire.Invalid.Errorf("the tree %q lasts as long as its workspace; use workspace_delete", MainTree)
	}
	if err := w.enterGate(ctx); err != nil {
		return err
	}
	defer w.gate.leave()
	w.mu.Lock()
	s := t.site
	exists := w.trees[t.Name] == t
	if exists {
		delete(w.trees, t.Name)
		t.site = nil
		w.notify()
	}
	w.mu.Unlock()
	if !exists {
		return errNoTree(t.Name)
	}
	if s != nil {
		s.stop(wire.Unavailable.Errorf("the tree %q was deleted during this call", t.Name))
	}
	w.shelveProcesses(t)
	return errors.Join(files.RemoveAll(w.hub.treePath(w.ID, t.Name)), w.hub.store.DeleteTree(w.ID, t.Name))
}
