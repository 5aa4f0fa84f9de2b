package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sandhub/server/e2b"
	"sandhub/server/hubtest"
)

// timesFrom runs a program that prints a list of times for each of its contenders.
func timesFrom(h target, argv ...string) (times []samples) {
	env := append(os.Environ(), "SANDHUB_URL="+h.URL, "SANDHUB_TOKEN="+hubtest.Token, "PYTHONPATH=../client/python", "PYTHONDONTWRITEBYTECODE=1")
	env = append(env, "E2B_API_URL="+h.URL, "E2B_SANDBOX_URL="+h.URL, "E2B_API_KEY="+e2b.APIKey(hubtest.Token))
	must(0, json.Unmarshal(run(env, argv...), &times))
	return times
}

func BenchmarkLibraries(b *testing.B) {
	h := startHub(b)
	pythons := filepath.SplitList(cmp.Or(os.Getenv("PYTHONS"), "python3"))
	r := timesFrom(h, pythons[len(pythons)-1], "testdata/cells.py")
	run(nil, "npm", "--prefix", "../client/typescript", "run", "build")
	r = append(r, timesFrom(h, "node", "../client/typescript/test/cells.mjs")...)
	for i, name := range []string{"the Python library", "it with asyncio", "the TypeScript library"} {
		ours, bare := r[2*i], r[2*i+1]
		row("the cell `1+1` through "+name, ours, "a bare WebSocket in that language", bare, ours.median()/bare.median(), "≤ 2")
	}
}

func BenchmarkE2B(b *testing.B) {
	run(nil, "npm", "--prefix", "../client/typescript", "run", "build")
	r := timesFrom(startHub(b), cmp.Or(os.Getenv("NEW_NODE"), "node"), "../e2b/testdata/sdk/bench.js")
	row("a new sandbox and its first command, through E2B's SDK", r[0], "the same through the TypeScript library", r[1], r[0].median()/r[1].median(), "≤ 2")
}

func BenchmarkFleet(b *testing.B) {
	withWorkspaces := func(count int) *client {
		c := startHub(b).dial("")
		for i := range count {
			c.call("workspace_create", fmt.Sprintf(`{"labels":{"user":"u%d"}}`, i), "")
		}
		return c
	}
	many, few := withWorkspaces(10_000), withWorkspaces(100)
	list := func(c *client, filter string) func() time.Duration {
		return timed(func() { c.call("workspace_list", filter, `"user"`) })
	}
	r := race(10, 10, list(many, `{"limit":100}`), list(few, `{"limit":100}`), list(many, `{"labels":{"user":"u99"}}`), list(many, `{"search":"u9999"}`))
	row("a page of 100 among 10,000 workspaces", r[0], "the same among 100", r[1], r[0].median()/r[1].median(), "≤ 2")
	row("finding one of them by a label", r[2], "the same", r[1], r[2].median()/r[1].median(), "")
	row("finding one of them by `search`", r[3], "the same", r[1], r[3].median()/r[1].median(), "")
}
