package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"sandhub/hub/process"
)

// How often the sizes of workspaces are checked: usually, and while the disk is low.
const (
	diskPoll    = 500 * time.Millisecond
	lowDiskPoll = 100 * time.Millisecond
)

const (
	expiryPoll   = time.Second
	activityPoll = 10 * time.Second
)

// startUpkeep starts the work that the hub does in the background, until it closes.
func (h *Hub) startUpkeep() {
	s := h.services
	s.Tasks.Go(func() { s.History.Run(s.Life) })
	s.Tasks.Go(func() { s.Capacity.EnforcePausedBudget(s.Life) })
	s.Tasks.Go(func() { h.every(time.Minute, h.tidyUp) })
	s.Tasks.Go(func() { h.every(expiryPoll, h.deleteExpired) })
	s.Tasks.Go(func() { h.every(activityPoll, func() { s.SaveActivity(h.Workspaces(), false) }) })
	s.Tasks.Go(h.enforceDiskLimits)
	s.Tasks.Go(s.CollectSnapshots)

	filling, stopFilling := context.WithCancel(s.Life)
	var filler sync.WaitGroup
	filler.Go(func() { h.refillPools(filling) })
	h.emptyPools = func() {
		stopFilling()
		filler.Wait()
	}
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

func (h *Hub) tidyUp() {
	for _, w := range h.Workspaces() {
		w.Processes.Expire()
	}
	s := h.services
	s.RetryDeletes()
	h.pools.askForRefill()
	s.Warn("copying /etc for the sandboxes", s.Launcher.UpdateEtc())
	now := time.Now()
	s.Warn("expiring records", errors.Join(
		h.Tokens.RemoveExpired(),
		s.Store.ExpireProcesses(now.Add(-process.Retention).UnixNano()),
		s.Store.ExpireKeys(now.UnixNano())))
}

func (h *Hub) deleteExpired() {
	s := h.services
	for _, w := range h.Workspaces() {
		if !w.Expired() {
			continue
		}
		err := w.DeleteIfExpired(s.Life, func() {
			s.Log.Info("a workspace has expired, and is deleted", "workspace", w.ID)
			h.forget(w)
		})
		if s.Life.Err() != nil {
			return
		}
		s.Warn("deleting a workspace that has expired", err)
	}
}

func (h *Hub) enforceDiskLimits() {
	s := h.services
	for s.Life.Err() == nil {
		space := s.Data.Space()
		for _, w := range h.Workspaces() {
			w.EnforceDiskLimits(s.Life, space)
		}
		poll := diskPoll
		if space.Low() {
			poll = lowDiskPoll
		}
		select {
		case <-time.After(poll):
		case <-s.Life.Done():
		}
	}
}
