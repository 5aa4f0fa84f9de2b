package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"sandhub/hub/events"
	"sandhub/server/cluster/shared"
)

const (
	// A claim is renewed while its call runs, so it outlasts the call by at least the 10 minutes that a key does.
	claimLife    = 15 * time.Minute
	claimRenewal = 4 * time.Minute
)

// claim says that a call with a key has started, so that no other node runs it again.
type claim struct {
	Node      string `json:"node"`
	Call      []byte `json:"call"`
	StartedAt int64  `json:"started_at"`
}

// ClaimKey implements call.Cluster.
func (n *Node) ClaimKey(ctx context.Context, key, call events.Digest, startedAt time.Time) (_ *events.EarlierCall, finished func(), _ error) {
	if err := n.checkLease(); err != nil {
		return nil, nil, err
	}
	name := hex.EncodeToString(key[:])
	own := &claim{Node: n.name, Call: call[:], StartedAt: startedAt.UnixNano()}
	for {
		_, err := n.claims.Write(ctx, name, own, 0)
		if err == nil {
			return nil, n.keepClaim(name, own), nil
		}
		if !errors.Is(err, shared.ErrConflict) {
			return nil, nil, err
		}
		present, revision, err := n.claims.Read(ctx, name)
		switch {
		case err != nil:
			return nil, nil, err
		case present == nil:
		case present.Node == n.name: // the hub's own records say whether the call runs
			_, err := n.claims.Write(ctx, name, present, revision)
			if err != nil && !errors.Is(err, shared.ErrConflict) {
				return nil, nil, err
			}
			return nil, n.keepClaim(name, present), nil
		default:
			earlier := &events.EarlierCall{StartedAt: present.StartedAt}
			copy(earlier.Call[:], present.Call)
			return earlier, nil, nil
		}
	}
}

// keepClaim renews a claim until stop is called.
func (n *Node) keepClaim(name string, own *claim) (stop func()) {
	ctx, cancel := context.WithCancel(n.life)
	first := time.AfterFunc(claimRenewal, func() {
		for ctx.Err() == nil {
			_, revision, err := n.claims.Read(ctx, name)
			if err == nil {
				_, err = n.claims.Write(ctx, name, own, revision)
			}
			n.warn("renewing the claim of a key", err)
			_ = shared.Sleep(ctx, claimRenewal)
		}
	})
	return func() {
		first.Stop()
		cancel()
	}
}

// claimant returns the node that has had a key, or "".
func (n *Node) claimant(ctx context.Context, key events.Digest) string {
	present, _, _ := n.claims.Read(ctx, hex.EncodeToString(key[:])) // ClaimKey reports a failure
	if present == nil {
		return ""
	}
	return present.Node
}
