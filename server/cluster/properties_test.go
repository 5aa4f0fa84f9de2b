package cluster

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sandhub/hub"
	"sandhub/session/wire"
)

func TestTheFirstCandidateIsNeverFarFromTheRoomiest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var candidates []candidate
		most := 0
		for i, room := range rapid.SliceOfN(rapid.IntRange(0, 30), 1, 6).Draw(t, "rooms") {
			candidates = append(candidates, candidate{name: fmt.Sprint(i), room: room, has: rapid.Bool().Draw(t, "has"), isCalled: i == 0})
			most = max(most, room)
		}
		called := candidates[0]
		anyHolder := slices.ContainsFunc(candidates, func(c candidate) bool { return c.has && 2*c.room >= most })
		order(candidates)
		first := candidates[0]
		switch {
		case anyHolder && (!first.has || 2*first.room < most):
			t.Fatalf("%v comes before a holder with room", first)
		case !anyHolder && 10*called.room >= 9*most && first != called:
			t.Fatalf("%v comes before the called node, which is a near equal", first)
		case !anyHolder && 10*first.room < 9*most:
			t.Fatalf("%v has far less than %d", first, most)
		}
	})
}

func TestANameWithASuffixIsAName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[aé語]{1,21}|[a-z]{50,64}`).Draw(t, "name")
		node := rapid.StringMatching(`[a-z]{1,32}`).Draw(t, "node")
		attempt := rapid.IntRange(1, 200).Draw(t, "attempt")
		if got := withSuffix(name, node, attempt); !wire.PrintableName(got) || got == withSuffix(name, node, attempt+1) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestPagesGiveEachWorkspaceOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := rapid.SliceOfDistinct(rapid.Int64Range(1, 50), rapid.ID).Draw(t, "times")
		limit := rapid.IntRange(0, 4).Draw(t, "limit")
		var seen []string
		for after := int64(0); ; {
			var found []listed
			for _, at := range times {
				if at > after {
					found = append(found, listed{wire.Workspace{ID: fmt.Sprintf("%02d", at)}, at})
				}
			}
			page := pageOf(found, limit, math.MaxInt64)
			for _, each := range page.Workspaces {
				seen = append(seen, each.ID)
			}
			if page.Next == "" {
				break
			}
			position, _ := hub.ParsePosition(page.Next)
			after = position.CreatedAt
		}
		if !slices.IsSorted(seen) || len(slices.Compact(seen)) != len(times) {
			t.Fatalf("got %v for %v", seen, times)
		}
	})
}
