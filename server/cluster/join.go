package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sandhub/hub"
	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
	"sandhub/server/cluster/tunnel"
	"sandhub/session/wire"
)

const (
	// The data directory keeps these, beside hub.InCluster and hub.NodeName.
	dataDirID     = "data directory"
	clusterSecret = "cluster secret"

	portKey = "port-key"
	// leaveTimeout bounds the saves of a shutdown. What is not saved by then stays on the node's disk.
	leaveTimeout = time.Minute
	// atOnce is how many workspaces are saved or moved at a time. Entries take less work.
	atOnce, entriesAtOnce = 4, 32
)

// CheckName refuses a name that no node can have.
func CheckName(name string) error {
	if valid, _ := regexp.MatchString(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`, name); !valid {
		return fmt.Errorf("%.100q cannot be a node's name; use up to 32 letters, digits, dashes and underscores", name)
	}
	return nil
}

// Join makes the hub a node, with all that it has. listening is its address, and secure says that it serves HTTPS.
// Whatever Join returns, the caller must Leave before it closes the hub.
func (n *Node) Join(ctx context.Context, parts Parts, listening net.Addr, secure bool) (err error) {
	n.Parts = parts
	n.run = rand.Text()
	n.startedAt = time.Now()
	if n.conn, err = shared.Connect(n.config.NATS, n.log); err != nil {
		return err
	}
	n.url = cmp.Or(n.config.Advertise, n.addressOf(listening, secure))
	for _, step := range []func(context.Context) error{n.unlock, n.chooseName, n.openTables, n.enrol, n.acquireLease, n.bringAll} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	n.serveNodes()
	n.tasks.Go(n.settleAll)
	n.every(n.beat(), n.saveStopped)
	n.every(sweepLeases*n.leaseBucket.TTL, n.newSweeper().sweep)
	n.every(n.leaseBucket.TTL, n.takeAbandoned)
	n.log.Info("joined the cluster", "node", n.name, "url", n.url, "nodes", len(n.leases.All()))
	return nil
}

func (n *Node) addressOf(listening net.Addr, secure bool) string {
	host, port, _ := net.SplitHostPort(listening.String())
	own := n.conn.LocalHost()
	if net.ParseIP(host).IsUnspecified() {
		host = own
	} else if net.ParseIP(host).IsLoopback() && !net.ParseIP(own).IsLoopback() {
		n.log.Warn("only nodes on this machine can reach this one; for others, give --listen an address that they can reach")
	}
	if secure {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

func (n *Node) unlock(ctx context.Context) (err error) {
	db := n.Hub.Services().Store
	if n.state, err = n.conn.Bucket(ctx, "sandhub-state", 0); err != nil {
		return err
	}
	if n.leaseBucket, err = n.conn.Bucket(ctx, "sandhub-leases", cmp.Or(n.config.Lease, DefaultLease)); err != nil {
		return err
	}
	secret, err := db.Value(clusterSecret)
	if err == nil {
		secret, n.clusterID, err = n.conn.Unlock(ctx, n.state, n.leaseBucket, n.Token, secret)
	}
	if err != nil {
		return err
	}
	return db.SetValue(clusterSecret, secret)
}

func (n *Node) chooseName(context.Context) error {
	kept, err := n.Hub.Services().Store.Value(hub.NodeName)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	random := strings.ToLower(rand.Text()[:4])
	made := fmt.Sprintf("%.24s-%s", host, random)
	if CheckName(made) != nil {
		made = "node-" + random
	}
	n.name = cmp.Or(string(kept), n.config.Name, made)
	if n.config.Name != "" && n.config.Name != n.name {
		return fmt.Errorf("this data directory is the node %s, and cannot change its name; leave --node-name out", n.name)
	}
	n.tunnels, err = tunnel.New(n.Token, n.clusterID, n.name)
	return cmp.Or(CheckName(n.name), err)
}

// enrol makes sure that no other data directory has the node's name.
func (n *Node) enrol(ctx context.Context) error {
	db := n.Hub.Services().Store
	id, err1 := db.Secret(dataDirID)
	ownKey, err2 := n.Hub.PortKey()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	err := n.members.Change(ctx, n.name, func(present *member) (*member, error) {
		if present != nil && present.DataDir != string(id) {
			return nil, fmt.Errorf("the node at %s is already named %s; choose another name with --node-name", present.URL, n.name)
		}
		return &member{Name: n.name, DataDir: string(id), URL: n.url, Version: wire.Version()}, nil
	})
	if err != nil {
		return err
	}
	err = n.settings.Change(ctx, portKey, func(present *[]byte) (*[]byte, error) {
		if present != nil {
			return nil, shared.Keep
		}
		return &ownKey, nil
	})
	return cmp.Or(err, db.SetValue(hub.NodeName, []byte(n.name)))
}

// PortKey returns the key that signs the addresses of a workspace, on whichever node it is.
func (n *Node) PortKey(workspaceID string) []byte {
	if entry := n.workspaces.Get(workspaceID); entry != nil && entry.PortKey != nil {
		return entry.PortKey
	}
	return *n.settings.Get(portKey)
}

// bringAll tells the cluster of the hub's workspaces, snapshots and tokens.
func (n *Node) bringAll(ctx context.Context) error {
	db := n.Hub.Services().Store
	known, err1 := db.Value(hub.InCluster)
	ownKey, err2 := n.Hub.PortKey()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	wasAlone := !bytes.Equal(known, n.clusterID)
	if !wasAlone || bytes.Equal(ownKey, n.PortKey("")) {
		ownKey = nil
	}
	var group errgroup.Group
	group.SetLimit(entriesAtOnce)
	for _, w := range n.Hub.Workspaces() {
		group.Go(func() error { return n.bring(ctx, w, wasAlone, ownKey) })
	}
	if err := cmp.Or(group.Wait(), n.bringSnapshots(ctx), n.bringTokens(ctx)); err != nil {
		return err
	}
	if err := db.SetValue(hub.InCluster, n.clusterID); err != nil {
		return err
	}
	n.mu.Lock()
	n.joined = true
	n.mu.Unlock()
	n.settleEverything()
	if _, _, found := n.Identify(hub.DefaultWorkspace); found {
		return nil
	}
	_, err := n.Hub.Create(ctx, wire.WorkspaceCreate{Name: hub.DefaultWorkspace}, nil)
	if err != nil && wire.ErrorOf(err).Code == wire.Conflict { // another node has been quicker
		return nil
	}
	return err
}

// bring is for one workspace of the hub. wasAlone says that it may have changed without the cluster's knowledge.
func (n *Node) bring(ctx context.Context, w *workspace.Workspace, wasAlone bool, portKey []byte) error {
	entry := n.workspaces.Get(w.ID)
	if entry == nil || wasAlone || entry.Node == n.name && entry.Described.HostDir != w.HostDir {
		err := n.workspaces.Change(ctx, w.ID, func(present *workspaceEntry) (*workspaceEntry, error) {
			switch {
			case present == nil:
				present = n.newEntry(w)
				present.PortKey = portKey
			case present.Node == n.name:
				present.Unsaved = true
				present.Described = describe(w)
			default:
				present.Copies = with(present.Copies, n.name)
				present.Diverged = with(present.Diverged, n.name)
			}
			return present, nil
		})
		if err != nil {
			return err
		}
	}
	if entry = n.workspaces.Get(w.ID); !entry.exists() || entry.Node != n.name {
		return nil
	}
	if entry.Unsaved {
		n.noteUnsaved(w.ID)
	}
	return n.bringName(ctx, w)
}

// bringName gives a workspace a suffix if another has its name.
func (n *Node) bringName(ctx context.Context, w *workspace.Workspace) error {
	if id, _, _ := n.Identify(w.Name); id == w.ID && n.workspaces.Get(id).Described.Name == w.Name {
		return nil
	}
	isLocal := func(name string) bool {
		other, err := n.Hub.Workspace(name)
		return err == nil && other != w
	}
	name, err := n.claimAnyName(w.Name, isLocal, func(name string) error { return n.nameWorkspace(ctx, w.ID, name) })
	if err != nil || name == w.Name {
		return err
	}
	n.log.Warn("a workspace is renamed, since the cluster has another with its name", "workspace", w.ID, "was", w.Name, "name", name)
	return n.Hub.Rename(w, name)
}

// Leave stops and saves the node's workspaces, and gives up its lease. No call may be running.
func (n *Node) Leave() {
	n.mu.Lock()
	n.leaving = true
	joined := n.joined
	n.mu.Unlock()
	if n.inner != nil {
		n.inner.Close()
	}
	if joined {
		n.stopAndSaveAll()
	}
	n.end()
	n.closePeers()
	n.tasks.Wait()
	if n.conn != nil {
		n.releaseLease()
		n.conn.Close()
	}
}

func (n *Node) stopAndSaveAll() {
	var stops, saves errgroup.Group
	all := n.Hub.Workspaces()
	for _, w := range all {
		stops.Go(func() error { return w.StopFor(n.life, workspace.ErrShuttingDown) })
	}
	_ = stops.Wait() // it fails only for one that has been deleted
	ctx, cancel := context.WithTimeout(n.life, leaveTimeout)
	defer cancel()
	saves.SetLimit(atOnce)
	for _, w := range slices.DeleteFunc(all, func(w *workspace.Workspace) bool { return !n.needsSave(w) }) {
		saves.Go(func() error {
			n.warn("saving a workspace", n.save(ctx, w, nil), "workspace", w.ID)
			return nil
		})
	}
	_ = saves.Wait()
}
