package workspace

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestAWorkspaceNeverExpiresEarlyAfterACrash(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	span := func() time.Duration { return time.Duration(1 + random.Int64N(1<<random.IntN(50))) }
	for range 10_000 {
		after := span()
		active := time.Unix(1e9, 0)
		saved := active.Add(-min(span(), activityLag))
		start := active.Add(span())
		expiry := expiryOf(saved, start, after)
		if expiry.Before(active.Add(after)) || expiry.Before(start.Add(min(after, restartGrace))) || expiry.After(start.Add(after)) {
			t.Fatalf("after %v from %v, saved as %v, with a start at %v: %v", after, active, saved, start, expiry)
		}
	}
}
