// Package hub opens a data directory, and finds, creates and deletes the workspaces in it. Sessions
// only watch: nothing in a hub ends with a connection, unless its context says so.
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"sandhub/hub/auth"
	"sandhub/hub/cgroup"
	"sandhub/hub/egress"
	"sandhub/hub/events"
	"sandhub/hub/sandbox"
	"sandhub/hub/secret"
	"sandhub/hub/store"
	"sandhub/hub/stream"
	"sandhub/hub/volume"
	"sandhub/hub/volume/container"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
	"sandhub/hub/workspace"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// The defaults of a Config.
const (
	DefaultOutputBudget = 256 << 20
	defaultRecordsMB    = 64
	// DefaultFirstUID starts a range that neither distributions nor container tools hand out.
	DefaultFirstUID = 0x7000_0000
)

// Config configures a hub. Only DataDir and Log are required.
type Config struct {
	DataDir string
	// Dir is a host directory for the default workspace to work in.
	Dir     string
	Sandbox sandbox.Kind
	Mounts  []string
	// Secrets are files of the host that no sandbox may see, beside the data directory.
	Secrets []string
	// SecretsKey is the file with the key of workspaces' secrets. By default, one is made in the data directory.
	SecretsKey string
	// IdleTimeout is how long a workspace runs without activity. Zero is for ever.
	IdleTimeout  time.Duration
	OutputBudget int64
	// FirstUID is where the user ids of workspaces start, under a hub that is root.
	FirstUID int
	// Network and Limits are for the workspaces that have none of their own.
	Network *wire.Network
	Limits  wire.Limits
	// MaxRunning is how many workspaces can run at once. Zero is any number.
	MaxRunning int
	// PausedMemoryMB is what all paused workspaces may hold together. Nil is half of what the hub may use.
	PausedMemoryMB *int64
	// RecordsMB bounds the records of each workspace's calls. Nil is the default, and zero keeps none.
	RecordsMB *int64
	// Images says how images are pulled.
	Images image.Config
	// MaxSnapshots is how many snapshots a workspace can have. Zero is any number.
	MaxSnapshots int
	// NoCgroups works as on a host that delegates no cgroup.
	NoCgroups bool
	// MaxLandlockABI, unless zero, uses Landlock as on an older kernel.
	MaxLandlockABI int
	// Uplink is what the proxy reaches. The zero value is the internet.
	Uplink egress.Uplink
	// Cluster is nil for a hub on its own.
	Cluster Cluster
	Log     *slog.Logger
}

func (c Config) pausedBytes() int64 {
	if c.PausedMemoryMB == nil {
		return cgroup.MemoryCeiling() / 2
	}
	return *c.PausedMemoryMB << 20
}

// Hub is all workspaces of one data directory. It is safe for concurrent use.
type Hub struct {
	Tokens *auth.Tokens
	Keys   events.Keys
	// E2BSandboxes and E2BSnapshots are for package e2b.
	E2BSandboxes, E2BSnapshots store.Records
	// Feed has the activities of all workspaces.
	Feed *events.Feed

	services *workspace.Services
	cluster  Cluster
	// endLife ends services.Life.
	endLife context.CancelFunc
	pools   *pools
	// emptyPools returns once nothing fills the pools any more, and they are empty.
	emptyPools func()
	// creating is held from the check that a name is free until its workspace is registered. It is taken before mu.
	creating sync.Mutex

	mu sync.RWMutex
	// workspaces has each workspace under its id and under its name.
	workspaces map[string]*workspace.Workspace
	// ordered has each workspace once, in the order of Position.
	ordered []*workspace.Workspace
	closed  bool
}

