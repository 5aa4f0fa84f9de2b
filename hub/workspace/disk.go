package workspace

import (
	"context"
	"sync"
	"time"

	"sandhub/hub/volume"
	"sandhub/session/wire"
)

const (
	// DiskPoll is how often the hub should call EnforceDiskLimit.
	DiskPoll = 500 * time.Millisecond
	// diskRest is the pause after a measurement, as a multiple of the time that it took.
	diskRest = 20
	// diskSlack is how much a workspace that is over its limit may still grow, so that it can be tidied up.
	diskSlack = 1 << 20
)

// diskMeter measures the size of a workspace's files in the background.
type diskMeter struct {
	services *Services
	dirs     []string
	// sizeAtStop is the size at which the limit last stopped the workspace. The workspace's lock guards it.
	sizeAtStop int64

	mu    sync.Mutex
	bytes int64
	// due is when the next measurement may start. It is zero until there has been one.
	due time.Time
	// measuring closes when the measurement in progress ends. It is nil if there is none.
	measuring chan struct{}
}

// usage returns the size as last measured, or -1. If that is out of date and wait is not zero, it
// starts a measurement, and waits that long for it.
func (d *diskMeter) usage(wait time.Duration) int64 {
	d.mu.Lock()
	if wait > 0 && d.measuring == nil && time.Now().After(d.due) {
		done := make(chan struct{})
		d.measuring = done
		d.services.Tasks.Go(func() { d.measureInBackground(done) })
	}
	measuring := d.measuring
	d.mu.Unlock()
	if measuring != nil {
		select {
		case <-measuring:
		case <-time.After(wait):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.due.IsZero() {
		return -1
	}
	return d.bytes
}

func (d *diskMeter) measureInBackground(done chan struct{}) {
	d.measure()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.measuring = nil
	close(done)
}

func (d *diskMeter) measure() int64 {
	began := time.Now()
	size := volume.Size(d.services.Life, d.dirs...)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bytes = size
	d.due = time.Now().Add(diskRest * time.Since(began))
	return size
}

// EnforceDiskLimit stops the workspace if it is running, and its files have grown past its limit.
func (w *Workspace) EnforceDiskLimit(ctx context.Context) {
	limit := *w.limits().DiskMB << 20
	if limit == 0 || w.machine.current() != running {
		return
	}
	size := w.disk.usage(DiskPoll / 10)
	if size < 0 || w.lock(ctx) != nil {
		return
	}
	defer w.unlock()
	w.disk.sizeAtStop = min(w.disk.sizeAtStop, size)
	if size <= limit || size <= w.disk.sizeAtStop+diskSlack {
		return
	}
	for _, p := range w.Processes.Detached() {
		p.PreventRestart() // it would only go on writing
	}
	w.services.Log.Warn("a workspace is over its disk limit", "workspace", w.ID, "mib", size>>20)
	w.stop(beginStop, wire.Limit.Errorf("the workspace's files take %d MiB, above its disk_mb of %d, so its commands were stopped. "+
		"The files are kept: remove some, or raise the limit with workspace_update", size>>20, limit>>20))
	w.disk.sizeAtStop = w.disk.measure()
}
