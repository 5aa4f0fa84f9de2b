package server_test

import (
	"fmt"
	"strings"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

var patiently = O{"timeout_ms": 60_000}

func TestReadingOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach(`printf 'one\xe6\x97'; read x; printf '\xa5%s' $x; echo oops >&2; exit 4`)
	expect(t, s.Call("process_output", process, O{"wait_ms": 60_000}), O{"stdout": "one", "next": 3, "running": true, "exit_code": nil})
	s.Call("process_write", process, O{"data": "two\n"})
	expect(t, s.Call("process_wait", process, patiently), O{"reason": "exit", "exit_code": 4})
	expect(t, s.Call("process_output", process, O{"since": 3}), O{"stdout": "日two", "stderr": "oops\n", "next": 9, "next_err": 5, "running": false})
	expect(t, s.Call("process_output", process, O{"since": 3, "max_bytes": 1}), O{"stdout": "日"})
	expect(t, s.Call("process_list"), O{"processes.0.id": "p1", "processes.0.exit_code": 4, "processes.1": nil})
	s.Refused("invalid", "only 9 bytes", "process_output", process, O{"since": 10})
	s.Refused("not_found", "p99", "process_output", O{"id": "p99"})
}

func TestWritesKeepTheirOrderAndBlockNoKill(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach("cat")
	var want strings.Builder
	for n := range 200 {
		fmt.Fprintln(&want, n)
		s.Send("process_write", process, O{"data": fmt.Sprintln(n)})
	}
	s.Send("process_close_stdin", process)
	s.Call("process_wait", process, patiently)
	expect(t, s.Call("process_output", process), O{"stdout": want.String()})

	process = s.Detach("head -c 1 >/dev/null; echo full; " + sleeper("7201"))
	flood := O{"data": strings.Repeat("x", 4<<20)}
	first, second := s.Send("process_write", process, flood), s.Send("process_write", process, flood)
	s.Call("process_wait", process, patiently, O{"pattern": "full"})
	s.Cancel(first)
	expect(t, s.Failure(first), O{"code": "cancelled"})
	s.Call("process_kill", process)
	expect(t, s.Failure(second), O{"code": "conflict"})
}

func TestTheLast4MiBAreKept(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach("yes | head -c 10M")
	s.Call("process_wait", process, patiently)
	expect(t, s.Call("process_output", process, O{"max_bytes": 100}), O{"dropped": 6 << 20, "next": 6<<20 + 100})
	events, answer := s.Finish(s.Send("process_attach", process))
	expect(t, events[0], O{"event": "gap", "stream": "stdout", "from": 0, "to": 6 << 20})
	same(t, len(hubtest.Stream(events, "stdout")), 4<<20)
	expect(t, answer, O{"result.exit_code": 0})
}

func TestAttachResumesAfterALostConnection(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	process, watcher := s.Detach("echo one; "+gate+"echo two"), h.Session("")
	seen := watcher.Next(watcher.Send("process_attach", process))
	watcher.Drop()
	call := s.Send("process_attach", process, O{"since": seen["next"]})
	s.Sh("touch go")
	events, _ := s.Finish(call)
	same(t, seen.Text("data")+hubtest.Stream(events, "stdout"), "one\ntwo\n")
}

func TestWaitingForAPatternOrAPort(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Bwrap))
	process := s.Detach("echo x; printf rea >&2; read; echo dy >&2; exec python3 -m http.server 8123 --bind 127.0.0.1")
	call := s.Send("process_wait", process, patiently, O{"pattern": "^re.dy$"})
	s.Call("process_write", process, O{"data": "\n"})
	expect(t, s.Result(call), O{"reason": "pattern", "running": true})
	expect(t, s.Call("process_wait", process, patiently, O{"port": 8123}), O{"reason": "port"})
	expect(t, s.Call("process_wait", process, O{"pattern": "ready", "since_err": 5, "timeout_ms": 20}), O{"reason": "timeout", "running": true})
	s.Refused("invalid", "not both", "process_wait", process, O{"pattern": "a", "port": 1})
	s.Refused("invalid", "RE2", "process_wait", process, O{"pattern": "("})
	for _, condition := range []O{{"pattern": "never"}, {"port": 9}} {
		expect(t, s.Call("process_wait", s.Detach("exit 3"), patiently, condition), O{"reason": "exit", "exit_code": 3})
	}
}

