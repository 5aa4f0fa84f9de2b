package e2b

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"sandhub/session/wire"
)

const (
	samplePeriod = 5 * time.Second
	// maxSamples is an hour of them.
	maxSamples = 720
)

// sample is what a sandbox used at some time. What the host cannot measure is 0.
type sample struct {
	at                           time.Time
	cpuSeconds, memoryMB, diskMB float64
	// cores is the mean use of the processor since the sample before.
	cores float64
}

func orZero(value *float64) float64 { return *cmp.Or(value, new(0.0)) }

func (s *sandbox) takeSample() {
	if !s.record().Paused {
		s.addSample(s.describe().Usage)
	}
}

func (s *sandbox) addSample(usage wire.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := sample{at: s.stored.StartedAt}
	if len(s.samples) > 0 {
		before = s.samples[len(s.samples)-1]
	}
	next := sample{at: now(), cpuSeconds: orZero(usage.CPUSeconds), memoryMB: orZero(usage.MemoryMB), diskMB: orZero(usage.DiskMB)}
	period := next.at.Sub(before.at)
	if period < time.Second && len(s.samples) > 0 { // the processor's time is too coarse for that
		s.samples[len(s.samples)-1].memoryMB = next.memoryMB
		s.samples[len(s.samples)-1].diskMB = next.diskMB
		return
	}
	next.cores = max(0, next.cpuSeconds-before.cpuSeconds) / max(period, time.Millisecond).Seconds()
	s.samples = append(s.samples[max(0, len(s.samples)+1-maxSamples):], next)
}

type metric struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int64     `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemTotal      int64     `json:"memTotal"`
	// MemCache is always 0. The Python SDK needs the field.
	MemCache  int64 `json:"memCache"`
	DiskUsed  int64 `json:"diskUsed"`
	DiskTotal int64 `json:"diskTotal"`
}

func (a *Adapter) metrics(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	start, err1 := strconv.ParseInt(cmp.Or(r.URL.Query().Get("start"), "0"), 10, 64)
	end, err2 := strconv.ParseInt(cmp.Or(r.URL.Query().Get("end"), strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if cmp.Or(err1, err2) != nil {
		return invalid("start and end must be whole seconds since 1970")
	}
	if !box.record().Paused {
		described, err := ask[wire.Workspace](r.Context(), box.caller(), "workspace_info", wire.Target{})
		if err != nil {
			return err
		}
		box.addSample(described.Usage)
	}
	box.mu.Lock()
	samples := slices.Clone(box.samples)
	box.mu.Unlock()
	size := a.summarize(box)
	metrics := []metric{}
	for _, each := range samples {
		if at := each.at.Unix(); start <= at && at <= end {
			metrics = append(metrics, metric{
				Timestamp: each.at, TimestampUnix: at, CPUCount: size.CPUCount, CPUUsedPct: min(100, 100*each.cores/float64(size.CPUCount)),
				MemUsed: int64(each.memoryMB * (1 << 20)), MemTotal: size.MemoryMB << 20, DiskUsed: int64(each.diskMB * (1 << 20)), DiskTotal: size.DiskSizeMB << 20,
			})
		}
	}
	writeJSON(w, http.StatusOK, metrics)
	return nil
}
