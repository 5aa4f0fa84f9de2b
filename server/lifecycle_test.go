package server_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"sandhub/server/hubtest"
)

func TestWhatAStopKillsHasNoSuccessfulExit(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	job := s.Send("exec", O{"cmd": "sleep 600", "stdin_open": true})
	jobID := s.Next(job)["process"]
	cell := s.Send("kernel_run", O{"code": "print(1); import time; time.sleep(600)", "stream": true})
	s.Next(cell)
	h.Session("").Call("workspace_stop")
	expect(t, s.Failure(job), O{"code": "unavailable"})
	expect(t, s.Failure(cell), O{"code": "unavailable"})
	for _, id := range []any{jobID, "c1"} {
		expect(t, s.Call("process_output", O{"id": id}), O{"running": false, "exit_code": 137, "signal": "KILL"})
	}
}

func TestAWorkspaceSaysStoppedBeforeItsProcessesEnd(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	stubborn := s.Detach("trap '' TERM; echo ready; sleep 600")
	s.Call("process_wait", stubborn, patiently, O{"pattern": "ready"})
	obedient := s.Detach("echo ready; sleep 600")
	attach := s.Send("process_attach", obedient)
	s.Next(attach)
	h.Session("").Send("workspace_stop")
	s.Finish(attach)
	expect(t, s.Call("workspace_info"), O{"state": "stopped"})
}

func TestACrashOfItsLastSandboxFreesAWorkspacesPlace(t *testing.T) {
	t.Parallel()
	hub := hubtest.Serve(t, hubtest.Build(t), filepath.Join(hubtest.Dir(t), "data"), "--max-running", "1")
	s := hubtest.Dial(t, hub.URL, "")
	other := O{"workspace": s.Call("workspace_create")["id"]}
	process := s.Detach("sleep 600", O{"keep_awake": true})
	s.Call("tree_create", O{"name": "side"})
	s.Sh("true", O{"tree": "side"})
	s.Refused("limit", "--max-running", "exec", other, O{"cmd": "true"})
	for _, pid := range supervisors(hub.Cmd.Process.Pid) {
		must(0, syscall.Kill(pid, syscall.SIGKILL))
	}
	eventually(t, "it says that it has stopped", func() bool { return s.Call("workspace_info").Text("state") == "stopped" })
	s.Sh("true", other)
	s.Call("workspace_stop", other)
	expect(t, s.Call("process_output", process), O{"running": true})
}

func TestAnEarlierKillForMemoryIsNotBlamedForALaterEnd(t *testing.T) {
	t.Parallel()
	s := inNew(withCgroups(t), O{"limits": O{"memory_mb": 100}})
	const hogCommand = `python3 -c "` + hog + `"; echo survived; `
	for _, end := range []func(process O){
		func(O) { s.Call("workspace_stop") },
		func(process O) { s.Call("process_kill", process, O{"signal": "KILL"}) },
		func(process O) { s.Call("process_write", process, O{"data": "\n"}) },
	} {
		process := s.Detach(hogCommand+"read; exit 3", O{"pty": true})
		s.Call("process_wait", process, patiently, O{"pattern": "survived"})
		end(process)
		expect(t, s.Call("process_wait", process, patiently), O{"running": false, "oom": nil})
	}
	bash := O{"language": "bash"}
	s.Cell(hogCommand, bash)
	expect(t, s.Cell("kill -9 $$", bash), O{"status": "died", "oom": nil})
}

func TestAKillForMemoryIsNotBlamedOnANeighbour(t *testing.T) {
	t.Parallel()
	s := inNew(withCgroups(t), O{"limits": O{"memory_mb": 100}})
	neighbour := s.Detach("until [ -e go ]; do sleep 0.01; done; exit 3")
	expect(t, s.Exec(`python3 -c "`+hog+`"`), O{"exit_code": 137, "oom": true})
	s.Sh("touch go")
	expect(t, s.Call("process_wait", neighbour, patiently), O{"exit_code": 3, "oom": nil})
	// A build fails in its own way when its compiler is killed.
	expect(t, s.Exec(`python3 -c "`+hog+`" || exit 2`), O{"exit_code": 2, "oom": true})
}

func TestAKillDuringADeleteLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	binary := hubtest.Build(t)
	data := filepath.Join(hubtest.Dir(t), "data")
	hub := hubtest.Serve(t, binary, data)
	s := hubtest.Dial(t, hub.URL, "")
	s.Sh("for d in {1..40}; do mkdir $d; touch $d/{1..100}; done")
	id := s.Call("workspace_info").Text("id")
	copyID := s.Call("workspace_create", O{"from": id}).Text("id")
	s.Call("tree_create", O{"name": "side"})

	killWhileRemoving := func(dir, tool string, arguments O) {
		s.Send(tool, arguments)
		eventually(t, "the delete has begun", func() bool {
			entries, _ := os.ReadDir(filepath.Join(data, "workspaces", dir, "files"))
			return len(entries) < 40
		})
		hub.Stop(os.Kill)
		hub = hubtest.Serve(t, binary, data)
		s = hubtest.Dial(t, hub.URL, "")
	}
	killWhileRemoving(id+"/trees/side", "tree_delete", O{"name": "side"})
	killWhileRemoving(copyID+"/trees/main", "workspace_delete", O{"workspace": copyID})
	same(t, column(s.Call("tree_list").List("trees"), "name"), "main")
	same(t, column(s.Call("workspace_list").List("workspaces"), "id"), id)
	same(t, len(must(os.ReadDir(data+"/workspaces"))), 1)
	same(t, s.Sh("find . -type f | wc -l"), "4000\n")
}

func TestAStartFinishesADeleteWhoseRecordIsLeft(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Direct: true})
	id := s.Call("workspace_create", O{"name": "old"}).Text("id")
	s.Sh("touch file", O{"workspace": id})
	token := s.Call("token_create", O{"workspace": id}).Text("token")
	h.Stop()
	workspaces := h.Core.DataDir() + "/workspaces/"
	must(0, os.Rename(workspaces+id, workspaces+"deleted-"+id))
	h.Start()
	same(t, h.HTTP("GET", "/v1/tools", nil, "Authorization", "Bearer "+token).Status, 401)
	same(t, len(must(os.ReadDir(workspaces))), 0)
	h.Session("").Call("workspace_create", O{"name": "old"})
}

func TestADeleteHoldsEvenIfAFileCannotBeRemovedOrTheDiskIsFull(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t, "16m")
	leaveRoom(s, disk, "512K")
	for _, script := range []string{"mkdir stuck; mount -t tmpfs tmpfs stuck", "cat /dev/zero >filler; true"} {
		doomed := O{"workspace": s.Call("workspace_create", O{"name": "doomed"})["id"]}
		s.Sh(script, doomed)
		s.Call("workspace_delete", doomed)
		s.Refused("not_found", "no workspace", "write", doomed, O{"path": "late", "content": ""})
	}
	s.Call("workspace_create", O{"name": "doomed"})
}

func TestWhatIsLeftInTheTrashDoesNotDeleteARestoredBackup(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("touch file")
	id := s.Call("workspace_info").Text("id")
	s.Call("tree_create", O{"name": "side"})
	side := must(must(h.Core.Workspace(id)).Tree("side"))
	h.Stop()
	workspaces := h.Core.DataDir() + "/workspaces/"
	for _, name := range []string{id, fmt.Sprint(id, ".", side.CreatedAt.UnixNano())} {
		must(0, os.Mkdir(workspaces+"deleted-"+name, 0o700))
	}
	h.Start()
	same(t, h.Session("workspace="+id).Sh("ls", O{"tree": "side"}), "file\n")
	same(t, len(must(os.ReadDir(workspaces))), 1)
}

func TestADeleteThatTheDatabaseMissesIsFinishedLater(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	doomed := O{"workspace": s.Call("workspace_create", O{"name": "doomed"})["id"]}
	s.Sh("true", doomed)
	db := must(sql.Open("sqlite", h.Core.DataDir()+"/sandhub.db?_pragma=busy_timeout(60000)"))
	defer db.Close()
	must(db.Exec("CREATE TRIGGER broken BEFORE DELETE ON workspaces BEGIN SELECT RAISE(FAIL, 'broken'); END"))
	s.Call("workspace_delete", doomed)
	s.Refused("not_found", "no workspace", "exec", doomed, O{"cmd": "true"})
	must(db.Exec("DROP TRIGGER broken"))
	s.Call("workspace_create", O{"name": "doomed"})
	same(t, len(must(os.ReadDir(h.Core.DataDir()+"/workspaces"))), 0)
}

func TestWhatAKernelStartedOutlivesItsDeathBetweenCells(t *testing.T) {
	t.Parallel()
	s := connect(t)
	events := s.Send("events")
	pid := s.Cell(sleeper("7801")+" & echo $$", O{"language": "bash"}).Text("stdout")
	s.Sh("kill -9 " + pid)
	eventually(t, "the death is announced", func() bool { return s.Next(events).Text("state") == "died" })
	s.Call("kernel_variables", O{"kernel": "bash"}) // it waits for the kernel's turn
	awaitSleepers(t, "7801", 1)
	s.Call("kernel_stop", O{"kernel": "bash"})
	awaitSleepers(t, "7801", 0)
}
