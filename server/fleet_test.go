package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

func namesIn(list O) (names []string) {
	for _, w := range list.List("workspaces") {
		names = append(names, w.Text("name"))
	}
	return names
}

func TestWorkspacesAreFoundByLabelStateAndText(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	for n := range 5 {
		s.Call("workspace_create", O{"name": fmt.Sprint("a", n), "labels": O{"user": "a", "chat": fmt.Sprint("Chat ", n)}})
	}
	s.Call("workspace_create", O{"name": "b", "labels": O{"user": "b", "empty": ""}})
	s.Sh("true", O{"workspace": "a1"})
	s.Detach("sleep 1000", O{"workspace": "a2"})
	s.Call("workspace_pause", O{"workspace": "a2"})
	lists := func(want string, filter O) O {
		t.Helper()
		list := s.Call("workspace_list", filter)
		if got := strings.Join(namesIn(list), " "); got != want {
			t.Errorf("%v lists %q, not %q", filter, got, want)
		}
		return list
	}
	lists("default a0 a1 a2 a3 a4 b", O{})
	lists("a3", O{"labels": O{"user": "a", "chat": "Chat 3"}})
	lists("b", O{"labels": O{"empty": ""}})
	lists("a1", O{"state": "running"})
	lists("a2", O{"state": "paused"})
	lists("a0 a2 a3 a4", O{"state": "stopped", "labels": O{"user": "a"}})
	lists("a4", O{"search": "chat 4"})

	page := lists("a0 a1", O{"labels": O{"user": "a"}, "limit": 2})
	s.Call("workspace_delete", O{"workspace": "a1"})
	page = lists("a2 a3", O{"labels": O{"user": "a"}, "limit": 2, "after": page["next"]})
	expect(t, lists("a4", O{"labels": O{"user": "a"}, "limit": 1, "after": page["next"]}), O{"next": nil})
	s.Refused("invalid", "next", "workspace_list", O{"after": "a1"})
	s.Refused("invalid", "label", "workspace_create", O{"labels": O{"a=b": "c"}})

	s.Call("workspace_update", O{"workspace": "b", "labels": O{"user": "c"}})
	s.Call("workspace_update", O{"workspace": "b", "env": O{"A": "1"}})
	s.Call("workspace_create", O{"name": "copy", "from": "b"})
	before := s.Call("workspace_info", O{"workspace": "a0"})
	s.Sh("true", O{"workspace": "a0"})
	after := s.Call("workspace_info", O{"workspace": "a0"})
	if after["last_active_at"] == before["last_active_at"] {
		t.Error("a command is no activity")
	}
	h.Stop()
	h.Start()
	s = h.Session("")
	lists("b", O{"labels": O{"user": "c"}})
	lists("", O{"labels": O{"empty": ""}})
	expect(t, s.Call("workspace_info", O{"workspace": "a0"}), O{"last_active_at": after["last_active_at"]})
	s = h.Session("token=" + s.Call("token_create", O{"workspace": "a0"}).Text("token"))
	lists("a0", O{"labels": O{"user": "a"}})
}

