package events

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"sandhub/hub/store"
	"sandhub/session/wire"
)

const (
	// MaxHistory is how many calls a workspace remembers.
	MaxHistory = 10_000
	// historyDelay lets calls accumulate, so that one transaction writes many.
	historyDelay   = 200 * time.Millisecond
	historyBacklog = 20_000
)

// History holds the finished calls of all workspaces. It writes them to the database in the background.
type History struct {
	store   *store.Store
	log     *slog.Logger
	arrived chan struct{}

	// writing is held during a write to the database. It is taken before mu.
	writing sync.Mutex
	// untrimmed counts each workspace's calls since its history was last trimmed.
	untrimmed map[string]int

	mu      sync.Mutex
	backlog []store.Call
	dropped int
}

// NewHistory returns a history, which the caller must Run.
func NewHistory(db *store.Store, log *slog.Logger) *History {
	return &History{store: db, log: log, arrived: make(chan struct{}, 1), untrimmed: map[string]int{}}
}

// Add adds a call. It does not wait for the disk.
func (h *History) Add(workspace string, call wire.Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.backlog) >= historyBacklog {
		h.dropped++
		return
	}
	h.backlog = append(h.backlog, store.Call{Workspace: workspace, Call: call})
	if len(h.backlog) == 1 {
		select {
		case h.arrived <- struct{}{}:
		default:
		}
	}
}

// List returns the workspace's calls that started before a time and match a query, newest first.
func (h *History) List(workspace string, before time.Time, query wire.History) ([]wire.Call, error) {
	h.flush(workspace)
	return h.store.History(workspace, before, query)
}

// Run writes calls until ctx ends, and then writes the rest.
func (h *History) Run(ctx context.Context) {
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

// flush writes the backlog. It always trims the history of the given workspace, and trims others once they have grown.
func (h *History) flush(workspace string) {
	h.writing.Lock()
	defer h.writing.Unlock()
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
