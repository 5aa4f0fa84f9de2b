package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"sandhub/hub/process"
	"sandhub/hub/store"
	"sandhub/hub/volume"
	"sandhub/hub/volume/snapshot"
	"sandhub/session/wire"
)

// storedSettings is the format of a workspace's settings in the database.
type storedSettings struct {
	Env           map[string]string   `json:"env,omitempty"`
	IdleTimeoutMS *int64              `json:"idle_timeout_ms,omitempty"`
	Network       *storedNetwork      `json:"network,omitempty"`
	NetworkFilter *wire.NetworkFilter `json:"network_filter,omitempty"`
	Limits        *wire.Limits        `json:"limits,omitempty"`
	Secrets       map[string]Secret   `json:"secrets,omitempty"`
	Labels        map[string]string   `json:"labels,omitempty"`
	DeleteAfterMS *int64              `json:"delete_after_ms,omitempty"`
}

type storedNetwork struct {
	Mode  string   `json:"mode,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

func encodeSettings(s Settings) string {
	stored := storedSettings{
		Env: s.Env, IdleTimeoutMS: s.IdleTimeoutMS, Network: (*storedNetwork)(s.Network), NetworkFilter: s.NetworkFilter, Limits: s.Limits,
		Secrets: s.Secrets, Labels: s.Labels, DeleteAfterMS: s.DeleteAfterMS,
	}
	encoded, _ := json.Marshal(stored) // it holds only strings and numbers
	return string(encoded)
}

func decodeSettings(encoded string) (Settings, error) {
	var stored storedSettings
	err := json.Unmarshal([]byte(encoded), &stored)
	if n := stored.Network; n != nil && n.Mode == "" && n.Hosts == nil { // an empty list is not stored
		n.Hosts = []string{}
	}
	return Settings{
		Env: stored.Env, IdleTimeoutMS: stored.IdleTimeoutMS, Network: (*wire.Network)(stored.Network), NetworkFilter: stored.NetworkFilter, Limits: stored.Limits,
		Secrets: stored.Secrets, Labels: stored.Labels, DeleteAfterMS: stored.DeleteAfterMS,
	}, err
}

// Record describes a new workspace.
type Record struct {
	ID, Name string
	// HostDir is the real path of a host directory to work in, or "".
	HostDir  string
	Settings Settings
	System   snapshot.System
	Skills   []wire.Skill
	// Snapshot, unless nil, gives it its skills, kernels and processes.
	Snapshot *snapshot.Snapshot
	Pooled   bool
}

// unfinishedName is a file that a workspace's directory has until the database has the workspace.
const unfinishedName = "unfinished"

// Create adds a workspace to the database. seed, unless nil, becomes its main tree.
func Create(services *Services, record Record, seed *Seed) (*Workspace, error) {
	system, _ := json.Marshal(record.System) // it holds only strings
	row := store.Workspace{
		ID: record.ID, Name: record.Name, Dir: record.HostDir, Settings: encodeSettings(record.Settings), System: string(system),
		CreatedAt: time.Now().UnixNano(), JobLease: process.IDLease, Pooled: record.Pooled,
	}
	row.LastActiveAt = row.CreatedAt
	var layers treeLayers
	if seed != nil {
		layers = seed.layers
	}
	contents := store.Contents{Layers: layers.encode(), Skills: skillRows(record.Skills), HasSkills: record.Skills != nil}
	if record.Snapshot != nil {
		row.Snapshot = record.Snapshot.ID
		contents = contentsOf(record.Snapshot, layers, true, record.Snapshot.Skills != nil)
	}
	services.RetryDeletes() // such a record may hold the name
	dir := services.Data.Workspace(row.ID)
	err := seed.moveInto(row.ID)
	if err == nil {
		err = services.Store.AddWorkspace(&row, MainTree, contents)
	}
	if err != nil {
		services.Data.Discard(dir)
		return nil, volume.ExplainFull(err)
	}
	_ = os.Remove(filepath.Join(dir, unfinishedName)) // it means nothing beside a row
	w := newWorkspace(services, row, record.Settings, record.System, 0)
	tree := w.addTree(store.Tree{Name: MainTree, CreatedAt: row.CreatedAt}, layers)
	services.Warn("loading skills", w.takeContents(tree, contents))
	return w, nil
}

// Example returns a workspace with the hub's defaults that has no record, and must only be described.
func Example(services *Services) *Workspace {
	w := newWorkspace(services, store.Workspace{ID: "example"}, Settings{}, snapshot.System{}, 0)
	w.addTree(store.Tree{Name: MainTree}, treeLayers{})
	return w
}

// moveInto makes the directory of a new workspace, unless the seed is nil or has nothing.
func (seed *Seed) moveInto(id string) error {
	if seed == nil {
		return nil
	}
	if _, err := os.Lstat(seed.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	data := seed.services.Data
	staged := data.NewScratchPath()
	defer data.Discard(staged)
	tree, _ := filepath.Rel(data.Workspace(id), data.Tree(id, MainTree)) // both are absolute
	if err := errors.Join(volume.MoveInto(seed.dir, filepath.Join(staged, tree)), os.WriteFile(filepath.Join(staged, unfinishedName), nil, 0o600)); err != nil {
		return err
	}
	return os.Rename(staged, data.Workspace(id))
}

// LoadAll returns the workspaces in the database, by their ids. They are all stopped.
// It finishes or undoes what an earlier hub has left half done, and deletes what waited in its pools.
func LoadAll(services *Services) (map[string]*Workspace, error) {
	rows, err1 := services.Store.Workspaces()
	trees, err2 := services.Store.Trees()
	kernels, err3 := services.Store.Kernels()
	skills, err4 := services.Store.Skills()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	byID, err := services.load(rows, trees, kernels, skills)
	if err == nil {
		services.tidyUpAfterLoad(byID)
	}
	return byID, err
}

func (s *Services) load(rows []store.Workspace, trees []store.Tree, kernels []store.Kernel, skills []store.Skill) (map[string]*Workspace, error) {
	byID := map[string]*Workspace{}
	for _, row := range rows {
		var system snapshot.System
		settings, err := decodeSettings(row.Settings)
		if err := errors.Join(err, json.Unmarshal([]byte(row.System), &system)); err != nil {
			return nil, fmt.Errorf("the settings of the workspace %s: %w", row.ID, err)
		}
		byID[row.ID] = newWorkspace(s, row, settings, system, row.JobLease)
	}
	for _, row := range trees {
		var layers treeLayers
		if err := json.Unmarshal([]byte(row.Layers), &layers); err != nil {
			return nil, fmt.Errorf("the layers of the workspace %s: %w", row.Workspace, err)
		}
		byID[row.Workspace].addTree(row, layers)
	}
	for _, row := range kernels {
		byID[row.Workspace].trees[row.Tree].Kernels.Remember(row.Name, row.Language, saveOf(row))
	}
	for _, row := range skills {
		if err := byID[row.Workspace].Skills.load(row); err != nil {
			return nil, err
		}
	}
	return byID, nil
}

func (s *Services) tidyUpAfterLoad(byID map[string]*Workspace) {
	entries, _ := os.ReadDir(s.Data.Path("workspaces")) // FinishDeletes has just read it
	for _, entry := range entries {
		dir := s.Data.Workspace(entry.Name())
		w := byID[entry.Name()]
		if w == nil {
			if _, err := os.Lstat(filepath.Join(dir, unfinishedName)); err == nil {
				s.Data.Discard(dir)
			}
			continue
		}
		for _, tree := range w.Trees() {
			s.Warn("finishing a restore", w.resumeRestore(tree))
		}
	}
	s.History.RemoveOthers(func(id string) bool { return byID[id] != nil })
	for id, w := range byID {
		if w.pooled.Load() {
			s.Warn("deleting a pooled workspace", w.Delete(func() {}))
			delete(byID, id)
		}
	}
}
