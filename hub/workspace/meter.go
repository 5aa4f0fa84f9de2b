package workspace

import (
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/volume"
)

// meterRest is the pause after a measurement, as a multiple of the time that it took.
const meterRest = 20

// measurement is the size of some directories. The zero value stands for none.
type measurement struct {
	bytes int64
	// began is when the measurement began, and free is how much the hub's disk had free then.
	began time.Time
	free  int64
	// admitted is the meter's count at that time.
	admitted int64
}

func (m measurement) isOld() bool { return time.Since(m.began) > 5*time.Second }

// meter measures the size of some directories in the background.
type meter struct {
	services *Services
	dirs     func() []string
	// exempt, unless nil, returns how many of their bytes do not count.
	exempt func() int64
	// admitted counts all bytes that uploads have been allowed to add.
	admitted atomic.Int64

	mu   sync.Mutex
	last measurement
	// due is when the next measurement may start.
	due time.Time
	// measuring closes when the measurement in progress ends. It is nil if there is none.
	measuring chan struct{}
}

// read returns the last measurement. If that is out of date and wait is not zero, it starts another, and waits that long for it.
func (m *meter) read(wait time.Duration) measurement {
	m.mu.Lock()
	if wait > 0 && m.measuring == nil && time.Now().After(m.due) {
		done := make(chan struct{})
		m.measuring = done
		m.services.Tasks.Go(func() { m.measureInBackground(done) })
	}
	measuring := m.measuring
	m.mu.Unlock()
	if measuring != nil && wait > 0 {
		select {
		case <-measuring:
		case <-time.After(wait):
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

func (m *meter) measureInBackground(done chan struct{}) {
	m.measure()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.measuring = nil
	close(done)
}

func (m *meter) measure() measurement {
	result := measurement{began: time.Now(), free: m.services.Data.Space().Free, admitted: m.admitted.Load()}
	if m.exempt != nil { // first, since what is exempt may be removed meanwhile
		result.bytes = -m.exempt()
	}
	result.bytes = max(0, result.bytes+volume.Size(m.services.Life, m.dirs()...))
	m.mu.Lock()
	defer m.mu.Unlock()
	if result.began.After(m.last.began) {
		m.last = result
		m.due = time.Now().Add(meterRest * time.Since(result.began))
	}
	return result
}
