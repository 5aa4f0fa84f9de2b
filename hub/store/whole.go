package store

import (
	"database/sql"
	"errors"

	"sandhub/session/wire"
)

// Whole is all the rows that move with a workspace. A cluster stores it as JSON, so the names of its fields, and of
// those of its rows, must not change.
type Whole struct {
	Workspace   Workspace
	LastProcess int
	Trees       []Tree
	Kernels     []Kernel
	Processes   []Process
	Skills      []Skill
	Calls       []Call
	// E2B is the record in E2BSandboxes, or "".
	E2B string
}

// ReadWhole returns the rows of a workspace, which must not change meanwhile.
func (s *Store) ReadWhole(id string) (whole Whole, _ error) {
	var failures [7]error
	failures[0] = s.db.QueryRow("SELECT "+workspaceColumns+", last_process FROM workspaces WHERE id = ?", id).Scan(append(whole.Workspace.fields(), &whole.LastProcess)...)
	whole.Trees, failures[1] = all(s, (*Tree).fields, "SELECT * FROM trees WHERE workspace = ?", id)
	whole.Kernels, failures[2] = all(s, (*Kernel).fields, "SELECT * FROM kernels WHERE workspace = ?", id)
	whole.Processes, failures[3] = all(s, (*Process).fields, "SELECT * FROM processes WHERE workspace = ?", id)
	whole.Skills, failures[4] = s.SkillsOf(id)
	whole.Calls, failures[5] = all(s, (*Call).fields, "SELECT "+callColumns+" FROM history WHERE workspace = ?", id)
	whole.E2B, failures[6] = s.E2BSandboxes().Find(id)
	return whole, errors.Join(failures[:]...)
}

// AddWhole adds a workspace, and sets its Serial. Every row becomes that workspace's, whichever it names.
func (s *Store) AddWhole(whole *Whole) error {
	id := whole.Workspace.ID
	return s.transact(func(tx *sql.Tx) error {
		b := batch{tx: tx, err: insertWorkspace(tx, &whole.Workspace)}
		b.exec("UPDATE workspaces SET last_process = ? WHERE id = ?", whole.LastProcess, id)
		for _, t := range whole.Trees {
			t.Workspace = id
			b.exec("INSERT INTO trees VALUES (?, ?, ?, ?, ?)", t.fields()...)
		}
		for _, k := range whole.Kernels {
			k.Workspace = id
			b.exec("INSERT INTO kernels VALUES (?, ?, ?, ?, ?, ?, ?)", k.fields()...)
		}
		for _, p := range whole.Processes {
			p.Workspace = id
			b.exec("INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", p.fields()...)
		}
		for _, k := range whole.Skills {
			k.Workspace = id
			b.exec("INSERT INTO skills VALUES (?, ?, ?, ?, ?)", k.fields()...)
		}
		if whole.E2B != "" {
			b.exec("INSERT INTO e2b_sandboxes VALUES (?, ?)", id, whole.E2B)
		}
		if b.err != nil {
			return b.err
		}
		for i := range whole.Calls {
			whole.Calls[i].Workspace = id
		}
		if err := saveCalls(tx, whole.Calls); err != nil {
			return err
		}
		_, err := tx.Exec(abandonCalls, wire.Unavailable, id)
		return err
	})
}
