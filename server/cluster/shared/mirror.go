package shared

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// stall is how long a mirror that is behind may make no progress. Its watch then starts again, as its server may have died.
const stall = time.Second

// mirror passes a bucket's changes to its tables, in their order.
type mirror struct {
	// tables has a function for each prefix. A nil value stands for a delete.
	tables  map[string]func(key string, value []byte)
	restart chan struct{}
	// applying is held to change a table, and guards revisions. It is taken before mu.
	applying  sync.Mutex
	revisions map[string]uint64

	mu       sync.Mutex
	revision uint64
	// advanced closes when revision changes, and is then replaced.
	advanced chan struct{}
}

func newMirror() mirror {
	return mirror{tables: map[string]func(string, []byte){}, restart: make(chan struct{}, 1), revisions: map[string]uint64{}, advanced: make(chan struct{})}
}

// Mirror starts to keep the bucket's tables up to date. They must all have been made.
func (b *Bucket) Mirror() {
	b.conn.tasks.Go(func() {
		for b.conn.life.Err() == nil {
			b.watch()
			_ = Sleep(b.conn.life, retryPause)
		}
	})
}

func (b *Bucket) watch() {
	m := &b.mirror
	ctx, cancel := context.WithCancel(b.conn.life)
	defer cancel()
	revision, _ := m.position()
	slow := time.AfterFunc(attemptTimeout, cancel)
	watcher, err := b.kv.WatchAll(ctx, jetstream.ResumeFromRevision(revision+1))
	slow.Stop()
	if err != nil {
		return
	}
	select {
	case <-m.restart:
	default:
	}
	b.conn.tasks.Go(func() {
		select {
		case <-m.restart:
		case <-ctx.Done():
		}
		_ = watcher.Stop() // this closes Updates
	})
	for entry := range watcher.Updates() {
		if entry != nil {
			m.apply(entry)
		}
	}
}

func (m *mirror) apply(entry jetstream.KeyValueEntry) {
	m.applying.Lock()
	defer m.applying.Unlock()
	if revision, _ := m.position(); entry.Revision() <= revision {
		return
	}
	if entry.Operation() == jetstream.KeyValuePut {
		m.revisions[entry.Key()] = entry.Revision()
		m.pass(entry.Key(), entry.Value())
	} else {
		m.remove(entry.Key())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.revision = entry.Revision()
	close(m.advanced)
	m.advanced = make(chan struct{})
}

// remove needs applying.
func (m *mirror) remove(key string) {
	delete(m.revisions, key)
	m.pass(key, nil)
}

func (m *mirror) pass(key string, value []byte) {
	prefix, rest, _ := strings.Cut(key, ".")
	if table := m.tables[prefix]; table != nil {
		table(rest, value)
	}
}

func (m *mirror) position() (revision uint64, advanced <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.revision, m.advanced
}

// await returns once the tables have a revision.
func (m *mirror) await(ctx context.Context, wanted uint64) error {
	for stalls := 0; stalls < int(Patience/stall); {
		revision, advanced := m.position()
		if revision >= wanted {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(stall):
			stalls++
			select {
			case m.restart <- struct{}{}:
			default:
			}
		}
	}
	return errUnavailable(errors.New("its changes do not arrive"))
}

// CatchUp returns once the tables have every change that was made before it was called.
func (b *Bucket) CatchUp(ctx context.Context) error {
	info, err := b.info(ctx)
	if err != nil || info.State.Msgs == 0 {
		return err
	}
	return b.mirror.await(ctx, info.State.LastSeq)
}

// Refresh is CatchUp, but also drops the keys that have gone without a word: by their TTL, or by Compact.
func (b *Bucket) Refresh(ctx context.Context) error {
	info, err := b.info(ctx, jetstream.WithSubjectFilter(">"))
	if err == nil && info.State.Msgs > 0 {
		err = b.mirror.await(ctx, info.State.LastSeq)
	}
	if err != nil {
		return err
	}
	present := map[string]bool{}
	for subject := range info.State.Subjects {
		present[b.keyOf(subject)] = true
	}
	m := &b.mirror
	m.applying.Lock()
	defer m.applying.Unlock()
	for key, revision := range m.revisions {
		if !present[key] && revision <= info.State.LastSeq {
			m.remove(key)
		}
	}
	return nil
}
