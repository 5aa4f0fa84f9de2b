// Package hub owns workspaces, their trees, and the processes and kernels that run in them. Sessions
// only watch: nothing here ends with a connection unless its context says so.
//
// A workspace is its rows and its directory. Sandboxes start when a call needs them, and stop when
// the workspace is idle. No lock is held across I/O; slow changes take turns at a gate instead,
// which a caller can give up waiting for.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/hub/stream"
	"sandhub/kernel"
)

// The defaults of a Config.
const (
	DefaultOutputBudget = 256 << 20
	// DefaultFirstUID starts a range that neither distributions nor container tools hand out.
	DefaultFirstUID = 0x7000_0000
)

// Config configures a hub. Only DataDir and Log are required.
type Config struct {
	DataDir string
	// Dir is a host directory for the default workspace to work in.
	Dir     string
	Sandbox sandbox.Backend
	Mounts  []string
	// IdleTimeout is how long a workspace runs without activity. Zero is for ever.
	IdleTimeout  time.Duration
	OutputBudget int64
	// FirstUID is where the user ids of workspaces start, under a hub run as root.
	FirstUID int
	Log      *slog.Logger
}

// Hub is all workspaces of one data directory. It is safe for concurrent use.
type Hub struct {
	config   Config
	lock     *os.File
	store    *store.Store
	launcher *sandbox.Launcher
	budget   *stream.Budget
	history  *history
	stop     context.CancelFunc
	chores   sync.WaitGroup
	naming   gate // held while a name is checked and taken

	mu         sync.RWMutex
	workspaces map[string]*Workspace // by id and by name
	closed     bool
}

// Open opens the data directory, which no other hub may be using.
func Open(config Config) (_ *Hub, err error) {
	config.OutputBudget, config.FirstUID = cmp.Or(config.OutputBudget, DefaultOutputBudget), cmp.Or(config.FirstUID, DefaultFirstUID)
	h := &Hub{config: config, budget: stream.NewBudget(config.OutputBudget), naming: newGate(), workspaces: map[string]*Workspace{}}
	defer func() {
		if err != nil {
			h.release()
		}
	}()
	for _, step := range []func() error{h.lockDataDir, h.checkPaths, h.openLauncher, h.openStore, h.load} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	h.stop, h.history = stop, newHistory(h.store, config.Log)
	h.chores.Go(func() { h.history.run(ctx) })
	h.chores.Go(func() { h.sweep(ctx) })
	return h, nil
}

func (h *Hub) lockDataDir() (err error) {
	dir := h.config.DataDir
	if err = os.MkdirAll(dir, 0o700); err == nil {
		h.config.DataDir, err = realPath(dir)
	}
	if err == nil {
		h.lock, err = os.OpenFile(h.path("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return fmt.Errorf("the data directory cannot be used; choose another with --data-dir: %w", err)
	}
	if err := unix.Flock(int(h.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another hub is already using %s; stop it, or choose another directory with --data-dir", dir)
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", dir, err)
	}
	if err := files.RemoveAll(h.path("scratch")); err != nil {
		h.config.Log.Warn("scratch files are left over", "error", err)
	}
	return errors.Join(os.MkdirAll(h.path("scratch"), 0o700), os.MkdirAll(h.path("workspaces"), 0o700))
}

func (h *Hub) checkPaths() (err error) {
	if h.config.Dir != "" {
		if h.config.Dir, err = h.hostDir("--dir", h.config.Dir); err != nil {
			return err
		}
	}
	mounts := make([]string, len(h.config.Mounts))
	for i, mount := range h.config.Mounts {
		if mounts[i], err = h.hostPath("--mount", mount); err != nil {
			return err
		}
	}
	h.config.Mounts = mounts
	return nil
}

func (h *Hub) openLauncher() (err error) {
	if err := kernel.Install(h.path("drivers")); err != nil {
		return fmt.Errorf("installing the kernels' drivers: %w", err)
	}
	h.launcher, err = sandbox.NewLauncher(sandbox.Options{
		Backend: h.config.Sandbox, Hidden: h.config.DataDir, Scratch: h.path("scratch"), Support: h.path("drivers"), Mounts: h.config.Mounts,
	}, h.userOf(0))
	return err
}

func (h *Hub) openStore() error {
	// SQLite gives its other files the mode of this one, which holds the settings of workspaces.
	file, err := os.OpenFile(h.path("sandhub.db"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	file.Close()
	h.store, err = store.Open(file.Name())
	return err
}

func (h *Hub) path(elements ...string) string {
	return filepath.Join(append([]string{h.config.DataDir}, elements...)...)
}

// userOf returns the user of the workspace with a serial number.
func (h *Hub) userOf(serial int) sandbox.User {
	if self := sandbox.Self(); self.UID != 0 || h.config.Sandbox == sandbox.None {
		return self
	}
	return sandbox.User{UID: h.config.FirstUID + serial, GID: h.config.FirstUID + serial}
}

// sweep forgets what has been kept long enough.
func (h *Hub) sweep(ctx context.Context) {
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			for _, w := range h.Workspaces() {
				w.processes.expire()
			}
			h.warn("expiring records", errors.Join(h.store.ExpireProcesses(now.Add(-retention).UnixNano()), h.store.ExpireKeys(now.UnixNano())))
		case <-ctx.Done():
			return
		}
	}
}

// warn logs a failure that no caller can act on.
func (h *Hub) warn(doing string, err error) {
	if err != nil {
		h.config.Log.Warn(doing+" failed", "error", err)
	}
}

// DataDir is the real path of the data directory.
func (h *Hub) DataDir() string { return h.config.DataDir }

// Backend is the confinement in force.
func (h *Hub) Backend() sandbox.Backend { return h.launcher.Backend() }

// Store is the database, for the records that belong to no workspace.
func (h *Hub) Store() *store.Store { return h.store }

// Close stops every workspace, so that its processes start again under the next hub.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	var stops sync.WaitGroup
	for _, w := range h.Workspaces() {
		stops.Go(func() { w.close(errShuttingDown) })
	}
	stops.Wait()
	h.stop()
	h.chores.Wait()
	h.release()
}

func (h *Hub) release() {
	if h.store != nil {
		h.warn("closing the database", h.store.Close())
	}
	if h.launcher != nil {
		h.launcher.Close()
	}
	if h.lock != nil {
		h.lock.Close()
	}
}

// gate is a lock whose waiters are served in order, and can give up.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	if ctx.Err() == nil {
		select {
		case g <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g gate) leave() { <-g }
