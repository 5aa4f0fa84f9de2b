package tool

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/store"
	"sandhub/session/wire"
)

const (
	keyLife = 10 * time.Minute
	// keyBudget bounds the events and answers of all keyed calls. The oldest answers leave first,
	// and their keys stay in the database, so those calls still do not run again. Calls that
	// are running give up their events only at twice as much.
	keyBudget   = 48 << 20
	keyOverhead = 512
	// maxKeyedCalls bounds those that run, since they need no connection.
	maxKeyedCalls = 4096
)

type digest = [sha256.Size]byte

// keyring makes calls with a key run at most once.
type keyring struct {
	store *store.Store
	log   *slog.Logger
	ctx   context.Context
	stop  context.CancelCauseFunc
	runs  sync.WaitGroup
	size  atomic.Int64

	// turn is held to change the rest, together with the database.
	turn     chan struct{}
	calls    map[digest]*keyedCall
	finished []*keyedCall // oldest first
}

type keyedCall struct {
	*recording
	key, call digest
	cancel    context.CancelCauseFunc
	expires   time.Time
}

func newKeyring(db *store.Store, log *slog.Logger) *keyring {
	r := &keyring{store: db, log: log, turn: make(chan struct{}, 1), calls: map[digest]*keyedCall{}}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.warn(db.AbandonKeys(time.Now().Add(keyLife).UnixNano()))
	return r
}

func (r *keyring) warn(err error) {
	if err != nil {
		r.log.Warn("recording keys failed", "error", err)
	}
}

func hashOf(parts ...any) digest {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) // they were decoded from JSON
	return digest(hash.Sum(nil))
}

// identity hashes the call's key with its owner, and what the call asks for however that is spelled.
func (c *Call) identity() (key, call digest) {
	var fields map[string]any
	encoded, _ := json.Marshal(c.args)
	_ = json.Unmarshal(encoded, &fields)
	scope := ""
	if c.Workspace != nil {
		scope = c.Workspace.ID
		fields["workspace"] = nil
		fields["tree"] = c.Tree.Name
	}
	return hashOf(c.caller.grant.ID, scope, c.key), hashOf(c.name, fields)
}

// once starts the call unless its key is known, and then follows whichever call has the key.
func (r *keyring) once(ctx context.Context, c *Call) wire.Answer {
	sink := c.sink
	keyed, from, fresh, err := r.claim(c)
	if err != nil {
		c.leaveLanes()
		return c.conclude(nil, err)
	}
	answer := keyed.follow(ctx, sink, from)
	if context.Cause(ctx) == error(ErrCancelled) { //nolint:errorlint // it is this very value
		keyed.cancel(ErrCancelled)
	}
	if !fresh {
		c.leaveLanes()
		c.log("replayed", time.Since(time.Unix(0, c.record.StartedAt)), nil)
	}
	return answer
}

func (r *keyring) claim(c *Call) (keyed *keyedCall, from *cursor, fresh bool, err error) {
	key, call := c.identity()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.prune()
	keyed = r.calls[key]
	if keyed == nil {
		if r.ctx.Err() != nil {
			return nil, nil, false, ErrShuttingDown
		}
		if len(r.calls)-len(r.finished) >= maxKeyedCalls {
			return nil, nil, false, wire.Limit.Errorf("%d calls with a key are running, which is the limit; wait for some to end", maxKeyedCalls)
		}
		earlier, err := r.store.ClaimKey(key[:], call[:], time.Now().UnixNano())
		if err != nil {
			return nil, nil, false, err
		}
		keyed = &keyedCall{recording: newRecording(&r.size), key: key, call: call, cancel: func(error) {}}
		if earlier == nil {
			from = keyed.join()
			r.start(keyed, c)
			return keyed, from, true, nil
		}
		keyed.restore(earlier)
	}
	if keyed.call != call {
		return nil, nil, false, wire.Conflict.Errorf("the key %.100q belongs to a call with other arguments; use a new key for a new call", c.key)
	}
	return keyed, keyed.join(), false, nil
}

// restore takes the answer of a call that is no longer in memory.
func (k *keyedCall) restore(earlier *store.Key) {
	copy(k.call[:], earlier.Call)
	var saved struct {
		Result json.RawMessage
		Error  *wire.Error
	}
	answer := wire.Failure(wire.Unavailable, "a call with this key has already started, but its outcome is unknown: the hub has crashed "+
		"since, or had no room for the answer. It will not run again; check what it did, and use a new key to repeat it")
	if json.NewDecoder(bytes.NewReader(earlier.Answer)).Decode(&saved) == nil {
		answer = (wire.Answer{Error: saved.Error})
		if saved.Error == nil {
			answer.Result = saved.Result
		}
	}
	k.answer = &answer
}

// start needs the turn.
func (r *keyring) start(keyed *keyedCall, c *Call) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	keyed.cancel, r.calls[keyed.key] = cancel, keyed
	if c.sink != nil {
		c.sink = &Sink{Emit: keyed.record}
	}
	r.runs.Go(func() {
		defer cancel(nil)
		if life := c.caller.grant.Life; life != nil {
			defer context.AfterFunc(life, func() { cancel(ErrRevoked) })()
		}
		keyed.end(c.perform(ctx))
		r.turn <- struct{}{}
		defer func() { <-r.turn }()
		keyed.expires, r.finished = time.Now().Add(keyLife), append(r.finished, keyed)
		r.prune()
	})
}

// prune needs the turn.
func (r *keyring) prune() {
	var dropped []store.Key
	for len(r.finished) > 0 && (r.size.Load() > keyBudget || time.Now().After(r.finished[0].expires)) {
		oldest := r.finished[0]
		r.finished[0], r.finished = nil, r.finished[1:]
		delete(r.calls, oldest.key)
		oldest.uncharge()
		dropped = append(dropped, store.Key{Key: oldest.key[:], ExpiresAt: oldest.expires.UnixNano()})
	}
	if dropped != nil {
		r.warn(r.store.FinishKeys(dropped...))
	}
}

func (r *keyring) close() {
	r.turn <- struct{}{}
	r.stop(ErrShuttingDown)
	<-r.turn
	r.runs.Wait()
	var kept []store.Key
	for _, keyed := range r.finished {
		key := store.Key{Key: keyed.key[:], ExpiresAt: keyed.expires.UnixNano()}
		if !wire.HoldsSecret(keyed.answer) {
			key.Answer = keyed.answer.Encode("")
		}
		kept = append(kept, key)
	}
	r.warn(r.store.FinishKeys(kept...))
}
