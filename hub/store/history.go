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
	Access int
	// These are nil for a part of its record that has not been stored.
	ArgumentsAt, OutcomeAt, OutputAt *int64
}

// ProcessEnd adds the end of a detached process to the call that started it.
type ProcessEnd struct {
	Workspace string
	StartedAt int64
	ExitCode  int
	OutputAt  *int64
}

// SaveCalls adds or updates rows of the history. It skips the calls of workspaces that have been deleted.
func (s *Store) SaveCalls(calls []Call, ends []ProcessEnd) error {
	return s.transact(func(tx *sql.Tx) error {
		b := batch{tx: tx, err: saveCalls(tx, calls)}
		for _, end := range ends {
			b.exec("UPDATE history SET exit_code = ?, output_at = ? WHERE workspace = ? AND started_at = ?", end.ExitCode, end.OutputAt, end.Workspace, end.StartedAt)
		}
		return b.err
	})
}

func saveCalls(tx *sql.Tx, calls []Call) error {
	save, err := tx.Prepare(`INSERT INTO history SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16 FROM workspaces WHERE id = ?1
			ON CONFLICT DO UPDATE SET process = ?6, summary = ?7, duration_ms = ?8, exit_code = coalesce(?9, exit_code), status = ?10, error = ?11, running = ?12,
			arguments_at = coalesce(?14, arguments_at), outcome_at = ?15, output_at = coalesce(?16, output_at)`)
	if err != nil {
		return err
	}
	defer save.Close()
	for _, c := range calls {
		_, err := save.Exec(c.Workspace, c.StartedAt.UnixNano(), c.Tool, c.By, c.Tree, c.Process, c.Summary, c.DurationMS, c.ExitCode, c.Status, c.Error,
			c.Running, c.Access, c.ArgumentsAt, c.OutcomeAt, c.OutputAt)
		if err != nil {
			return err
		}
	}
	return nil
}

const abandonCalls = "UPDATE history SET running = 0, error = ?1 WHERE running AND ?2 IN ('', workspace)"

// AbandonCalls ends the calls that an earlier hub left running.
func (s *Store) AbandonCalls() error {
	return s.exec(abandonCalls, wire.Unavailable, "")
}

// TrimHistory keeps only a workspace's newest calls, and those that are running.
func (s *Store) TrimHistory(workspace string, keep int) error {
	return s.exec(`DELETE FROM history WHERE workspace = ?1 AND NOT running AND started_at <=
		(SELECT started_at FROM history WHERE workspace = ?1 ORDER BY started_at DESC LIMIT 1 OFFSET ?2)`, workspace, keep)
}

const callColumns = "started_at, tool, caller, tree, process, summary, duration_ms, exit_code, status, error, running, access, arguments_at, outcome_at, output_at"

func (c *Call) fields() []any {
	return []any{
		(*nanoseconds)(&c.StartedAt), &c.Tool, &c.By, &c.Tree, &c.Process, &c.Summary, &c.DurationMS, &c.ExitCode, &c.Status, &c.Error,
		&c.Running, &c.Access, &c.ArgumentsAt, &c.OutcomeAt, &c.OutputAt,
	}
}

// History returns the workspace's calls that started before a time and match a query, newest first.
// A call whose summary is longer than cutAfter bytes has been cut, and is returned whatever the search.
func (s *Store) History(workspace string, before time.Time, query wire.History, cutAfter int) ([]Call, error) {
	latest := int64(before.Sub(time.Unix(0, 0))) // unlike UnixNano, Sub does not overflow
	return all(s, (*Call).fields, "SELECT "+callColumns+` FROM history
		WHERE workspace = ? AND started_at < ? AND ? IN ('', tool) AND ? IN ('', caller) AND (NOT ? OR error != '' OR exit_code != 0)
		AND (instr(lower(summary), lower(?)) OR octet_length(summary) > ?)
		ORDER BY started_at DESC LIMIT ?`, workspace, latest, query.Tool, query.By, query.Failed, query.Search, cutAfter, query.Limit)
}

// CallAt returns the call that started at a time, or nil.
func (s *Store) CallAt(workspace string, startedAt int64) (*Call, error) {
	rows, err := all(s, (*Call).fields, "SELECT "+callColumns+" FROM history WHERE workspace = ? AND started_at = ?", workspace, startedAt)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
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
