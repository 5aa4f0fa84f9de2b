package server_test

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sandhub/hub"
	"sandhub/hub/events"
	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

func TestCreateUpdateCloneAndDelete(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	made := s.Call("workspace_create", O{"name": "my work", "env": O{"V": "1"}})
	expect(t, made, O{"id": Part("ws-"), "name": "my work", "state": "stopped"})
	work := O{"workspace": "my work"}
	s.Refused("conflict", made.Text("id"), "workspace_create", O{"name": "my work"})
	s.Refused("invalid", "name", "workspace_create", O{"name": made["id"]})
	s.Sh("echo $V >file; chmod 751 file; ln -s file link; truncate -s 1G sparse; mkdir -m 555 locked; "+sleeper("7401")+" &", work)
	expect(t, s.Call("workspace_update", work, O{"env": O{"V": "2"}}), O{"state": "running"})
	clone := inNew(h, O{"from": "my work"})
	same(t, clone.Sh("echo $V >>link; cat file; stat -c %a file; du -k sparse"), "1\n2\n751\n0\tsparse\n")
	same(t, s.Sh("cat file", work), "1\n")

	call := s.Send("exec", work, O{"cmd": "echo up; sleep 600", "stream": true})
	s.Next(call)
	s.Refused("invalid", "workspace is missing", "workspace_delete")
	s.Refused("invalid", "always exists", "workspace_delete", O{"workspace": "default"})
	for range 2 {
		s.Call("workspace_delete", work, O{"key": "once"})
	}
	expect(t, s.Failure(call), O{"code": "not_found"})
	s.Refused("not_found", "my work", "exec", work, O{"cmd": "true"})
	same(t, sleepers("7401"), 0)
	same(t, len(s.Call("workspace_list").List("workspaces")), 2)
	_, err := os.Stat(filepath.Join(h.Core.DataDir(), "workspaces", made.Text("id")))
	same(t, os.IsNotExist(err), true)
}

func TestAWorkspaceOnADirectoryOfTheHost(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Direct: true})
	dir := filepath.Join(hubtest.Dir(t), "my project")
	must(0, os.Mkdir(dir, 0o700))
	if os.Geteuid() == 0 {
		must(0, os.Chown(dir, 4242, 4243))
	}
	s.Call("workspace_create", O{"name": "own", "dir": dir})
	same(t, s.Sh("pwd; touch made", O{"workspace": "own"}), dir+"\n")
	s.Call("workspace_delete", O{"workspace": "own"})
	same(t, sandbox.OwnerOf(must(os.Stat(dir+"/made"))), sandbox.OwnerOf(must(os.Stat(dir))))

	data := h.Core.DataDir()
	must(0, os.Symlink(filepath.Dir(data), dir+"/link"))
	for _, bad := range []string{"/", data, data + "/workspaces", dir + "/link"} {
		s.Refused("invalid", "data directory", "workspace_create", O{"dir": bad})
	}
	s.Refused("not_found", "exist", "workspace_create", O{"dir": dir + "/nope"})
	s.Refused("invalid", "absolute", "workspace_create", O{"dir": "."})

	open := func(config hub.Config) string {
		config.DataDir, config.Log = data, slog.New(slog.DiscardHandler)
		_, err := hub.Open(config)
		return fmt.Sprint(err)
	}
	has(t, open(hub.Config{}), "another hub")
	h.Stop()
	has(t, open(hub.Config{Mounts: []string{filepath.Dir(data)}}), "data directory")
	has(t, open(hub.Config{Dir: "/"}), "data directory")
}

func TestAStopRestartsAProcessThreeTimesAndKeepsItsOutput(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	process, once, killed := s.Detach("echo start; sleep 600"), s.Detach("sleep 600", O{"restart": false}), s.Detach("sleep 600")
	s.Call("process_kill", killed)
	s.Call("process_wait", s.Detach("true"), patiently)
	for run := range 4 {
		expect(t, s.Call("process_wait", process, patiently, O{"pattern": "start"}), O{"reason": "pattern", "running": true})
		if run%2 == 0 {
			attached := s.Send("process_attach", process)
			s.Next(attached)
			s.Call("workspace_stop")
			expect(t, s.Failure(attached), O{"code": "unavailable", "message": Part("stopped")})
		} else {
			h.Stop()
			h.Start()
			s = h.Session("")
		}
	}
	expect(t, s.Call("process_output", process), O{"stdout": strings.Repeat("start\n", 4), "dropped": 0, "running": false})
	expect(t, s.Call("process_list"), O{"processes.0.restarts": 3, "processes.1.restarts": 0, "processes.2.restarts": 0, "processes.2.running": false, "processes.3.signal": nil})
	expect(t, s.Call("process_wait", once), O{"exit_code": 143})
}