func TestAWorkspaceExpiresOnlyWithoutActivity(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	watcher := h.Session("")
	feed := watcher.Send("events", O{"all": true, "kinds": []string{"workspace"}})
	watcher.Call("workspace_info")
	awaits := func(state string) O {
		for {
			event := watcher.Next(feed)
			expect(t, event, O{"kind": "workspace"})
			if event["state"] == state {
				return event
			}
		}
	}
	busy := s.Call("workspace_create", O{"name": "busy"})
	expect(t, awaits("created"), O{"workspace": busy["id"], "summary": "busy"})
	worker := s.Detach("cat", O{"workspace": "busy", "keep_awake": true})
	s.Call("workspace_update", O{"workspace": "busy", "delete_after_ms": 1})
	expect(t, s.Call("workspace_create", O{"name": "copy", "from": "busy"}), O{"delete_after_ms": 0})
	branch := O{"name": "branch", "snapshot": s.Call("snapshot_create", O{"workspace": "busy"})["id"]}
	expect(t, s.Call("workspace_create", branch), O{"delete_after_ms": 0})

	dir := hubtest.Dir(t)
	if err := os.WriteFile(filepath.Join(dir, "mine"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	brief := s.Call("workspace_create", O{"dir": dir, "delete_after_ms": 1})
	expect(t, awaits("deleted"), O{"workspace": brief["id"]})
	if _, err := os.Stat(filepath.Join(dir, "mine")); err != nil {
		t.Error(err)
	}
	s.Call("process_close_stdin", worker, O{"workspace": "busy"})
	expect(t, awaits("deleted"), O{"workspace": busy["id"]})
	hubtest.Eventually(t, "only the others are left", func() bool {
		return slices.Equal(namesIn(s.Call("workspace_list")), []string{"default", "copy", "branch"})
	})

	s.Refused("invalid", "cannot expire", "workspace_update", O{"delete_after_ms": 1000})
	s.Refused("invalid", "there are", "events", O{"kinds": []string{"workspaces"}})
	h.Session("token="+s.Call("token_create").Text("token")).Refused("forbidden", "admin", "events", O{"all": true})
}

func TestAChangeOfEnvReachesRunningKernels(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct{ needs, set, print string }{
		"python":     {"python3 --version", "import os; os.environ['OWN'] = 'cell'", "print(*[os.environ.get(n, '-') for n in ('KEY', 'GONE', 'OWN', 'PAGER')])"},
		"bash":       {"bash --version", "export OWN=cell", `bash -c 'echo "$KEY ${GONE--} $OWN $PAGER"'`},
		"javascript": {"node --version", "process.env.OWN = 'cell'", "console.log(...['KEY', 'GONE', 'OWN', 'PAGER'].map((n) => process.env[n] ?? '-'))"},
		"python3":    {"/usr/bin/python3 -m ipykernel --version", "import os; os.environ['OWN'] = 'cell'", "print(*[os.environ.get(n, '-') for n in ('KEY', 'GONE', 'OWN', 'PAGER')])"},
		"ir":         {"Rscript -e library(IRkernel)", "Sys.setenv(OWN = 'cell')", "cat(Sys.getenv(c('KEY', 'GONE', 'OWN', 'PAGER'), '-'), fill = TRUE)"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			hubtest.Need(t, strings.Fields(c.needs)...)
			s := hubtest.Dial(t, jupyterHub(t).URL, "")
			in := O{"language": language}
			s.Call("workspace_update", O{"env": O{"KEY": "old", "GONE": "here", "PAGER": "less"}})
			s.Cell(c.set, in)
			const value = `n"e'w \ $é`
			s.Call("workspace_update", O{"env": O{"KEY": value, "odd.name": "1"}})
			expect(t, s.Cell(c.print, in), O{"stdout": value + " - cell cat\n", "stderr": "", "restarted": nil, "count": 2})
		})
	}
}

func TestAChangeOfEnvOutlastsForksRollbacksAndStops(t *testing.T) {
	t.Parallel()
	_, s := start(t)
	update := func(value string) { s.Call("workspace_update", O{"env": O{"KEY": value}}) }
	s.Cell("import os")
	update("1")
	s.Call("kernel_fork", O{"to": "copy"})
	expect(t, s.Cell("os.environ['KEY']", O{"kernel": "copy"}), O{"value": "'1'"})
	expect(t, s.Cell("1/0", O{"atomic": true}), O{"rolled_back": true})
	expect(t, s.Cell("os.environ['KEY']"), O{"value": "'1'"})
	s.Cell("true", O{"language": "bash"})
	update("2")
	s.Cell("true", O{"language": "bash"})
	s.Call("workspace_stop")
	update("3")
	expect(t, s.Cell("os.environ['KEY']"), O{"value": "'3'", "restored": true})
	expect(t, s.Cell("echo $KEY", O{"language": "bash"}), O{"stdout": "3\n", "restored": true})
}
