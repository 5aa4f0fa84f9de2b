package cluster

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// holding is what a node knows of its own copy of a workspace. The node's mu guards all but marking.
type holding struct {
	// marking is held to change the entry's Unsaved.
	marking *semaphore.Weighted
	// unsaved says that the copy may differ from the save. markedIn is the term in which the node has last told the entry so.
	unsaved  bool
	markedIn int
	// holds counts those that have not been released, and generation all.
	holds, generation int
	// saveAfter is the earliest time for a save in the background. cancelSave, unless nil, ends one.
	saveAfter  time.Time
	cancelSave context.CancelFunc
	// calls counts the running ones that a move waits for. gate is nil unless new ones must wait, and closes when they need not.
	calls int
	gate  chan struct{}
}

// holdingOf needs mu.
func (n *Node) holdingOf(id string) *holding {
	if n.holdings[id] == nil {
		n.holdings[id] = &holding{marking: semaphore.NewWeighted(1)}
	}
	return n.holdings[id]
}

// withHolding runs a function under mu.
func (n *Node) withHolding(id string, use func(*holding)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	use(n.holdingOf(id))
}

func (n *Node) forgetHolding(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.holdings, id)
}

func (n *Node) noteUnsaved(id string) { n.noteMarked(id, 0) }

func (n *Node) noteMarked(id string, term int) {
	n.withHolding(id, func(h *holding) {
		h.unsaved = true
		h.markedIn = term
		h.saveAfter = time.Now().Add(n.beat())
	})
}

// checkOwner returns nil if an entry is this node's.
func (n *Node) checkOwner(id string, entry *workspaceEntry) error {
	switch {
	case !entry.exists():
		return workspace.NotFound(id)
	case entry.Node != n.name:
		return workspace.ErrMoved
	}
	return nil
}

// Hold implements workspace.Keeper.
func (n *Node) Hold(ctx context.Context, w *workspace.Workspace) (release func(), _ error) {
	n.mu.Lock()
	term, err := n.termLocked()
	if n.leaving {
		err = workspace.ErrShuttingDown
	}
	if err != nil {
		n.mu.Unlock()
		return nil, err
	}
	h := n.holdingOf(w.ID)
	h.holds++
	h.generation++
	if h.cancelSave != nil {
		h.cancelSave()
	}
	isMarked := h.markedIn == term
	n.mu.Unlock()
	release = func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		h.holds--
		h.saveAfter = time.Now().Add(n.beat())
	}
	if isMarked {
		return release, nil
	}
	if err := n.mark(ctx, w.ID, h, term); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// mark always writes. That defeats a recovery that has seen the node without a lease, and a save's own late write.
func (n *Node) mark(ctx context.Context, id string, h *holding, term int) error {
	if h.marking.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer h.marking.Release(1)
	n.mu.Lock()
	isMarked := h.markedIn == term
	h.unsaved = true // also if the write only seems to fail
	n.mu.Unlock()
	if isMarked {
		return nil
	}
	err := n.workspaces.Change(ctx, id, func(entry *workspaceEntry) (*workspaceEntry, error) {
		if err := n.checkOwner(id, entry); err != nil {
			return nil, err
		}
		entry.Unsaved = true
		return entry, nil
	})
	if err != nil {
		return err
	}
	n.noteMarked(id, term)
	return n.checkLease()
}

// Deleting implements workspace.Keeper.
func (n *Node) Deleting(ctx context.Context, w *workspace.Workspace) error {
	return n.markDeleted(ctx, w.ID, n.name)
}

// markDeleted deletes the entry of a workspace that a node has. Each node with a copy then removes that.
func (n *Node) markDeleted(ctx context.Context, id, owner string) error {
	if err := n.checkLease(); err != nil {
		return err
	}
	return n.workspaces.Change(ctx, id, func(entry *workspaceEntry) (*workspaceEntry, error) {
		switch {
		case !entry.exists():
			return nil, shared.Keep
		case entry.Node != owner:
			return nil, workspace.ErrMoved
		case len(entry.Copies) == 0:
			return nil, nil
		}
		return &workspaceEntry{Deleted: true, Node: owner, Copies: entry.Copies, Diverged: entry.Diverged}, nil
	})
}

// enter counts a call that a move must wait for. If the workspace is moving, it waits for the end of that, and returns nil.
func (n *Node) enter(ctx context.Context, id string, inner bool) (leave func(), _ error) {
	n.mu.Lock()
	h := n.holdingOf(id)
	gate := h.gate
	if gate == nil || inner {
		h.calls++
		n.mu.Unlock()
		return sync.OnceFunc(func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			h.calls--
		}), nil
	}
	n.mu.Unlock()
	select {
	case <-gate:
		return nil, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// closeGate makes new calls wait until open is called.
func (n *Node) closeGate(id string) (open func(), _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := n.holdingOf(id)
	if h.gate != nil {
		return nil, wire.Conflict.Errorf("another drain is moving it")
	}
	h.gate = make(chan struct{})
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		close(h.gate)
		h.gate = nil
	}, nil
}

// awaitQuiet waits until a holding is quiet, or some time is over.
func (n *Node) awaitQuiet(ctx context.Context, id string, within time.Duration, isQuiet func(*holding) bool) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for quiet := false; !quiet; {
		n.withHolding(id, func(h *holding) { quiet = isQuiet(h) })
		quiet = quiet || shared.Sleep(ctx, 5*time.Millisecond) != nil
	}
}
