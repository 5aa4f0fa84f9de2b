package cluster

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"sandhub/hub"
	"sandhub/hub/auth"
	"sandhub/server/cluster/shared"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	// gatherTimeout is how long a list waits for a node.
	gatherTimeout = 5 * time.Second
	// pageRoom leaves room for the rest of a message.
	pageRoom = wire.MaxMessage - 64<<10
)

// gather makes a call on every node that is up, this one too. It leaves out those that do not answer.
func (n *Node) gather(ctx context.Context, grant auth.Grant, tool string, args any, quiet bool) map[string]wire.Answer {
	arguments, _ := wire.Marshal(args) // the types of package wire hold nothing that fails
	envelope := call.Envelope{Tool: tool, Arguments: arguments, BuiltIn: true, Quiet: quiet, Route: call.Route{Placed: true}}
	answers := map[string]wire.Answer{n.name: n.Router.Receive(grant, envelope, nil).Here(ctx)}
	if quiet {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, gatherTimeout)
		defer cancel()
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, p := range n.livePeers() {
		calls.Go(func() {
			if answer, err := n.send(ctx, p, errand{header: callHeader{Envelope: envelope, Rights: rightsOf(grant)}}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[p.name] = answer.answer()
			}
		})
	}
	calls.Wait()
	return answers
}

// listed is a workspace, with its exact time of creation.
type listed struct {
	wire.Workspace
	at int64
}

// listWorkspaces merges the nodes' pages. For a node that does not answer, it shows what the entries have.
func (d *dispatch) listWorkspaces(ctx context.Context, filter wire.WorkspaceFilter) error {
	after, err := hub.ParsePosition(filter.After)
	if err != nil {
		return err
	}
	answers := d.gather(ctx, d.call.Grant, d.Tool, filter, true)
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	// shown is what the nodes have described. A node's page that is not its last covers the time up to its horizon.
	shown := map[string]wire.Workspace{}
	answered := map[string]bool{}
	horizon := int64(math.MaxInt64)
	for node, answer := range answers {
		page, err := wire.ResultOf[wire.Workspaces](answer)
		answered[node] = err == nil
		for _, each := range page.Workspaces {
			if entry := d.workspaces.Get(each.ID); shown[each.ID].ID == "" || entry != nil && entry.Node == node {
				shown[each.ID] = each
			}
		}
		if end, _ := hub.ParsePosition(page.Next); page.Next != "" {
			horizon = min(horizon, end.CreatedAt)
		}
	}
	var found []listed
	for id, entry := range d.workspaces.All() {
		at := entry.CreatedAt.UnixNano()
		if !entry.exists() || !d.call.Grant.Covers(id) || at <= after.CreatedAt || at > horizon {
			continue
		}
		described, isShown := shown[id]
		if !isShown || described.Node != entry.Node {
			// Its owner would have shown it if it matched, unless it has only just got there.
			isShown = filter.Matches(entry.Described) && (isShown || !answered[entry.Node] || filter.State == "")
			described = entry.Described
			described.Node = entry.Node
		}
		if isShown {
			found = append(found, listed{described, at})
		}
	}
	return d.answerWith(pageOf(found, filter.Limit, horizon), nil)
}

// pageOf takes all that was created up to horizon, which is math.MaxInt64 if no node has more.
func pageOf(found []listed, limit int, horizon int64) wire.Workspaces {
	slices.SortFunc(found, func(a, b listed) int { return cmp.Compare(a.at, b.at) })
	page := wire.Workspaces{Workspaces: []wire.Workspace{}}
	room := pageRoom
	for i, each := range found {
		encoded, _ := wire.Marshal(each.Workspace) // it holds only strings, numbers and times
		if room -= len(encoded) + 1; i > 0 && (i == limit || room < 0) {
			horizon = found[i-1].at
			break
		}
		page.Workspaces = append(page.Workspaces, each.Workspace)
	}
	if horizon != math.MaxInt64 {
		page.Next = hub.Position{CreatedAt: horizon, Serial: math.MaxInt32}.String()
	}
	return page
}

