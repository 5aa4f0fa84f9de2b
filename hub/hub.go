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
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/container"
	"sandhub/hub/egress"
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
	// Secrets are files of the host that no sandbox may see, beside the data directory.
	Secrets []string
	// IdleTimeout is how long a workspace runs without activity. Zero is for ever.
	IdleTimeout  time.Duration
	OutputBudget int64
	// FirstUID is where the user ids of workspaces start, under a hub run as root.
	FirstUID int
	// Network and Limits are for the workspaces that have none of their own.
	Network *Network
	Limits  Limits
	// MaxRunning is how many workspaces can run at once. Zero is any number.
	MaxRunning int
	// NoCgroups makes do with resource limits, as on a host that delegates no cgroup.
	NoCgroups bool
	// Outside is what the proxy reaches. The zero value is the internet.
	Outside egress.Outside
	Log     *slog.Logger
}

// Hub is all workspaces of one data directory. It is safe for concurrent use.
type Hub struct {
	config   Config
	lock     *os.File
	store    *store.Store
	launcher *sandbox.Launcher
	budget   *stream.Budget
	history  *history
	groups   *cgroup.Root
	// life ends when the hub closes.
	life     context.Context
	stop     context.CancelFunc
	running  atomic.Int64 // workspaces
	refusals atomic.Int64 // of the proxies
	chores   sync.WaitGroup
	naming   gate // held from the check that a workspace or a token may be added until it is

	mu         sync.RWMutex
	workspaces map[string]*Workspace // by id and by name
	tokens     map[string]*Token     // by hash
	closed     bool
}

// Open opens the data directory, which no other hub may be using.
func Open(config Config) (_ *Hub, err error) {
	config.OutputBudget = cmp.Or(config.OutputBudget, DefaultOutputBudget)
	config.FirstUID = cmp.Or(config.FirstUID, DefaultFirstUID)
	config.Limits = config.Limits.Over(defaultLimits())
	if config.Outside.Dial == nil {
		config.Outside = egress.Internet()
	}
	h := &Hub{tokens: map[string]*Token{}, config: config, budget: stream.NewBudget(config.OutputBudget), naming: newGate(), workspaces: map[string]*Workspace{}}
	defer func() {
		if err != nil {
			h.release()
		}
	}()
	for _, step := range []func() error{h.lockDataDir, h.checkPaths, config.Limits.check, h.openLauncher, h.openGroups, h.openStore, h.load} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	h.life, h.stop = context.WithCancel(context.Background())
	h.history = newHistory(h.store, config.Log)
	for _, chore := range []func(context.Context){h.history.run, h.sweep, h.guardDisks} {
		h.chores.Go(func() { chore(h.life) })
	}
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

func (h *Hub) openLauncher() (err error) {
	if err := kernel.Install(h.path("drivers")); err != nil {
		return fmt.Errorf("installing the kernels' drivers: %w", err)
	}
	h.launcher, err = sandbox.NewLauncher(sandbox.Options{
		Backend: h.config.Sandbox, Hidden: h.config.DataDir, Scratch: h.path("scratch"), Support: h.path("drivers"), Mounts: h.config.Mounts, Secrets: h.config.Secrets,
	}, h.userOf(0))
	if err != nil {
		return err
	}
	return h.checkNetwork(h.config.Network)
}

// openGroups keeps the cgroups only if a sandbox really starts in one.
func (h *Hub) openGroups() error {
	h.groups = (&cgroup.Root{Problem: errors.New("cgroups are turned off")})
	if h.config.NoCgroups {
		return nil
	}
	root := cgroup.Open()
	group, err := root.New("probe-"+rand.Text()[:8], h.config.Limits.forGroup())
	if err == nil && root.Version() != 0 {
		err = errors.Join(h.launcher.Probe(h.userOf(0), group), group.Remove())
	}
	h.groups.Problem = err
	if err == nil {
		h.groups = root
	}
	return nil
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
			_, err := h.dropTokens(func(t *Token) bool { return t.Life.Err() != nil })
			h.warn("expiring records", errors.Join(err, h.store.ExpireProcesses(now.Add(-retention).UnixNano()), h.store.ExpireKeys(now.UnixNano())))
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

// PassedOver says why bwrap is not the backend, if the hub was left to choose.
func (h *Hub) PassedOver() error { return h.launcher.PassedOver() }

// Cgroups says which limits the hub can enforce.
func (h *Hub) Cgroups() *cgroup.Root { return h.groups }

// NewBuilder returns a builder of containers that keeps its images in the data directory.
func (h *Hub) NewBuilder(config container.Config) (*container.Builder, error) {
	config.Dir = h.path("images")
	config.Scratch = h.path("scratch")
	return container.New(config)
}

// Counts are the hub's figures, for metrics.
type Counts struct{ Workspaces, Running, OutputBytes, Refusals int64 }

// Counts returns the hub's figures.
func (h *Hub) Counts() Counts {
	return Counts{int64(len(h.Workspaces())), h.running.Load(), h.budget.Used(), h.refusals.Load()}
}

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
