package server_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

func TestBadMessagesLeaveTheSessionOpen(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for _, bad := range []string{"ls -la", `{"tool": `, "[1]", "null", "{}", strings.Repeat("[", 100_000), "\xff", `{"id": {}, "tool": "exec"}`} {
		s.Write(bad)
		expect(t, s.Failure(nil), O{"code": "invalid"})
	}
	s.Write(" \n")
	s.Write(`{"cancel": 99} {"id": "a", "tool": "exec", "args": {}}`)
	expect(t, s.Failure("a"), O{"message": Part(`"args"`)})
	s.Refused("unknown_tool", `did you mean "exec"`, "exce")
	for words, arguments := range map[string]O{
		`"timeout_ms"`: {"timeout": 5}, "detach": {"timeout_ms": 600_001}, "at least 1": {"timeout_ms": 0}, "whole": {"head": 1.5},
		"env.A must be a string": {"env": O{"A": 1}}, "cmd is missing": {"cmd": nil}, "cmd is empty": {"cmd": []string{}}, "NUL": {"cmd": "a\x00"},
		"a string or an array": {"cmd": 1}, "base64": {"encoding": "hex"}, "retry.attempts": {"retry": O{}}, `"CMD"`: {"CMD": "x"},
	} {
		s.Refused("invalid", words, "exec", O{"cmd": "true"}, arguments)
	}
	same(t, s.Sh("echo ${A-unset}", O{"cwd": nil, "env": O{"A": nil}, "timeout_ms": json.Number("6e5")}), "unset\n")
}

func TestTheLimitOnAMessage(t *testing.T) {
	t.Parallel()
	s := connect(t)
	message := func(size int) string {
		const start = `{"id": "big", "tool": "exec", "arguments": {"cmd": "wc -c", "stdin": "`
		return start + strings.Repeat("x", size-len(start)-3) + `"}}`
	}
	s.Write(message(wire.MaxMessage + 1))
	expect(t, s.Failure("big"), O{"code": "limit"})
	s.Write(message(wire.MaxMessage))
	expect(t, s.Result("big"), O{"stdout": Part("167771")})
}

func TestIDsComeBackUnchanged(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for _, id := range []string{`12345678901234567890123`, `1.50`, `"é<\n"`, `""`} {
		s.Write(`{"id": ` + id + `, "tool": "process_list"}`)
		same(t, s.Read(), `{"id":`+id+`,"result":{"processes":[]}}`)
	}
}

func TestCallsRunConcurrentlyUpToTheLimit(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	process := s.Detach(gate)
	var calls []int
	for range wire.MaxOpenCalls {
		calls = append(calls, s.Send("process_wait", process, O{"timeout_ms": 600_000}))
	}
	s.Refused("limit", "256", "process_list")
	s.Write(fmt.Sprintf(`{"id": %d, "tool": "process_list"}`, calls[0]))
	expect(t, s.Failure(calls[0]), O{"code": "invalid"})
	h.Session("").Sh("touch go")
	for _, call := range calls {
		expect(t, s.Result(call), O{"reason": "exit"})
	}
}

func TestAFileOfCallsRunsInTurn(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Write(`{"tool": "workspace_create", "arguments": {"name": "w"}}` + "\n" +
		strings.Repeat(`{"tool": "exec", "arguments": {"workspace": "w", "cmd": "n=$(($(<n) + 1)); echo $n >n; echo $n"}}`+"\n", 300))
	s.Result(nil)
	for n := range 300 {
		expect(t, s.Result(nil), O{"stdout": fmt.Sprintln(n + 1)})
	}
}

func TestCancelEndsACallBeforeOrAfterItsStart(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for round := range 20 {
		call := s.Send("exec", O{"cmd": sleeper("7001") + " & wait"})
		if round%2 == 0 {
			eventually(t, "it starts", func() bool { return sleepers("7001") > 0 })
		}
		s.Cancel(call)
		expect(t, s.Failure(call), O{"code": "cancelled"})
	}
	awaitSleepers(t, "7001", 0)
}

func TestALostConnectionEndsJobsButNotProcesses(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Detach(sleeper("7002"))
	s.Send("exec", O{"cmd": sleeper("7003")})
	awaitSleepers(t, "7003", 1)
	s.Drop()
	awaitSleepers(t, "7003", 0)
	awaitSleepers(t, "7002", 1)
}

func TestAStalledClientHoldsUpNobody(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	process, stalled := s.Detach(gate+"yes | head -c 60M"), h.Session("")
	stalled.Send("process_attach", process)
	flood := stalled.Send("exec", O{"cmd": sleeper("7004") + " & yes", "stream": true})
	awaitSleepers(t, "7004", 1)
	s.Sh("touch go")
	expect(t, s.Call("process_wait", process, O{"timeout_ms": 600_000}), O{"reason": "exit"})
	stalled.Cancel(flood)
	awaitSleepers(t, "7004", 0)
	if kept := h.Core.Counts().OutputBytes; kept > 16<<20 {
		t.Errorf("the hub keeps %d bytes", kept)
	}
}

func TestAFloodStarvesNoOtherCall(t *testing.T) {
	t.Parallel()
	s := connect(t)
	flood := s.Send("exec", O{"cmd": "yes", "stream": true})
	s.Next(flood)
	same(t, s.Sh("echo through"), "through\n")
}

