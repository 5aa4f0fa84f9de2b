package hub

import (
	"errors"
	"time"

	"sandhub/hub/process"
	"sandhub/hub/workspace"
)

// startUpkeep starts the work that the hub does in the background, until it closes.
func (h *Hub) startUpkeep() {
	s := h.services
	s.Tasks.Go(func() { s.History.Run(s.Life) })
	s.Tasks.Go(func() { h.every(time.Minute, h.expireRecords) })
	s.Tasks.Go(func() { h.every(workspace.DiskPoll, h.enforceDiskLimits) })
}

func (h *Hub) every(period time.Duration, work func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			work()
		case <-h.services.Life.Done():
			return
		}
	}
}

func (h *Hub) expireRecords() {
	for _, w := range h.Workspaces() {
		w.Processes.Expire()
	}
	s := h.services
	s.RetryDeletes()
	now := time.Now()
	s.Warn("expiring records", errors.Join(
		h.Tokens.RemoveExpired(),
		s.Store.ExpireProcesses(now.Add(-process.Retention).UnixNano()),
		s.Store.ExpireKeys(now.UnixNano())))
}

func (h *Hub) enforceDiskLimits() {
	for _, w := range h.Workspaces() {
		w.EnforceDiskLimit(h.services.Life)
	}
}