func TestKillAndSignals(t *testing.T) {
	t.Parallel()
	s := connect(t)
	up := func(script string, more ...O) O {
		process := s.Detach(script, more...)
		s.Call("process_wait", process, patiently, O{"pattern": "up"})
		return process
	}
	expect(t, s.Call("process_kill", up("trap '' TERM; setsid "+sleeper("7202")+" & echo up; wait")), O{"exit_code": 137, "running": false})
	same(t, sleepers("7202"), 0)
	const idle = "echo up; while :; do sleep 0.02; done"
	expect(t, s.Call("process_kill", up("(trap 'sleep 0.1; touch tidy; exit' TERM; "+idle+") & wait")), O{"exit_code": 143})
	s.Sh("test -e tidy")
	process := up("trap 'exit 7' INT; " + idle)
	s.Refused("invalid", "INT", "process_kill", process, O{"signal": "BOGUS"})
	s.Call("process_kill", process, O{"signal": "sigint"})
	expect(t, s.Call("process_wait", process, patiently), O{"exit_code": 7})
	expect(t, s.Call("process_wait", s.Detach("sleep 600", O{"timeout_ms": 20}), patiently), O{"exit_code": -1, "timed_out": true})
}

func TestAtMost32ProcessesRun(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Refused("not_found", "nope", "exec", O{"cmd": "true", "detach": true, "cwd": "nope"})
	for range 32 {
		s.Detach("sleep 600")
	}
	s.Refused("limit", "32", "exec", O{"cmd": "true", "detach": true})
	s.Sh("true")
	s.Call("process_kill", O{"id": "p1"})
	expect(t, s.Detach("true"), O{"id": "p33"})
}

func TestATerminalResizesAndTakesCtrlC(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach("trap 'stty size' WINCH; echo up; while :; do sleep 0.02; done", O{"pty": true})
	s.Call("process_wait", process, patiently, O{"pattern": "up"})
	s.Call("process_resize", process, O{"cols": 132, "rows": 43})
	expect(t, s.Call("process_wait", process, patiently, O{"pattern": "43 132"}), O{"reason": "pattern"})
	process = s.Detach(sleeper("7203"), O{"pty": true})
	awaitSleepers(t, "7203", 1)
	s.Call("process_write", process, O{"data": "\x03"})
	expect(t, s.Call("process_wait", process, patiently), O{"exit_code": 130})
	s.Refused("invalid", "pty", "process_screen", s.Detach("true"))
}

func TestAFinalNohupOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for i := range 10 {
		s.Sh(fmt.Sprintf("nohup touch ran%d >/dev/null 2>&1 &", i), O{"pty": true})
	}
	eventually(t, "all have run", func() bool { return s.Sh("ls | wc -l") == "10\n" })
}

func TestTheScreenOutlastsTheLog(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach(`printf 'old\e[?1049h\e[?2004h\e[Htop\e[6n\e[2000000000b\e[3;5H日本'; `+gate+
		`for i in $(seq 5); do head -c 1100000 /dev/zero; echo -n $i; read -s; done; printf end; sleep 600`, O{"pty": true, "cols": 20, "rows": 4})
	s.Call("process_wait", process, patiently, O{"pattern": "本"})
	expect(t, s.Call("process_screen", process), O{"text": "top\n\n    日本\n", "cursor": O{"row": 2, "col": 8}})
	s.Sh("touch go")
	for n := range 5 {
		eventually(t, "the digit shows", func() bool { return strings.Contains(s.Call("process_screen", process).Text("text"), fmt.Sprint(n+1)) })
		s.Call("process_write", process, O{"data": "\n"})
	}
	s.Call("process_wait", process, patiently, O{"pattern": "end"})
	s.Call("process_kill", process)
	screen := s.Call("process_screen", process, O{"redraw": true})
	expect(t, screen, O{"text": Part("top\n"), "redraw": Part("\x1b[?1049h")})
	has(t, screen.Text("redraw"), "\x1b[?2004h")
}

func TestTerminalOutputIsMatchedAndCleanedAsItLooks(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach(`printf 'is \e[32mready\e[0m\nhalf\e[3'; `+gate+`printf '1mway'`, O{"pty": true})
	expect(t, s.Call("process_wait", process, patiently, O{"pattern": "^is ready$"}), O{"reason": "pattern"})
	s.Call("process_wait", process, patiently, O{"pattern": `half\x1b\[3`})
	first := s.Call("process_output", process, O{"clean": true})
	s.Sh("touch go")
	s.Call("process_wait", process, patiently)
	same(t, first.Text("stdout")+s.Call("process_output", process, O{"clean": true, "since": first["next"]}).Text("stdout"), "is ready\nhalfway")
}
