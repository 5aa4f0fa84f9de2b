package hub

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"sandhub/session/wire"
)

const (
	// MaxProcesses is how many detached processes can run in a workspace.
	MaxProcesses = 32
	// retention is how long a process is known after its end, unless maxEnded others push it out.
	retention = 10 * time.Minute
	maxEnded  = 1000
	// jobLease is how many job and cell numbers one write to the database reserves.
	jobLease = 1000
)

// processTable knows a workspace's jobs, cells and detached processes by their ids.
type processTable struct {
	workspace *Workspace

	mu            sync.Mutex
	byID          map[string]*Process
	endedJobs     []*Process // oldest first
	endedDetached []*Process
	running       int // detached ones, with those about to start
	last          map[byte]int64
	lease         int64
}

func newProcessTable(w *Workspace, last, lease int64) *processTable {
	return &processTable{workspace: w, byID: map[string]*Process{}, last: map[byte]int64{'j': last, 'c': last}, lease: lease}
}

// nextID returns the id of a job or a cell, which no earlier hub has given out either.
func (t *processTable) nextID(kind byte) string {
	t.mu.Lock()
	t.last[kind]++
	number := t.last[kind]
	lease := t.lease
	t.mu.Unlock()
	if number > lease {
		w := t.workspace
		w.hub.warn("reserving job ids", w.hub.store.LeaseJobs(w.ID, number+jobLease))
		t.mu.Lock()
		t.lease = max(t.lease, number+jobLease)
		t.mu.Unlock()
	}
	return string(kind) + strconv.FormatInt(number, 10)
}

// reserve takes one of the places for a running detached process.
func (t *processTable) reserve() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running >= MaxProcesses {
		return wire.Limit.Errorf("%d processes are running in this workspace, which is the limit; end one with process_kill", MaxProcesses)
	}
	t.running++
	return nil
}

func (t *processTable) unreserve() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
}

func (t *processTable) add(p *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[p.ID] = p
}

// restore adds a detached process that ended earlier.
func (t *processTable) restore(p *Process) {
	t.mu.Lock()
	t.byID[p.ID] = p
	t.endedDetached = append(t.endedDetached, p)
	slices.SortFunc(t.endedDetached, func(a, b *Process) int { return a.endedAt.Compare(b.endedAt) })
	t.mu.Unlock()
	t.expire()
}

func (t *processTable) ended(p *Process) {
	t.mu.Lock()
	if p.number == 0 {
		t.endedJobs = append(t.endedJobs, p)
	} else if t.running--; p.err == nil {
		t.endedDetached = append(t.endedDetached, p)
	}
	t.mu.Unlock()
	t.expire()
}

// expire forgets the processes that ended too long, or too many others, ago.
func (t *processTable) expire() {
	var expired []*Process
	t.mu.Lock()
	for _, queue := range []*[]*Process{&t.endedJobs, &t.endedDetached} {
		for len(*queue) > maxEnded || len(*queue) > 0 && time.Since((*queue)[0].endedAt) > retention {
			expired = append(expired, (*queue)[0])
			delete(t.byID, (*queue)[0].ID)
			(*queue)[0], *queue = nil, (*queue)[1:]
		}
	}
	t.mu.Unlock()
	for _, p := range expired {
		if w := t.workspace; p.number != 0 {
			w.hub.warn("forgetting a process", w.hub.store.DeleteProcess(w.ID, p.number))
		}
		p.free()
	}
}

// free gives the logs back to the budget, unless a caller is still reading them.
func (p *Process) free() {
	if p.readers.Load() == 0 {
		for _, log := range p.Logs {
			log.Free()
		}
	}
}

// remove forgets detached processes that have ended.
func (t *processTable) remove(processes []*Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range processes {
		delete(t.byID, p.ID)
	}
	t.endedDetached = slices.DeleteFunc(t.endedDetached, func(p *Process) bool { return t.byID[p.ID] != p })
}

// clear forgets everything. Nothing may be running.
func (t *processTable) clear() {
	t.mu.Lock()
	all := slices.Collect(maps.Values(t.byID))
	t.byID = map[string]*Process{}
	t.endedJobs = nil
	t.endedDetached = nil
	t.mu.Unlock()
	for _, p := range all {
		p.free()
	}
}

// Process finds a job, a cell or a detached process by its id.
func (w *Workspace) Process(id string) (*Process, error) {
	t := w.processes
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.byID[id]; p != nil {
		return p, nil
	}
	return nil, wire.NotFound.Errorf("no process %.40q in this workspace; see process_list. One that has ended is kept for 10 minutes", id)
}

// Processes returns the detached processes, in the order of their ids.
func (w *Workspace) Processes() (detached []*Process) {
	t := w.processes
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.byID {
		if p.number != 0 {
			detached = append(detached, p)
		}
	}
	slices.SortFunc(detached, func(a, b *Process) int { return a.number - b.number })
	return detached
}
