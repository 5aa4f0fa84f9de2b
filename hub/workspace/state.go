package workspace

import (
	"context"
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
	// A paused workspace keeps its sandboxes, in which nothing runs.
	paused   state = "paused"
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
	pause       event = "pause"
	resume      event = "resume"
	beginStop   event = "begin to stop"
	finishStop  event = "finish stopping"
	remove      event = "be deleted"
	shutDown    event = "shut down"
)

// transitions is the whole life cycle. docs/architecture.md has it as a diagram.
var transitions = map[state]map[event]state{
	stopped:  {beginStart: starting, remove: deleted, shutDown: closed},
	starting: {finishStart: running, beginStop: stopping},
	running:  {pause: paused, beginStop: stopping},
	paused:   {resume: running, beginStop: stopping},
	stopping: {finishStop: stopped},
}

// condition is what must hold for an event to be applied. It runs under the machine's lock.
type condition func(*machine) bool

func always(*machine) bool { return true }

// whenUnused holds while no call is in progress.
func whenUnused(m *machine) bool { return m.users == 0 }

// whenIdle holds once there has been no call for the whole timeout.
func whenIdle(m *machine) bool {
	return m.users == 0 && m.timeout > 0 && time.Since(m.lastUse) >= m.timeout
}

var errInUse = errors.New("the workspace is in use, or was until recently")

// operator does the work of the changes that no call asks for.
type operator interface {
	// pause pauses or stops a running workspace, if the condition holds.
	pause(context.Context, condition) error
	// stopIfPaused frees the memory of a paused workspace.
	stopIfPaused()
}

// machine holds a workspace's state, and what follows from it: its place in the capacity, and its idle timer.
// It starts and stops nothing itself. It is safe for concurrent use.
type machine struct {
	capacity *Capacity
	operator operator

	mu    sync.Mutex
	state state
	// users counts the calls in progress and the processes that keep it awake. lastUse is when the latest one ended.
	users   int
	lastUse time.Time
	// timeout is how long the workspace runs without users. Zero is for ever.
	timeout time.Duration
	timer   *time.Timer
	// footprint is that of the latest pause.
	footprint footprint
}

// footprint is what a paused workspace holds.
type footprint struct {
	bytes int64
	// unfinished says that a stop would end processes other than kernels, or empty /dev/shm.
	unfinished bool
}

func newMachine(capacity *Capacity, timeout time.Duration, operator operator) *machine {
	return &machine{capacity: capacity, operator: operator, state: stopped, timeout: timeout}
}

// apply is the only function that changes the state. If it returns an error, nothing has changed.
func (m *machine) apply(e event, when condition) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	next, allowed := transitions[m.state][e]
	if !allowed {
		return fmt.Errorf("a workspace that is %s cannot %s", m.state, e)
	}
	if !when(m) {
		return errInUse
	}
	if err := m.capacity.move(m, next); err != nil {
		return err
	}
	if next == running {
		m.lastUse = time.Now()
	}
	m.state = next
	m.setTimer()
	return nil
}

// is reports whether the workspace is in a state, and a condition holds.
func (m *machine) is(s state, when condition) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state == s && when(m)
}

func (m *machine) holds(when condition) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return when(m)
}

func (m *machine) lastActive() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users > 0 {
		return time.Now()
	}
	return m.lastUse
}

// touch counts as a call that ends at once.
func (m *machine) touch() {
	m.addUser()
	m.removeUser()
}

func (m *machine) setFootprint(f footprint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.footprint = f
}

// candidate returns what the capacity needs to know to choose among workspaces.
func (m *machine) candidate() candidate {
	m.mu.Lock()
	defer m.mu.Unlock()
	return candidate{machine: m, state: m.state, inUse: m.users > 0, lastUse: m.lastUse, footprint: m.footprint}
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

func (m *machine) keepAwake() (release func()) {
	m.addUser()
	return m.removeUser
}

// setTimeout makes a new timeout count from now, so that a shorter one does not pause the workspace at once.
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

// setTimer makes the timer fire when the workspace would become idle. It needs mu.
func (m *machine) setTimer() {
	if m.timer != nil {
		m.timer.Stop()
	}
	if m.state == running && m.users == 0 && m.timeout > 0 {
		m.timer = time.AfterFunc(m.timeout-time.Since(m.lastUse), func() { _ = m.operator.pause(context.Background(), whenIdle) })
	}
}