// listImages shows each image that any node has.
func (d *dispatch) listImages(ctx context.Context) error {
	images := []wire.Image{}
	for _, answer := range d.gather(ctx, d.call.Grant, d.Tool, wire.None{}, true) {
		its, _ := wire.ResultOf[wire.Images](answer) // a node that fails has none to show
		images = append(images, its.Images...)
	}
	slices.SortFunc(images, func(a, b wire.Image) int {
		return cmp.Or(strings.Compare(a.Image, b.Image), strings.Compare(a.ID, b.ID), b.PulledAt.Compare(a.PulledAt))
	})
	images = slices.CompactFunc(images, func(a, b wire.Image) bool { return a.Image == b.Image && a.ID == b.ID })
	return d.answerWith(wire.Images{Images: images}, nil)
}

// deleteImage deletes an image on every node, and reports any on which it is in use.
func (d *dispatch) deleteImage(ctx context.Context) error {
	if d.Placed {
		d.answer = d.call.Here(ctx)
		d.tellOfImages(ctx)
		return nil
	}
	answers := d.gather(ctx, d.call.Grant, d.Tool, d.call.Check(), false)
	d.tellOfImages(ctx)
	deleted := false
	for _, answer := range answers {
		if answer.Error != nil && answer.Error.Code != wire.NotFound {
			return answer.Error
		}
		deleted = deleted || answer.Error == nil
	}
	if !deleted {
		return answers[d.name].Error
	}
	return d.answerWith(wire.None{}, nil)
}

// Watch implements call.Cluster. It follows the nodes that come and go.
func (n *Node) Watch(ctx context.Context, kinds []string, registered func(), emit func(wire.Activity) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{Node: n, kinds: kinds, activities: make(chan wire.Activity)}
	defer w.tasks.Wait()
	defer cancel(nil)
	var first sync.WaitGroup
	first.Add(1)
	own := sync.OnceFunc(first.Done)
	w.tasks.Go(func() {
		defer own()
		cancel(n.Hub.Feed.Watch(ctx, kinds, own, func(activity wire.Activity) error { return w.pass(ctx, activity) }))
	})
	w.followNew(ctx, &first)
	first.Wait()
	registered()
	w.tasks.Go(func() {
		for shared.Sleep(ctx, n.beat()/2) == nil {
			w.followNew(ctx, &sync.WaitGroup{})
		}
	})
	for {
		select {
		case activity := <-w.activities:
			if err := emit(activity); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

type watch struct {
	*Node
	kinds      []string
	activities chan wire.Activity
	tasks      sync.WaitGroup
	following  turns
}

// pass blocks while the client is slow. Each node's own feed then drops activities, and says so.
func (w *watch) pass(ctx context.Context, activity wire.Activity) error {
	select {
	case w.activities <- activity:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// followNew watches the nodes that are not watched yet. begun is done when each has subscribed, or has failed to.
func (w *watch) followNew(ctx context.Context, begun *sync.WaitGroup) {
	arguments, _ := wire.Marshal(wire.EventFilter{All: true, Kinds: w.kinds}) // it holds only strings
	envelope := call.Envelope{Tool: "events", Arguments: arguments, BuiltIn: true, Quiet: true, Route: call.Route{Placed: true}}
	for _, p := range w.livePeers() {
		end, _ := w.following.try(p.name)
		if end == nil {
			continue
		}
		begun.Add(1)
		subscribed := sync.OnceFunc(begun.Done)
		slow := time.AfterFunc(gatherTimeout, subscribed)
		w.tasks.Go(func() {
			defer end()
			defer slow.Stop()
			defer subscribed()
			_, _ = w.send(ctx, p, errand{ // it is tried again
				header: callHeader{Envelope: envelope, Rights: rightsOf(auth.Admin), Events: true}, subscribed: subscribed,
				emit: func(ctx context.Context, event wire.Event, _ int) error { return w.pass(ctx, event.(wire.Activity)) },
			})
		})
	}
}
