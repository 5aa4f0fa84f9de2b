// Package workspace runs one workspace: its life cycle, trees, settings, limits and network.
//
// A workspace is its rows in the database and its directory. Its sandboxes start when a call needs
// them, and pause when it is idle. state.go has the states, and lifecycle.go and pause.go do the work of each change.
// docs/architecture.md gives the order of the locks.
package workspace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"sandhub/hub/cgroup"
	"sandhub/hub/events"
	"sandhub/hub/process"
	"sandhub/hub/store"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/snapshot"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// ErrShuttingDown is the error of a call that the hub's shutdown ends.
var ErrShuttingDown = &wire.Error{
	Code: wire.Unavailable, Message: "the hub is shutting down; call again once it is back", Details: map[string]any{wire.ShuttingDown: true},
}

// NotFound returns the error for an id or a name that no workspace has.
func NotFound(ref string) error {
	return wire.NotFound.Errorf("no workspace %.100q; see workspace_list, or make one with workspace_create", ref)
}

// Workspace is a set of trees on one network, with their processes, skills and history. It is safe for concurrent use.
type Workspace struct {
	ID, Name  string
	CreatedAt time.Time
	// Serial is never reused. It gives the workspace its user id.
	Serial int
	// HostDir is the host's directory that the main tree works in, or "" if that has files of its own.
	HostDir string
	// Origin is the id of the snapshot that the workspace was branched from, or "".
	Origin    string
	Processes *process.Table
	Skills    *Skills
	Feed      *events.Feed
	Journal   *events.Journal

	services *Services
	system   snapshot.System
	// image is nil on the host's system, and if the data directory lacks it.
	image *image.Image
	// pooled says that no client has had the workspace yet.
	pooled  atomic.Bool
	machine *machine
	kernels *kernel.Quota
	disk    *diskQuotas

	// changing is held to change the state, the settings or the set of trees, and to start or stop a
	// sandbox. These can be slow, so a caller can give up waiting for it.
	changing *semaphore.Weighted
	// releaseHold, unless nil, ends the hold of whoever has changing.
	releaseHold func()
	network     network
	memory      memoryWatch
	// These are changed under changing, and read at any time. group is nil while the workspace is stopped.
	settings atomic.Pointer[Settings]
	group    atomic.Pointer[cgroup.Group]
	// derived caches what follows from the settings.
	derived atomic.Pointer[derivedEnvironment]
	// savedActivity is the database's last_active_at.
	savedActivity atomic.Int64

	treesMu sync.Mutex
	trees   map[string]*Tree
}

// newWorkspace returns a stopped workspace with no trees. lastID is as in process.Config.
func newWorkspace(services *Services, row store.Workspace, settings Settings, system snapshot.System, lastID int64) *Workspace {
	feed := events.NewFeed(row.ID)
	w := &Workspace{
		ID: row.ID, Name: row.Name, CreatedAt: time.Unix(0, row.CreatedAt), Serial: row.Serial, HostDir: row.Dir, Origin: row.Snapshot,
		system:   system,
		Skills:   newSkills(row.ID, services.Store, feed),
		Feed:     feed,
		Journal:  services.History.NewJournal(row.ID),
		services: services,
		kernels:  &kernel.Quota{},
		changing: semaphore.NewWeighted(1),
		trees:    map[string]*Tree{},
	}
	if system.ImageID != "" {
		w.image, _ = services.Images.Use(system.ImageID, row.ID) // a start reports one that is missing
	}
	w.pooled.Store(row.Pooled)
	w.settings.Store(&settings)
	w.disk = w.newDiskQuotas()
	w.machine = newMachine(services.Capacity, w.idleTimeout(), w)
	w.machine.lastUse = time.Unix(0, row.LastActiveAt)
	w.savedActivity.Store(row.LastActiveAt)
	w.Processes = process.NewTable(process.Config{
		Workspace: row.ID, LastID: lastID, LeasedID: row.JobLease, Store: services.Store, Budget: services.Budget.NewShare(), Feed: feed, Journal: w.Journal, Log: services.Log,
		KeepAwake: w.machine.keepAwake,
	})
	return w
}

// lock acquires changing. It fails if ctx ends first, or if the workspace has been deleted or closed.
func (w *Workspace) lock(ctx context.Context) error {
	if w.changing.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	var err error
	switch w.machine.current() {
	case deleted:
		err = NotFound(w.Name)
	case closed:
		err = ErrShuttingDown
	}
	if err != nil {
		w.unlock()
	}
	return err
}

func (w *Workspace) unlock() {
	if release := w.releaseHold; release != nil {
		w.releaseHold = nil
		defer release()
	}
	w.changing.Release(1)
}
