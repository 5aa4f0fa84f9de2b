package hub

import (
	"context"
)

// gate is a lock whose waiters are served in order, and can give up.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	if ctx.Err() == nil {
		select {
		case g <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g gate) leave() { <-g }
