package workspace

import (
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/process"
	"sandhub/hub/sandbox"
	"sandhub/kernel/clock"
	"sandhub/session/wire"
)

// MainTree is the name of the tree that every workspace has.
const MainTree = "main"

// Tree is a working copy, with a sandbox, a home and kernels of its own.
type Tree struct {
	Name, Parent string
	CreatedAt    time.Time
	// View is where commands see the tree's directories.
	View    sandbox.View
	Kernels *process.Kernels
	// Clock stands still while the tree's sandbox is paused.
	Clock *clock.Clock

	// layout is where those directories are on the host.
	layout sandbox.Spec
	// These change only under the workspace's lock. restoring is nil unless a restore is unfinished.
	lower     atomic.Pointer[treeLayers]
	restoring *restorePlan

	mu sync.Mutex
	// instance is nil while the tree has no sandbox. It changes only under the workspace's lock.
	instance *instance
	// gone says why the tree will never run again, or is nil.
	gone    error
	watches []*fileWatch
	// changed closes when any of the fields above changes, and is then replaced.
	changed chan struct{}
}

// Describe returns the tree as tree_list shows it.
func (t *Tree) Describe() wire.Tree {
	return wire.Tree{Name: t.Name, From: t.Parent, Dir: t.View.Files, CreatedAt: t.CreatedAt.UTC().Truncate(time.Millisecond)}
}

func (t *Tree) layers() treeLayers { return *t.lower.Load() }

// isOverlay reports whether one of the tree's parts is mounted as an overlay.
func (t *Tree) isOverlay(part string) bool {
	_, hasLower := t.layers().Lower[part]
	return hasLower && (part != filesPart || !t.layout.Borrowed)
}

// status returns the tree's instance, which may be nil or have died, and why the tree will never run again.
func (t *Tree) status() (in *instance, gone error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.instance, t.gone
}

// liveInstance returns nil unless the tree's sandbox is running.
func (t *Tree) liveInstance() *instance {
	if in, _ := t.status(); in != nil && in.Alive() {
		return in
	}
	return nil
}

func (t *Tree) setInstance(in *instance) { t.change(func() { t.instance = in }) }

func (t *Tree) retire(reason error) { t.change(func() { t.gone = reason }) }

// change runs a function under mu, and wakes whoever waits for a change.
func (t *Tree) change(apply func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	apply()
	close(t.changed)
	t.changed = make(chan struct{})
}
