package bench

import (
	"fmt"
	"testing"

	"sandhub/server/hubtest"
)

func BenchmarkCluster(b *testing.B) {
	_, nats := hubtest.StartNATSCluster(b)
	owner, other, alone := startHub(b, "--cluster", nats), startHub(b, "--cluster", nats), startHub(b)
	keys := 0
	keyed := func(c *client) func() {
		return func() {
			keys++
			c.send(fmt.Sprintf(`{"id":1,"key":"k%d","tool":"exec","arguments":{"cmd":"true"}}`, keys))
			c.answer(succeeded)
		}
	}
	r := race(50, 20, execTrue(other.dial("")), execTrue(owner.dial("")), execTrue(alone.dial("")), timed(keyed(owner.dial(""))), timed(keyed(alone.dial(""))))
	row("`exec` through another node of a cluster", r[0], "on the node that has the workspace", r[1], r[0].median()/r[1].median(), "≤ 1.5")
	row("`exec` on that node", r[1], "on a hub with no cluster", r[2], r[1].median()/r[2].median(), "≤ 1.1")
	row("the same with a key, which three NATS servers record", r[3], "the same", r[4], r[3].median()/r[4].median(), "")
}
