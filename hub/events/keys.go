package events

import (
	"crypto/sha256"
	"time"

	"sandhub/hub/store"
)

// Digest is the hash of a key, or of a call's tool and arguments.
type Digest = [sha256.Size]byte

// Keys holds the records that keep a call with a key from running twice, even across a crash.
type Keys struct{ store *store.Store }

// NewKeys returns the records in a database.
func NewKeys(db *store.Store) Keys { return Keys{db} }

// EarlierCall is the call that first used a key.
type EarlierCall struct {
	Call Digest
	// StartedAt finds it in its workspace's journal.
	StartedAt int64
	// Answer is nil unless it was saved.
	Answer []byte
}

// FinishedCall is a call with a key that has ended.
type FinishedCall struct {
	Key     Digest
	Expires time.Time
	// Answer is nil if it is not to be saved.
	Answer []byte
}

// Claim records that a call is about to run. If the key is in use, it returns the earlier call instead.
func (k Keys) Claim(key, call Digest, startedAt time.Time) (*EarlierCall, error) {
	row, err := k.store.ClaimKey(key[:], call[:], startedAt.UnixNano(), time.Now().UnixNano())
	if row == nil || err != nil {
		return nil, err
	}
	earlier := &EarlierCall{StartedAt: row.StartedAt, Answer: row.Answer}
	copy(earlier.Call[:], row.Call)
	return earlier, nil
}

// Finish records the ends of calls.
func (k Keys) Finish(calls []FinishedCall) error {
	rows := make([]store.Key, len(calls))
	for i, call := range calls {
		rows[i] = store.Key{Key: call.Key[:], ExpiresAt: call.Expires.UnixNano(), Answer: call.Answer}
	}
	return k.store.FinishKeys(rows...)
}

// Abandon gives an expiry to the calls that an earlier hub left running.
func (k Keys) Abandon(expires time.Time) error { return k.store.AbandonKeys(expires.UnixNano()) }
