package cluster

import (
	"context"
	"errors"
	"fmt"

	"sandhub/hub/volume/snapshot"
	"sandhub/hub/workspace"
	"sandhub/session/call"
	"sandhub/session/wire"
)

// Dispatch implements call.Cluster.
func (n *Node) Dispatch(ctx context.Context, c *call.Call) wire.Answer {
	d := &dispatch{Node: n, call: c, Envelope: c.Envelope()}
	if d.OnlyCancels {
		d.deliverCancel(ctx)
		return c.Refuse(call.ErrCancelled)
	}
	var err error
	if c.IsGlobal() {
		err = d.global(ctx)
	} else {
		err = d.toWorkspace(ctx, d.Target.Workspace, d.inWorkspace, nil)
	}
	switch {
	case err == nil:
		return d.answer
	case ctx.Err() != nil:
		err = context.Cause(ctx)
		if errors.Is(err, call.ErrCancelled) && d.isKeyed() && !c.IsGlobal() {
			d.deliverCancel(ctx)
		}
	case errors.Is(err, errBroken) || errors.Is(err, errNotReached):
		err = errInterrupted(err, c.Has(call.Reads))
	}
	return c.Refuse(err)
}

// deliverCancel is for a call that was cancelled on its way. Its client may have sent it again only to cancel the run that has its key.
func (d *dispatch) deliverCancel(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gatherTimeout)
	defer cancel()
	d.OnlyCancels = true
	_ = d.visit(ctx, d.Target.Workspace, visitor{ // a node that cannot be reached cannot be told
		Route: d.Route,
		here:  func(w *workspace.Workspace, _ func()) { d.call.CancelKey(w.ID) },
		there: func(p *peer) error {
			_, err := d.send(ctx, p, errand{header: callHeader{Envelope: d.Envelope, Rights: rightsOf(d.call.Grant)}})
			return err
		},
		down: func(string, *workspaceEntry) error { return nil },
	})
}

func (d *dispatch) isKeyed() bool { return d.Key != "" && !d.call.Has(call.Reads) }

// errInterrupted has clients resume what only watches, as after a restart of the hub.
func errInterrupted(cause error, onlyReads bool) error {
	failure := wire.Unavailable.Errorf("%v during this call; check what the call did before you repeat it", cause)
	if onlyReads {
		failure = wire.Unavailable.Errorf("%v during this call; call again", cause)
		failure.Details = map[string]any{wire.ShuttingDown: true}
	}
	return failure
}

// dispatch is one call on its way. Each method that succeeds has set the answer.
type dispatch struct {
	*Node
	call *call.Call
	call.Envelope
	answer wire.Answer
	// lastSeq is that of the latest event from another node.
	lastSeq int
}

func (d *dispatch) here(ctx context.Context) error {
	d.answer = d.call.Here(ctx)
	return nil
}

// there sends the call to another node. If the connection breaks, it has a call sent again for which that is safe.
func (d *dispatch) there(ctx context.Context, p *peer) error {
	c := d.call
	if err := c.AwaitTurn(ctx); err != nil {
		return err
	}
	e := errand{header: callHeader{Envelope: d.Envelope, Rights: rightsOf(c.Grant), Events: c.Sink != nil}, subscribed: c.Subscribed}
	if c.Sink != nil {
		delivered := d.lastSeq
		e.header.Raw = c.Sink.Raw
		e.emit = func(ctx context.Context, event wire.Event, seq int) error {
			if delivered > 0 && seq <= delivered {
				return nil
			}
			d.lastSeq = seq
			return c.Sink.Emit(ctx, event, seq)
		}
	}
	answer, err := d.send(ctx, p, e)
	if errors.Is(err, errBroken) && (d.isKeyed() || c.Has(call.Reads) && !c.Has(call.Live) && d.lastSeq == 0) {
		return fmt.Errorf("the node %s %w", p.name, errNotReached)
	}
	if err == nil {
		d.answer = c.Elsewhere(answer.answer(), answer.Ending)
	}
	return err
}

// toWorkspace takes the call to a workspace's node. down is as in visitor.
func (d *dispatch) toWorkspace(ctx context.Context, ref string, here func(context.Context, *workspace.Workspace, func()) error, down func(string, *workspaceEntry) error) error {
	if grant := d.call.Grant; !grant.IsAdmin() {
		if id, _, _ := d.Identify(ref); !grant.Covers(id) && !grant.Covers(ref) {
			return call.ErrOtherWorkspace(grant)
		}
	}
	var failure error
	err := d.visit(ctx, ref, visitor{
		Route: d.Route, down: down,
		here:  func(w *workspace.Workspace, leave func()) { failure = here(ctx, w, leave) },
		there: func(p *peer) error { return d.there(ctx, p) },
	})
	if err != nil {
		return err
	}
	return failure
}

// inWorkspace makes a call in a workspace of this node.
func (d *dispatch) inWorkspace(ctx context.Context, w *workspace.Workspace, leave func()) error {
	c := d.call
	if c.Has(call.Live) { // it would never let a move begin, and its client resumes it
		leave()
		return d.here(ctx)
	}
	if c.Has(call.Reads) && c.Has(call.Passive) {
		return d.here(ctx)
	}
	if d.Tool == "snapshot_restore" {
		if err := d.fetchSnapshotFor(ctx, c.Argument("snapshot")); err != nil {
			return err
		}
	}
	release, err := w.Hold(ctx)
	if err != nil {
		return err
	}
	d.answer = c.Here(ctx)
	release()
	switch {
	case d.answer.Error != nil:
	case d.Tool == "workspace_update":
		d.redescribe(ctx, w)
	case d.Tool == "workspace_stop":
		if err := d.saveAfterStop(ctx, w, d.Inner); err != nil {
			d.answer = wire.Answer{Error: wire.ErrorOf(err)}
		}
	}
	return nil //nolint:nilerr // the error is in the answer
}

// usableSnapshot returns nil for a call that is going to be refused in any case.
func (d *dispatch) usableSnapshot(ctx context.Context, ref string) (*snapshotEntry, error) {
	if ref == "" || d.call.Check() == nil {
		return nil, nil
	}
	entry, err := d.findSnapshot(ctx, ref)
	if err == nil && !d.call.Grant.MayUseSnapshot(entry.Described.Workspace, entry.Described.Name) {
		return nil, snapshot.NotFound(ref)
	}
	return entry, err
}

func (d *dispatch) fetchSnapshotFor(ctx context.Context, ref string) error {
	entry, err := d.usableSnapshot(ctx, ref)
	if entry == nil || err != nil {
		return err
	}
	return d.fetchSnapshot(ctx, ref)
}
