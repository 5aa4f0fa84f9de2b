package store

// Records is a table of JSON by ids, whose format belongs to its user.
type Records struct {
	store      *Store
	table, key string
}

// Record is a row of Records.
type Record struct{ ID, JSON string }

// E2BSandboxes has a record for some workspaces, which goes with its workspace.
func (s *Store) E2BSandboxes() Records { return Records{s, "e2b_sandboxes", "workspace"} }

// E2BSnapshots has a record for some snapshots.
func (s *Store) E2BSnapshots() Records { return Records{s, "e2b_snapshots", "snapshot"} }

// All returns the records.
func (r Records) All() ([]Record, error) {
	return all(r.store, func(row *Record) []any { return []any{&row.ID, &row.JSON} }, "SELECT * FROM "+r.table)
}

// Find returns one record's JSON, or "".
func (r Records) Find(id string) (string, error) {
	found, err := all(r.store, func(record *string) []any { return []any{record} }, "SELECT record FROM "+r.table+" WHERE "+r.key+" = ?", id)
	if len(found) == 0 {
		return "", err
	}
	return found[0], err
}

// Save adds or replaces a record.
func (r Records) Save(record Record) error {
	return r.store.exec("INSERT OR REPLACE INTO "+r.table+" VALUES (?, ?)", record.ID, record.JSON)
}

// Delete deletes a record, if there is one.
func (r Records) Delete(id string) error {
	return r.store.exec("DELETE FROM "+r.table+" WHERE "+r.key+" = ?", id)
}
