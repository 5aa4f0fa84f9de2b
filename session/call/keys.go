package call

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/hub/events"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

const (
	keyLife = 10 * time.Minute
	// keyBudget bounds the events and answers of all calls with a key. The oldest answers are dropped
	// first. Their keys stay in the database, so those calls still do not run again. Running calls
	// drop their events only at twice the budget.
	keyBudget   = 48 << 20
	keyOverhead = 512
	// maxKeyedCalls bounds the running ones, since they need no connection.
	maxKeyedCalls = 4096
)

// keyedCalls makes each call with a key run at most once.
type keyedCalls struct {
	records events.Keys
	log     *slog.Logger
	ctx     context.Context
	stop    context.CancelCauseFunc
	runs    sync.WaitGroup
	size    atomic.Int64

	// mu is held to change the rest, together with the records. It is taken before a recording's.
	mu       sync.Mutex
	byKey    map[events.Digest]*keyedCall
	finished []*keyedCall // oldest first
}

type keyedCall struct {
	*recording
	key, call events.Digest
	cancel    context.CancelCauseFunc
	expires   time.Time
}

func newKeyedCalls(records events.Keys, log *slog.Logger) *keyedCalls {
	k := &keyedCalls{records: records, log: log, byKey: map[events.Digest]*keyedCall{}}
	k.ctx, k.stop = context.WithCancelCause(context.Background())
	k.warn(records.Abandon(time.Now().Add(keyLife)))
	return k
}

func (k *keyedCalls) warn(err error) {
	if err != nil {
		k.log.Warn("recording keys failed", "error", err)
	}
}

func hashOf(parts ...any) events.Digest {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) // they were decoded from JSON
	return events.Digest(hash.Sum(nil))
}

// digests hashes the call's key with its token and workspace, and its tool with its arguments.
// Two spellings of the same arguments give the same hash.
func (c *Call) digests() (key, call events.Digest) {
	var fields map[string]any
	encoded, _ := json.Marshal(c.args)
	_ = json.Unmarshal(encoded, &fields)
	scope := ""
	if c.Workspace != nil {
		scope = c.Workspace.ID
		fields["workspace"] = nil
		fields["tree"] = c.Tree.Name
	}
	return hashOf(c.Grant.ID, scope, c.key), hashOf(c.name, fields)
}

// runOnce starts the call unless its key is known. It then follows whichever call has the key.
func (k *keyedCalls) runOnce(ctx context.Context, c *Call) wire.Answer {
	sink := c.Sink
	keyed, from, started, err := k.claim(c)
	if err != nil {
		c.leaveQueues()
		return c.finish(nil, err)
	}
	answer := keyed.follow(ctx, sink, from)
	if errors.Is(context.Cause(ctx), ErrCancelled) {
		keyed.cancel(ErrCancelled)
	}
	if !started {
		c.leaveQueues()
		c.log("replayed", time.Since(c.Record.StartedAt), nil)
	}
	return answer
}

func (k *keyedCalls) claim(c *Call) (keyed *keyedCall, from *cursor, started bool, err error) {
	key, call := c.digests()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.prune()
	keyed = k.byKey[key]
	if keyed == nil {
		if k.ctx.Err() != nil {
			return nil, nil, false, workspace.ErrShuttingDown
		}
		if len(k.byKey)-len(k.finished) >= maxKeyedCalls {
			return nil, nil, false, wire.Limit.Errorf("%d calls with a key are running, which is the limit; wait for some to end", maxKeyedCalls)
		}
		earlier, err := k.records.Claim(key, call)
		if err != nil {
			return nil, nil, false, err
		}
		keyed = &keyedCall{recording: newRecording(&k.size), key: key, call: call, cancel: func(error) {}}
		if earlier == nil {
			from = keyed.join()
			k.start(keyed, c)
			return keyed, from, true, nil
		}
		keyed.call = earlier.Call
		keyed.answer = new(decodeAnswer(earlier.Answer))
	}
	if keyed.call != call {
		return nil, nil, false, wire.Conflict.Errorf("the key %.100q belongs to a call with other arguments; use a new key for a new call", c.key)
	}
	return keyed, keyed.join(), false, nil
}

// decodeAnswer returns the answer of a call that is no longer in memory.
func decodeAnswer(encoded []byte) wire.Answer {
	var saved struct {
		Result json.RawMessage
		Error  *wire.Error
	}
	if json.Unmarshal(encoded, &saved) != nil {
		return wire.Failure(wire.Unavailable, "a call with this key has already started, but its outcome is unknown: the hub has crashed "+
			"since, or had no room for the answer. It will not run again; check what it did, and use a new key to repeat it")
	}
	if saved.Error != nil {
		return wire.Answer{Error: saved.Error}
	}
	return wire.Answer{Result: saved.Result}
}

// start runs a call in the background, where it outlives its connection. It needs mu.
func (k *keyedCalls) start(keyed *keyedCall, c *Call) {
	ctx, cancel := context.WithCancelCause(k.ctx)
	keyed.cancel = cancel
	k.byKey[keyed.key] = keyed
	if c.Sink != nil {
		c.Sink = &Sink{Emit: keyed.record}
	}
	k.runs.Go(func() {
		defer cancel(nil)
		if c.Grant.Life != nil {
			defer context.AfterFunc(c.Grant.Life, func() { cancel(ErrRevoked) })()
		}
		keyed.end(c.perform(ctx))
		k.mu.Lock()
		defer k.mu.Unlock()
		keyed.expires = time.Now().Add(keyLife)
		k.finished = append(k.finished, keyed)
		k.prune()
	})
}

// prune drops the answers that have expired, or that exceed the budget. It needs mu.
func (k *keyedCalls) prune() {
	var dropped []events.FinishedCall
	for len(k.finished) > 0 && (k.size.Load() > keyBudget || time.Now().After(k.finished[0].expires)) {
		oldest := k.finished[0]
		k.finished[0] = nil
		k.finished = k.finished[1:]
		delete(k.byKey, oldest.key)
		oldest.uncharge()
		dropped = append(dropped, events.FinishedCall{Key: oldest.key, Expires: oldest.expires})
	}
	if dropped != nil {
		k.warn(k.records.Finish(dropped))
	}
}

func (k *keyedCalls) close() {
	k.mu.Lock()
	k.stop(workspace.ErrShuttingDown)
	k.mu.Unlock()
	k.runs.Wait()
	var saved []events.FinishedCall
	for _, keyed := range k.finished {
		finished := events.FinishedCall{Key: keyed.key, Expires: keyed.expires}
		if !wire.HoldsSecret(keyed.answer) {
			finished.Answer = keyed.answer.Encode("")
		}
		saved = append(saved, finished)
	}
	k.warn(k.records.Finish(saved))
}
