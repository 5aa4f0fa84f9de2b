package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"sandhub/hub/process"
	"sandhub/hub/store"
	"sandhub/hub/volume"
	"sandhub/session/wire"
)

// storedSettings is the format of a workspace's settings in the database.
type storedSettings struct {
	Env           map[string]string `json:"env,omitempty"`
	IdleTimeoutMS *int64            `json:"idle_timeout_ms,omitempty"`
	Network       *storedNetwork    `json:"network,omitempty"`
	Limits        *wire.Limits      `json:"limits,omitempty"`
}

type storedNetwork struct {
	Mode  string   `json:"mode,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

func encodeSettings(s wire.Settings) string {
	stored := storedSettings{Env: s.Env, IdleTimeoutMS: s.IdleTimeoutMS, Network: (*storedNetwork)(s.Network), Limits: s.Limits}
	encoded, _ := json.Marshal(stored) // it holds only strings and numbers
	return string(encoded)
}

func decodeSettings(encoded string) (wire.Settings, error) {
	var stored storedSettings
	err := json.Unmarshal([]byte(encoded), &stored)
	if n := stored.Network; n != nil && n.Mode == "" && n.Hosts == nil { // an empty list is not stored
		n.Hosts = []string{}
	}
	return wire.Settings{Env: stored.Env, IdleTimeoutMS: stored.IdleTimeoutMS, Network: (*wire.Network)(stored.Network), Limits: stored.Limits}, err
}

// Record describes a new workspace.
type Record struct {
	ID, Name string
	// HostDir is the real path of a host directory to work in, or "".
	HostDir  string
	Settings wire.Settings
	Skills   []wire.Skill
}

// Create adds a workspace to the database. files, unless "", is a directory from CopyFiles that becomes its main tree.
func Create(services *Services, record Record, files string) (*Workspace, error) {
	row := store.Workspace{
		ID: record.ID, Name: record.Name, Dir: record.HostDir, Settings: encodeSettings(record.Settings),
		CreatedAt: time.Now().UnixNano(), JobLease: process.IDLease,
	}
	services.RetryDeletes() // such a record may hold the name
	if files != "" {
		if err := volume.MoveInto(files, services.Data.Tree(row.ID, MainTree)); err != nil {
			return nil, err
		}
	}
	var skills []store.Skill
	for _, skill := range record.Skills {
		skills = append(skills, skillRow(row.ID, skill))
	}
	if err := services.Store.AddWorkspace(&row, MainTree, skills...); err != nil {
		services.Data.Discard(services.Data.Workspace(row.ID))
		return nil, err
	}
	w := newWorkspace(services, row, record.Settings, 0)
	w.addTree(store.Tree{Name: MainTree, CreatedAt: row.CreatedAt})
	for _, skill := range record.Skills {
		w.Skills.put(skill)
	}
	return w, nil
}

// LoadAll returns the workspaces in the database, by their ids. They are all stopped.
func LoadAll(services *Services) (map[string]*Workspace, error) {
	rows, err1 := services.Store.Workspaces()
	trees, err2 := services.Store.Trees()
	kernels, err3 := services.Store.Kernels()
	skills, err4 := services.Store.Skills()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	byID := map[string]*Workspace{}
	for _, row := range rows {
		settings, err := decodeSettings(row.Settings)
		if err != nil {
			return nil, fmt.Errorf("the settings of the workspace %s: %w", row.ID, err)
		}
		byID[row.ID] = newWorkspace(services, row, settings, row.JobLease)
	}
	for _, row := range trees {
		byID[row.Workspace].addTree(row)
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
