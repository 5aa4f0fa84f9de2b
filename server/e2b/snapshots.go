package e2b

import (
	"net/http"
	"slices"
	"time"

	"sandhub/session/wire"
)

const maxForks = 100

// snapshotRecord is what the database has of a snapshot that was taken through this API.
type snapshotRecord struct {
	ID string `json:"id"`
	// Several can have one Name, which then stands for the newest. Only the first has it in the hub.
	Name      string    `json:"name,omitempty"`
	Workspace string    `json:"workspace"`
	CreatedAt time.Time `json:"created_at"`
	inheritance
}

type snapshotInfo struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
}

func (s snapshotRecord) info() snapshotInfo {
	return snapshotInfo{SnapshotID: s.ID, Names: slices.DeleteFunc([]string{s.Name}, func(name string) bool { return name == "" })}
}

// snapshotsWhere returns some of the snapshots that still exist, newest first. It forgets those that any admin has deleted.
func (a *Adapter) snapshotsWhere(wanted func(snapshotRecord) bool) (found []snapshotRecord, _ error) {
	records, err := loadAll[snapshotRecord](a.Snapshots)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	exists := map[string]bool{}
	for _, taken := range a.Router.Hub.Snapshots() {
		exists[taken.ID] = true
	}
	for id, each := range records {
		if !exists[id] {
			a.warn("forgetting a snapshot", a.Snapshots.Delete(id))
		} else if wanted(each) {
			found = append(found, each)
		}
	}
	slices.SortFunc(found, func(a, b snapshotRecord) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return found, nil
}

func (a *Adapter) snapshotsCalled(idOrName string) ([]snapshotRecord, error) {
	return a.snapshotsWhere(func(s snapshotRecord) bool { return s.ID == idOrName || s.Name == idOrName && s.Name != "" })
}

func (a *Adapter) takeSnapshot(box *sandbox, name string) (wire.Snapshot, error) {
	defer a.keepPaused(box)
	return do[wire.Snapshot](a.life, a.admin(box.workspace.ID), "snapshot_create", wire.SnapshotCreate{Name: name})
}

func (a *Adapter) removeSnapshot(id string) error {
	_, err := do[wire.None](a.life, a.admin(""), "snapshot_delete", wire.SnapshotRef{Snapshot: id})
	return err
}

func (a *Adapter) createSnapshot(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var request struct {
		Name string `json:"name"`
	}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	if slices.Contains(defaultTemplates, request.Name) || a.Router.Hub.HasImage(request.Name) {
		return errorf(http.StatusConflict, "%q is a template that other programs use; choose another name", request.Name)
	}
	namesakes, err := a.snapshotsWhere(func(s snapshotRecord) bool { return s.Name == request.Name && s.Name != "" })
	if err != nil {
		return err
	}
	hubName := request.Name
	if len(namesakes) > 0 {
		hubName = ""
	}
	taken, err := a.takeSnapshot(box, hubName)
	if err != nil {
		return err
	}
	stored := snapshotRecord{ID: taken.ID, Name: request.Name, Workspace: box.workspace.ID, CreatedAt: time.Now().UTC(), inheritance: box.record().inheritance}
	if err := save(a.Snapshots, stored.ID, stored); err != nil {
		a.warn("deleting a snapshot that has no record", a.removeSnapshot(stored.ID))
		return err
	}
	writeJSON(w, http.StatusCreated, stored.info())
	return nil
}

func (a *Adapter) listSnapshots(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	name := query.Get("name")
	source := query.Get("sandboxID")
	sourceWorkspace := a.workspaceOf(source)
	wanted := func(s snapshotRecord) bool {
		return (name == "" || s.Name == name || s.ID == name) && (source == "" || s.Workspace == sourceWorkspace)
	}
	records, err := a.snapshotsWhere(wanted)
	if err != nil {
		return err
	}
	var found []listed[snapshotInfo]
	for _, each := range records {
		found = append(found, listed[snapshotInfo]{positionOf(each.CreatedAt, each.ID), each.info()})
	}
	infos, err := page(w, query, found)
	if err == nil {
		writeJSON(w, http.StatusOK, infos)
	}
	return err
}

func (a *Adapter) deleteSnapshot(w http.ResponseWriter, r *http.Request) error {
	found, err := a.snapshotsCalled(r.PathValue("id"))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errorf(http.StatusNotFound, "no such snapshot was taken through E2B's API; see Sandbox.listSnapshots")
	}
	for _, each := range found {
		if err := a.removeSnapshot(each.ID); err != nil {
			return err
		}
		a.warn("forgetting a snapshot", a.Snapshots.Delete(each.ID))
	}
	writeJSON(w, http.StatusNoContent, nil)
	return nil
}

type forkResult struct {
	Sandbox *connection `json:"sandbox,omitempty"`
	Error   *apiError   `json:"error,omitempty"`
}

func (a *Adapter) fork(w http.ResponseWriter, r *http.Request, box *sandbox) (err error) {
	request := struct {
		timeoutRequest
		Count int `json:"count"`
	}{Count: 1}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	if request.Count < 1 || request.Count > maxForks {
		return invalid("count is %d; it must be from 1 to %d", request.Count, maxForks)
	}
	stored := box.record()
	if stored.Timeout, err = request.Timeout.orDefault(); err != nil {
		return err
	}
	taken, err := a.takeSnapshot(box, "")
	if err != nil {
		return err
	}
	results := make([]forkResult, request.Count)
	for i := range results {
		if forked, err := a.newSandbox(r.Context(), wire.WorkspaceCreate{Snapshot: taken.ID}, stored); err != nil {
			results[i].Error = asAPIError(err)
		} else {
			results[i].Sandbox = new(a.accessTo(forked, r))
		}
	}
	a.warn("deleting the snapshot of a fork", a.removeSnapshot(taken.ID))
	writeJSON(w, http.StatusCreated, results)
	return nil
}
