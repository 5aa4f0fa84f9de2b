package store

import (
	"database/sql"
	"time"

	"sandhub/session/wire"
)

// Call is a row of the history. No two have the same StartedAt.
type Call struct {
	Workspace string
	wire.Call
}

// AddCalls adds to the history. It skips the calls of workspaces that have been deleted.
func (s *Store) AddCalls(calls []Call) error {
	return s.transact(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT OR IGNORE INTO history SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 FROM workspaces WHERE id = ?1`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, c := range calls {
			_, err := insert.Exec(c.Workspace, c.StartedAt.UnixNano(), c.Tool, c.By, c.Tree, c.Process, c.Summary, c.DurationMS, c.ExitCode, c.Status, c.Error)
			if err != nil {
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

// History returns the workspace's calls that started before a time and match the query's tool and search, newest first.
func (s *Store) History(workspace string, before time.Time, query wire.History) ([]wire.Call, error) {
	fields := func(c *wire.Call) []any {
		return []any{(*nanoseconds)(&c.StartedAt), &c.Tool, &c.By, &c.Tree, &c.Process, &c.Summary, &c.DurationMS, &c.ExitCode, &c.Status, &c.Error}
	}
	latest := int64(before.Sub(time.Unix(0, 0))) // unlike UnixNano, Sub does not overflow
	return all(s, fields, `SELECT started_at, tool, caller, tree, process, summary, duration_ms, exit_code, status, error FROM history
		WHERE workspace = ? AND started_at < ? AND ? IN ('', tool) AND instr(lower(summary), lower(?))
		ORDER BY started_at DESC LIMIT ?`, workspace, latest, query.Tool, query.Search, query.Limit)
}

// nanoseconds is a time that is stored as nanoseconds since 1970.
type nanoseconds time.Time

// Scan implements sql.Scanner.
func (n *nanoseconds) Scan(column any) error {
	var value sql.NullInt64
	err := value.Scan(column)
	*n = nanoseconds(time.Unix(0, value.Int64).UTC())
	return err
}
