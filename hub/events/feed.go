// Package events keeps what happens in workspaces: the live feed, the history of calls, their records, and their keys.
package events

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/session/wire"
)

// feedBacklog is how many activities a watcher can fall behind before it misses some.
const feedBacklog = 1024

var lastStamp atomic.Int64

// UniqueNow returns the current time, and never the same time twice. The nanoseconds are odd, so that
// JSON drops no trailing zero and stamps also sort as text.
func UniqueNow() time.Time {
	for {
		last := lastStamp.Load()
		next := max(time.Now().UnixNano(), last+1) | 1
		if lastStamp.CompareAndSwap(last, next) {
			return time.Unix(0, next).UTC()
		}
	}
}

// Feed passes a workspace's activities to its watchers. A slow watcher misses some, and delays nobody.
type Feed struct {
	workspace string
	// parent, unless nil, gets every activity too.
	parent atomic.Pointer[Feed]

	mu       sync.Mutex
	watchers map[*watcher]bool
	// runningCalls holds the calls that have started and not ended, by their start time.
	runningCalls map[int64]wire.Activity
	closed       error
}

type watcher struct {
	// kinds, unless empty, are the only ones that it wants.
	kinds  []string
	queue  chan wire.Activity
	missed int
}

// NewFeed returns a feed with no watchers, for the workspace with an id. That is "" for the whole hub's feed.
func NewFeed(workspace string) *Feed {
	return &Feed{workspace: workspace, watchers: map[*watcher]bool{}, runningCalls: map[int64]wire.Activity{}}
}

// ForwardTo makes all later activities appear in another feed too.
func (f *Feed) ForwardTo(parent *Feed) { f.parent.Store(parent) }

// Publish sends an activity to the watchers. It never blocks.
func (f *Feed) Publish(activity wire.Activity) {
	if activity.StartedAt.IsZero() {
		activity.StartedAt = UniqueNow()
	}
	activity.Workspace = cmp.Or(f.workspace, activity.Workspace)
	f.deliver(activity)
	if parent := f.parent.Load(); parent != nil {
		parent.deliver(activity)
	}
}

func (f *Feed) deliver(activity wire.Activity) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if activity.Kind == "call" && activity.State == "started" {
		f.runningCalls[activity.StartedAt.UnixNano()] = activity
	} else if activity.Kind == "call" {
		delete(f.runningCalls, activity.StartedAt.UnixNano())
	}
	for w := range f.watchers {
		w.offer(activity)
	}
}

func (w *watcher) offer(activity wire.Activity) {
	if len(w.kinds) > 0 && !slices.Contains(w.kinds, activity.Kind) {
		return
	}
	activity.Missed = w.missed
	select {
	case w.queue <- activity:
		w.missed = 0
	default:
		w.missed++
	}
}

// Close ends all present and future watches with an error.
func (f *Feed) Close(reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watchers {
		close(w.queue)
	}
	clear(f.watchers)
	f.closed = reason
}

// Watch emits the calls that are running, and then each activity, until ctx ends or the feed closes.
// It sees every activity that happens after it has called registered. No kinds stand for all.
func (f *Feed) Watch(ctx context.Context, kinds []string, registered func(), emit func(wire.Activity) error) error {
	w, err := f.addWatcher(kinds)
	if err != nil {
		return err
	}
	defer f.removeWatcher(w)
	registered()
	for {
		select {
		case activity, open := <-w.queue:
			if !open {
				f.mu.Lock()
				defer f.mu.Unlock()
				return f.closed
			}
			if err := emit(activity); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *Feed) addWatcher(kinds []string) (*watcher, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed != nil {
		return nil, f.closed
	}
	w := &watcher{kinds: kinds, queue: make(chan wire.Activity, feedBacklog)}
	f.watchers[w] = true
	for _, activity := range f.runningCalls {
		w.offer(activity)
	}
	return w, nil
}

func (f *Feed) removeWatcher(w *watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watchers, w)
}
