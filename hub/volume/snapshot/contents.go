package snapshot

import (
	"encoding/json"

	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// Contents is all that a snapshot holds beside files.
type Contents struct {
	System System `json:"system"`
	// Settings are as in the database.
	Settings  json.RawMessage `json:"settings"`
	Processes []Process       `json:"processes,omitempty"`
	Skills    []wire.Skill    `json:"skills,omitempty"`
	Kernels   []Kernel        `json:"kernels,omitempty"`
}

// System is what a workspace's sandboxes see beside their own directories. It is fixed when the workspace is made.
type System struct {
	// Image is the reference that the client gave. Both are "" on the host's system.
	Image   string          `json:"image,omitempty"`
	ImageID string          `json:"image_id,omitempty"`
	Workdir string          `json:"workdir,omitempty"`
	User    string          `json:"user,omitempty"`
	Mounts  []sandbox.Mount `json:"mounts,omitempty"`
}

// Kernel is a kernel of a snapshot.
type Kernel struct {
	Name     string `json:"name"`
	Language string `json:"language"`
	// Save is the name of its save, or "" if it has lost its state.
	Save  string   `json:"save,omitempty"`
	Count int      `json:"count,omitempty"`
	Lost  []string `json:"lost,omitempty"`
}

// Process is a restartable process of a snapshot. Its Command is as in the database.
type Process struct {
	Number  int             `json:"number"`
	Command json.RawMessage `json:"command"`
}