func TestAKilledHubLosesNothing(t *testing.T) {
	t.Parallel()
	binary, data := hubtest.Build(t), filepath.Join(hubtest.Dir(t), "data")
	first := hubtest.Serve(t, binary, data)
	hubtest.Dial(t, first.URL, "").Call("workspace_create", O{"name": "kept", "env": O{"V": "set"}})
	s := hubtest.Dial(t, first.URL, "workspace=kept")
	job := s.Exec("echo data >file; echo home >~/file; seq 3", O{"tail": 1})
	s.Call("skill_save", O{"name": "show", "description": "", "cmd": "cat file ~/file; echo $V"})
	s.Cell("x = 1")
	process := s.Detach("if [ -e again ]; then read; else yes | head -c 5M; fi; touch again; echo up; " + sleeper("7403"))
	s.Call("process_wait", process, patiently, O{"pattern": "up"})
	keyed := O{"key": "k", "cmd": "echo ran >>count; " + sleeper("7403")}
	s.Send("exec", keyed)
	awaitSleepers(t, "7403", 2)
	first.Stop(syscall.SIGKILL)
	awaitSleepers(t, "7403", 0)

	second := hubtest.Serve(t, binary, data)
	s = hubtest.Dial(t, second.URL, "workspace=kept")
	expect(t, s.Call("show"), O{"stdout": "data\nhome\nset\n"})
	// The offsets have jumped ahead, and that gap is no output to end a wait.
	restarted := s.Call("process_output", process)
	expect(t, restarted, O{"stderr": Part("starts again from its beginning")})
	waiting := s.Send("process_output", process, O{"since": 5<<20 + 3, "since_err": restarted["next_err"], "wait_ms": 600_000})
	s.Sh("true")
	s.Call("process_write", process, O{"data": "\n"})
	expect(t, s.Result(waiting), O{"stdout": "up\n"})
	expect(t, s.Detach("true"), O{"id": "p2"})
	s.Refused("not_found", "", "process_output", O{"id": job["id"]})
	s.Refused("unavailable", "unknown", "exec", keyed)
	same(t, s.Sh("cat count"), "ran\n")
	expect(t, s.Cell("1"), O{"restarted": true, "restored": nil})
	same(t, second.Stop(syscall.SIGTERM), 0)
	same(t, sleepers("7403"), 0)
}

func TestTrees(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh(`echo one >file; echo gone >gone; echo built >.gitignore; touch ~/mine; printf '\0' >bin`)
	s.Cell("x = 1")
	s.Call("tree_create", O{"name": "trial"})
	trial := h.Session("tree=trial")
	trial.Sh(`rm ~/mine; echo two >>file; rm gone; printf new >'a b'; chmod +x file; echo x >built`)
	expect(t, trial.Cell("x"), O{"error.name": "NameError"})
	same(t, s.Sh("cat file ~/mine; echo main >>gone"), "one\n")
	diff := s.Call("tree_diff", O{"name": "trial"}).Text("diff")
	lacks(t, diff, "main")
	same(t, s.Sh("sed -i /main/d gone; git apply; cat file 'a b'; test -x file; ls", O{"stdin": diff}), "one\ntwo\nnewa b\nbin\nfile\n")
	s.Refused("invalid", "name", "tree_create", O{"name": "../x"})
	s.Refused("conflict", "exists", "tree_create", O{"name": "trial"})
	s.Refused("invalid", "workspace_delete", "tree_delete", O{"name": "main"})

	trial.Detach(sleeper("7404"))
	if promises(h, sandbox.OwnNetwork) {
		s.Call("process_wait", trial.Detach("python3 -m http.server 8124 --bind 127.0.0.1"), patiently, O{"port": 8124})
		s.Sh("exec 3<>/dev/tcp/127.0.0.1/8124")
	}
	h.Stop()
	h.Start()
	s = h.Session("")
	same(t, column(s.Call("tree_list").List("trees"), "name"), "main trial")
	expect(t, s.Call("workspace_info"), O{"state": "stopped"})
	s.Sh("true")
	awaitSleepers(t, "7404", 1)
	s.Call("tree_delete", O{"name": "trial"})
	same(t, sleepers("7404"), 0)
	s.Refused("not_found", "trial", "exec", O{"cmd": "true", "tree": "trial"})
	expect(t, s.Call("process_list"), O{"processes": []O{}})
}

