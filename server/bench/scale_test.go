package bench

import (
	"fmt"
	"testing"
)

// crowd is a hub with some workspaces, of which every second is paused. For each, it has five idle sessions and ten stopped workspaces.
type crowd struct {
	target
	idle, perWorkspace, perSession, total float64 // MiB
}

func newCrowd(b *testing.B, workspaces int) crowd {
	h := crowd{target: startHub(b)}
	pid, admin := h.Cmd.Process.Pid, h.dial("")
	h.idle = memory(pid, "Rss")
	empty := familyMemory(pid)
	for i := range workspaces {
		admin.call("workspace_create", fmt.Sprintf(`{"name":"w%d"}`, i), "")
		admin.call("exec", fmt.Sprintf(`{"workspace":"w%d","cmd":"true"}`, i), succeeded)
		if i%2 == 1 {
			admin.call("exec", fmt.Sprintf(`{"workspace":"w%d","cmd":"touch /dev/shm/state"}`, i), succeeded) // or else a pause would be a stop
			admin.call("workspace_pause", fmt.Sprintf(`{"workspace":"w%d"}`, i), "")
		}
	}
	h.perWorkspace = (familyMemory(pid) - empty) / float64(workspaces)
	before := memory(pid, "Rss")
	for i := range 5 * workspaces {
		c := h.dial(fmt.Sprintf("workspace=w%d", i/5))
		c.call("workspace_info", "{}", "")
		b.Cleanup(c.close)
	}
	h.perSession = (memory(pid, "Rss") - before) / float64(5*workspaces)
	for range 10 * workspaces {
		admin.call("workspace_create", "{}", "")
	}
	h.total = familyMemory(pid) - empty
	return h
}

func BenchmarkCrowd(b *testing.B) {
	peer := startJupyter(b)
	peer.request("GET", "/api/status")
	small, large := newCrowd(b, 50), newCrowd(b, 1000)
	row("an idle hub (RSS; MiB, not a ratio)", mib(large.idle), "Jupyter's idle server", mib(memory(peer.pid, "Rss")), large.idle, "≤ 40")
	row("a running workspace (PSS; MiB)", mib(small.perWorkspace), "", "", small.perWorkspace, "≤ 8")
	row("an idle session (RSS; KiB)", fmt.Sprintf("%.0f KiB", 1024*large.perSession), "", "", 1024*large.perSession, "≤ 64")
	r := race(50, 20, execTrue(large.dial("workspace=w0")), execTrue(small.dial("workspace=w0")))
	row("`exec` among 1,000 running or paused workspaces, 10,000 stopped ones and 5,000 sessions", r[0], "among a twentieth of each", r[1], r[0].median()/r[1].median(), "≤ 1.1")
	row("their memory (PSS)", mib(large.total), "the same", mib(small.total), large.total/small.total, "≤ 20")
}
