package hub

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"sandhub/hub/store"
)

const (
	// MaxHistory is how many calls a workspace remembers.
	MaxHistory = 10_000
	// historyDelay lets calls gather, so that one transaction serves many.
	historyDelay   = 200 * time.Millisecond
	historyBacklog = 20_000
)

// history writes calls to the database, off their own path.
type history struct {
	store   *store.Store
	log     *slog.Logger
	arrived chan struct{}
	writing gate
	// untrimmed, guarded by writing, counts each workspace's calls since its history was cut to size.
	untrimmed map[string]int

	mu      sync.Mutex
	backlog []store.Call
	dropped int
}

func newHistory(db *store.Store, log *slog.Logger) *history {
	return &history{store: db, log: log, arrived: make(chan struct{}, 1), writing: newGate(), untrimmed: map[string]int{}}
}

func (h *history) add(call store.Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.backlog) >= historyBacklog {
		h.dropped++
		return
	}
	h.backlog = append(h.backlog, call)
	if len(h.backlog) == 1 {
		select {
		case h.arrived <- struct{}{}:
		default:
		}
	}
}

func (h *history) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-h.arrived:
		case <-ctx.Done():
		}
		select {
		case <-time.After(historyDelay):
		case <-ctx.Done():
		}
		h.flush("")
	}
	h.flush("")
}

// flush writes the backlog. It cuts the history of the given workspace to size, and those of others
// now and then.
func (h *history) flush(workspace string) {
	_ = h.writing.enter(context.Background())
	defer h.writing.leave()
	h.mu.Lock()
	calls := h.backlog
	dropped := h.dropped
	h.backlog = nil
	h.dropped = 0
	h.mu.Unlock()
	var err error
	if len(calls) > 0 {
		err = h.store.AddCalls(calls)
	}
	for _, call := range calls {
		h.untrimmed[call.Workspace]++
	}
	for id, count := range h.untrimmed {
		if err == nil && (id == workspace || count >= MaxHistory/10 || len(h.untrimmed) > 1000) {
			err = h.store.TrimHistory(id, MaxHistory)
			delete(h.untrimmed, id)
		}
	}
	if err != nil || dropped > 0 {
		h.log.Warn("calls are missing from the history", "dropped", dropped, "error", err)
	}
}

// History returns the workspace's calls that have ended, newest first.
func (w *Workspace) History(filter store.Filter) ([]store.Call, error) {
	w.hub.history.flush(w.ID)
	return w.hub.store.History(w.ID, filter)
}
