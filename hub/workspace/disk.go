package workspace

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/volume"
	"sandhub/session/wire"
)

const (
	// meterWait is how long a check waits for a measurement. A later check sees one that takes longer.
	meterWait = 50 * time.Millisecond
	// diskSlack is how much a workspace that is over a limit may still grow, so that it can be tidied up.
	diskSlack = 1 << 20
	// tempRemeasure is how often /tmp is measured although the disk's free space says that it cannot be over its limit.
	tempRemeasure = 30 * time.Second
)

// quota watches the growth of some of a workspace's directories.
type quota struct {
	meter

	baselineMu sync.Mutex
	// baseline is a size that has been accepted. Only growth beyond it is a reason for a stop.
	baseline measurement
}

func (q *quota) accept(size measurement) {
	q.baselineMu.Lock()
	defer q.baselineMu.Unlock()
	q.baseline = size
}

// growth returns how far a size is above the baseline, which it lowers if files have been removed.
func (q *quota) growth(size measurement) int64 {
	q.baselineMu.Lock()
	defer q.baselineMu.Unlock()
	if size.began.Before(q.baseline.began) {
		return 0
	}
	q.baseline.bytes = min(q.baseline.bytes, size.bytes)
	return size.bytes - q.baseline.bytes
}

// exceeds measures the directories, and reports whether they have grown past a limit in MiB.
func (q *quota) exceeds(limitMB int64) (bytes int64, _ bool) {
	size := q.read(meterWait)
	return size.bytes, q.growth(size) > diskSlack && size.bytes > limitMB<<20
}

// diskQuotas are the three reasons for which the size of its files can stop a workspace.
type diskQuotas struct {
	// all is for disk_mb, temp for tmp_mb, and hubDisk for the disk of the data directory.
	all, temp, hubDisk quota
	savedAtStart       atomic.Int64
	// lowSince is when a check first found that disk low, or zero. Only EnforceDiskLimits uses it.
	lowSince time.Time
	// mayCountStaging says that a measurement may include files that a restore or a snapshot had only for a while. It needs the lock.
	mayCountStaging bool
}

func (w *Workspace) newDiskQuotas() *diskQuotas {
	data := w.services.Data
	all := func() []string { return []string{data.Workspace(w.ID), w.HostDir} }
	temp := func() (dirs []string) {
		for _, tree := range w.Trees() {
			dirs = append(dirs, tree.layout.Temp, tree.layout.VarTemp)
		}
		return dirs
	}
	onHubDisk := func() []string {
		if data.Shares(w.HostDir) {
			return all()
		}
		return []string{data.Workspace(w.ID)}
	}
	saves := func() int64 { // commands can write there too, so only what a stop has written is exempt
		if w.machine.current() == running {
			return min(w.saveBytes(), w.disk.savedAtStart.Load())
		}
		return w.saveBytes()
	}
	return &diskQuotas{
		all:     quota{meter: meter{services: w.services, dirs: all, exempt: saves}},
		temp:    quota{meter: meter{services: w.services, dirs: temp}},
		hubDisk: quota{meter: meter{services: w.services, dirs: onHubDisk}},
	}
}

// measureAtStart keeps what a workspace has on disk so far from counting against it: its saves, and on a disk that is low, its size.
func (w *Workspace) measureAtStart() {
	w.disk.savedAtStart.Store(w.saveBytes())
	if w.services.Data.Space().Low() {
		w.disk.hubDisk.accept(w.disk.hubDisk.measure())
	}
}

// EnforceDiskLimits stops the workspace if it is running, and its files have grown past a limit or
// while the hub's disk is nearly full. Calls must not overlap.
func (w *Workspace) EnforceDiskLimits(ctx context.Context, space volume.Space) {
	if !space.Low() {
		w.disk.lowSince = time.Time{}
	} else if w.disk.lowSince.IsZero() {
		w.disk.lowSince = time.Now()
	}
	if w.machine.current() != running {
		return
	}
	exceeded, reason := w.exceededQuota(space)
	if exceeded == nil || w.lock(ctx) != nil {
		return
	}
	defer w.unlock()
	if w.disk.mayCountStaging {
		w.disk.mayCountStaging = false
		w.disk.all.measure()
		w.disk.hubDisk.measure()
		exceeded, reason = w.exceededQuota(space)
		if exceeded == nil {
			return
		}
	}
	for _, p := range w.Processes.Detached() {
		p.PreventRestart() // it would only go on writing
	}
	w.services.Log.Warn("stopping a workspace for the size of its files", "workspace", w.ID, "reason", reason)
	w.stop(always, reason)
	exceeded.accept(exceeded.measure())
}

func (w *Workspace) exceededQuota(space volume.Space) (_ *quota, reason error) {
	const remedy = "so its commands were stopped. The files are kept: remove some"
	limits := w.limits()
	disk := w.disk
	if limit := *limits.DiskMB; limit > 0 {
		if bytes, exceeded := disk.all.exceeds(limit); exceeded {
			return &disk.all, wire.Limit.Errorf("the workspace's files take %d MiB, above its disk_mb of %d, %s, or raise the limit with workspace_update", bytes>>20, limit, remedy)
		}
	}
	if limit := *limits.TmpMB; limit > 0 && disk.tempMayExceed(limit, space) {
		if bytes, exceeded := disk.temp.exceeds(limit); exceeded {
			return &disk.temp, wire.Limit.Errorf("the workspace's /tmp takes %d MiB, above its tmp_mb of %d, %s, or raise the limit with workspace_update", bytes>>20, limit, remedy)
		}
	}
	if space.Low() && disk.growsOnFullDisk(space) {
		return &disk.hubDisk, wire.Limit.Errorf("the workspace's files grew while the hub's disk had only %d MiB free, %s, or have the hub's operator make room", space.Free>>20, remedy)
	}
	return nil, nil
}

// tempMayExceed spares most measurements: /tmp has rarely grown by more than the disk's free space has shrunk.
func (d *diskQuotas) tempMayExceed(limitMB int64, space volume.Space) bool {
	last := d.temp.read(0)
	return time.Since(last.began) > tempRemeasure || last.bytes+max(0, last.free-space.Free) > limitMB<<20
}

// growsOnFullDisk is for a disk that is low. Until that is nearly full, any size is accepted.
func (d *diskQuotas) growsOnFullDisk(space volume.Space) bool {
	q := &d.hubDisk
	size := q.read(meterWait)
	q.baselineMu.Lock()
	hasBaseline := q.baseline.began.After(d.lowSince.Add(-time.Second)) // a start may have found the disk low before a check did
	q.baselineMu.Unlock()
	if !hasBaseline || !space.NearlyFull() {
		q.accept(size)
		return false
	}
	return q.growth(size) > max(diskSlack, space.Reserve()/64)
}
