package workspace

import (
	"context"
	"time"

	"sandhub/session/wire"
)

const (
	// activityLag is how far the database may be behind a workspace's latest activity.
	activityLag = time.Minute
	// restartGrace is how long clients have to come back after a start of the hub, before what has expired meanwhile is deleted.
	restartGrace = 10 * time.Minute
)

func (w *Workspace) deleteAfter() time.Duration {
	if own := w.Settings().DeleteAfterMS; own != nil {
		return time.Duration(*own) * time.Millisecond
	}
	return 0
}

// expiryOf returns when a workspace expires. It is never early, even if a crash has lost the latest activity.
func expiryOf(lastActive, hubStart time.Time, after time.Duration) time.Time {
	if lastActive.Before(hubStart) {
		quiet := hubStart.Sub(lastActive) - activityLag
		return hubStart.Add(min(after, max(after-quiet, restartGrace)))
	}
	return lastActive.Add(after)
}

// whenExpired holds once the workspace has had no activity for its delete_after_ms.
func (w *Workspace) whenExpired(m *machine) bool {
	after := w.deleteAfter()
	return after > 0 && m.users == 0 && time.Now().After(expiryOf(m.lastUse, w.services.Started, after))
}

// Expired reports whether DeleteIfExpired has work to do.
func (w *Workspace) Expired() bool { return w.machine.holds(w.whenExpired) }

// DeleteIfExpired is Delete, unless a call has arrived.
func (w *Workspace) DeleteIfExpired(ctx context.Context, committed func()) error {
	gone := wire.NotFound.Errorf("the workspace %q was deleted, since it had no activity for its delete_after_ms", w.Name)
	return w.deleteWhen(ctx, w.whenExpired, gone, committed)
}

// SaveActivity writes to the database when workspaces were last active. Unless exact is set, it leaves out those that are little behind.
func (s *Services) SaveActivity(workspaces []*Workspace, exact bool) {
	lag := activityLag / 2
	if exact {
		lag = 0
	}
	times := map[string]int64{}
	for _, w := range workspaces {
		at := w.machine.lastActive().UnixNano()
		if at-w.savedActivity.Load() > int64(lag) {
			w.savedActivity.Store(at)
			times[w.ID] = at
		}
	}
	if len(times) > 0 {
		s.Warn("recording activity", s.Store.SetLastActive(times))
	}
}
