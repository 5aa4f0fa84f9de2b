package server_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"sandhub/hub"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

func TestAJobsResult(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Exec("echo out; echo err >/dev/stderr; exit 3"), O{"exit_code": 3, "success": false, "stdout": "out\n", "stderr": "err\n", "timed_out": false, "signal": nil})
	expect(t, s.Exec("kill -SEGV $$"), O{"exit_code": 139, "signal": "SEGV"})
	expect(t, s.Call("exec", O{"cmd": []string{"no-such-program"}}), O{"exit_code": 127, "stderr": Part("not found")})
	expect(t, s.Call("exec", O{"cmd": []string{"/etc/passwd"}}), O{"exit_code": 126})
	expect(t, s.Call("exec", O{"cmd": []string{"echo", "$HOME; true"}}), O{"stdout": "$HOME; true\n"})
	s.Sh("mkdir 'a b'; ln -s /etc out; touch file")
	same(t, s.Sh(`basename "$PWD"; echo "$V"; cat`, O{"cwd": "a b", "env": O{"V": "$(x) 'y'"}, "stdin": "in"}), "a b\n$(x) 'y'\nin")
	for cwd, code := range map[string]string{"../..": "outside_workspace", "out": "outside_workspace", "nope": "not_found", "file": "invalid"} {
		s.Refused(code, cwd, "exec", O{"cmd": "true", "cwd": cwd})
	}
	s.Refused("limit", "128 KiB", "exec", O{"cmd": []string{"echo", strings.Repeat("x", 200_000)}})
	same(t, s.Sh("for i in 1 2; do echo o$i; echo e$i >&2; done", O{"merge": true}), "o1\ne1\no2\ne2\n")
	for _, size := range []int{128<<10 - 1, 128 << 10, 1 << 20} {
		script := "cat; test ! -e /dev/fd/3 #"
		same(t, s.Sh(script+strings.Repeat("x", size-len(script)), O{"stdin": "in"}), "in")
	}
}

func TestNothingWaitsOnAJobsInput(t *testing.T) {
	t.Parallel()
	s := connect(t)
	same(t, s.Sh("wc -l"), "0\n")
	same(t, s.Sh("echo ok", O{"stdin": strings.Repeat("x", 2_000_000)}), "ok\n")
	has(t, s.Sh("cat; cat; echo end", O{"pty": true, "stdin": "typed"}), "typedtypedend")
	s.Sh("exec >log 2>&1 </dev/null; sleep 0.1", O{"pty": true})
	call := s.Send("exec", O{"cmd": "base64", "stdin_open": true, "stdin": "a"})
	job := O{"id": s.Next(call)["process"]}
	expect(t, s.Call("process_write", job, O{"data": "/w==", "encoding": "base64"}), O{"written": 1})
	s.Call("process_close_stdin", job)
	expect(t, s.Result(call), O{"stdout": "Yf8=\n"})
	s.Refused("conflict", "ended", "process_write", job, O{"data": "late"})
}

func TestABackgroundChildOutlivesItsJobAndWritesOn(t *testing.T) {
	t.Parallel()
	s := connect(t)
	same(t, s.Sh("("+gate+"yes | head -c 1M && touch lived) & echo up"), "up\n")
	s.Sh("touch go; until [ -e lived ]; do sleep 0.01; done")
}

func TestTimeoutKillsEveryDescendantAndNoOther(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("(setsid " + sleeper("7101") + " >/dev/null 2>&1 &)")
	result := s.Exec("echo before; trap '' TERM; "+sleeper("7102")+" & (env -i setsid "+sleeper("7102")+" &); "+sleeper("7102"), O{"timeout_ms": 1500})
	expect(t, result, O{"timed_out": true, "exit_code": -1, "success": false, "stdout": "before\n"})
	same(t, sleepers("7102"), 0)
	same(t, sleepers("7101"), 1)
}

