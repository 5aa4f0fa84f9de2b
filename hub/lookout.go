package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

// lookoutGrace is how long calls wait for a watch to be put in place, which a huge tree or a stalled client can delay.
const lookoutGrace = 2 * time.Second

// lookout is a watch on a tree's files. The workspace's lock guards it.
type lookout struct {
	since time.Time
	site  *site // where it is in place
}

// WatchFiles repeats a watch in each sandbox of the tree, and starts none. Once it has called
// registered, the calls that use the tree wait until the watch is in place, so it misses no change of theirs.
func (t *Tree) WatchFiles(ctx context.Context, call files.Call, registered func()) error {
	w := t.workspace
	self := &lookout{since: time.Now()}
	change := func(do func()) {
		w.mu.Lock()
		defer w.mu.Unlock()
		do()
		w.notify()
	}
	change(func() { t.lookouts = append(t.lookouts, self) })
	defer change(func() { t.lookouts = slices.DeleteFunc(t.lookouts, func(l *lookout) bool { return l == self }) })
	registered()
	for {
		w.mu.Lock()
		s := t.site
		changed := w.changed
		closed := w.closed
		deleted := w.trees[t.Name] != t
		w.mu.Unlock()
		if deleted || closed != nil {
			return cmp.Or(closed, errNoTree(t.Name))
		}
		if s.usable() {
			call.Ready = func() { change(func() { self.site = s }) }
			if err := runFiles(ctx, s.Sandbox, call); ctx.Err() != nil || wire.ErrorOf(err) == nil || wire.ErrorOf(err).Code != wire.Unavailable {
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

// awaitLookouts returns when the tree's watches are in place in s, or have had their time.
func (s *site) awaitLookouts(ctx context.Context) {
	for w := s.tree.workspace; ctx.Err() == nil; {
		var patience time.Duration
		w.mu.Lock()
		for _, l := range s.tree.lookouts {
			if l.site != s {
				patience = max(patience, lookoutGrace-min(time.Since(l.since), time.Since(s.startedAt)))
			}
		}
		changed := w.changed
		w.mu.Unlock()
		if patience == 0 {
			return
		}
		select {
		case <-changed:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
}
