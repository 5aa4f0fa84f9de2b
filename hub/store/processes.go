package store

import "database/sql"

// Process is a detached process's row. Its arrays hold stdout, then stderr.
type Process struct {
	Workspace, Tree    string
	Number, Restarts   int
	Command, Exit      string
	StartedAt, EndedAt int64
	Ends               [2]int64
	Output             [2][]byte
}

func (p *Process) fields() []any {
	return []any{
		&p.Workspace, &p.Number, &p.Tree, &p.Command, &p.Restarts, &p.StartedAt, &p.EndedAt, &p.Exit,
		&p.Ends[0], &p.Ends[1], &p.Output[0], &p.Output[1],
	}
}

// SaveProcess adds or replaces a process. One with no Number gets the workspace's next.
func (s *Store) SaveProcess(p *Process) error {
	return s.transact(func(tx *sql.Tx) (err error) {
		if p.Number == 0 {
			err = tx.QueryRow("UPDATE workspaces SET last_process = last_process + 1 WHERE id = ? RETURNING last_process", p.Workspace).Scan(&p.Number)
		}
		if err == nil {
			_, err = tx.Exec("INSERT OR REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", p.fields()...)
		}
		return err
	})
}

// EndRun records the end of a process's run: its EndedAt, Exit, Ends and Output.
func (s *Store) EndRun(p Process) error {
	return s.exec("UPDATE processes SET ended_at = ?, exit = ?, stdout_end = ?, stderr_end = ?, stdout = ?, stderr = ? WHERE workspace = ? AND number = ?",
		p.EndedAt, p.Exit, p.Ends[0], p.Ends[1], p.Output[0], p.Output[1], p.Workspace, p.Number)
}

// LeaseOffset records that a stream of a process, 0 or 1, may have reached an offset.
func (s *Store) LeaseOffset(workspace string, number, stream int, offset int64) error {
	column := [2]string{"stdout_end", "stderr_end"}[stream]
	return s.exec("UPDATE processes SET "+column+" = ? WHERE workspace = ? AND number = ? AND ended_at = 0", offset, workspace, number)
}

// ProcessNumbers lists a workspace's processes.
func (s *Store) ProcessNumbers(workspace string) ([]int, error) {
	return all(s, func(number *int) []any { return []any{number} }, "SELECT number FROM processes WHERE workspace = ? ORDER BY number", workspace)
}

// UnendedProcesses returns the number and the command of each of a tree's processes that runs, or waits to run again.
func (s *Store) UnendedProcesses(workspace, tree string) ([]Process, error) {
	return all(s, func(p *Process) []any { return []any{&p.Number, &p.Command} },
		"SELECT number, command FROM processes WHERE workspace = ? AND tree = ? AND ended_at = 0 ORDER BY number", workspace, tree)
}

// Process returns one process, with its output.
func (s *Store) Process(workspace string, number int) (p Process, err error) {
	err = s.db.QueryRow("SELECT * FROM processes WHERE workspace = ? AND number = ?", workspace, number).Scan(p.fields()...)
	return p, err
}

// DeleteProcess deletes one process.
func (s *Store) DeleteProcess(workspace string, number int) error {
	return s.exec("DELETE FROM processes WHERE workspace = ? AND number = ?", workspace, number)
}

// ExpireProcesses deletes the processes that ended before a time.
func (s *Store) ExpireProcesses(before int64) error {
	return s.exec("DELETE FROM processes WHERE ended_at BETWEEN 1 AND ?", before)
}
