package call

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"sandhub/hub/events"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

const (
	keyLife     = 10 * time.Minute
	keyOverhead = 512
	// maxKeyedCalls bounds a workspace's running ones, since they need no connection.
	maxKeyedCalls = 4096
	// Once the hub has crowdedKeyedCalls, a workspace can have only assuredKeyedCalls.
	crowdedKeyedCalls = 4 * maxKeyedCalls
	assuredKeyedCalls = wire.MaxOpenCalls
)

var errOutcomeUnknown = wire.Unavailable.Errorf("this call has already started, but its outcome is unknown: the hub has crashed " +
	"since, or has not kept the answer. It will not run again; check what it did, and repeat it as a new call, with a new key if you chose one")

// keyedCalls makes each call with a key run at most once. It keeps the records of recent ones in memory, since those on
// disk can be turned off, and lack secrets. A key stays in the database when its record is dropped.
type keyedCalls struct {
	keys events.Keys
	log  *slog.Logger
	ctx  context.Context
	stop context.CancelCauseFunc
	runs sync.WaitGroup

	// mu is held to change the rest, together with the keys. It is taken before a record's.
	mu      sync.Mutex
	byKey   map[events.Digest]*keyedCall
	byShare map[*events.Share]*keyedShare
	running int
	// nextSweep is when to look for expired calls in all shares.
	nextSweep time.Time
}

// keyedShare is the calls of one workspace.
type keyedShare struct {
	running  int
	finished []*keyedCall // oldest first
}

type keyedCall struct {
	key, call events.Digest
	record    *events.Record
	// hasEvents says that the record's events and its answer belong together.
	hasEvents bool
	cancel    context.CancelCauseFunc
	// outcome is set before answered closes. It can come before the record's end, as with answer_after_ms.
	answered chan struct{}
	outcome  events.Outcome
	size     int
	expires  time.Time
}

func newKeyedCalls(keys events.Keys, log *slog.Logger) *keyedCalls {
	k := &keyedCalls{keys: keys, log: log, byKey: map[events.Digest]*keyedCall{}, byShare: map[*events.Share]*keyedShare{}}
	k.ctx, k.stop = context.WithCancelCause(context.Background())
	k.warn(keys.Abandon(time.Now().Add(keyLife)))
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
	found, err := k.claimEverywhere(ctx, c)
	if err != nil {
		c.leaveQueues()
		return c.finish(nil, err)
	}
	if found.earlier != nil {
		found.keyed = fromDisk(c, *found.earlier)
		found.cursor = events.CursorAt(0)
	}
	answer := found.keyed.follow(ctx, sink, found.cursor)
	if errors.Is(context.Cause(ctx), ErrCancelled) {
		found.keyed.cancel(ErrCancelled)
	}
	if !found.started {
		c.leaveQueues()
		c.log("replayed", time.Since(c.Record.StartedAt), nil)
	}
	return answer
}

// claimed is a call in memory with a cursor for its events, or else an earlier one that has left it.
type claimed struct {
	keyed   *keyedCall
	cursor  *events.Cursor
	started bool
	earlier *events.EarlierCall
}

// claimEverywhere first asks the cluster, if there is one, since the workspace may have been on another hub.
func (k *keyedCalls) claimEverywhere(ctx context.Context, c *Call) (claimed, error) {
	key, call := c.digests()
	if c.Router.Cluster == nil {
		return k.claim(c, key, call, func() {})
	}
	earlier, finished, err := c.Router.Cluster.ClaimKey(ctx, key, call, c.Record.StartedAt)
	switch {
	case err != nil:
		if errors.Is(context.Cause(ctx), ErrCancelled) { // the cancel has come before the claim
			k.cancel(key)
		}
		return claimed{}, err
	case earlier != nil && earlier.Call != call:
		return claimed{}, c.errOtherArguments()
	case earlier != nil:
		return claimed{earlier: earlier}, nil
	}
	found, err := k.claim(c, key, call, finished)
	if !found.started {
		finished()
	}
	return found, err
}

func (k *keyedCalls) cancel(key events.Digest) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if keyed := k.byKey[key]; keyed != nil {
		keyed.cancel(ErrCancelled)
	}
}

func (c *Call) errOtherArguments() error {
	return wire.Conflict.Errorf("the key %.100q belongs to a call with other arguments; use a new key for a new call", c.key)
}

// claim calls finished at the end of a call that it starts.
func (k *keyedCalls) claim(c *Call, key, call events.Digest, finished func()) (found claimed, err error) {
	share := c.share()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.prune(share)
	found.keyed = k.byKey[key]
	if found.keyed == nil {
		if err := k.checkRoom(share); err != nil {
			return found, err
		}
		found.earlier, err = k.keys.Claim(key, call, c.Record.StartedAt)
		if err != nil && !c.tool.Has(FreesSpace) {
			return found, err
		}
		found.started = found.earlier == nil
	}
	switch {
	case found.started:
		found.keyed = &keyedCall{key: key, call: call, record: c.record, hasEvents: c.Sink != nil && c.early.after == 0, answered: make(chan struct{})}
		found.cursor = found.keyed.pace()
		k.start(found.keyed, c, share, finished)
	case found.keyed != nil && found.keyed.call == call:
		found.cursor = found.keyed.pace()
	case found.keyed != nil || found.earlier.Call != call:
		return found, c.errOtherArguments()
	}
	return found, nil
}

// checkRoom needs mu.
func (k *keyedCalls) checkRoom(share *events.Share) error {
	if k.ctx.Err() != nil {
		return workspace.ErrShuttingDown
	}
	own := k.byShare[share]
	if own != nil && (own.running >= maxKeyedCalls || k.running >= crowdedKeyedCalls && own.running >= assuredKeyedCalls) {
		return wire.Limit.Errorf("%d calls with a key are running in this workspace, which is its limit; wait for some to end", own.running)
	}
	return nil
}

