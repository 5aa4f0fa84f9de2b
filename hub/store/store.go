// Package store keeps the hub's records in SQLite. A write that has returned survives a kill of the
// hub; after a loss of power, the last few may be missing, but the database is whole.
package store

import (
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"sandhub/session/wire"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// A released migration never changes. The database's user_version counts those that it has had.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Store is the database. It is safe for concurrent use.
type Store struct{ db *sql.DB }

// Open opens or makes the database at path, and brings it up to date.
func Open(path string) (*Store, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_pragma": {
		"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(NORMAL)", "foreign_keys(ON)", "journal_size_limit(8388608)",
	}}.Encode()}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	s := &Store{db}
	if err := s.migrate(); err != nil {
		db.Close()
		return nil, fmt.Errorf("opening the database %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) migrate() error {
	var version int
	if err := s.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	names, _ := fs.Glob(migrations, "migrations/*.sql")
	if version > len(names) {
		return fmt.Errorf("it has format %d, and this sandhub knows only up to %d; upgrade sandhub", version, len(names))
	}
	for i := version; i < len(names); i++ {
		script, _ := migrations.ReadFile(names[i])
		err := s.transact(func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s\nPRAGMA user_version = %d", script, i+1))
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
	}
	return nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) exec(query string, args ...any) error {
	_, err := s.db.Exec(query, args...)
	return explain(err)
}

func (s *Store) transact(change func(*sql.Tx) error) error {
	tx, err := s.db.Begin()
	if err != nil {
		return explain(err)
	}
	if err := change(tx); err != nil {
		_ = tx.Rollback()
		return explain(err)
	}
	return explain(tx.Commit())
}

// all returns the rows of a query. fields gives the places that a row's columns go to.
func all[T any](s *Store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := s.db.Query(query, args...)
	if err != nil {
		return nil, explain(err)
	}
	defer rows.Close()
	var found []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, explain(rows.Err())
}

func explain(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	primary := cause.Code() & 0xFF
	switch {
	case primary == codes.SQLITE_FULL || primary == codes.SQLITE_IOERR:
		return wire.Unavailable.Errorf("the hub cannot write its records (%v); free some space on the disk of its data directory", err)
	case cause.Code() == codes.SQLITE_CONSTRAINT_FOREIGNKEY:
		return wire.NotFound.Errorf("the workspace or the tree was deleted during this call; see workspace_list")
	}
	return err
}