func TestLongOutputKeepsItsHeadAndTail(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Exec("yes | head -c 524288"), O{"truncated": nil, "id": nil})
	expect(t, s.Exec("yes | head -c 524289 >&2"), O{"truncated": true, "cut": O{"stderr": O{"from": 100 << 10, "to": 112<<10 + 1}}})
	var lines strings.Builder
	for n := range 300_000 {
		fmt.Fprintln(&lines, n+1)
	}
	whole, result := lines.String(), s.Exec("seq 300000", O{"max_bytes": 100})
	same(t, result.Text("stdout"), fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", whole[:20], len(whole)-100, whole[len(whole)-80:]))
	expect(t, s.Call("process_output", O{"id": result["id"], "since": 20, "max_bytes": 1000}), O{"stdout": whole[20:1020], "exit_code": 0})
	same(t, s.Sh("echo first; yes | head -c 50M; echo last", O{"head": 1, "tail": 1}), "first\n[... 52428800 bytes cut ...]\nlast\n")
	same(t, s.Sh("seq 3", O{"head": 2, "tail": 2}), "1\n2\n3\n")
	same(t, s.Sh("seq 1000", O{"quiet": true}), "")
	expect(t, s.Exec("seq 22; false", O{"quiet": true}), O{"stdout": Part("[... 4 bytes cut ...]\n3\n4\n")})
	expect(t, s.Exec("head -c 4M /dev/zero | tee /dev/stderr", O{"max_bytes": 1 << 30}), O{"truncated": true})
}

func TestTheFormsOfOutput(t *testing.T) {
	t.Parallel()
	s := connect(t)
	same(t, s.Sh(`printf 'a\xffb\0c'`), "a\uFFFDb\x00c")
	same(t, s.Sh(`printf 'a\xffb'`, O{"encoding": "base64"}), base64.StdEncoding.EncodeToString([]byte("a\xffb")))
	const progress = `printf '\e]0;title\a\e[31mréd\e[0m\r\n'; seq -f '%g of many' 200000 | tr '\n' '\r'; printf '\e[Kdone\nend'`
	same(t, s.Sh(progress, O{"clean": true}), "réd\ndone\nend")
	events, _ := s.Finish(s.Send("exec", O{"cmd": progress, "clean": true, "stream": true}))
	same(t, hubtest.Stream(events, "stdout"), "réd\ndone\nend")
	events, answer := s.Finish(s.Send("exec", O{"cmd": `yes 'añ日本🙂' | head -n 500000; head -c 100000 /dev/zero >&2`, "stream": true}))
	same(t, hubtest.Stream(events, "stdout") == strings.Repeat("añ日本🙂\n", 500_000), true)
	same(t, len(hubtest.Stream(events, "stderr")), 100_000)
	expect(t, answer, O{"result.stdout": "", "result.truncated": nil})
	for range 20 {
		same(t, s.Sh("test -t 0 && stty size >&2", O{"pty": true, "cols": 101, "rows": 33}), "33 101\r\n")
	}
}

func TestKeptOutputHasATotalBound(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Hub: hub.Config{OutputBudget: 64 << 20}})
	var jobs []O
	for range 8 {
		jobs = append(jobs, O{"id": s.Exec("yes | head -c 3M", O{"tail": 1})["id"], "max_bytes": 2})
	}
	expect(t, s.Call("process_output", jobs[0]), O{"stdout": "", "dropped": 3 << 20})
	expect(t, s.Call("process_output", jobs[7]), O{"stdout": "y\n", "dropped": 0})
	eventually(t, "ended jobs keep an eighth of the budget", func() bool { return h.Core.Counts().OutputBytes <= 8<<20 })
}

func TestParse(t *testing.T) {
	t.Parallel()
	s := connect(t)
	parsed := func(format, text string) O { return s.Exec("cat", O{"parse": format, "stdin": text, "tail": 1}) }
	s.Write(`{"tool": "exec", "arguments": {"cmd": "echo '[12345678901234567890,'; echo '1.10]'", "parse": "json"}}`)
	has(t, s.Read(), `"parsed":[12345678901234567890,1.10]`)
	expect(t, parsed("jsonl", "{\"a\": 1}\r\n\n2"), O{"parsed": []any{O{"a": 1}, 2}})
	expect(t, parsed("yaml", "1: &x {d: 2020-01-01}\nb: {<<: *x, n: .nan}\n"), O{"parsed": O{"1": O{"d": "2020-01-01"}, "b": O{"d": "2020-01-01", "n": ".nan"}}})
	expect(t, parsed("yaml", "a\n---\nb\n"), O{"parsed": []string{"a", "b"}})
	expect(t, parsed("jsonl", "1\n{\n"), O{"parsed": nil, "parse_error": Part("line 2"), "success": true})
	bomb := "k0: &k0 [" + strings.Repeat("x", 1000) + "]\n"
	for n := range 20 {
		bomb += fmt.Sprintf("k%d: &k%[1]d [*k%d, *k%[2]d, *k%[2]d]\n", n+1, n)
	}
	expect(t, parsed("yaml", bomb), O{"parse_error": Part("above 8 MiB")})
}

