package workspace

import (
	"flag"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"sandhub/session/wire"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed=0 tries others
	os.Exit(m.Run())
}

// selfStopping returns a machine that stops when it is idle, as a workspace makes it.
func selfStopping(capacity *Capacity, timeout time.Duration) *machine {
	var m *machine
	m = newMachine(capacity, timeout, func() {
		if m.apply(idleTimeout) == nil {
			_ = m.apply(finishStop)
		}
	})
	return m
}

func applyAll(t *testing.T, m *machine, events ...event) {
	t.Helper()
	for _, e := range events {
		if err := m.apply(e); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAWorkspaceKeepsItsPlaceUntilItBeginsToStop(t *testing.T) {
	capacity := &Capacity{Max: 1}
	first := selfStopping(capacity, 0)
	second := selfStopping(capacity, 0)
	for _, e := range []event{beginStart, finishStart} {
		applyAll(t, first, e)
		if err := wire.ErrorOf(second.apply(beginStart)); err == nil || err.Code != wire.Limit || second.current() != stopped {
			t.Fatalf("beside a workspace that is %s, another is %s: %v", first.current(), second.current(), err)
		}
	}
	applyAll(t, first, beginStop)
	applyAll(t, second, beginStart)
}

func TestAWorkspaceStopsOnlyAfterAWholeTimeoutWithoutUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := selfStopping(&Capacity{}, time.Minute)
		after := func(pause time.Duration, want state) {
			t.Helper()
			time.Sleep(pause)
			synctest.Wait()
			if got := m.current(); got != want {
				t.Fatalf("it is %s, want %s", got, want)
			}
		}
		applyAll(t, m, beginStart, finishStart)
		m.addUser()
		after(time.Hour, running)
		m.removeUser()
		after(59*time.Second, running)
		m.setTimeout(0)
		after(time.Hour, running)
		m.setTimeout(time.Minute)
		after(59*time.Second, running)
		m.setTimeout(time.Minute)
		after(time.Second, stopped)
	})
}

// model is what a test expects of one machine. It does not use the table of transitions.
type model struct {
	*machine
	want    state
	users   int
	unused  time.Duration
	timeout time.Duration
}

func (m *model) idleForLongEnough() bool {
	return m.want == running && m.users == 0 && m.timeout > 0 && m.unused >= m.timeout
}

func (m *model) next(e event, hasRoom bool) state {
	switch {
	case m.want == stopped && e == beginStart && hasRoom:
		return starting
	case m.want == stopped && e == remove:
		return deleted
	case m.want == stopped && e == shutDown:
		return closed
	case m.want == starting && e == finishStart:
		m.unused = 0
		return running
	case (m.want == starting || m.want == running) && e == beginStop:
		return stopping
	case m.want == stopping && e == finishStop:
		return stopped
	}
	return m.want
}

func TestRandomEventsKeepTheStatesAndTheCountTrue(t *testing.T) {
	events := []event{beginStart, beginStart, beginStart, finishStart, finishStart, finishStart, beginStop, idleTimeout, finishStop, finishStop, remove, shutDown}
	durations := rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			capacity := &Capacity{Max: rapid.IntRange(0, 2).Draw(t, "max")}
			models := make([]*model, 3)
			for i := range models {
				models[i] = &model{machine: selfStopping(capacity, time.Minute), want: stopped, timeout: time.Minute}
			}
			pick := func(t *rapid.T) *model { return models[rapid.IntRange(0, len(models)-1).Draw(t, "workspace")] }
			places := 0
			event := func(t *rapid.T) {
				m := pick(t)
				e := rapid.SampledFrom(events).Draw(t, "event")
				next := m.next(e, capacity.Max == 0 || places < capacity.Max)
				if err := m.apply(e); (err == nil) != (next != m.want) {
					t.Fatalf("%s while %s gave %v", e, m.want, err)
				}
				m.want = next
			}
			t.Repeat(map[string]func(*rapid.T){
				"event": event, "another event": event, "a third event": event,
				"begin a call": func(t *rapid.T) {
					m := pick(t)
					m.addUser()
					m.users++
				},
				"end the calls": func(t *rapid.T) {
					for m := pick(t); m.users > 0; m.users-- {
						m.removeUser()
						m.unused = 0
					}
				},
				"set the timeout": func(t *rapid.T) {
					m := pick(t)
					timeout := durations.Draw(t, "timeout")
					m.setTimeout(timeout)
					if timeout != m.timeout {
						m.timeout = timeout
						m.unused = 0
					}
				},
				"wait": func(t *rapid.T) {
					pause := durations.Draw(t, "pause")
					time.Sleep(pause)
					for _, m := range models {
						m.unused += pause
					}
				},
				"": func(t *rapid.T) {
					synctest.Wait()
					places = 0
					for _, m := range models {
						if m.idleForLongEnough() {
							m.want = stopped
						}
						if got := m.current(); got != m.want {
							t.Fatalf("it is %s, want %s", got, m.want)
						}
						if m.want == starting || m.want == running {
							places++
						}
					}
					if got := capacity.Running(); got != places {
						t.Fatalf("%d are counted as running, want %d", got, places)
					}
				},
			})
		})
	})
}
