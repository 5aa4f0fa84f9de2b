package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"sandhub/hub/volume/snapshot"
	"sandhub/hub/workspace"
)

// refillDelay leaves the processors to the first call in a branch that has just been handed out.
const refillDelay = 10 * time.Millisecond

// pools has the branches that wait to be handed out. One that is taken from here is never put back.
type pools struct {
	// short wakes refillPools.
	short chan struct{}

	mu         sync.Mutex
	bySnapshot map[string][]*workspace.Workspace
}

func newPools() *pools {
	return &pools{short: make(chan struct{}, 1), bySnapshot: map[string][]*workspace.Workspace{}}
}

func (p *pools) askForRefill() {
	select {
	case p.short <- struct{}{}:
	default:
	}
}

func (p *pools) ready(id string) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.bySnapshot[id] {
		if w.IsWarm() {
			count++
		}
	}
	return count
}

// take returns nil unless the pool has a branch that can take the settings.
func (p *pools) take(id string, settings workspace.Settings) *workspace.Workspace {
	p.mu.Lock()
	defer p.mu.Unlock()
	pool := p.bySnapshot[id]
	at := slices.IndexFunc(pool, (*workspace.Workspace).IsWarm)
	if at < 0 || !pool[at].CanTake(settings) {
		return nil
	}
	taken := pool[at]
	p.bySnapshot[id] = slices.Delete(pool, at, at+1)
	p.askForRefill()
	return taken
}

// update adds some branches to a pool, and returns those that it has too many of, or that are no longer warm.
func (p *pools) update(id string, warm func() int, more ...*workspace.Workspace) (surplus []*workspace.Workspace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var kept []*workspace.Workspace
	for _, w := range append(p.bySnapshot[id], more...) {
		if len(kept) < warm() && w.IsWarm() {
			kept = append(kept, w)
		} else {
			surplus = append(surplus, w)
		}
	}
	p.bySnapshot[id] = kept
	if kept == nil {
		delete(p.bySnapshot, id)
	}
	return surplus
}

// trimPool adds some branches to a pool, and deletes what it does not need.
func (h *Hub) trimPool(taken *snapshot.Snapshot, more ...*workspace.Workspace) {
	for _, w := range h.pools.update(taken.ID, func() int { return h.services.Snapshots.Warm(taken) }, more...) {
		h.discard(w)
	}
}

// discard deletes a workspace that no client has had. If that fails, the next hub does it.
func (h *Hub) discard(w *workspace.Workspace) {
	h.services.Warn("deleting a pooled workspace", w.Delete(func() {}))
}

// refillPools keeps all pools full, and empties them when ctx ends.
func (h *Hub) refillPools(ctx context.Context) {
	for ctx.Err() == nil {
		added := false
		for _, listed := range h.services.Snapshots.List() {
			if listed.Warm > 0 && ctx.Err() == nil {
				added = h.addToPool(ctx, listed.ID) || added
			}
		}
		if added {
			continue
		}
		select {
		case <-h.pools.short:
			time.Sleep(refillDelay)
		case <-ctx.Done():
		}
	}
	h.pools.mu.Lock()
	all := h.pools.bySnapshot
	h.pools.bySnapshot = map[string][]*workspace.Workspace{}
	h.pools.mu.Unlock()
	for _, pool := range all {
		for _, w := range pool {
			h.discard(w)
		}
	}
}

// addToPool makes one branch, if the pool needs one and no other workspace would have to make room for it.
func (h *Hub) addToPool(ctx context.Context, id string) (added bool) {
	s := h.services
	taken, err := s.Snapshots.Find(id)
	if err != nil {
		return false
	}
	defer s.ReleaseSnapshot(id)
	h.trimPool(taken)
	if h.pools.ready(id) >= s.Snapshots.Warm(taken) || !s.Capacity.HasRoom() || s.Data.Space().Low() {
		return false
	}
	w, err := h.newWarmBranch(ctx, taken)
	if err != nil {
		if ctx.Err() == nil {
			s.Warn("filling the pool of "+id, err) // the upkeep asks again
		}
		return false
	}
	h.trimPool(taken, w)
	return true
}

func (h *Hub) newWarmBranch(ctx context.Context, taken *snapshot.Snapshot) (*workspace.Workspace, error) {
	s := h.services
	settings, err := workspace.SettingsOf(taken)
	if err != nil {
		return nil, err
	}
	id := NewWorkspaceID()
	record := workspace.Record{ID: id, Name: id, Settings: settings, System: taken.System, Snapshot: taken, Pooled: true}
	seed, err := s.SeedFromSnapshot(ctx, taken)
	if err != nil {
		return nil, err
	}
	defer seed.Discard()
	w, err := workspace.Create(s, record, seed)
	if err != nil {
		return nil, err
	}
	if err := w.WarmUp(ctx); err != nil {
		h.discard(w)
		return nil, err
	}
	return w, nil
}

// fromPool returns nil and no error if the pool has no branch for the record.
func (h *Hub) fromPool(ctx context.Context, record workspace.Record, name string) (*workspace.Workspace, error) {
	w := h.pools.take(record.Snapshot.ID, record.Settings)
	if w == nil {
		return nil, nil
	}
	if err := w.Take(ctx, record.Settings); err != nil {
		h.services.Warn("handing out a warm branch", err)
		h.discard(w)
		return nil, nil
	}
	if name == "" {
		name = w.ID
	}
	if _, err := h.registerNew(ctx, name, func() (*workspace.Workspace, error) { return w, w.HandOut(name) }); err != nil {
		h.discard(w)
		return nil, err
	}
	w.StartProcessesOf(ctx, w.Main(), record.Snapshot)
	return w, nil
}
