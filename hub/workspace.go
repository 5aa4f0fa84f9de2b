package hub

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/cgroup"
	"sandhub/hub/egress"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

var errStopped = wire.Unavailable.Errorf("the workspace was stopped during this call; the next call starts it again")

// Workspace is a set of trees on one network, with their processes, skills and history.
type Workspace struct {
	ID, Name  string
	CreatedAt time.Time
	// HostDir is the host's directory that the main tree works in, if it has none of its own.
	HostDir string

	hub       *Hub
	serial    int
	processes *processTable
	feed      feed
	admitting sync.Mutex // held to count the kernels and add one

	// gate is held to start and stop sandboxes, and to change the workspace's records.
	gate gate
	// The gate guards what the running sandboxes share.
	namespace *os.File
	proxy     *egress.Proxy
	group     atomic.Pointer[cgroup.Group] // not nil while the workspace counts as running
	disk      disk

	mu       sync.Mutex
	settings Settings
	trees    map[string]*Tree
	skills   map[string]Skill
	awake    bool  // every process that should run has been started
	closed   error // why nothing may start any more
	// changed closes when a sandbox starts, a tree is deleted, a lookout changes, or the workspace closes.
	changed  chan struct{}
	active   int
	idle     *time.Timer
	idleFrom time.Time
}

func (h *Hub) newWorkspace(row store.Workspace, settings Settings, lastJob int64) *Workspace {
	w := &Workspace{
		ID: row.ID, Name: row.Name, CreatedAt: time.Unix(0, row.CreatedAt), HostDir: row.Dir,
		hub: h, serial: row.Serial, gate: newGate(), settings: settings, trees: map[string]*Tree{}, skills: map[string]Skill{},
		changed: make(chan struct{}),
	}
	w.processes = newProcessTable(w, lastJob, row.JobLease)
	return w
}

// notify needs the lock.
func (w *Workspace) notify() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// Running reports whether any of the workspace's sandboxes is up.
func (w *Workspace) Running() bool { return len(w.sites()) > 0 }

func (w *Workspace) sites() (sites []*site) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.trees {
		if t.site.usable() {
			sites = append(sites, t.site)
		}
	}
	return sites
}

// Use counts as activity until release is called. It starts the tree's sandbox, and wakes the
// workspace if it had stopped.
func (t *Tree) Use(ctx context.Context) (release func(), err error) { return t.use(ctx, true) }

// Inspect is Use for a caller that may only read. It starts no detached process again. Those that a
// stop has ended show as not running, until the next Use.
func (t *Tree) Inspect(ctx context.Context) (release func(), err error) { return t.use(ctx, false) }

func (t *Tree) use(ctx context.Context, restart bool) (release func(), err error) {
	w := t.workspace
	w.mu.Lock()
	w.active++
	w.mu.Unlock()
	release = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.active--
		w.idleFrom = time.Now()
		w.armIdleTimer()
	}
	s, err := t.wake(ctx, restart)
	if err == nil {
		err = s.refreshGit(ctx)
	}
	if err != nil {
		release()
		return nil, err
	}
	s.awaitLookouts(ctx)
	return release, nil
}

// armIdleTimer needs the lock.
func (w *Workspace) armIdleTimer() {
	timeout := w.hub.idleTimeout(w.settings)
	switch {
	case w.active > 0 || timeout == 0 || w.closed != nil:
	case w.idle == nil:
		w.idle = time.AfterFunc(timeout, w.stopIfIdle)
	default:
		w.idle.Reset(timeout)
	}
}

func (w *Workspace) stopIfIdle() {
	if w.enterGate(context.Background()) != nil {
		return
	}
	defer w.gate.leave()
	w.halt(errStopped, func() bool {
		timeout := w.hub.idleTimeout(w.settings)
		return w.active == 0 && timeout > 0 && time.Since(w.idleFrom) >= timeout
	})
}

func (w *Workspace) enterGate(ctx context.Context) error {
	if err := w.gate.enter(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed != nil {
		w.gate.leave()
	}
	return w.closed
}

// running returns the tree's sandbox, which it starts if need be.
func (t *Tree) running(ctx context.Context) (*site, error) { return t.wake(ctx, false) }

// wake is running, and with restart, it also starts the detached processes that should be running and are not.
func (t *Tree) wake(ctx context.Context, restart bool) (*site, error) {
	w := t.workspace
	w.mu.Lock()
	s := t.site
	awake := w.awake
	w.mu.Unlock()
	if awake && s.usable() {
		return s, nil
	}

	if err := w.enterGate(ctx); err != nil {
		return nil, err
	}
	defer w.gate.leave()
	s, err := t.start()
	if err != nil {
		return nil, err
	}
	if err := w.resumeProcesses(restart); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.awake = w.awake || restart // a sandbox that has died meanwhile needs the gate to say so
	return s, nil
}

// Stop ends the workspace's sandboxes. Its files stay, and its processes start again at the next call.
func (w *Workspace) Stop(ctx context.Context) error {
	if err := w.enterGate(ctx); err != nil {
		return err
	}
	defer w.gate.leave()
	w.halt(errStopped, func() bool { return true })
	return nil
}

// close stops the workspace for good. It reports false if that had been done.
func (w *Workspace) close(why error) bool {
	if w.enterGate(context.Background()) != nil {
		return false
	}
	defer w.gate.leave()
	w.halt(why, func() bool {
		w.closed = why
		if w.idle != nil {
			w.idle.Stop()
		}
		w.notify()
		return true
	})
	return true
}

func (w *Workspace) reopen() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = nil
}

// halt stops every sandbox if should, which runs under the lock, agrees. It needs the gate. From that
// moment new calls wait at the gate, so none is given a sandbox that is about to go.
func (w *Workspace) halt(why error, should func() bool) {
	w.mu.Lock()
	if !should() {
		w.mu.Unlock()
		return
	}
	var stops sync.WaitGroup
	running := false
	for _, t := range w.trees {
		if s := t.site; s != nil {
			stops.Go(func() { s.stop(why) })
			t.site = nil
			running = true
		}
	}
	w.awake = false
	w.mu.Unlock()
	stops.Wait()
	w.shelveProcesses(nil)
	w.closeNetwork()
	w.closeGroup()
	if running {
		w.feed.note(Activity{Kind: "workspace", State: "stopped", Call: store.Call{Summary: why.Error()}})
	}
}
