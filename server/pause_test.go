package server_test

import (
	"strings"
	"testing"
	"time"

	"sandhub/hub"
	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

func awaitState(t *testing.T, s *hubtest.Session, state string, paused bool) {
	t.Helper()
	eventually(t, "the workspace is "+state, func() bool {
		info := s.Call("workspace_info")
		return info["state"] == state && info["paused"] == paused
	})
}

// passTime lets some time pass in a workspace other than the session's.
func passTime(s *hubtest.Session, seconds string) {
	s.Sh("sleep "+seconds, O{"workspace": s.Call("workspace_create")["id"]})
}

func TestWhatCountsAsActivity(t *testing.T) {
	t.Parallel()
	s := connect(t, Options{Hub: hub.Config{IdleTimeout: 300 * time.Millisecond}})
	s.Send("events")
	s.Send("watch")
	held := s.Send("exec", O{"cmd": "cat", "stdin_open": true})
	s.Next(held)
	attached := s.Send("process_attach", s.Detach("echo up; sleep 600"))
	s.Next(attached)
	s.Cancel(held)
	passTime(s, "0.7")
	expect(t, s.Call("workspace_info"), O{"state": "running"})

	awake := s.Detach("read", O{"keep_awake": true})
	s.Cancel(attached)
	passTime(s, "0.7")
	expect(t, s.Call("workspace_info"), O{"state": "running", "paused": false})
	s.Call("process_write", awake, O{"data": "\n"})
	eventually(t, "the workspace pauses", func() bool {
		s.Call("history")
		return s.Call("workspace_info")["paused"] == true
	})
	expect(t, s.Call("workspace_update", O{"idle_timeout_ms": 0}), O{"state": "stopped", "paused": true})
}

func TestAPauseKeepsEverythingAndRunsNothing(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		h, s := start(t, options)
		s.Cell("numbers = (n for n in range(9)); next(numbers)")
		s.Cell("kept=yes", O{"language": "bash"})
		s.Sh("setsid bash -c 'while :; do echo >>ticks; sleep 0.01; done' &>/dev/null &\nuntil [ -s ticks ]; do sleep 0.01; done")
		process := s.Detach("echo row >>ledger; read; echo end >>ledger", O{"restart": false})
		stopped := s.Detach("echo $$; kill -STOP $$; touch continued")
		s.Call("process_wait", stopped, patiently, O{"pattern": `\d+\n`})
		pid := strings.TrimSpace(s.Call("process_output", stopped).Text("stdout"))
		s.Sh("until grep -q 'State:.T' /proc/" + pid + "/status; do sleep 0.01; done")
		viewer := h.Session("token=" + s.Call("token_create", O{"read_only": true}).Text("token"))

		s.Call("workspace_pause")
		ticks := func() string { return viewer.Call("read", O{"paths": []string{"ticks"}}).Text("files.0.content") }
		before := ticks()
		passTime(s, "0.2")
		same(t, ticks(), before)
		expect(t, s.Call("workspace_info"), O{"state": "stopped", "paused": true})

		expect(t, s.Cell("next(numbers)"), O{"value": "1", "restarted": nil})
		expect(t, s.Cell("echo $kept", O{"language": "bash"}), O{"stdout": "yes\n", "restarted": nil})
		eventually(t, "the background job goes on", func() bool { return ticks() != before })
		s.Call("process_write", process, O{"data": "\n"})
		expect(t, s.Call("process_wait", process, patiently), O{"exit_code": 0})
		same(t, s.Sh("cat ledger; test ! -e continued"), "row\nend\n")
	})
}

func TestAShellDoesNotNoticeThatItsJobWasPaused(t *testing.T) {
	t.Parallel()
	s := connect(t)
	terminal := s.Detach("bash --norc -i", O{"pty": true})
	s.Call("process_write", terminal, O{"data": "sh -c 'echo re\"\"ady; exec cat >typed'\n"})
	s.Call("process_wait", terminal, patiently, O{"pattern": "ready"})
	for range 20 {
		s.Call("workspace_pause")
		s.Call("process_write", terminal, O{"data": "touch ran\n"})
	}
	s.Sh("until [ $(wc -l <typed) = 20 ] || [ -e ran ]; do sleep 0.01; done; test ! -e ran")
	lacks(t, s.Call("process_output", terminal).Text("stdout"), "Stopped")
}

