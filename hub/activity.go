package hub

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/store"
)

const (
	maxSummary = 1000
	// feedBacklog is how many activities a watcher can fall behind before it misses some.
	feedBacklog = 1024
)

// Activity is something that happened in a workspace.
type Activity struct {
	store.Call
	// Kind is call, process, kernel, workspace or network, and State what became of it.
	Kind, State string
	Kernel      string
	// Missed counts the activities before this one that the watcher was too slow for.
	Missed int
}

// Summarize returns the start of a command or of code.
func Summarize(text string) string {
	if len(text) <= maxSummary {
		return text
	}
	return strings.ToValidUTF8(text[:maxSummary], "") + "…"
}

var lastStamp atomic.Int64

// Stamp returns the time in nanoseconds, later than any that it has returned. It ends in a digit
// that is not 0, so that stamps sort as text too.
func Stamp() int64 {
	for {
		last := lastStamp.Load()
		if next := max(time.Now().UnixNano(), last+1) | 1; lastStamp.CompareAndSwap(last, next) {
			return next
		}
	}
}

// feed passes a workspace's activities to its watchers. No watcher can slow it.
type feed struct {
	mu       sync.Mutex
	watchers map[*watcher]bool
	open     map[int64]Activity // the calls that have been announced, and have not ended
	closed   error
}

type watcher struct {
	queue  chan Activity
	missed int
}

func (f *feed) note(activity Activity) {
	if activity.StartedAt == 0 {
		activity.StartedAt = Stamp()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if activity.Kind == "call" && activity.State == "started" {
		if f.open == nil {
			f.open = map[int64]Activity{}
		}
		f.open[activity.StartedAt] = activity
	} else if activity.Kind == "call" {
		delete(f.open, activity.StartedAt)
	}
	for w := range f.watchers {
		w.offer(activity)
	}
}

func (w *watcher) offer(activity Activity) {
	activity.Missed = w.missed
	select {
	case w.queue <- activity:
		w.missed = 0
	default:
		w.missed++
	}
}

func (f *feed) close(why error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watchers {
		close(w.queue)
	}
	f.watchers = nil
	f.closed = why
}

// Watch passes on the calls that are running, then each activity as it happens, until ctx ends or
// the workspace is deleted. It misses none that happens after it has called registered.
func (w *Workspace) Watch(ctx context.Context, registered func(), emit func(Activity) error) error {
	f := &w.feed
	self := &watcher{queue: make(chan Activity, feedBacklog)}
	f.mu.Lock()
	if f.closed != nil {
		defer f.mu.Unlock()
		return f.closed
	}
	if f.watchers == nil {
		f.watchers = map[*watcher]bool{}
	}
	f.watchers[self] = true
	for _, activity := range f.open {
		self.offer(activity)
	}
	f.mu.Unlock()
	registered()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watchers, self)
	}()
	for {
		select {
		case activity, open := <-self.queue:
			if !open {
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

// Announce tells watchers that a call has started. Record must follow.
func (w *Workspace) Announce(call store.Call) {
	w.feed.note(Activity{Call: call, Kind: "call", State: "started"})
}

// Record tells watchers that a call has ended, and may add it to the history. It does not wait for the disk.
func (w *Workspace) Record(call store.Call, remember bool) {
	call.Workspace = w.ID
	w.feed.note(Activity{Call: call, Kind: "call", State: "ended"})
	if remember {
		w.hub.history.add(call)
	}
}
