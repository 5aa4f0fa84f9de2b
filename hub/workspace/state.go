package workspace

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// state is where a workspace is in its life cycle.
type state string

const (
	stopped  state = "stopped"
	starting state = "starting"
	running  state = "running"
	stopping state = "stopping"
	// deleted and closed are final. A workspace is closed when the hub shuts down.
	deleted state = "deleted"
	closed  state = "closed"
)

// countsAsRunning reports whether a workspace in this state has a place under the hub's limit, and is
// shown as running. One that is stopping is not: a client that took it for running would start it again.
func (s state) countsAsRunning() bool { return s == starting || s == running }

// event is something that changes a state.
type event string

const (
	beginStart  event = "begin to start"
	finishStart event = "finish starting"
	beginStop   event = "begin to stop"
	// idleTimeout is beginStop, but only for a workspace that has been unused for long enough.
	idleTimeout event = "stop when idle"
	finishStop  event = "finish stopping"
	remove      event = "be deleted"
	shutDown    event = "shut down"
)

// transitions is the whole life cycle. docs/architecture.md has it as a diagram.
var transitions = map[state]map[event]state{
	stopped:  {beginStart: starting, remove: deleted, shutDown: closed},
	starting: {finishStart: running, beginStop: stopping},
	running:  {beginStop: stopping, idleTimeout: stopping},
	stopping: {finishStop: stopped},
}

var errNotIdle = errors.New("the workspace is in use, or was until recently")

// machine holds a workspace's state, and what follows from it: its place in the capacity, and its idle timer.
// It starts and stops nothing itself. It is safe for concurrent use.
type machine struct {
	capacity *Capacity
	// onIdle runs on a goroutine of its own when the workspace may have become idle. It should apply idleTimeout.
	onIdle func()

	mu    sync.Mutex
	state state
	// users counts the calls in progress, and lastUse is when the latest one ended.
	users   int
	lastUse time.Time
	// timeout is how long the workspace runs without users. Zero is for ever.
	timeout time.Duration
	timer   *time.Timer
}

func newMachine(capacity *Capacity, timeout time.Duration, onIdle func()) *machine {
	return &machine{capacity: capacity, onIdle: onIdle, state: stopped, timeout: timeout}
}

// apply is the only function that changes the state. If it returns an error, nothing has changed.
func (m *machine) apply(e event) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	next, allowed := transitions[m.state][e]
	if !allowed {
		return fmt.Errorf("a workspace that is %s cannot %s", m.state, e)
	}
	if e == idleTimeout && !m.idle() {
		return errNotIdle
	}
	if next.countsAsRunning() && !m.state.countsAsRunning() {
		if err := m.capacity.take(); err != nil {
			return err
		}
	}
	if m.state.countsAsRunning() && !next.countsAsRunning() {
		m.capacity.free()
	}
	if next == running {
		m.lastUse = time.Now()
	}
	m.state = next
	m.setTimer()
	return nil
}

func (m *machine) current() state {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// addUser keeps the workspace from becoming idle until removeUser is called.
func (m *machine) addUser() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.users++
}

func (m *machine) removeUser() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.users--
	m.lastUse = time.Now()
	m.setTimer()
}

// setTimeout makes a new timeout count from now, so that a shorter one does not stop the workspace at once.
func (m *machine) setTimeout(timeout time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if timeout == m.timeout {
		return
	}
	m.timeout = timeout
	m.lastUse = time.Now()
	m.setTimer()
}

// idle needs mu.
func (m *machine) idle() bool {
	return m.users == 0 && m.timeout > 0 && time.Since(m.lastUse) >= m.timeout
}

// setTimer makes the timer fire when the workspace would become idle. It needs mu.
func (m *machine) setTimer() {
	if m.timer != nil {
		m.timer.Stop()
	}
	if m.state == running && m.users == 0 && m.timeout > 0 {
		m.timer = time.AfterFunc(m.timeout-time.Since(m.lastUse), m.onIdle)
	}
}
