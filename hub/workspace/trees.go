package workspace

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"sandhub/hub/files"
	"sandhub/hub/process"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/hub/volume"
	"sandhub/kernel"
	"sandhub/kernel/clock"
	"sandhub/session/wire"
)

const maxTrees = 64

var treeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func isTreeName(name string) bool { return len(name) <= 64 && treeName.MatchString(name) }

func errNoTree(name string) error {
	return wire.NotFound.Errorf("no tree %.100q in this workspace; see tree_list, or make one with tree_create", name)
}

// Tree finds a tree by its name.
func (w *Workspace) Tree(name string) (*Tree, error) {
	w.treesMu.Lock()
	defer w.treesMu.Unlock()
	if tree := w.trees[name]; tree != nil {
		return tree, nil
	}
	return nil, errNoTree(name)
}

// Main returns the main tree.
func (w *Workspace) Main() *Tree {
	tree, _ := w.Tree(MainTree) // it cannot be deleted
	return tree
}

// Trees returns the workspace's trees, oldest first.
func (w *Workspace) Trees() []*Tree {
	w.treesMu.Lock()
	defer w.treesMu.Unlock()
	return slices.SortedFunc(maps.Values(w.trees), func(a, b *Tree) int { return a.CreatedAt.Compare(b.CreatedAt) })
}

// addTree makes the tree a user of its layers.
func (w *Workspace) addTree(row store.Tree, layers treeLayers) *Tree {
	launcher := w.services.Launcher
	layout := sandbox.TreeAt(w.services.Data.Tree(w.ID, row.Name), launcher.UserOf(w.Serial))
	layout = withSystem(layout, w.system, w.image, w.HostDir)
	if w.HostDir != "" && row.Name == MainTree {
		layout.Files = w.HostDir
		layout.Borrowed = true
	}
	observer := kernelObserver{workspace: w.ID, tree: row.Name, stateDir: layout.State, services: w.services, feed: w.Feed}
	tree := &Tree{
		Name: row.Name, Parent: row.Parent, CreatedAt: time.Unix(0, row.CreatedAt), View: launcher.Backend().View(layout),
		Kernels: kernel.NewSet[*process.Interpreter](w.kernels, observer), Clock: &clock.Clock{}, layout: layout, changed: make(chan struct{}),
	}
	tree.lower.Store(&layers)
	w.services.use(layers)
	w.treesMu.Lock()
	defer w.treesMu.Unlock()
	w.trees[tree.Name] = tree
	return tree
}

func (w *Workspace) removeTree(name string) {
	w.treesMu.Lock()
	defer w.treesMu.Unlock()
	delete(w.trees, name)
}

// CreateTree makes a tree with a copy of another's files, home and system.
func (w *Workspace) CreateTree(ctx context.Context, name string, from *Tree) (*Tree, error) {
	if err := w.checkNewTree(name); err != nil {
		return nil, err
	}
	copied, err := w.CopyFiles(ctx, from, files.CopyArguments{Base: true, Home: true})
	if err != nil {
		return nil, err
	}
	defer copied.Discard()
	if err := w.lockToChange(ctx); err != nil {
		return nil, err
	}
	defer w.unlock()
	if err := w.checkNewTree(name); err != nil { // another call may have taken the name during the copy
		return nil, err
	}
	w.services.RetryDeletes() // such a record may hold the name
	dir := w.services.Data.Tree(w.ID, name)
	if err := volume.MoveInto(copied.dir, dir); err != nil {
		return nil, err
	}
	row := store.Tree{Workspace: w.ID, Name: name, Parent: from.Name, CreatedAt: time.Now().UnixNano(), Layers: copied.layers.encode()}
	if err := w.services.Store.AddTree(row); err != nil {
		w.services.Data.Discard(dir)
		return nil, err
	}
	return w.addTree(row, copied.layers), nil
}

func (w *Workspace) checkNewTree(name string) error {
	if !isTreeName(name) {
		return wire.Invalid.Errorf("%.100q cannot be a tree's name; use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	if _, err := w.Tree(name); err == nil {
		return wire.Conflict.Errorf("the tree %q exists; use it, delete it with tree_delete, or choose another name", name)
	}
	if len(w.Trees()) >= maxTrees {
		return wire.Limit.Errorf("this workspace has %d trees, which is the limit; delete one with tree_delete", maxTrees)
	}
	return nil
}