// fromDisk returns a call that is no longer in memory, from its record, or else from the answer that a shutdown has saved.
func fromDisk(c *Call, earlier events.EarlierCall) *keyedCall {
	keyed := &keyedCall{cancel: func(error) {}, answered: make(chan struct{})}
	close(keyed.answered)
	if c.Workspace != nil {
		keyed.record, _ = c.Workspace.Journal.Find(earlier.StartedAt) // without it, the saved answer may do
	}
	if keyed.record != nil {
		if outcome := keyed.record.Outcome(); outcome != nil && !outcome.Secret {
			keyed.outcome = *outcome
			keyed.hasEvents = true
			return keyed
		}
	}
	var saved struct {
		Result json.RawMessage
		Error  *wire.Error
	}
	keyed.record = events.NewRecord(nil)
	if json.Unmarshal(earlier.Answer, &saved) != nil || saved.Error != nil {
		keyed.outcome.Answer.Error = cmp.Or(saved.Error, errOutcomeUnknown)
	} else {
		keyed.outcome.Answer.Result = saved.Result
	}
	return keyed
}

func (keyed *keyedCall) pace() *events.Cursor {
	if !keyed.hasEvents {
		return nil
	}
	return keyed.record.Pace()
}

// follow takes a sink that may be nil.
func (keyed *keyedCall) follow(ctx context.Context, sink *Sink, cursor *events.Cursor) wire.Answer {
	var emit events.Emit
	if sink != nil {
		emit = sink.Emit
	}
	if keyed.hasEvents {
		if err := keyed.record.Follow(ctx, cursor, emit); err != nil {
			return wire.Answer{Error: asError(err)}
		}
	}
	select {
	case <-keyed.answered:
		return keyed.outcome.For(sink != nil && keyed.hasEvents)
	case <-ctx.Done():
		return wire.Answer{Error: asError(context.Cause(ctx))}
	}
}

// start runs a call in the background, where it outlives its connection. It needs mu.
func (k *keyedCalls) start(keyed *keyedCall, c *Call, share *events.Share, finished func()) {
	ctx, cancel := context.WithCancelCause(k.ctx)
	keyed.cancel = cancel
	k.byKey[keyed.key] = keyed
	own := cmp.Or(k.byShare[share], &keyedShare{})
	k.byShare[share] = own
	own.running++
	k.running++
	c.keepsEvents = true
	if c.Sink != nil {
		c.Sink = &Sink{}
	}
	k.runs.Go(func() {
		defer finished()
		defer cancel(nil)
		if c.Grant.Life != nil {
			defer context.AfterFunc(c.Grant.Life, func() { cancel(ErrRevoked) })()
		}
		keyed.outcome.Answer = c.perform(ctx)
		if _, early := keyed.outcome.Answer.Result.(wire.Unfinished); !early {
			keyed.outcome = *c.record.Outcome()
		}
		keyed.size = keyOverhead + wire.SizeOf(keyed.outcome)
		share.Charge(keyed.size)
		k.mu.Lock()
		defer k.mu.Unlock()
		close(keyed.answered)
		keyed.expires = time.Now().Add(keyLife)
		own.finished = append(own.finished, keyed)
		own.running--
		k.running--
		k.prune(share)
	})
}

// prune drops the calls that have expired. Over the budget, it drops the oldest of whoever uses the most. It needs mu.
func (k *keyedCalls) prune(caller *events.Share) {
	var dropped []events.FinishedCall
	dropExpired := func(share *events.Share) {
		for own := k.byShare[share]; own != nil && len(own.finished) > 0 && time.Now().After(own.finished[0].expires); {
			dropped = append(dropped, k.dropOldest(share))
		}
	}
	dropExpired(caller)
	if time.Now().After(k.nextSweep) {
		k.nextSweep = time.Now().Add(time.Minute)
		for share := range k.byShare {
			dropExpired(share)
		}
	}
	for caller.OverBudget() {
		largest := k.largestShare()
		if largest == nil { // running calls are the cause
			break
		}
		dropped = append(dropped, k.dropOldest(largest))
	}
	if dropped != nil {
		k.warn(k.keys.Finish(dropped))
	}
}

// largestShare returns nil unless some share has finished calls, and more than an equal part. It needs mu.
func (k *keyedCalls) largestShare() (largest *events.Share) {
	for share, own := range k.byShare {
		canGive := len(own.finished) > 0 && share.Used() > events.MemoryBudget/int64(len(k.byShare)+1)
		if canGive && (largest == nil || share.Used() > largest.Used()) {
			largest = share
		}
	}
	return largest
}

// dropOldest needs mu.
func (k *keyedCalls) dropOldest(share *events.Share) events.FinishedCall {
	own := k.byShare[share]
	oldest := own.finished[0]
	own.finished[0] = nil
	own.finished = own.finished[1:]
	if len(own.finished) == 0 && own.running == 0 {
		delete(k.byShare, share)
	}
	delete(k.byKey, oldest.key)
	share.Charge(-oldest.size)
	oldest.record.Uncharge()
	return events.FinishedCall{Key: oldest.key, Expires: oldest.expires}
}

func (k *keyedCalls) close() {
	k.mu.Lock()
	k.stop(workspace.ErrShuttingDown)
	k.mu.Unlock()
	k.runs.Wait()
	var saved []events.FinishedCall
	for _, keyed := range k.byKey {
		finished := events.FinishedCall{Key: keyed.key, Expires: keyed.expires}
		if !keyed.outcome.Secret {
			finished.Answer = keyed.outcome.Answer.Encode("")
		}
		saved = append(saved, finished)
	}
	k.warn(k.keys.Finish(saved))
}
