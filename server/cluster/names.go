package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"sandhub/hub"
	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

const maxName = 64

// Identify implements hub.Cluster.
func (n *Node) Identify(ref string) (id, name string, found bool) {
	if id, entry := n.lookUp(ref); entry != nil {
		return id, entry.Described.Name, true
	}
	return "", "", false
}

// lookUp finds a workspace in the mirror, by its id or its name. The entry is nil if there is none.
func (n *Node) lookUp(ref string) (id string, _ *workspaceEntry) {
	if entry := n.workspaces.Get(ref); entry.exists() {
		return ref, entry
	}
	if named := n.workspaceNames.Get(n.conn.Hash(ref)); named != nil {
		if entry := n.workspaces.Get(*named); entry.exists() && entry.Described.Name == ref {
			return *named, entry
		}
	}
	return "", nil
}

// find is lookUp, but makes sure before it reports that there is none. With fresh set, it makes sure in any case.
func (n *Node) find(ctx context.Context, ref string, fresh bool) (string, *workspaceEntry, error) {
	id, entry := n.lookUp(ref)
	if entry != nil && !fresh {
		return id, entry, nil
	}
	if err := n.catchUp(ctx); err != nil {
		return "", nil, err
	}
	if id, entry = n.lookUp(ref); entry == nil {
		return "", nil, workspace.NotFound(ref)
	}
	return id, entry, nil
}

// catchUp brings the mirror up to date. It fails at once if the node has no lease.
func (n *Node) catchUp(ctx context.Context) error {
	if err := n.checkLease(); err != nil {
		return err
	}
	return n.state.CatchUp(ctx)
}

// describe returns a workspace as others show it while its node is down.
func describe(w *workspace.Workspace) wire.Workspace {
	described := w.Describe(w.Main(), 0)
	described.State = "stopped"
	described.Paused = false
	described.Usage = wire.Usage{DiskMB: described.Usage.DiskMB}
	return described
}

func (n *Node) newEntry(w *workspace.Workspace) *workspaceEntry {
	return &workspaceEntry{Node: n.name, Unsaved: true, Copies: []string{n.name}, Described: describe(w), CreatedAt: w.CreatedAt, ImageID: w.System().ImageID}
}

// Announce implements hub.Cluster.
func (n *Node) Announce(ctx context.Context, w *workspace.Workspace) error {
	n.mu.Lock()
	joined := n.joined
	n.mu.Unlock()
	if !joined { // Join will bring it
		return nil
	}
	err := n.announce(ctx, w)
	if err != nil {
		n.warn("deleting a workspace that the cluster has refused", n.Hub.Discard(w, err), "workspace", w.ID)
		n.forgetHolding(w.ID)
		_ = n.markDeleted(ctx, w.ID, n.name) // otherwise the entry is settled later
		n.settleLater(w.ID)
	}
	return err
}

func (n *Node) announce(ctx context.Context, w *workspace.Workspace) error {
	term, err := n.currentTerm()
	if err != nil {
		return err
	}
	err = n.workspaces.Change(ctx, w.ID, func(present *workspaceEntry) (*workspaceEntry, error) {
		if present == nil {
			return n.newEntry(w), nil
		}
		present.ImageID = w.System().ImageID // it is being recovered
		return present, n.checkOwner(w.ID, present)
	})
	if err == nil {
		err = n.nameWorkspace(ctx, w.ID, w.Name)
	}
	if err == nil {
		n.noteMarked(w.ID, term)
	}
	return err
}

// nameWorkspace gives an entry a name, and then claims that name.
func (n *Node) nameWorkspace(ctx context.Context, id, name string) error {
	if entry := n.workspaces.Get(id); entry == nil || entry.Described.Name != name {
		err := n.workspaces.Change(ctx, id, func(present *workspaceEntry) (*workspaceEntry, error) {
			if present == nil {
				return nil, workspace.NotFound(id)
			}
			present.Described.Name = name
			return present, nil
		})
		if err != nil {
			return err
		}
	}
	if name == id {
		return nil
	}
	return n.claimName(ctx, n.workspaceNames, name, id, func(other string) error {
		entry, _, err := n.workspaces.Read(ctx, other)
		if entry.exists() && entry.Described.Name == name {
			return hub.NameTaken(other, name)
		}
		return err
	})
}

// claimName gives a name to an id. checkGone returns nil if another id no longer has the name.
func (n *Node) claimName(ctx context.Context, names *shared.Table[string], name, id string, checkGone func(other string) error) error {
	return names.Change(ctx, n.conn.Hash(name), func(holder *string) (*string, error) {
		if holder == nil || *holder == id {
			return &id, nil
		}
		return &id, checkGone(*holder)
	})
}

// claimAnyName tries a name, and then the same with the node's name as a suffix, until claim finds one free.
func (n *Node) claimAnyName(wanted string, isLocal func(string) bool, claim func(string) error) (string, error) {
	for attempt := 0; ; attempt++ {
		name := withSuffix(wanted, n.name, attempt)
		if isLocal(name) {
			continue
		}
		if err := claim(name); err == nil || wire.ErrorOf(err).Code != wire.Conflict {
			return name, err
		}
	}
}

// withSuffix returns the name itself for attempt 0. It shortens a name to make room.
func withSuffix(name, node string, attempt int) string {
	suffix := "-" + node
	switch attempt {
	case 0:
		return name
	case 1:
	default:
		suffix += fmt.Sprint("-", attempt)
	}
	for len(name)+len(suffix) > maxName {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return cmp.Or(strings.TrimSpace(name), "workspace") + suffix
}
