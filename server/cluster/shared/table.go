package shared

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
)

// Table is the keys of a bucket that have one prefix, with values of one type, as JSON. It is safe for concurrent use.
type Table[T any] struct {
	bucket *Bucket
	prefix string

	mu   sync.RWMutex
	rows map[string]*T
}

// NewTable returns a table. changed, unless nil, is told of each change to the mirror, and must not block. Either of its rows can be nil.
func NewTable[T any](b *Bucket, prefix string, changed func(key string, before, after *T)) *Table[T] {
	t := &Table[T]{bucket: b, prefix: prefix + ".", rows: map[string]*T{}}
	b.mirror.tables[prefix] = func(key string, value []byte) {
		row, err := t.decode(key, value)
		if err != nil {
			b.conn.log.Warn("a value in NATS is ignored", "error", err)
			return
		}
		before := t.put(key, row)
		if changed != nil {
			changed(key, before, row)
		}
	}
	return t
}

func (t *Table[T]) put(key string, row *T) (before *T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before = t.rows[key]
	t.rows[key] = row
	if row == nil {
		delete(t.rows, key)
	}
	return before
}

func (t *Table[T]) decode(key string, value []byte) (*T, error) {
	if value == nil {
		return nil, nil
	}
	row := new(T)
	plain, err := t.bucket.conn.sealer.open(t.prefix+key, value)
	if err == nil {
		err = json.Unmarshal(plain, row)
	}
	if err != nil {
		return nil, fmt.Errorf("%s%s is damaged, or was not written by this cluster: %w", t.prefix, key, err)
	}
	return row, nil
}

// Get returns a row of the mirror, which must not be changed, or nil. The mirror can be a little behind.
func (t *Table[T]) Get(key string) *T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[key]
}

// All is Get for every row.
func (t *Table[T]) All() map[string]*T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.rows)
}

// Read returns a row as the bucket has it now, or nil, and its revision for Write.
func (t *Table[T]) Read(ctx context.Context, key string) (row *T, revision uint64, err error) {
	value, revision, err := t.bucket.read(ctx, t.prefix+key)
	if err == nil {
		row, err = t.decode(key, value)
	}
	return row, revision, err
}

// Write replaces a revision of a row, which is 0 for none, or returns ErrConflict. A nil row deletes it. It does not wait for the mirror.
func (t *Table[T]) Write(ctx context.Context, key string, row *T, revision uint64) (next uint64, _ error) {
	var value []byte
	if row != nil {
		plain, err := json.Marshal(row)
		if err != nil {
			return 0, err
		}
		value = t.bucket.conn.sealer.seal(t.prefix+key, plain)
	}
	return t.bucket.write(ctx, t.prefix+key, value, revision)
}

// Keep makes Change leave a row as it is, and succeed.
var Keep = errors.New("no change is needed") //nolint:revive,staticcheck // it is a signal, like fs.SkipDir

// Change replaces a row by compare-and-set, and waits for the mirror. Both rows of next can be nil, and it may change the
// one that it gets. It runs again after a conflict, and may then find its own change.
func (t *Table[T]) Change(ctx context.Context, key string, next func(*T) (*T, error)) error {
	for {
		row, revision, err := t.Read(ctx, key)
		if err == nil {
			row, err = next(row)
		}
		if err == nil && (row != nil || revision != 0) {
			revision, err = t.Write(ctx, key, row, revision)
		}
		switch {
		case errors.Is(err, ErrConflict):
		case err != nil && !errors.Is(err, Keep):
			return err
		case revision == 0:
			return t.bucket.CatchUp(ctx)
		default:
			return t.bucket.mirror.await(ctx, revision)
		}
	}
}

// Set is Change for a row that does not depend on the present one.
func (t *Table[T]) Set(ctx context.Context, key string, row *T) error {
	return t.Change(ctx, key, func(*T) (*T, error) { return row, nil })
}