// Open opens a data directory, which no other hub may be using. The caller must Close the hub.
func Open(config Config) (*Hub, error) {
	if config.Uplink.Dial == nil {
		config.Uplink = egress.Internet()
	}
	data, err := volume.Open(config.DataDir, config.Secrets, config.Log)
	if err != nil {
		return nil, err
	}
	life, endLife := context.WithCancel(context.Background())
	h := &Hub{Feed: events.NewFeed(""), endLife: endLife, pools: newPools(), emptyPools: func() {}, workspaces: map[string]*workspace.Workspace{}}
	h.services = &workspace.Services{
		Defaults: workspace.Defaults{IdleTimeout: config.IdleTimeout, Network: config.Network, Limits: config.Limits},
		Data:     data, Budget: stream.NewBudget(cmp.Or(config.OutputBudget, DefaultOutputBudget)), Capacity: workspace.NewCapacity(config.MaxRunning, config.pausedBytes()),
		Uplink: config.Uplink, Log: config.Log, Life: life, Started: time.Now(),
		Vault: secret.NewVault(cmp.Or(config.SecretsKey, data.Path("secrets.key")), data.Path("drivers")),
	}
	if config.Cluster != nil {
		h.cluster = config.Cluster
		h.services.Keeper = config.Cluster
		h.services.Node = config.Cluster.Name
	}
	if err := h.open(config); err != nil {
		h.Close()
		return nil, err
	}
	h.startUpkeep()
	return h, nil
}

func (h *Hub) open(config Config) error {
	if err := h.resolveHostPaths(&config); err != nil {
		return err
	}
	if err := h.openSandboxes(config); err != nil {
		return err
	}
	if err := h.openStore(config); err != nil {
		return err
	}
	if err := h.openCatalogs(config); err != nil {
		return err
	}
	return h.load(config.Dir)
}

func (h *Hub) openCatalogs(config Config) (err error) {
	s := h.services
	s.Layers = layer.Worker{DataDir: s.Data.Path(), UsesHelper: sandbox.Self().UID != 0 && s.Launcher.Backend().Kind() == sandbox.Bwrap}
	s.Images, err = image.Open(s.Data, config.Images)
	if err != nil {
		return err
	}
	s.Snapshots, err = snapshot.Open(s.Data, s.Images, s.Layers, config.MaxSnapshots)
	return err
}

func (h *Hub) resolveHostPaths(config *Config) (err error) {
	data := h.services.Data
	if config.Dir != "" {
		config.Dir, err = data.HostDir("--dir", config.Dir)
		if err != nil {
			return err
		}
	}
	var mounts []string
	for _, mount := range config.Mounts {
		resolved, err := data.HostPath("--mount", mount)
		if err != nil {
			return err
		}
		mounts = append(mounts, resolved)
	}
	config.Mounts = mounts
	return nil
}

func (h *Hub) openSandboxes(config Config) (err error) {
	s := h.services
	drivers := s.Data.Path("drivers")
	if err := errors.Join(kernel.Install(drivers), sandbox.InstallScripts(drivers)); err != nil {
		return fmt.Errorf("installing the kernels' drivers: %w", err)
	}
	if err := workspace.CheckLimits(&config.Limits); err != nil {
		return err
	}
	testGroup := h.openCgroups(config.NoCgroups)
	s.Launcher, err = sandbox.NewLauncher(sandbox.Options{
		Kind: config.Sandbox, FirstUID: cmp.Or(config.FirstUID, DefaultFirstUID), TestGroup: testGroup, MaxLandlockABI: config.MaxLandlockABI,
		Etc:    s.Data.Path("etc"),
		Hidden: s.Data.Path(), Scratch: s.Data.Scratch(), Support: drivers, Mounts: config.Mounts, Secrets: s.Data.Secrets(),
	})
	var removal error
	if testGroup != nil {
		removal = testGroup.Remove()
	}
	if err != nil {
		return err
	}
	if problem := errors.Join(s.Launcher.GroupProblem(), removal); problem != nil {
		s.Cgroups = &cgroup.Root{Problem: problem}
	}
	return s.CheckSettings(workspace.Settings{Network: config.Network})
}

