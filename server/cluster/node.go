// Package cluster makes several hubs one. It has no tool's logic: it takes each call to the node that has its workspace,
// and keeps saves from which another node can take over. docs/cluster.md says what users see.
//
// One rule keeps a workspace from running twice. Its owner marks its entry as unsaved, by compare-and-set, before it lets
// anything run or change; and another node takes only an entry that is saved, also by compare-and-set. So only
// workspace_recover depends on leases, and on clocks.
//
// Locks are taken in this order: the turn of a workspace, that of a snapshot or an image, the workspace's own lock,
// a holding's marking, and the node's mu.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"sandhub/hub"
	"sandhub/server/cluster/shared"
	"sandhub/server/cluster/tunnel"
	"sandhub/session/call"
)

// DefaultLease outlasts an election in NATS, and still lets a workspace wake elsewhere within 30 seconds.
const DefaultLease = 20 * time.Second

// Config configures a node. Only NATS.URL and Log are required.
type Config struct {
	NATS shared.Config
	// Name counts only the first time that a data directory joins. The default follows from the host's name.
	Name string
	// Advertise is where the other nodes reach this one. The default follows from the address that it listens on.
	Advertise string
	// Lease counts only for the node that founds the cluster.
	Lease time.Duration
	Log   *slog.Logger
}

// Node is one hub's part in a cluster. Give it to the hub and to its router, and then call Join. It is safe for concurrent use.
type Node struct {
	config Config
	log    *slog.Logger
	Parts
	// Join sets the rest of this group.
	name, url string
	// run tells this process from others that have had the name.
	run       string
	startedAt time.Time
	clusterID []byte
	conn      *shared.Conn
	tunnels   *tunnel.Endpoint
	inner     *http.Server
	tables

	// life ends when the node leaves, which then waits for tasks.
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
	turns turns
	// unsettled wakes settleAll.
	unsettled chan struct{}

	mu sync.Mutex
	// joined is set once clients can come, and leaving once they no longer can.
	joined, leaving, draining bool
	lease                     ownLease
	holdings                  map[string]*holding
	peers                     map[string]*peer
	// toSettle has the ids of the workspaces and the snapshots whose entries have changed.
	toSettle map[string]bool
	// uploads has the prefixes of the objects that are being stored.
	uploads map[string]bool
}

// Parts is what a node needs of its hub.
type Parts struct {
	Hub    *hub.Hub
	Router *call.Router
	Token  string
	// Requests ends when the server shuts down, which then waits for all that Track has let begin.
	Requests context.Context
	Track    func() (done func(), err error)
	// Routes serves the requests that other nodes relay.
	Routes http.Handler
	// Arrived is told of each workspace that is about to become this node's.
	Arrived func(id string)
	// Answer answers another node's Ask with something that can be encoded as JSON.
	Answer func(question string) any
}

// New returns a node that has not joined yet.
func New(config Config) *Node {
	n := &Node{
		config: config, log: config.Log, unsettled: make(chan struct{}, 1),
		holdings: map[string]*holding{}, peers: map[string]*peer{}, toSettle: map[string]bool{}, uploads: map[string]bool{},
	}
	n.life, n.end = context.WithCancel(context.Background())
	return n
}

// Name is the node's name, once it has joined.
func (n *Node) Name() string { return n.name }

// warn logs a failure that no caller can act on.
func (n *Node) warn(doing string, err error, attributes ...any) {
	if err != nil && n.life.Err() == nil && !errors.Is(err, context.Canceled) {
		n.log.Warn(doing+" failed", append(attributes, "error", err)...)
	}
}

// every does some work again and again, until the node leaves.
func (n *Node) every(period time.Duration, work func()) {
	n.tasks.Go(func() {
		for shared.Sleep(n.life, period) == nil {
			work()
		}
	})
}
