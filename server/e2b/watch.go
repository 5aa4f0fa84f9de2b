package e2b

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"path"
	"strings"
	"time"

	"connectrpc.com/connect"

	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	maxWatchers = 64
	// maxUnread is how many events a watch keeps for its client.
	maxUnread = 10_000
)

var errMissedEvents = connect.NewError(connect.CodeDataLoss, errors.New("the watch has missed events, since they came faster than they were read; list the directory, and watch it again"))

type watchRequest struct {
	Path         string `json:"path"`
	Recursive    bool   `json:"recursive"`
	IncludeEntry bool   `json:"includeEntry"`
}

type fileEvent struct {
	Name  string     `json:"name"`
	Type  string     `json:"type"`
	Entry *entryInfo `json:"entry,omitempty"`
}

// watcher is a running call of watch.
type watcher struct {
	request watchRequest
	changes chan wire.Change
	stop    context.CancelFunc
	// dir is the real path of the directory.
	dir string
	// err is set before changes closes.
	err error
}

// startWatch returns once the watch will miss nothing. The caller must stop it.
func (a *Adapter) startWatch(ctx context.Context, box *sandbox, request watchRequest) (*watcher, error) {
	dir, err := realDirectory(ctx, box, request.Path)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(box.life)
	w := &watcher{request: request, dir: dir, changes: make(chan wire.Change, maxUnread), stop: stop}
	args, _ := json.Marshal(wire.Watch{Path: toolPath(dir), Shallow: !request.Recursive, All: true, Reach: anywhere}) // it holds nothing that fails
	caller := box.caller()
	watch := caller.Prepare(wire.Request{ID: "1", Tool: "watch", Arguments: args})
	a.tasks.Go(func() {
		defer close(w.changes)
		if answer := watch.Dispatch(life, &call.Sink{Emit: w.add}); w.err == nil && answer.Error != nil {
			w.err = answer.Error
		}
	})
	// A caller's next call waits until its watch is in place.
	if _, err := ask[wire.FileInfo](ctx, caller, "stat", wire.Stat{Path: "."}); err != nil {
		stop()
		return nil, err
	}
	return w, nil
}

func (w *watcher) add(_ context.Context, event wire.Event, _ int) error {
	if change := event.(wire.Change); change.Op != "overflow" {
		select {
		case w.changes <- change:
			return nil
		default:
		}
	}
	w.err = errMissedEvents
	return w.err
}

func (w *watcher) eventOf(ctx context.Context, box *sandbox, change wire.Change) fileEvent {
	event := fileEvent{Name: rebase(change.Path, w.dir, "."), Type: "EVENT_TYPE_" + strings.ToUpper(change.Op)}
	if w.request.IncludeEntry && change.Op != "remove" && change.Op != "rename" && !box.record().Paused {
		if found, err := describeEntry(ctx, box, path.Join(absolute(w.request.Path), event.Name)); err == nil {
			event.Entry = found.Entry
		}
	}
	return event
}

type watchMessage struct {
	Start      *empty     `json:"start,omitempty"`
	Filesystem *fileEvent `json:"filesystem,omitempty"`
	KeepAlive  *empty     `json:"keepalive,omitempty"`
}

func (a *Adapter) watchDir(ctx context.Context, box *sandbox, request watchRequest, send func(*watchMessage) error) error {
	w, err := a.startWatch(ctx, box, request)
	if err != nil {
		return err
	}
	defer w.stop()
	keepAlive := time.NewTicker(keepAlivePeriod)
	defer keepAlive.Stop()
	for err = send(&watchMessage{Start: &empty{}}); err == nil; {
		select {
		case change, open := <-w.changes:
			if !open {
				return w.err
			}
			err = send(&watchMessage{Filesystem: new(w.eventOf(ctx, box, change))})
		case <-keepAlive.C:
			err = send(&watchMessage{KeepAlive: &empty{}})
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// The rest is for clients that poll, as the blocking Python SDK does.

type watcherRef struct {
	WatcherID string `json:"watcherId"`
}

type fileEvents struct {
	Events []fileEvent `json:"events,omitempty"`
}

func (a *Adapter) createWatcher(ctx context.Context, box *sandbox, request watchRequest) (watcherRef, error) {
	w, err := a.startWatch(ctx, box, request)
	if err != nil {
		return watcherRef{}, err
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	if len(box.watchers) >= maxWatchers {
		w.stop()
		return watcherRef{}, wire.Limit.Errorf("the sandbox has %d watches, which is the limit; stop one", maxWatchers)
	}
	id := rand.Text()
	box.watchers[id] = w
	return watcherRef{id}, nil
}

func (s *sandbox) findWatcher(ref watcherRef) (*watcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.watchers[ref.WatcherID]; w != nil {
		return w, nil
	}
	return nil, wire.NotFound.Errorf("no such watch; it has been stopped, or the hub has restarted")
}

func getWatcherEvents(ctx context.Context, box *sandbox, ref watcherRef) (found fileEvents, _ error) {
	w, err := box.findWatcher(ref)
	if err != nil {
		return found, err
	}
	for len(found.Events) < maxUnread {
		select {
		case change, open := <-w.changes:
			if open {
				found.Events = append(found.Events, w.eventOf(ctx, box, change))
				continue
			}
			if len(found.Events) == 0 {
				return found, w.err
			}
		default:
		}
		break
	}
	return found, nil
}

func removeWatcher(_ context.Context, box *sandbox, ref watcherRef) (empty, error) {
	w, err := box.findWatcher(ref)
	if err != nil {
		return empty{}, err
	}
	w.stop()
	box.mu.Lock()
	defer box.mu.Unlock()
	delete(box.watchers, ref.WatcherID)
	return empty{}, nil
}
