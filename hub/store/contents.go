package store

import (
	"database/sql"
	"encoding/json"
)

// Contents is what a tree gets from a snapshot, beside its files.
type Contents struct {
	Layers  string
	Kernels []Kernel
	// Processes have only a Command and a Number. One with no Number gets the workspace's next.
	Processes []Process
	// Skills replace all of the workspace's, if HasSkills is set.
	Skills    []Skill
	HasSkills bool
}

// NotStarted is the count of restarts of a process that is yet to run for the first time.
const NotStarted = -1

// SetContents replaces a tree's contents. A process that keeps its number keeps its offsets.
func (s *Store) SetContents(workspace, tree string, contents Contents) error {
	kept := []int{}
	for _, p := range contents.Processes {
		kept = append(kept, p.Number)
	}
	numbers, _ := json.Marshal(kept) // it holds only numbers
	return s.transact(func(tx *sql.Tx) error {
		b := batch{tx: tx}
		b.exec("UPDATE trees SET layers = ? WHERE workspace = ? AND name = ?", contents.Layers, workspace, tree)
		b.exec("DELETE FROM kernels WHERE workspace = ? AND tree = ?", workspace, tree)
		b.exec("DELETE FROM processes WHERE workspace = ? AND tree = ? AND number NOT IN (SELECT value FROM json_each(?))", workspace, tree, string(numbers))
		if contents.HasSkills {
			b.exec("DELETE FROM skills WHERE workspace = ?", workspace)
		}
		if b.err != nil {
			return b.err
		}
		return addContents(tx, workspace, tree, contents)
	})
}

// batch runs statements until one fails.
type batch struct {
	tx  *sql.Tx
	err error
}

func (b *batch) exec(query string, args ...any) {
	if b.err == nil {
		_, b.err = b.tx.Exec(query, args...)
	}
}

func addContents(tx *sql.Tx, workspace, tree string, contents Contents) error {
	b := batch{tx: tx}
	for _, k := range contents.Kernels {
		b.exec("INSERT INTO kernels VALUES (?, ?, ?, ?, ?, ?, ?)", workspace, tree, k.Name, k.Language, k.Save, k.Count, k.Lost)
	}
	for _, k := range contents.Skills {
		b.exec("INSERT INTO skills VALUES (?, ?, ?, ?, ?)", workspace, k.Name, k.Description, k.Cmd, k.Params)
	}
	for _, p := range contents.Processes {
		b.exec("UPDATE workspaces SET last_process = iif(?1 = 0, last_process + 1, max(last_process, ?1)) WHERE id = ?2", p.Number, workspace)
		b.exec(`INSERT INTO processes SELECT id, iif(?1 = 0, last_process, ?1), ?2, ?3, ?4, ?5, 0, '', 0, 0, NULL, NULL FROM workspaces WHERE id = ?6
			ON CONFLICT DO UPDATE SET restarts = excluded.restarts, ended_at = 0, exit = '', stdout = NULL, stderr = NULL`,
			p.Number, tree, p.Command, NotStarted, p.StartedAt, workspace)
	}
	return b.err
}