// openCgroups returns a group in which to test a sandbox, or nil if the hub has no cgroups.
func (h *Hub) openCgroups(turnedOff bool) *cgroup.Group {
	s := h.services
	if turnedOff {
		s.Cgroups = &cgroup.Root{Problem: errors.New("cgroups are turned off")}
		return nil
	}
	s.Cgroups = cgroup.Open()
	if s.Cgroups.Version() == 0 {
		return nil
	}
	group, err := s.Cgroups.New("probe-"+rand.Text()[:8], s.Defaults.CgroupLimits())
	if err != nil {
		s.Cgroups = &cgroup.Root{Problem: err}
	}
	return group
}

func (h *Hub) openStore(config Config) error {
	s := h.services
	// The database holds the workspaces' env. SQLite gives its other files the mode of this one.
	file, err := os.OpenFile(s.Data.Path("sandhub.db"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	file.Close()
	s.Store, err = store.Open(file.Name())
	if err != nil {
		return err
	}
	h.E2BSandboxes = s.Store.E2BSandboxes()
	h.E2BSnapshots = s.Store.E2BSnapshots()
	s.History = events.NewHistory(events.HistoryConfig{
		Store: s.Store, Log: s.Log, Dir: s.Data.Path("records"), RecordBytes: *cmp.Or(config.RecordsMB, new(int64(defaultRecordsMB))) << 20,
		HasRoom: func() bool { return !s.Data.Space().NearlyFull() },
	})
	h.Keys = events.NewKeys(s.Store)
	return nil
}

// Close stops every workspace. The next hub restores their kernels, and starts their processes again.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	var stops sync.WaitGroup
	stops.Go(h.emptyPools)
	for _, w := range h.Workspaces() {
		stops.Go(w.Close)
	}
	stops.Wait()
	h.endLife()
	s := h.services
	h.Feed.Close(workspace.ErrShuttingDown)
	s.Tasks.Wait()
	if s.Store != nil {
		s.SaveActivity(h.Workspaces(), true)
		s.Warn("closing the database", s.Store.Close())
	}
	s.Data.Close()
}

// PortKey returns the key that signs the host names of ports. It stays the same across restarts.
func (h *Hub) PortKey() ([]byte, error) { return h.services.Store.Secret("preview") }

// DataDir is the real path of the data directory.
func (h *Hub) DataDir() string { return h.services.Data.Path() }

// Backend is the confinement in force.
func (h *Hub) Backend() sandbox.Backend { return h.services.Launcher.Backend() }

// BwrapProblem says why bwrap is not the backend, if the hub was left to choose.
func (h *Hub) BwrapProblem() error { return h.services.Launcher.BwrapProblem() }

// Cgroups says which limits the hub can enforce.
func (h *Hub) Cgroups() *cgroup.Root { return h.services.Cgroups }

// NewBuilder returns a builder of containers that keeps its images in the data directory.
func (h *Hub) NewBuilder(config container.Config) (*container.Builder, error) {
	config.Dir = h.services.Data.Path("images")
	config.Scratch = h.services.Data.Scratch()
	return container.New(config)
}

// NewShare returns a part of the memory for the records of calls, for those that act in no workspace.
func (h *Hub) NewShare() *events.Share { return h.services.History.NewShare() }

// Counts are the hub's figures, for metrics.
type Counts struct{ Workspaces, Running, Paused, OutputBytes, Refusals int64 }

// Counts returns the hub's figures.
func (h *Hub) Counts() Counts {
	s := h.services
	running, paused := s.Capacity.Counts()
	return Counts{Workspaces: int64(len(h.Workspaces())), Running: int64(running), Paused: int64(paused), OutputBytes: s.Budget.Used(), Refusals: s.Refusals.Load()}
}

// DiskSize is the size of the data directory's disk, in bytes.
func (h *Hub) DiskSize() int64 { return h.services.Data.Space().Total }
