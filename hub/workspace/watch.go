package workspace

import (
	"context"
	"slices"
	"time"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

// watchGrace is how long calls wait for a watch to be set up, which a huge tree or a stalled client can delay.
const watchGrace = 2 * time.Second

// fileWatch is a client's watch on a tree's files. The tree's mu guards it.
type fileWatch struct {
	since time.Time
	// readyIn is the instance in which the watch has been set up.
	readyIn *instance
}

// WatchFiles runs a watch in each sandbox that the tree gets, and starts none. Once it has called
// registered, calls on the tree wait until the watch is set up, so that it misses none of their changes.
// A restore changes files while there is no sandbox, so it calls restored after each.
func (t *Tree) WatchFiles(ctx context.Context, call files.Call, registered func(), restored func() error) error {
	layers := t.lower.Load()
	watch := &fileWatch{since: time.Now()}
	t.change(func() { t.watches = append(t.watches, watch) })
	defer t.change(func() {
		t.watches = slices.DeleteFunc(t.watches, func(other *fileWatch) bool { return other == watch })
	})
	registered()
	for {
		t.mu.Lock()
		in := t.instance
		gone := t.gone
		changed := t.changed
		t.mu.Unlock()
		if gone != nil {
			return gone
		}
		if latest := t.lower.Load(); latest != layers {
			layers = latest
			if err := restored(); err != nil {
				return err
			}
		}
		if in != nil && in.Alive() {
			call.Ready = func() { t.change(func() { watch.readyIn = in }) }
			err := runFiles(ctx, in.Sandbox, call)
			sandboxEnded := err != nil && wire.ErrorOf(err).Code == wire.Unavailable
			if ctx.Err() != nil || !sandboxEnded {
				return err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitWatches returns when each of the tree's watches is set up in an instance, or has had watchGrace for that.
func (t *Tree) awaitWatches(ctx context.Context, in *instance) {
	for ctx.Err() == nil {
		var wait time.Duration
		t.mu.Lock()
		for _, watch := range t.watches {
			if watch.readyIn != in {
				wait = max(wait, watchGrace-min(time.Since(watch.since), time.Since(in.StartedAt)))
			}
		}
		changed := t.changed
		t.mu.Unlock()
		if wait == 0 {
			return
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
