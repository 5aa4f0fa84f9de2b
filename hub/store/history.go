package store

import "database/sql"

// Call is a row of the history. No two have the same StartedAt.
type Call struct {
	Workspace                        string
	StartedAt, DurationMS            int64
	Tool, By, Tree, Process, Summary string
	ExitCode                         *int
	Status, Error                    string
}

func (c *Call) fields() []any {
	return []any{&c.Workspace, &c.StartedAt, &c.Tool, &c.By, &c.Tree, &c.Process, &c.Summary, &c.DurationMS, &c.ExitCode, &c.Status, &c.Error}
}

// AddCalls adds to the history. It passes over the calls of workspaces that have been deleted.
func (s *Store) AddCalls(calls []Call) error {
	return s.transact(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT OR IGNORE INTO history SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 FROM workspaces WHERE id = ?1`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for i := range calls {
			if _, err := insert.Exec(calls[i].fields()...); err != nil {
				return err
			}
		}
		return nil
	})
}

// TrimHistory keeps only a workspace's newest calls.
func (s *Store) TrimHistory(workspace string, keep int) error {
	return s.exec(`DELETE FROM history WHERE workspace = ?1 AND started_at <=
		(SELECT started_at FROM history WHERE workspace = ?1 ORDER BY started_at DESC LIMIT 1 OFFSET ?2)`, workspace, keep)
}

// Filter selects calls. An empty Tool or Search selects all.
type Filter struct {
	Before       int64
	Tool, Search string
	Limit        int
}

// History returns a workspace's calls, newest first.
func (s *Store) History(workspace string, f Filter) ([]Call, error) {
	return all(s, (*Call).fields, `SELECT * FROM history WHERE workspace = ? AND started_at < ? AND ? IN ('', tool)
		AND instr(lower(summary), lower(?)) ORDER BY started_at DESC LIMIT ?`, workspace, f.Before, f.Tool, f.Search, f.Limit)
}