func TestRetry(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Exec("echo >>tries; cat; [ $(wc -l <tries) = 3 ]", O{"stdin": "each", "retry": O{"attempts": 5, "delay_ms": 1}}), O{"attempts": 3, "success": true, "stdout": "each"})
	expect(t, s.Exec("exit 2", O{"retry": O{"attempts": 3}}), O{"attempts": 3, "exit_code": 2})
	expect(t, s.Exec("exit 2", O{"retry": O{"attempts": 3, "exit_codes": []int{1}}}), O{"attempts": 1})
	expect(t, s.Exec("sleep 600", O{"timeout_ms": 50, "retry": O{"attempts": 3}}), O{"attempts": 1, "timed_out": true})
}

func TestBatch(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := inNew(h, nil)
	run := func(script string) O { return O{"tool": "exec", "arguments": O{"cmd": script}} }
	calls := O{"calls": []O{run("touch a"), run("false"), {"tool": "nope"}, run("ls")}}
	same(t, len(s.Call("batch", calls).List("answers")), 2)
	expect(t, s.Call("batch", calls, O{"keep_going": true}), O{"answers.2.error.code": "unknown_tool", "answers.3.result.stdout": "a\n"})
	same(t, h.Session("").Sh("ls"), "")
	s.Refused("invalid", "batch", "batch", O{"calls": []O{{"tool": "batch"}}})
	large := run("head -c 512K /dev/zero")
	expect(t, s.Call("batch", O{"calls": []O{large, large, large, large, large, large}}), O{"answers.3.result.success": true, "answers.4.error.code": "limit"})
}

func TestASkillIsAToolWhoseArgumentsStayText(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	skill := O{"name": "greet", "description": "Greets.", "cmd": `echo "hi $who"`, "params": O{"who": "a name"}}
	s.Call("skill_save", skill)
	s.Refused("conflict", "built-in", "skill_save", skill, O{"name": "exec"})
	s.Refused("invalid", "PATH", "skill_save", skill, O{"params": O{"PATH": "x"}})
	s.Refused("invalid", "who is missing", "greet")
	inNew(h, nil).Refused("unknown_tool", "greet", "greet")
	h.Stop()
	h.Start()
	s = h.Session("")
	has(t, column(s.Call("tools").List("tools"), "name"), "greet")
	expect(t, s.Call("greet", O{"who": `"; $(id)`}), O{"stdout": "hi \"; $(id)\n"})
	expect(t, s.Call("skill_list"), O{"skills.0": skill})
	expect(t, s.Call("greet", O{"who": xs(1000), "max_bytes": 100}), O{"cut.stdout": O{"from": 20, "to": 924}})
	s.Call("skill_save", skill, O{"cmd": "echo $clean", "params": O{"clean": "a parameter with an option's name"}})
	expect(t, s.Call("greet", O{"clean": "all"}), O{"stdout": "all\n"})

	w := must(h.Core.Workspace("default"))
	must(0, w.Skills.Save(wire.Skill{Name: "grep", Cmd: "echo older than the built-in"}))
	s.Write(`{"id": "skill", "tool": "grep"}`)
	expect(t, s.Result("skill"), O{"stdout": Part("older")})
	s.Call("skill_delete", O{"name": "grep"})
	s.Refused("not_found", "grep", "skill_delete", O{"name": "grep"})
}

func TestAScriptIsNeverAnOptionOfBash(t *testing.T) {
	t.Parallel()
	expect(t, connect(t).Exec("-x"), O{"exit_code": 127})
}
