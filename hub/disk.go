package hub

import (
	"context"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"sandhub/session/wire"
)

const (
	diskPoll = 500 * time.Millisecond
	// diskRest is how many times as long as a measurement the hub waits before the next.
	diskRest = 20
	// diskSlack is how much a workspace that is over its limit may still grow, so that it can be tidied up.
	diskSlack = 1 << 20
)

// disk is the last measurement of a workspace's files.
type disk struct {
	mu        sync.Mutex
	bytes     int64
	due       time.Time // zero until there has been one
	measuring chan struct{}
	// tolerated, guarded by the workspace's gate, is the size at which it was last stopped.
	tolerated int64
}

// DiskUsage returns the size of the workspace's files as last measured, or -1. If that is stale, it
// starts a measurement, and gives it up to patience.
func (w *Workspace) DiskUsage(patience time.Duration) int64 {
	d := &w.disk
	d.mu.Lock()
	if patience > 0 && d.measuring == nil && time.Now().After(d.due) {
		d.measuring = make(chan struct{})
		w.hub.chores.Go(w.measure)
	}
	measuring := d.measuring
	d.mu.Unlock()
	if measuring != nil {
		select {
		case <-measuring:
		case <-time.After(patience):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.due.IsZero() {
		return -1
	}
	return d.bytes
}

func (w *Workspace) measure() {
	began := time.Now()
	size := w.size()
	d := &w.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.measuring)
	d.bytes = size
	d.due = time.Now().Add(diskRest * time.Since(began))
	d.measuring = nil
}

func (w *Workspace) size() (size int64) {
	for _, dir := range []string{w.hub.path("workspaces", w.ID), w.HostDir} {
		if root, err := os.OpenRoot(dir); err == nil {
			size += sizeOf(w.hub.life, root, 0)
		}
	}
	return size
}

// sizeOf counts the blocks beneath a directory, and closes it. Each name of a file counts for its share.
func sizeOf(ctx context.Context, dir *os.Root, depth int) (size int64) {
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		info, err := dir.Lstat(entry.Name())
		if err != nil || ctx.Err() != nil {
			continue
		}
		stat := info.Sys().(*syscall.Stat_t)
		if !info.IsDir() {
			size += stat.Blocks * 512 / max(1, int64(stat.Nlink))
		} else if below, err := dir.OpenRoot(entry.Name() + "/."); err == nil && depth < 256 {
			size += stat.Blocks*512 + sizeOf(ctx, below, depth+1)
		} else if err == nil {
			below.Close()
		}
	}
	return size
}

// guardDisks stops each running workspace that has grown past its limit.
func (h *Hub) guardDisks(ctx context.Context) {
	ticker := time.NewTicker(diskPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		for _, w := range h.Workspaces() {
			if limit := *w.Limits().DiskMB << 20; limit > 0 && w.Running() {
				w.enforceDisk(ctx, w.DiskUsage(diskPoll/10), limit)
			}
		}
	}
}

func (w *Workspace) enforceDisk(ctx context.Context, size, limit int64) {
	if size < 0 || w.enterGate(ctx) != nil {
		return
	}
	defer w.gate.leave()
	d := &w.disk
	d.tolerated = min(d.tolerated, size)
	if size <= limit || size <= d.tolerated+diskSlack {
		return
	}
	for _, p := range w.Processes() {
		p.killed.Store(true) // started again, it would only write on
	}
	why := wire.Limit.Errorf("the workspace's files take %d MiB, above its disk_mb of %d, so its commands were stopped. "+
		"The files are kept: remove some, or raise the limit with workspace_update", size>>20, limit>>20)
	w.hub.config.Log.Warn("a workspace is over its disk limit", "workspace", w.ID, "mib", size>>20)
	w.halt(why, func() bool { return true })
	d.tolerated = w.size()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bytes = d.tolerated
}
