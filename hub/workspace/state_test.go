package workspace

import (
	"context"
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

// bareOperator changes a machine's state as a workspace would, but has no sandboxes.
type bareOperator struct{ m *machine }

func (o *bareOperator) pause(_ context.Context, when condition) error { return o.m.apply(pause, when) }

func (o *bareOperator) stopIfPaused() {
	_ = o.m.apply(beginStop, always)
	_ = o.m.apply(finishStop, always)
}

func bareMachine(capacity *Capacity, timeout time.Duration) *machine {
	operator := &bareOperator{}
	operator.m = newMachine(capacity, timeout, operator)
	return operator.m
}

func applyAll(t *testing.T, m *machine, events ...event) {
	t.Helper()
	for _, e := range events {
		if err := m.apply(e, always); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAWorkspaceKeepsItsPlaceUntilItBeginsToStop(t *testing.T) {
	capacity := NewCapacity(1, 0)
	first := bareMachine(capacity, 0)
	second := bareMachine(capacity, 0)
	for _, e := range []event{beginStart, finishStart} {
		applyAll(t, first, e)
		if err := wire.ErrorOf(second.apply(beginStart, always)); err == nil || err.Code != wire.Limit || second.current() != stopped {
			t.Fatalf("beside a workspace that is %s, another is %s: %v", first.current(), second.current(), err)
		}
	}
	applyAll(t, first, beginStop)
	applyAll(t, second, beginStart)
}

func TestAWorkspacePausesOnlyAfterAWholeTimeoutWithoutUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := bareMachine(NewCapacity(0, 0), time.Minute)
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
		after(time.Second, paused)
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
	case m.want == running && e == pause:
		return paused
	case m.want == paused && e == resume && hasRoom:
		m.unused = 0
		return running
	case (m.want == starting || m.want == running || m.want == paused) && e == beginStop:
		return stopping
	case m.want == stopping && e == finishStop:
		return stopped
	}
	return m.want
}

func TestRandomEventsKeepTheStatesAndTheCountTrue(t *testing.T) {
	events := []event{beginStart, beginStart, beginStart, finishStart, finishStart, finishStart, beginStop, pause, resume, resume, finishStop, finishStop, remove, shutDown}
	durations := rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute})
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			capacity := NewCapacity(rapid.IntRange(0, 2).Draw(t, "max"), 0)
			models := make([]*model, 3)
			for i := range models {
				models[i] = &model{machine: bareMachine(capacity, time.Minute), want: stopped, timeout: time.Minute}
			}
			pick := func(t *rapid.T) *model { return models[rapid.IntRange(0, len(models)-1).Draw(t, "workspace")] }
			places := 0
			event := func(t *rapid.T) {
				m := pick(t)
				e := rapid.SampledFrom(events).Draw(t, "event")
				next := m.next(e, capacity.maxRunning == 0 || places < capacity.maxRunning)
				if err := m.apply(e, always); (err == nil) != (next != m.want) {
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
							m.want = paused
						}
						if got := m.current(); got != m.want {
							t.Fatalf("it is %s, want %s", got, m.want)
						}
						if m.want == starting || m.want == running {
							places++
						}
					}
					if got, _ := capacity.Counts(); got != places {
						t.Fatalf("%d are counted as running, want %d", got, places)
					}
				},
			})
		})
	})
}

func TestTheLongestIdleWorkspaceMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		capacity := NewCapacity(3, 0)
		var machines []*machine
		start := func() error {
			time.Sleep(time.Second)
			m := bareMachine(capacity, 0)
			machines = append(machines, m)
			if err := capacity.admit(t.Context(), m, beginStart); err != nil {
				return err
			}
			return m.apply(finishStart, always)
		}
		for i := range 4 {
			if err := start(); err != nil {
				t.Fatal(err)
			}
			if i == 0 {
				machines[0].addUser()
			}
		}
		for i, want := range []state{running, paused, running, running} {
			if got := machines[i].current(); got != want {
				t.Errorf("workspace %d is %s, want %s", i, got, want)
			}
			machines[i].addUser()
		}
		if err := wire.ErrorOf(start()); err == nil || err.Code != wire.Limit {
			t.Errorf("with all workspaces busy, a start gave %v", err)
		}
	})
}

func TestThePausedBudgetSparesUnfinishedAndRecentWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			const budget = 100
			capacity := NewCapacity(0, budget)
			machines := make([]*machine, rapid.IntRange(1, 8).Draw(t, "workspaces"))
			for i := range machines {
				time.Sleep(time.Second)
				machines[i] = bareMachine(capacity, 0)
				machines[i].setFootprint(footprint{bytes: rapid.Int64Range(1, 120).Draw(t, "bytes"), unfinished: rapid.Bool().Draw(t, "unfinished")})
				for _, e := range []event{beginStart, finishStart, pause} {
					_ = machines[i].apply(e, always)
				}
			}
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			go capacity.EnforcePausedBudget(ctx)
			synctest.Wait()

			var kept, fitting int64
			for _, m := range machines {
				if m.footprint.bytes <= budget {
					fitting += m.footprint.bytes
				}
				if m.current() == paused {
					kept += m.footprint.bytes
				}
			}
			if kept > budget || fitting <= budget && kept != fitting {
				t.Fatalf("%d bytes are kept, of %d that could fit", kept, fitting)
			}
			for i, gone := range machines {
				for j, other := range machines {
					goesFirst := !other.footprint.unfinished && gone.footprint.unfinished || other.footprint.unfinished == gone.footprint.unfinished && j < i
					if gone.current() == stopped && gone.footprint.bytes <= budget && other.current() == paused && goesFirst {
						t.Fatalf("workspace %d was stopped before %d", i, j)
					}
				}
			}
		})
	})
}
