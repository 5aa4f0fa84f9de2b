package e2b

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"sandhub/hub/auth"
	"sandhub/hub/store"
	"sandhub/hub/workspace"
	"sandhub/session/call"
	"sandhub/session/wire"
)

var errNoSandbox = errorf(http.StatusNotFound, "no such sandbox; it has been killed, has reached its timeout, or was not made through E2B's API")

// errGone has the status and the text by which programs tell that a sandbox no longer runs.
func errGone(id string) error {
	return &apiError{Status: http.StatusBadGateway, Message: "The sandbox was not found", SandboxID: id}
}

// record is what the database has of a sandbox. Nobody changes what it points to.
type record struct {
	Template  string            `json:"template"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	StartedAt time.Time         `json:"started_at"`
	EndAt     time.Time         `json:"end_at"`
	// Timeout is the one that it was made with.
	Timeout time.Duration `json:"timeout_ns"`
	Paused  bool          `json:"paused,omitempty"`
	// AutoPause pauses it at its timeout, which otherwise kills it. DropsMemory makes that pause end its programs.
	AutoPause   bool    `json:"auto_pause,omitempty"`
	DropsMemory bool    `json:"drops_memory,omitempty"`
	AutoResume  bool    `json:"auto_resume,omitempty"`
	Egress      egress  `json:"egress,omitzero"`
	Ingress     ingress `json:"ingress,omitzero"`
	inheritance
}

// inheritance is what a sandbox passes on through a snapshot, beside its workspace.
type inheritance struct {
	Contexts []codeContext `json:"contexts,omitempty"`
	// FixedFilter says that its network filter is the operator's, from a template.
	FixedFilter bool `json:"fixed_filter,omitempty"`
}

// sandbox is a workspace that was made through this API.
type sandbox struct {
	router                        *call.Router
	workspace                     *workspace.Workspace
	id, accessToken, trafficToken string
	// life ends when the sandbox is killed, or the adapter closes.
	life context.Context
	end  context.CancelFunc
	// changing is held to change the record, together with the workspace's state.
	changing sync.Mutex

	mu       sync.Mutex
	stored   record
	commands []*command
	watchers map[string]*watcher
	samples  []sample
}

// caller returns a client that has the rights of a token for the workspace.
func (s *sandbox) caller() *call.Caller {
	return s.router.Caller(auth.Grant{Name: clientName, Workspace: s.workspace.ID}, wire.Target{}).Routed(call.Route{Inner: true})
}

func (s *sandbox) record() record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored
}

// update changes the record, first in the database. It needs changing.
func (s *sandbox) update(change func(*record)) error {
	next := s.record()
	change(&next)
	if err := saveSandbox(s.life, s.router, s.workspace, next); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored = next
	return nil
}

func saveSandbox(ctx context.Context, router *call.Router, w *workspace.Workspace, stored record) error {
	release, err := w.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	return save(router.Hub.E2BSandboxes, w.ID, stored)
}

// Records is a table of JSON by ids.
type Records interface {
	All() ([]store.Record, error)
	Save(store.Record) error
	Delete(id string) error
}

func save(table Records, id string, value any) error {
	encoded, _ := json.Marshal(value) // a record holds nothing that fails
	return table.Save(store.Record{ID: id, JSON: string(encoded)})
}

func loadAll[T any](table Records) (map[string]T, error) {
	rows, err := table.All()
	byID := map[string]T{}
	for _, row := range rows {
		var value T
		if err := json.Unmarshal([]byte(row.JSON), &value); err != nil {
			return nil, fmt.Errorf("E2B's record of %s: %w", row.ID, err)
		}
		byID[row.ID] = value
	}
	return byID, err
}

func (a *Adapter) load() error {
	records, err := loadAll[record](a.Router.Hub.E2BSandboxes)
	if err != nil {
		return err
	}
	for id, stored := range records {
		if w, err := a.Router.Hub.Workspace(id); err == nil {
			a.add(w, stored)
		}
	}
	return nil
}

func (a *Adapter) add(w *workspace.Workspace, stored record) *sandbox {
	key := a.SigningKey(w.ID)
	box := &sandbox{
		router: a.Router, workspace: w, stored: stored, watchers: map[string]*watcher{},
		id: a.idOf(w.ID), accessToken: sign(key, "access", w.ID, 24), trafficToken: sign(key, "traffic", w.ID, 24),
	}
	box.life, box.end = context.WithCancel(a.life)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sandboxes[w.ID] = box
	return box
}

// find returns nil unless the sandbox exists.
func (a *Adapter) find(id string) *sandbox {
	workspaceID := a.workspaceOf(id)
	a.mu.Lock()
	box := a.sandboxes[workspaceID]
	a.mu.Unlock()
	if box == nil || a.forgetIfDeleted(box) {
		return nil
	}
	return box
}

func (a *Adapter) all() []*sandbox {
	a.mu.Lock()
	boxes := slices.Collect(maps.Values(a.sandboxes))
	a.mu.Unlock()
	return slices.DeleteFunc(boxes, a.forgetIfDeleted)
}

// forgetIfDeleted reports whether the workspace has been deleted, which any admin can do, or has left this hub.
func (a *Adapter) forgetIfDeleted(box *sandbox) bool {
	if w, _ := a.Router.Hub.Workspace(box.workspace.ID); w == box.workspace {
		return false
	}
	box.end()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sandboxes[box.workspace.ID] == box {
		delete(a.sandboxes, box.workspace.ID)
	}
	return true
}

// isGone is forgetIfDeleted, after a kill that is under way.
func (a *Adapter) isGone(box *sandbox) bool {
	box.changing.Lock()
	defer box.changing.Unlock()
	return a.forgetIfDeleted(box)
}

// breakOffIfStopped ends a stream as the SDKs expect when its sandbox has gone or is paused. They then ask for its health.
func (a *Adapter) breakOffIfStopped(box *sandbox) {
	if a.isGone(box) || box.record().Paused {
		panic(http.ErrAbortHandler)
	}
}

// now is as exact as the times that JavaScript sends back.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
