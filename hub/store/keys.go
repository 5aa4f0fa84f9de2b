package store

import "database/sql"

// Key is the record of a call that must run at most once.
type Key struct {
	Key, Call []byte
	// ExpiresAt is 0 while the call runs.
	ExpiresAt int64
	StartedAt int64
	Answer    []byte
}

// ClaimKey records that a call is about to run. If the key is taken, it returns that record instead.
func (s *Store) ClaimKey(key, call []byte, startedAt, now int64) (earlier *Key, err error) {
	result, err := s.db.Exec(`INSERT INTO keys VALUES (?, ?, 0, NULL, ?) ON CONFLICT DO UPDATE
		SET call = excluded.call, started_at = excluded.started_at, expires_at = 0, answer = NULL WHERE expires_at BETWEEN 1 AND ?`, key, call, startedAt, now)
	if err != nil {
		return nil, explain(err)
	}
	if claimed, _ := result.RowsAffected(); claimed > 0 {
		return nil, nil
	}
	earlier = &Key{Key: key}
	err = s.db.QueryRow("SELECT call, expires_at, started_at, answer FROM keys WHERE key = ?", key).Scan(&earlier.Call, &earlier.ExpiresAt, &earlier.StartedAt, &earlier.Answer)
	return earlier, err
}

// FinishKeys records the ends of calls, and their answers if they are given.
func (s *Store) FinishKeys(keys ...Key) error {
	return s.transact(func(tx *sql.Tx) error {
		for _, k := range keys {
			if _, err := tx.Exec("UPDATE keys SET expires_at = ?, answer = ? WHERE key = ?", k.ExpiresAt, k.Answer, k.Key); err != nil {
				return err
			}
		}
		return nil
	})
}

// AbandonKeys gives an expiry to the calls that an earlier hub left running.
func (s *Store) AbandonKeys(expiresAt int64) error {
	return s.exec("UPDATE keys SET expires_at = ? WHERE expires_at = 0", expiresAt)
}

// ExpireKeys deletes the keys whose time has passed.
func (s *Store) ExpireKeys(now int64) error {
	return s.exec("DELETE FROM keys WHERE expires_at BETWEEN 1 AND ?", now)
}
