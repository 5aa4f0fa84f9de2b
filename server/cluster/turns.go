package cluster

import (
	"context"
	"sync"
)

// turns is a lock for each id. The zero value is ready.
type turns struct {
	mu sync.Mutex
	// ends has a channel for each turn that is taken, which closes at its end.
	ends map[string]chan struct{}
}

// take waits for a turn.
func (t *turns) take(ctx context.Context, id string) (end func(), _ error) {
	for {
		end, busy := t.try(id)
		if end != nil {
			return end, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// try returns one of its two results.
func (t *turns) try(id string) (end func(), busy <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if other := t.ends[id]; other != nil {
		return nil, other
	}
	if t.ends == nil {
		t.ends = map[string]chan struct{}{}
	}
	own := make(chan struct{})
	t.ends[id] = own
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.ends, id)
		close(own)
	}, nil
}
