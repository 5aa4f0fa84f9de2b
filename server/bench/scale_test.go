package bench

import (
	"fmt"
	"testing"
)

// crowd is a hub with running workspaces, and ten idle sessions for each.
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
		admin.call("exec", fmt.Sprintf(`{"workspace":"w%d","cmd":"true"}`, i), `"success":true`)
	}
	h.perWorkspace = (familyMemory(pid) - empty) / float64(workspaces)
	before := memory(pid, "Rss")
	for i := range 10 * workspaces {
		c := h.dial(fmt.Sprintf("workspace=w%d", i/10))
		c.call("workspace_info", "{}", "running")
		b.Cleanup(c.close)
	}
	h.perSession, h.total = (memory(pid, "Rss")-before)/float64(10*workspaces), familyMemory(pid)-empty
	return h
}

func BenchmarkCrowd(b *testing.B) {
	peer := startJupyter(b)
	peer.request("GET", "/api/status")
	small, large := newCrowd(b, 50), newCrowd(b, 500)
	row("an idle hub (RSS; MiB, not a ratio)", mib(large.idle), "Jupyter's idle server", mib(memory(peer.pid, "Rss")), large.idle, "≤ 40")
	row("a running workspace (PSS; MiB)", mib(small.perWorkspace), "", "", small.perWorkspace, "≤ 8")
	row("an idle session (RSS; KiB)", fmt.Sprintf("%.0f KiB", 1024*large.perSession), "", "", 1024*large.perSession, "≤ 64")
	r := race(50, 20, execTrue(large.dial("workspace=w0")), execTrue(small.dial("workspace=w0")))
	row("`exec` among 500 workspaces and 5,000 sessions", r[0], "among 50 and 500", r[1], r[0].median()/r[1].median(), "≤ 1.3")
	row("their memory (PSS)", mib(large.total), "the same", mib(small.total), large.total/small.total, "≤ 10")
}
