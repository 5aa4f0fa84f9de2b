package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sandhub/session/wire"
)

// maxListed bounds the images and the pools in a lease.
const maxListed = 200

// load is what the other nodes need to know to choose one.
type load struct {
	Draining bool `json:"draining,omitempty"`
	// Room is about how many more workspaces could run.
	Room    int `json:"room"`
	Running int `json:"running"`
	// Images has the keys of its images, as in image.Catalog.Keys.
	Images []string `json:"images,omitempty"`
	// Ready counts the branches in each snapshot's pool.
	Ready map[string]int `json:"ready,omitempty"`
}

func (n *Node) measureLoad() load {
	services := n.Hub.Services()
	images := services.Images.Keys()
	own := load{Room: n.Hub.Room(), Images: images[:min(len(images), maxListed)], Ready: map[string]int{}}
	own.Running, _ = services.Capacity.Counts()
	for _, taken := range services.Snapshots.List() {
		if taken.Warm > 0 && len(own.Ready) < maxListed {
			own.Ready[taken.ID] = n.Hub.Ready(taken.ID)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	own.Draining = n.draining || n.leaving
	return own
}

// candidate is a node that could take a workspace.
type candidate struct {
	name string
	room int
	// has says that it has what the workspace is made from, and isCalled that the client has called it.
	has, isCalled bool
}

// order sorts candidates, best first. One that has what is needed wins with half the most room, and the called one with nine tenths.
func order(candidates []candidate) {
	most, mostOfHolders := 0, 0
	for _, c := range candidates {
		most = max(most, c.room)
		if c.has {
			mostOfHolders = max(mostOfHolders, c.room)
		}
	}
	merits := func(c candidate) []int {
		isPreferred := c.has && 2*c.room >= most
		rival := most
		if isPreferred {
			rival = mostOfHolders
		}
		return []int{count(isPreferred), count(c.isCalled && 10*c.room >= 9*rival), c.room}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(slices.Compare(merits(b), merits(a)), cmp.Compare(a.name, b.name))
	})
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// holder reports whether a node has what a workspace is made from.
type holder func(node string, its load) bool

func nobody(string, load) bool { return false }

func (n *Node) hasImageID(id string) holder { return n.hasImage("sha256:" + id) }

func (n *Node) hasImage(reference string) holder {
	key := n.Hub.Services().Images.KeyOf(reference)
	return func(_ string, its load) bool { return slices.Contains(its.Images, key) }
}

func hasSnapshot(entry *snapshotEntry) holder {
	return func(node string, _ load) bool { return slices.Contains(entry.Copies, node) }
}

// rank returns the nodes that take workspaces, best first, apart from one. It counts what this node has placed since their leases were renewed.
func (n *Node) rank(has holder, except string) (names []string) {
	var candidates []candidate
	for name, its := range n.loads() {
		if !its.Draining && name != except {
			candidates = append(candidates, candidate{name: name, room: its.Room, has: has(name, its), isCalled: name == n.name})
		}
	}
	order(candidates)
	for _, c := range candidates {
		names = append(names, c.name)
	}
	return names
}

// loads returns those of the nodes that are up.
func (n *Node) loads() map[string]load {
	loads := map[string]load{n.name: n.measureLoad()}
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, p := range n.peers {
		if p.isUp() {
			its := p.load
			its.Room = max(its.Room-p.placed, 0)
			loads[name] = its
		}
	}
	return loads
}

func (n *Node) notePlaced(node string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[node]; p != nil {
		p.placed++
	}
}

// nodesFor returns the nodes for a new workspace, best first. It is made from a snapshot, an image, or if both are empty, nothing.
// With pulls set, a node that lacks the image can get it.
func (n *Node) nodesFor(snapshot, image string, pulls bool) []string {
	has, isNeeded := nobody, false
	if entry := n.lookUpSnapshot(snapshot); entry != nil {
		has, isNeeded = hasSnapshot(entry), entry.Bundle == nil
	} else if image != "" {
		has, isNeeded = n.hasImage(image), !pulls
	}
	ranked := n.rank(has, "")
	if !isNeeded {
		return ranked
	}
	loads := n.loads()
	if holders := slices.DeleteFunc(slices.Clone(ranked), func(name string) bool { return !has(name, loads[name]) }); len(holders) > 0 {
		return holders
	}
	for name, its := range loads { // one that is draining is better than none
		if has(name, its) {
			return []string{name}
		}
	}
	return nil
}

// Nodes implements call.Cluster.
func (n *Node) Nodes(ctx context.Context) []wire.Node {
	_ = n.catchUp(ctx) // a node that is cut off shows what it last knew
	members := n.members.All()
	loads := n.loads()
	byName := map[string]*wire.Node{}
	for name, each := range members {
		byName[name] = &wire.Node{Name: name, URL: each.URL, Version: each.Version, State: "down"}
		if its, isUp := loads[name]; isUp && (name != n.name || n.checkLease() == nil) {
			byName[name].State = map[bool]string{false: "up", true: "draining"}[its.Draining]
			byName[name].Running = its.Running
			byName[name].Room = its.Room
		}
	}
	for _, entry := range n.workspaces.All() {
		if node := byName[entry.Node]; node != nil && entry.exists() {
			node.Workspaces++
			node.Unsaved += count(entry.Unsaved)
		}
	}
	var nodes []wire.Node
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		nodes = append(nodes, *byName[name])
	}
	return nodes
}
