package events

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/store"
)

// historyDelay lets calls accumulate, so that one transaction writes many.
const historyDelay = 200 * time.Millisecond

// HistoryConfig is what a History needs.
type HistoryConfig struct {
	Store *store.Store
	Log   *slog.Logger
	// Dir has a directory with each workspace's records, which can take RecordBytes. Zero keeps none.
	Dir         string
	RecordBytes int64
	// HasRoom reports whether the disk can take records.
	HasRoom func() bool
}

// History writes the journals of all workspaces in the background.
type History struct {
	HistoryConfig
	arrived chan struct{}
	memory  atomic.Int64

	// writing is held to use the disk and the database. It is taken before a journal's mu.
	writing sync.Mutex

	mu      sync.Mutex
	waiting map[*Journal]bool
}

// NewHistory ends the calls that an earlier hub has left running. The caller must Run the history.
func NewHistory(config HistoryConfig) *History {
	h := &History{HistoryConfig: config, arrived: make(chan struct{}, 1), waiting: map[*Journal]bool{}}
	h.warn(h.Store.AbandonCalls())
	return h
}

func (h *History) warn(err error) {
	if err != nil {
		h.Log.Warn("calls or their records are missing from the history", "error", err)
	}
}

// NewShare returns a part of the MemoryBudget.
func (h *History) NewShare() *Share { return &Share{total: &h.memory} }

// NewJournal returns the journal of a workspace, which must have only one.
func (h *History) NewJournal(workspace string) *Journal {
	return &Journal{
		Share: h.NewShare(), history: h, workspace: workspace, open: map[int64]*Record{},
		disk: segments{dir: h.DirOf(workspace), limit: h.RecordBytes},
	}
}

// DirOf returns the directory of a workspace's records.
func (h *History) DirOf(workspace string) string { return filepath.Join(h.Dir, workspace) }

// RemoveOthers removes the records of workspaces that do not exist, or all if none are to be kept.
func (h *History) RemoveOthers(exists func(workspace string) bool) {
	entries, _ := os.ReadDir(h.Dir) // there may be none yet
	for _, entry := range entries {
		if h.RecordBytes == 0 || !exists(entry.Name()) {
			h.removeDir(filepath.Join(h.Dir, entry.Name()))
		}
	}
}

func (h *History) removeDir(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		h.Log.Warn("files are left over", "path", dir, "error", err)
	}
}

func (h *History) schedule(j *Journal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.waiting) == 0 {
		select {
		case h.arrived <- struct{}{}:
		default:
		}
	}
	h.waiting[j] = true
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
		h.flushWaiting()
	}
	h.flushWaiting()
}

func (h *History) flushWaiting() {
	h.mu.Lock()
	journals := slices.Collect(maps.Keys(h.waiting))
	clear(h.waiting)
	h.mu.Unlock()
	h.flush(journals...)
}

func (h *History) flush(journals ...*Journal) {
	h.writing.Lock()
	defer h.writing.Unlock()
	var rows written
	var err error
	keepsRecords := h.RecordBytes > 0 && h.HasRoom()
	starts := make([]int, len(journals)+1)
	for i, j := range journals {
		err = errors.Join(err, j.writeRecords(&rows, keepsRecords))
		starts[i+1] = len(rows.calls)
	}
	if len(rows.calls)+len(rows.ends) > 0 {
		err = errors.Join(err, h.Store.SaveCalls(rows.calls, rows.ends))
	}
	for i, j := range journals {
		j.forgetEnded(rows.calls[starts[i]:starts[i+1]])
		if j.untrimmed >= MaxHistory/10 {
			j.untrimmed = 0
			err = errors.Join(err, h.Store.TrimHistory(j.workspace, MaxHistory))
		}
	}
	h.warn(err)
}
