package process

import (
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/events"
	"sandhub/hub/store"
	"sandhub/hub/stream"
	"sandhub/session/wire"
)

const (
	// MaxDetached is how many detached processes can run in a workspace.
	MaxDetached = 32
	// Retention is how long a process is known after its end, unless maxEnded others end meanwhile.
	Retention = 10 * time.Minute
	maxEnded  = 1000
	// IDLease is how many job and cell numbers one write to the database reserves.
	IDLease = 1000

	jobPrefix  = "j"
	cellPrefix = "c"
)

// Config is what a Table needs.
type Config struct {
	// Workspace is the id of the workspace.
	Workspace string
	// LastID is the highest number that a job or a cell may have had, and LeasedID the highest that the database reserves.
	LastID, LeasedID int64
	Store            *store.Store
	Budget           *stream.Budget
	Feed             *events.Feed
	Journal          *events.Journal
	Log              *slog.Logger
	// KeepAwake keeps the workspace from becoming idle until release is called.
	KeepAwake func() (release func())
}

// Table holds a workspace's jobs, cells and detached processes by their ids. It is safe for concurrent use.
type Table struct {
	config  Config
	resumed atomic.Bool

	mu   sync.Mutex
	byID map[string]*Process
	// These are in the order of their ends. Cells count as jobs.
	endedJobs, endedDetached []*Process
	// keptCells are those that hold their result, oldest first.
	keptCells []*Process
	// running counts the detached processes that run, or are about to.
	running  int
	lastID   map[string]int64
	leasedID int64
}

// NewTable returns an empty table. Resume fills it from the database.
func NewTable(config Config) *Table {
	lastID := map[string]int64{jobPrefix: config.LastID, cellPrefix: config.LastID}
	return &Table{config: config, byID: map[string]*Process{}, lastID: lastID, leasedID: config.LeasedID}
}

// warn logs a failure that no caller can act on.
func (t *Table) warn(doing string, err error) {
	if err != nil {
		t.config.Log.Warn(doing+" failed", "workspace", t.config.Workspace, "error", err)
	}
}

// Find finds a job, a cell or a detached process by its id.
func (t *Table) Find(id string) (*Process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.byID[id]; p != nil {
		return p, nil
	}
	return nil, wire.NotFound.Errorf("no process %.40q in this workspace; see process_list. One that has ended is kept for 10 minutes", id)
}

// Detached returns the detached processes, in the order of their ids.
func (t *Table) Detached() (detached []*Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.byID {
		if p.detached() {
			detached = append(detached, p)
		}
	}
	slices.SortFunc(detached, func(a, b *Process) int { return a.number - b.number })
	return detached
}

// nextID returns an id for a job or a cell that no earlier hub has used either.
func (t *Table) nextID(prefix string) string {
	t.mu.Lock()
	t.lastID[prefix]++
	number := t.lastID[prefix]
	leased := number <= t.leasedID
	t.mu.Unlock()
	if !leased {
		t.warn("reserving job ids", t.config.Store.LeaseJobs(t.config.Workspace, number+IDLease))
		t.mu.Lock()
		t.leasedID = max(t.leasedID, number+IDLease)
		t.mu.Unlock()
	}
	return prefix + strconv.FormatInt(number, 10)
}

// reserve takes one of the places for a running detached process.
func (t *Table) reserve() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running >= MaxDetached {
		return wire.Limit.Errorf("%d processes are running in this workspace, which is the limit; end one with process_kill", MaxDetached)
	}
	t.running++
	return nil
}

func (t *Table) unreserve() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
}

func (t *Table) add(p *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[p.ID] = p
}

// addEnded adds a detached process that ended earlier.
func (t *Table) addEnded(p *Process) {
	t.mu.Lock()
	t.byID[p.ID] = p
	t.endedDetached = append(t.endedDetached, p)
	slices.SortFunc(t.endedDetached, func(a, b *Process) int { return a.endedAt.Compare(b.endedAt) })
	t.mu.Unlock()
	t.Expire()
}

// moveToEnded starts the retention of a process that has just ended, unless it is going to start again.
func (t *Table) moveToEnded(p *Process) {
	if p.detached() {
		t.unreserve()
	}
	t.mu.Lock()
	if !p.detached() {
		t.endedJobs = append(t.endedJobs, p)
	} else if p.err == nil {
		t.endedDetached = append(t.endedDetached, p)
	}
	t.mu.Unlock()
	t.Expire()
}

// Expire forgets the processes whose retention is over.
func (t *Table) Expire() {
	t.mu.Lock()
	expired := append(t.takeExpired(&t.endedJobs), t.takeExpired(&t.endedDetached)...)
	t.mu.Unlock()
	for _, p := range expired {
		if p.detached() {
			t.warn("forgetting a process", t.config.Store.DeleteProcess(t.config.Workspace, p.number))
		}
		p.freeLogs()
	}
}

// takeExpired needs mu.
func (t *Table) takeExpired(queue *[]*Process) (expired []*Process) {
	ended := *queue
	for len(ended) > maxEnded || len(ended) > 0 && time.Since(ended[0].endedAt) > Retention {
		expired = append(expired, ended[0])
		delete(t.byID, ended[0].ID)
		ended[0] = nil
		ended = ended[1:]
	}
	*queue = ended
	return expired
}

// remove forgets a detached process that is not running.
func (t *Table) remove(p *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, p.ID)
	t.endedDetached = slices.DeleteFunc(t.endedDetached, func(other *Process) bool { return other == p })
}

// Clear forgets all processes. None may be running.
func (t *Table) Clear() {
	t.mu.Lock()
	all := t.byID
	t.byID = map[string]*Process{}
	t.endedJobs = nil
	t.endedDetached = nil
	t.mu.Unlock()
	for _, p := range all {
		p.freeLogs()
	}
}
