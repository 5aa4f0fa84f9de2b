package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// moveAttempts bounds how often a move starts again, because something has used the workspace meanwhile.
const moveAttempts = 3

var errNowhere = errors.New("no other node has room")

// Drain implements call.Cluster. The call has come to the node in question, unless that is down.
func (n *Node) Drain(ctx context.Context, args wire.NodeDrain, report func(wire.WorkspaceMove)) (wire.Drained, error) {
	node := cmp.Or(args.Node, n.name)
	drained := wire.Drained{Node: node, Stayed: []wire.WorkspaceMove{}}
	if n.members.Get(node) == nil {
		return drained, wire.NotFound.Errorf("no node %.100q; see node_list", node)
	}
	if node == n.name {
		if err := n.setDraining(ctx, !args.Undo); err != nil {
			return drained, err
		}
	}
	if args.Undo {
		return drained, nil
	}
	var mu sync.Mutex
	tried := map[string]bool{}
	for ctx.Err() == nil {
		left := n.workspacesOf(node)
		maps.DeleteFunc(left, func(id string, _ *workspaceEntry) bool { return tried[id] })
		if len(left) == 0 {
			break
		}
		var moves errgroup.Group
		moves.SetLimit(atOnce)
		count := len(left)
		for id, entry := range left {
			tried[id] = true
			moves.Go(func() error {
				to, err := n.move(ctx, id, node, time.Duration(args.GraceMS)*time.Millisecond)
				mu.Lock()
				defer mu.Unlock()
				count--
				move := wire.WorkspaceMove{Workspace: id, Name: entry.Described.Name, To: to, Left: count}
				switch {
				case err == nil:
					drained.Moved++
				case n.workspacesOf(node)[id] == nil:
					return nil // it has been deleted, or a call has woken it elsewhere
				default:
					move.Problem = err.Error()
					drained.Stayed = append(drained.Stayed, move)
				}
				report(move)
				return nil
			})
		}
		_ = moves.Wait()
	}
	return drained, cmp.Or(context.Cause(ctx), n.finishDrain(ctx, node, len(drained.Stayed) == 0))
}

// setDraining returns once the other nodes know.
func (n *Node) setDraining(ctx context.Context, draining bool) error {
	n.mu.Lock()
	n.draining = draining
	n.mu.Unlock()
	if err := n.renew(ctx); err != nil {
		return err
	}
	n.syncAll(ctx)
	return nil
}

// finishDrain stores this node's snapshots, or forgets another node that is down and has nothing left.
func (n *Node) finishDrain(ctx context.Context, node string, isEmpty bool) error {
	if node != n.name && isEmpty {
		return n.members.Set(ctx, node, nil)
	}
	for _, taken := range n.Hub.Services().Snapshots.List() {
		if err := n.settleSnapshot(ctx, taken.ID); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) workspacesOf(node string) map[string]*workspaceEntry {
	entries := n.workspaces.All()
	maps.DeleteFunc(entries, func(_ string, entry *workspaceEntry) bool { return !entry.exists() || entry.Node != node })
	return entries
}

// move returns the node that has the workspace now.
func (n *Node) move(ctx context.Context, id, from string, grace time.Duration) (to string, err error) {
	entry := n.workspaces.Get(id)
	w, _ := n.Hub.Workspace(id)
	switch {
	case !entry.exists():
		return "", workspace.NotFound(id)
	case entry.isPinned():
		return "", errors.New("it works in a directory of its node")
	case from != n.name || w == nil:
		return n.handOver(ctx, id, from, entry)
	case len(n.rank(n.hasImageID(entry.ImageID), from)) == 0:
		return "", errNowhere
	}
	open, err := n.closeGate(id)
	if err != nil {
		return "", err
	}
	defer open()
	wasAwake := !w.IsStopped()
	n.awaitQuiet(ctx, id, grace, func(h *holding) bool { return h.calls == 0 })
	for range moveAttempts {
		if err = n.stopAndSave(ctx, w); err != nil {
			break
		}
		if to, err = n.handOver(ctx, id, from, entry); err == nil {
			n.wake(ctx, id, wasAwake)
			return to, n.settleWorkspace(ctx, id)
		}
	}
	n.wake(n.life, id, wasAwake)
	return "", err
}

func (n *Node) stopAndSave(ctx context.Context, w *workspace.Workspace) error {
	if err := w.StopFor(ctx, workspace.ErrMoved); err != nil {
		return err
	}
	n.awaitQuiet(ctx, w.ID, endingCalls, func(h *holding) bool { return h.holds == 0 })
	return n.save(ctx, w, workspace.ErrMoved)
}

// handOver asks the best nodes, one after another, to take a saved workspace.
func (n *Node) handOver(ctx context.Context, id, from string, entry *workspaceEntry) (to string, err error) {
	err = errNowhere
	ranked := n.rank(n.hasImageID(entry.ImageID), from)
	for _, to := range slices.Clone(ranked[:min(len(ranked), moveAttempts)]) {
		if to == n.name {
			err = n.take(ctx, id, from, false)
		} else {
			n.notePlaced(to)
			err = n.request(ctx, to, takeRoute, takeRequest{Workspace: id, From: from}, nil)
		}
		if err == nil {
			return to, n.catchUp(ctx)
		}
	}
	return "", err
}

// wake starts the restartable processes of a workspace that had a sandbox before its move, on whichever node it is now.
func (n *Node) wake(ctx context.Context, id string, wasAwake bool) {
	entry := n.workspaces.Get(id)
	switch {
	case !wasAwake || !entry.exists():
	case entry.Node == n.name:
		n.startProcesses(ctx, id)
	default:
		n.warn("waking a workspace that has moved", n.request(ctx, entry.Node, wakeRoute, id, nil), "workspace", id)
	}
}

func (n *Node) startProcesses(ctx context.Context, id string) {
	if w, err := n.Hub.Workspace(id); err == nil {
		w.StartProcesses(ctx)
	}
}