func TestBinaryFramesCarryExactBytes(t *testing.T) {
	t.Parallel()
	s := hubtest.Start(t).Session("frames=binary")
	s.Send("exec", O{"cmd": `printf '\xff\n\0\xe6'; read`, "stream": true, "stdin_open": true})
	has(t, s.Read(), `"event":"started"`)
	for data := ""; data != "\xff\n\x00\xe6"; {
		frame, binary, err := s.TryRead()
		header, payload, _ := strings.Cut(string(frame), "\n")
		if err != nil || !binary || !strings.Contains(header, fmt.Sprintf(`"stream":"stdout","offset":%d`, len(data))) {
			t.Fatalf("after %q came %q, %v", data, frame, err)
		}
		data += payload
	}
}

func TestAKeyRunsOnceAcrossConnections(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	job := O{"key": "k", "stream": true, "cmd": "echo ran >>count; echo before; " + gate + "echo after"}
	first := h.Session("")
	first.Next(first.Send("exec", job))
	first.Drop()
	again := s.Send("exec", job, O{"workspace": "default", "tree": "main", "cwd": nil})
	s.Sh("touch go")
	for _, call := range []int{again, s.Send("exec", job)} {
		events, answer := s.Finish(call)
		same(t, hubtest.Stream(events, "stdout"), "before\nafter\n")
		expect(t, answer, O{"result.exit_code": 0})
	}
	same(t, s.Sh("cat count"), "ran\n")
	s.Refused("conflict", "other arguments", "exec", O{"key": "k", "cmd": "true"})
	s.Call("process_list", O{"key": "k"})
	same(t, inNew(h, nil).Sh("echo elsewhere", O{"key": "k"}), "elsewhere\n")

	call := s.Send("exec", O{"key": "cancelled", "cmd": sleeper("7005")})
	awaitSleepers(t, "7005", 1)
	s.Cancel(call)
	awaitSleepers(t, "7005", 0)
	h.Stop()
	h.Start()
	expect(t, h.Session("").Call("exec", job), O{"exit_code": 0})
	same(t, h.Session("").Sh("cat count"), "ran\n")
}

func TestAKeyedStreamIsWholeOnceAndThenHasAGap(t *testing.T) {
	t.Parallel()
	s, job := connect(t), O{"key": "k", "stream": true, "cmd": "yes 0123456789abcde | head -c 12M"}
	events, _ := s.Finish(s.Send("exec", job))
	same(t, len(hubtest.Stream(events, "stdout")), 12<<20)
	events, _ = s.Finish(s.Send("exec", job))
	expect(t, events[0], O{"event": "gap", "from": 0, "to": 12<<20 - len(hubtest.Stream(events, "stdout"))})
}

func TestAKeyOutlastsItsAnswer(t *testing.T) {
	t.Parallel()
	s := withRecords(t, 0).Session("")
	job := O{"cmd": "echo >>count; yes 0123456789abcde | head -c 4M", "max_bytes": 4 << 20}
	for n := range 14 {
		s.Call("exec", job, O{"key": fmt.Sprint(n)})
	}
	s.Refused("unavailable", "will not run again", "exec", job, O{"key": "0"})
	same(t, s.Sh("wc -l <count"), "14\n")
}

func TestShutdownAnswersOpenCalls(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Direct: true})
	call := s.Send("exec", O{"cmd": sleeper("7006")})
	awaitSleepers(t, "7006", 1)
	h.Stop()
	expect(t, s.Failure(call), O{"code": "unavailable"})
	expect(t, s.Failure(nil), O{"message": Part("shutting down")})
	same(t, sleepers("7006"), 0)
}

func TestPtyMode(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := h.Session("mode=pty&cols=90&rows=30")
	s.Write("stty size; echo $((6 * 7))done\n")
	has(t, s.ReadUntil("42done"), "30 90")
	s.Write(sleeper("7007") + "\n")
	awaitSleepers(t, "7007", 1)
	s.Drop()
	awaitSleepers(t, "7007", 0)

	s = h.Session("mode=pty&cmd=echo+bye")
	s.ReadUntil("bye")
	var err error
	for err == nil {
		_, _, err = s.TryRead()
	}
	has(t, err.Error(), "NormalClosure")
	h.Session("mode=pty&workspace=none").ReadUntil("no workspace")
}

func TestPromptsTakeBlocksLineByLine(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	for mode, lines := range map[string][]string{
		"python":     {"x = (3 +\n", "3)\n", "def f(n):\n", "    if n:\n", "        return n * 7\n", "\n", "\n", "s = '''\n", "'''\n", "for _ in 'a':\n    y = f(x)\n", "y\n"},
		"shell":      {"f() {\n", "cat <<END\n", "$(($1 * 7))\n", "END\n", "}\n", "f \\\n", "6\r\n"},
		"javascript": {"function f(n) {\n", "  return n * 7\n", "}\n", "const s = `\n", "`\n", "f(\n", "6)\n"},
	} {
		t.Run(mode, func(t *testing.T) {
			if mode == "javascript" {
				hubtest.Need(t, "node", "--version")
			}
			s := h.Session("mode=" + mode)
			for _, line := range lines {
				s.Write(line)
			}
			same(t, s.Read(), "42\n")
		})
	}
	s := h.Session("mode=python&kernel=other")
	s.Write("input('name? ').upper()\n")
	s.Write("ada\n")
	same(t, s.ReadUntil("\n"), "name? 'ADA'\n")
	s.Write("print('go'); __import__('time').sleep(600)\n")
	s.ReadUntil("go\n")
	s.Write("\x03\n")
	s.Write("1 / 0\n")
	has(t, s.ReadUntil("ZeroDivisionError"), "[interrupted]")
}
