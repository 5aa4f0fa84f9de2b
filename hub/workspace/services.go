package workspace

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/cgroup"
	"sandhub/hub/egress"
	"sandhub/hub/events"
	"sandhub/hub/sandbox"
	"sandhub/hub/secret"
	"sandhub/hub/store"
	"sandhub/hub/stream"
	"sandhub/hub/volume"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
	"sandhub/session/wire"
)

// Services is what all workspaces of a hub share. None of it refers to a workspace.
type Services struct {
	Defaults  Defaults
	Store     *store.Store
	Data      *volume.DataDir
	Images    *image.Catalog
	Snapshots *snapshot.Catalog
	Layers    layer.Worker
	Launcher  *sandbox.Launcher
	Cgroups   *cgroup.Root
	Budget    *stream.Budget
	History   *events.History
	Capacity  *Capacity
	Vault     *secret.Vault
	// Keeper and Node, which gives the hub's name, are nil unless the hub is in a cluster.
	Keeper Keeper
	Node   func() string
	// Started is when the hub was opened.
	Started time.Time
	// Uplink is what the proxies reach, and Refusals counts what they have refused.
	Uplink   egress.Uplink
	Refusals atomic.Int64
	Log      *slog.Logger
	// Life ends when the hub closes, after its workspaces have stopped. The hub then waits for Tasks.
	Life  context.Context
	Tasks sync.WaitGroup

	mu                sync.Mutex
	unfinishedDeletes []volume.Trash
}

// Defaults are the settings of a workspace that has none of its own.
type Defaults struct {
	// IdleTimeout is how long a workspace runs without activity. Zero is for ever.
	IdleTimeout time.Duration
	// Network may be nil, and so may each of the Limits.
	Network *wire.Network
	Limits  wire.Limits
}

// Warn logs a failure that no caller can act on.
func (s *Services) Warn(doing string, err error) {
	if err != nil {
		s.Log.Warn(doing+" failed", "error", err)
	}
}