func TestHistoryAndEvents(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	call := s.Send("exec", O{"cmd": "echo marker; sleep 600", "stream": true, "env": O{"SECRET": "hunter2"}, "stdin": "hunter2"})
	s.Next(call)
	watcher := h.Session("")
	feed := watcher.Send("events")
	running := watcher.Next(feed)
	expect(t, running, O{"event": "activity", "kind": "call", "state": "started", "tool": "exec", "by": "admin", "summary": Part("marker")})
	watcher.Call("process_kill", O{"id": running["process"]})
	expect(t, s.Result(call), O{"exit_code": 143})
	s.Cell("100 % 0")
	s.Call("process_wait", s.Detach("exit 6"), patiently)
	s.Refused("not_found", "", "remove", O{"path": "nope"})
	var seen []string
	for event := (O{}); event["tool"] != "remove"; seen = append(seen, fmt.Sprint(event["kind"], " ", event["state"], " ", event["exit_code"])) {
		event = watcher.Next(feed)
	}
	for _, want := range []string{"call ended 143", "kernel started", "process started", "process ended 6"} {
		has(t, strings.Join(seen, ","), want)
	}

	h.Stop()
	h.Start()
	s = h.Session("")
	page := s.Call("history", O{"limit": 2})
	expect(t, page, O{"calls.0.error": "not_found", "calls.0.summary": "nope", "calls.2": nil})
	same(t, column(s.Call("history", O{"before": page.At("calls.1.started_at")}).List("calls"), "tool"), "exec kernel_run process_kill exec")
	expect(t, s.Call("history", O{"search": "%"}), O{"calls.0.status": "error", "calls.1": nil})
	expect(t, s.Call("history", O{"tool": "exec", "search": "MARK"}), O{"calls.0.exit_code": 143, "calls.0.started_at": running["started_at"]})
	h.Stop()
	lacks(t, string(must(os.ReadFile(filepath.Join(h.Core.DataDir(), "sandhub.db"))))+h.Log(), "hunter2")
}

func TestHistoryHasABound(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("echo oldest")
	calls := make([]O, 1000)
	for i := range calls {
		calls[i] = O{"tool": "skill_list"}
	}
	for range 10 {
		s.Call("batch", O{"calls": calls})
	}
	expect(t, s.Call("history", O{"search": "oldest"}), O{"calls": []O{}})
	same(t, len(s.Call("history", O{"limit": events.MaxHistory}).List("calls")), events.MaxHistory)
}

func TestTheDiffOfATreeAppliesAroundLinksAndBinaries(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh(`printf '\0' >a.bin; echo one >b; echo file >c; ln -s b d; mkdir e f; echo same | tee e/x >f/x`)
	s.Call("tree_create", O{"name": "trial"})
	s.Sh(`echo >>a.bin; echo two >b; rm c d; ln -s b c; echo file >d; rm -r e; ln -s f e`, O{"tree": "trial"})
	diff := s.Call("tree_diff", O{"name": "trial"}).Text("diff")
	same(t, s.Sh("git apply; readlink c e; cat a.bin b d", O{"stdin": diff}), "b\nf\n\x00\ntwo\nfile\n")
}

func TestARepositoryUnderVarTmpWorksAndCannotBeHalfRemoved(t *testing.T) {
	t.Setenv("TMPDIR", "/var/tmp")
	dir := hubtest.Dir(t)
	must(0, exec.Command("git", "init", "-q", dir).Run())
	s := inNew(hubtest.Start(t, under(t, sandbox.Bwrap)), O{"dir": dir})
	s.Refused("forbidden", "mount point", "remove", O{"path": ".git", "recursive": true})
	same(t, s.Sh("touch /var/tmp/own; test -e .git/HEAD && pwd"), dir+"\n")
}

func TestAWorkspaceCanLiveInItsUsersHome(t *testing.T) {
	t.Parallel()
	h, admin := start(t, under(t, sandbox.Bwrap))
	s := inNew(h, O{"user": "ada", "workdir": "/home/ada"})
	same(t, s.Sh("echo kept >~/file; echo $USER $(whoami) $(ls)"), "ada ada file\n")
	s.Call("tree_create", O{"name": "trial"})
	same(t, s.Sh("cat ~/file", O{"tree": "trial"}), "kept\n")
	taken := s.Call("snapshot_create").Text("id")
	s.Sh("rm file")
	s.Call("snapshot_restore", O{"snapshot": taken})
	for _, source := range []O{{"snapshot": taken}, {"from": s.Call("workspace_info").Text("id")}} {
		same(t, inNew(h, source).Sh("echo ~ $(cat ~/file)"), "/home/ada kept\n")
	}
	same(t, inNew(h, O{"user": "ada"}).Sh("touch ~/file; echo ~ $PWD $(ls)"), "/home/ada /workspace\n")
	admin.Refused("invalid", "user's name", "workspace_create", O{"user": "../etc"})
	admin.Refused("invalid", "leave user out", "workspace_create", O{"user": "ada", "dir": hubtest.Dir(t)})
}