func TestTimeLimitsDoNotCountPausedTime(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import os")
	limit := O{"timeout_ms": 4000}
	process := s.Detach(gate+"true", limit)
	job := s.Send("exec", limit, O{"cmd": "echo up; " + gate, "stream": true})
	cell := s.Send("kernel_run", limit, O{"code": "print('up'); os.system('" + gate + "')", "stream": true})
	s.Next(job)
	s.Next(cell)
	s.Call("workspace_pause")
	passTime(s, "4.2")
	s.Call("write", O{"path": "go", "content": ""})
	expect(t, s.Result(job), O{"exit_code": 0})
	expect(t, s.Result(cell), O{"status": "ok"})
	expect(t, s.Call("process_wait", process, patiently), O{"exit_code": 0})
}

func TestAWorkspaceWithNothingRunningStopsInsteadOfPausing(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Bwrap))
	s.Call("process_wait", s.Detach("true"), patiently)
	eventually(t, "a pause stops the workspace", func() bool {
		s.Sh("true")
		s.Call("workspace_pause")
		return s.Call("workspace_info")["paused"] == false
	})
	expect(t, s.Call("workspace_info"), O{"state": "stopped"})
	s.Sh("echo kept >/dev/shm/note")
	s.Call("workspace_pause")
	same(t, s.Sh("cat /dev/shm/note"), "kept\n")
}

func TestAPausedWorkspaceCanBeStoppedDeletedAndShutDown(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	doomed := O{"workspace": s.Call("workspace_create")["id"]}
	s.Detach(sleeper("7901"), doomed)
	awaitSleepers(t, "7901", 1)
	s.Call("workspace_pause", doomed)
	s.Call("workspace_delete", doomed)
	same(t, sleepers("7901"), 0)

	s.Call("process_wait", s.Detach("trap 'touch tidied; exit' TERM; echo up; sleep 600 & wait"), patiently, O{"pattern": "up"})
	s.Cell("import os\nclass Slow:\n    def __repr__(self): return str(os.system('touch asked; sleep 600'))\nslow = Slow()")
	s.Send("kernel_variables")
	s.Sh("until [ -e asked ]; do sleep 0.01; done")
	s.Call("workspace_pause")
	h.Stop()
	h.Start()
	expect(t, h.Session("").Cell("os.path.exists('tidied')"), O{"value": "True", "restored": true})
}

func TestTheLimitOnRunningWorkspacesPausesAnIdleOne(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Hub: hub.Config{MaxRunning: 1}})
	s.Cell("x = 1")
	other := inNew(h, nil)
	busy := other.Send("exec", O{"cmd": "cat", "stdin_open": true})
	job := O{"id": other.Next(busy)["process"]}
	expect(t, s.Call("workspace_info"), O{"paused": true})
	s.Refused("limit", "--max-running", "exec", O{"cmd": "true"})
	other.Call("process_close_stdin", job)
	other.Result(busy)
	expect(t, s.Cell("x"), O{"value": "1", "restarted": nil})
	expect(t, other.Call("workspace_info"), O{"state": "stopped"})
}

func TestThePausedBudgetStopsUnfinishedWorkLast(t *testing.T) {
	t.Parallel()
	h, working := start(t, Options{Hub: hub.Config{PausedMemoryMB: new(int64(150))}})
	const fill = "big = b'x' * (80 << 20)"
	working.Cell(fill)
	process := working.Detach("sleep 600")
	working.Call("workspace_pause")
	resting := inNew(h, nil)
	resting.Cell(fill)
	resting.Call("workspace_pause")
	awaitState(t, resting, "stopped", false)
	expect(t, resting.Cell("len(big) >> 20"), O{"value": "80", "restored": true})
	expect(t, working.Call("workspace_info"), O{"paused": true})
	expect(t, working.Call("process_output", process), O{"running": true, "stderr": ""})
}

func TestKillingAProcessAfterAStopDoesNotStartIt(t *testing.T) {
	t.Parallel()
	s := connect(t)
	var processes []O
	for range 3 {
		process := s.Detach("echo row >>ledger; printf up; sleep 600", O{"merge": true})
		s.Call("process_wait", process, patiently, O{"pattern": "up"})
		processes = append(processes, process)
	}
	s.Call("workspace_stop")
	expect(t, s.Call("process_kill", processes[0]), O{"running": false})
	expect(t, s.Call("process_kill", processes[1], O{"signal": "TERM"}), O{"running": false})
	s.Call("process_wait", processes[2], patiently, O{"pattern": "up"})
	expect(t, s.Call("process_output", processes[0]), O{"stdout": "up"})
	expect(t, s.Call("process_output", processes[2]), O{"stdout": Part("up\nsandhub: a stop ended this process")})
	same(t, s.Sh("wc -l <ledger"), "4\n")
}
