package clock

import (
	"flag"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed=0 tries others
	os.Exit(m.Run())
}

type expectedTimer struct {
	left    time.Duration
	stopped bool
	stop    func()
	calls   atomic.Int32
}

func TestATimerFiresOnceTheClockHasRunForItsTime(t *testing.T) {
	durations := rapid.SampledFrom([]time.Duration{time.Second, 2 * time.Second, time.Minute})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var clock Clock
			var timers []*expectedTimer
			paused := false
			now := clock.Now()
			t.Repeat(map[string]func(*rapid.T){
				"pause": func(*rapid.T) {
					clock.Pause()
					paused = true
				},
				"resume": func(*rapid.T) {
					clock.Resume()
					paused = false
				},
				"set": func(t *rapid.T) {
					timer := &expectedTimer{left: durations.Draw(t, "limit")}
					timer.stop = clock.AfterFunc(timer.left, func() { timer.calls.Add(1) })
					timers = append(timers, timer)
				},
				"stop": func(t *rapid.T) {
					if len(timers) == 0 {
						t.Skip("there is no timer")
					}
					timer := timers[rapid.IntRange(0, len(timers)-1).Draw(t, "timer")]
					timer.stop()
					timer.stopped = true
				},
				"wait": func(t *rapid.T) {
					wait := durations.Draw(t, "wait")
					time.Sleep(wait)
					if paused {
						return
					}
					now = now.Add(wait)
					for _, timer := range timers {
						if !timer.stopped {
							timer.left -= wait
						}
					}
				},
				"": func(t *rapid.T) {
					synctest.Wait()
					if !clock.Now().Equal(now) {
						t.Fatalf("it is %v, want %v", clock.Now(), now)
					}
					for i, timer := range timers {
						if calls := timer.calls.Load(); calls > 1 || (calls == 1) != (timer.left <= 0) {
							t.Fatalf("timer %d has %v left, and has fired %d times", i, timer.left, calls)
						}
					}
				},
			})
		})
	})
}
