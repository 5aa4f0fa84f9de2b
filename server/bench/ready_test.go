package bench

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"sandhub/hub/supervisor"
	"sandhub/server/hubtest"
)

const (
	trueInNew   = `{"workspace":"new","cmd":"true"}`
	succeeded   = `"success":true`
	dataImports = "import pandas, matplotlib.pyplot"
)

// firstCall times a new workspace, which gets more arguments, and a call in it. It then deletes the workspace.
func firstCall(c *client, more, tool, arguments, want string) func() time.Duration {
	return func() time.Duration {
		defer c.call("workspace_delete", `{"workspace":"new"}`, "")
		return timed(func() {
			c.call("workspace_create", `{"name":"new"`+more+`}`, "")
			c.call(tool, arguments, want)
		})()
	}
}

// withPool makes work start with a full pool. It also waits for the refill, which would slow the next contender.
func withPool(b *testing.B, s *hubtest.Session, snapshot string, work func() time.Duration) func() time.Duration {
	s.Call("snapshot_update", hubtest.Object{"snapshot": snapshot, "warm": 1})
	awaitPool := func() {
		hubtest.Eventually(b, "the pool is full", func() bool {
			for _, each := range s.Call("snapshot_list").List("snapshots") {
				if each.Text("name") == snapshot {
					return each.Int("ready") == 1
				}
			}
			return false
		})
	}
	awaitPool()
	return func() time.Duration {
		defer awaitPool()
		return work()
	}
}

func BenchmarkReadyForData(b *testing.B) {
	h := startHub(b)
	s, c := hubtest.Dial(b, h.URL, ""), h.dial("")
	env := append(h.environment(b), "HOME="+hubtest.Dir(b), "XDG_CACHE_HOME=", "MPLCONFIGDIR=")
	s.Cell(dataImports)
	s.Call("snapshot_create", hubtest.Object{"name": "warm"})
	s.Call("snapshot_create", hubtest.Object{"name": "cold"})
	firstCell := func(snapshot string) func() time.Duration {
		return firstCall(c, `,"snapshot":"`+snapshot+`"`, "kernel_run", `{"workspace":"new","code":"`+dataImports+`"}`, `"restored":true`)
	}
	r := race(15, 1, withPool(b, s, "warm", firstCell("warm")), firstCell("cold"), timed(func() { run(env, "/usr/bin/python3", "-c", dataImports+"; import os; os._exit(0)") }))
	row("a new workspace and its first cell with pandas and matplotlib, from a warm snapshot", r[0], "a bare Python that imports them", r[2], r[0].median()/r[2].median(), "≤ 0.02")
	row("the same from a snapshot with no pool", r[1], "the same", r[2], r[1].median()/r[2].median(), "≤ 1.1")
}

// bwrapWithSupervisor is the bwrap call, whose bash also starts a supervisor. That has no hub, so it ends at once.
func bwrapWithSupervisor(b *testing.B) []string {
	options := bwrapForEachCall[:len(bwrapForEachCall)-3]
	return slices.Concat(options, []string{"--as-pid-1", "--ro-bind", hubtest.Build(b), "/sandhub", "bash", "-c", "exec /sandhub " + supervisor.Argument})
}

func BenchmarkNewWorkspace(b *testing.B) {
	h := startHub(b)
	s, c, env := hubtest.Dial(b, h.URL, ""), h.dial(""), h.environment(b)
	s.Call("snapshot_create", hubtest.Object{"name": "empty"})
	r := race(20, 5,
		firstCall(c, "", "exec", trueInNew, succeeded),
		withPool(b, s, "empty", firstCall(c, `,"snapshot":"empty"`, "exec", trueInNew, succeeded)),
		timed(func() { run(env, bwrapForEachCall...) }),
		timed(func() { run(env, bwrapWithSupervisor(b)...) }))
	row("a new workspace and its first command", r[0], "one `bwrap … bash -c true`", r[2], r[0].median()/r[2].median(), "≤ 2")
	row("*bound:* that bwrap call, if it also starts sandhub's program", r[3], "the same", r[2], r[3].median()/r[2].median(), "")
	row("a new workspace from a pool, and its first command", r[1], "the same", r[2], r[1].median()/r[2].median(), "≤ 0.75")
}

func BenchmarkManyNew(b *testing.B) {
	const count, atOnce = 100, 20
	h := startHub(b)
	env := h.environment(b)
	var clients []*client
	for range atOnce {
		clients = append(clients, h.dial(""))
	}
	together := func(work func(c *client, n int)) func() time.Duration {
		return timed(func() {
			var workers sync.WaitGroup
			for first, c := range clients {
				workers.Go(func() {
					for n := first; n < count; n += atOnce {
						work(c, n)
					}
				})
			}
			workers.Wait()
		})
	}
	bare := func(argv []string) func() time.Duration {
		return func() time.Duration {
			defer time.Sleep(time.Second)
			return together(func(*client, int) { run(env, argv...) })()
		}
	}
	r := race(7, 1, func() time.Duration {
		defer time.Sleep(time.Second) // Linux removes namespaces in the background
		defer together(func(c *client, n int) { c.call("workspace_delete", fmt.Sprintf(`{"workspace":"w%d"}`, n), "") })()
		return together(func(c *client, n int) {
			c.call("workspace_create", fmt.Sprintf(`{"name":"w%d"}`, n), "")
			c.call("exec", fmt.Sprintf(`{"workspace":"w%d","cmd":"true"}`, n), succeeded)
		})()
	}, bare(bwrapForEachCall), bare(bwrapWithSupervisor(b)))
	rate := func(s samples) string { return fmt.Sprintf("%.0f a second", count/s.at(0.5).Seconds()) }
	row("100 new workspaces and their first commands, 20 at a time", rate(r[0]), "100 such bwrap calls, 20 at a time", rate(r[1]), r[0].median()/r[1].median(), "≤ 2")
	row("*bound:* those calls, if they also start sandhub's program", rate(r[2]), "the same", rate(r[1]), r[2].median()/r[1].median(), "")
}

func BenchmarkRestore(b *testing.B) {
	h := startHub(b)
	s, c := hubtest.Dial(b, h.URL, ""), h.dial("")
	s.Sh(fillTree)
	s.Call("snapshot_create", hubtest.Object{"name": "tree"})
	s.Call("workspace_create", hubtest.Object{"name": "branch", "snapshot": "tree"})
	restore := func(workspace string) func() time.Duration {
		return func() time.Duration {
			c.call("exec", `{"workspace":"`+workspace+`","cmd":"echo more >>package1/module1/file110"}`, succeeded)
			return timed(func() {
				c.call("snapshot_restore", `{"workspace":"`+workspace+`","snapshot":"tree"}`, "")
				c.call("exec", `{"workspace":"`+workspace+`","cmd":"true"}`, succeeded)
			})()
		}
	}
	r := race(10, 4, restore("branch"), restore("default"), firstCall(c, "", "exec", trueInNew, succeeded),
		timed(func() { s.Sh("find . -size +1000") }))
	row("`snapshot_restore` in a branch after one of 10,000 files changed, and a command", r[0], "a new workspace and its first command", r[2], r[0].median()/r[2].median(), "≤ 2")
	row("the same in the workspace that made the files", r[1], "the same", r[2], r[1].median()/r[2].median(), "≤ 2")
	row("*bound:* `find` over those files, which a restore needs beside a new sandbox", r[3], "the same", r[2], r[3].median()/r[2].median(), "")
}
