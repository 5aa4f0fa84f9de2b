package cluster

import (
	"context"
	"errors"
	"time"

	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
	"sandhub/session/call"
	"sandhub/session/wire"
)

// maxHops ends a chase after a workspace that keeps moving.
const maxHops = 4

// visitor is a call or a request for a workspace.
type visitor struct {
	call.Route
	// here runs on the node that has the workspace. Until it returns or calls leave, a move waits for it.
	here func(w *workspace.Workspace, leave func())
	// there passes the visitor on. It is tried again if its error wraps errNotReached.
	there func(*peer) error
	// down, unless nil, runs in place of taking over from a node that is down.
	down func(id string, entry *workspaceEntry) error
}

// visit brings a visitor to a workspace. If that is on a node that has just died, it waits for the end of its lease.
func (n *Node) visit(ctx context.Context, ref string, v visitor) error {
	var failingSince time.Time
	for fresh := false; ; fresh = n.checkLease() == nil {
		id, entry, err := n.find(ctx, ref, fresh)
		if err != nil {
			return err
		}
		if v.Hops > 0 && !fresh && entry.Node != n.name && n.checkLease() == nil { // the other node may know better
			continue
		}
		err = n.tryVisit(ctx, id, entry, v)
		switch {
		case errors.Is(err, errChanged):
			continue
		case !errors.Is(err, errNotReached) || ctx.Err() != nil:
			return err
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > n.leaseBucket.TTL+3*n.beat():
			return wire.Unavailable.Errorf("%v; check its --advertise, and the network between the nodes", err)
		}
		if err := shared.Sleep(ctx, n.beat()/8); err != nil {
			return err
		}
	}
}

// tryVisit returns errChanged if the workspace has to be looked up again.
func (n *Node) tryVisit(ctx context.Context, id string, entry *workspaceEntry, v visitor) error {
	owner := n.peer(entry.Node)
	switch {
	case entry.Node == n.name:
		return n.visitHere(ctx, id, v)
	case v.Hops >= maxHops:
		return workspace.ErrMoved
	case owner != nil:
		return v.there(owner)
	}
	if err := n.checkLease(); err != nil {
		return err
	}
	if err := errors.Join(n.leaseBucket.CatchUp(ctx), n.state.CatchUp(ctx)); err != nil {
		return err
	}
	switch {
	case n.peer(entry.Node) != nil || n.workspaces.Get(id) != entry:
		return errChanged
	case v.down != nil:
		return v.down(id, entry)
	case entry.Unsaved:
		return errUnsaved(entry)
	}
	if ranked := n.rank(n.hasImageID(entry.ImageID), ""); len(ranked) > 0 && ranked[0] != n.name && v.Hops == 0 {
		n.notePlaced(ranked[0])
		if n.request(ctx, ranked[0], takeRoute, takeRequest{Workspace: id, From: entry.Node}, nil) == nil {
			return errChanged
		}
	}
	return n.takeAndLookAgain(ctx, id, entry.Node)
}

func (n *Node) takeAndLookAgain(ctx context.Context, id, from string) error {
	if err := n.take(ctx, id, from, false); err != nil {
		return err
	}
	return errChanged
}

func (n *Node) visitHere(ctx context.Context, id string, v visitor) error {
	if err := n.checkLease(); err != nil {
		return err
	}
	w, missing := n.Hub.Workspace(id)
	if missing != nil && v.down != nil {
		return v.down(id, n.workspaces.Get(id))
	}
	if missing != nil {
		return n.takeAndLookAgain(ctx, id, n.name)
	}
	leave, err := n.enter(ctx, id, v.Inner)
	if err != nil {
		return err
	}
	if leave == nil {
		return errChanged
	}
	defer leave()
	if n.checkOwner(id, n.workspaces.Get(id)) != nil { // a move has ended since it was looked up
		return errChanged
	}
	v.here(w, leave)
	return nil
}
