package store

import (
	"crypto/rand"
	"database/sql"
	"errors"
)

// Value returns what the hub keeps about itself under a name, or nil.
func (s *Store) Value(name string) (value []byte, err error) {
	err = s.db.QueryRow("SELECT value FROM secrets WHERE name = ?", name).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// SetValue adds or replaces a value.
func (s *Store) SetValue(name string, value []byte) error {
	return s.exec("INSERT OR REPLACE INTO secrets VALUES (?, ?)", name, value)
}

// DeleteValue deletes a value, if there is one.
func (s *Store) DeleteValue(name string) error {
	return s.exec("DELETE FROM secrets WHERE name = ?", name)
}

// Secret returns a random value, which is made when it is first asked for.
func (s *Store) Secret(name string) ([]byte, error) {
	value, err := s.Value(name)
	if value == nil && err == nil {
		value = []byte(rand.Text())
		err = s.SetValue(name, value)
	}
	return value, err
}
