package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sandhub/session/wire"
)

func TestDeepScriptsAreRefusedAndLongOnesRun(t *testing.T) {
	t.Parallel()
	free, guarded := connect(t), connect(t, withPolicy("deny: [rm]"))
	for _, n := range []int{100_000, 1_000_000} {
		for _, script := range []string{strings.Repeat("if ", n), strings.Repeat("echo $(", n/10) + strings.Repeat(")", n/10)} {
			free.Refused("limit", "nests", "execute", O{"command": script})
			free.Refused("limit", "nests", "execute", file("a.sh", script))
			free.Refused("limit", "nests", "kernel_check", O{"code": script, "language": "bash"})
			guarded.Refused("limit", "nests", "exec", O{"cmd": script})
			guarded.Refused("limit", "nests", "kernel_run", O{"code": script, "language": "bash"})
		}
	}
	long := "cd /sandbox && wc -c <<E\n" + xs(1<<20-1) + "\nE"
	expect(t, free.Call("execute", O{"command": long}), shaped(0, "1048576\n"))
	guarded.Refused("limit", "256 KiB", "execute", O{"command": long})
}

func TestYAMLOfAnyShapeIsParsedInTheSandbox(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		s := connect(t, options)
		yaml := O{"parse": "yaml", "quiet": true}
		for _, n := range []int{5_000, 50_000} {
			expect(t, s.Exec(fmt.Sprintf("yes 'a: 1' | head -n %d", n), yaml), O{"parse_error": Part(`line 2: the key "a"`)})
			same(t, s.Exec(fmt.Sprintf("seq -f 'k%%.0f: 1' %d", n), yaml).Int(fmt.Sprint("parsed.k", n)), 1)
			expect(t, s.Exec(fmt.Sprintf("yes [ | head -n %d", n), yaml), O{"parse_error": Part("line")})
		}
		s.Call("workspace_update", O{"limits": O{"memory_mb": 128}})
		expect(t, s.Exec(`printf [; yes a, | head -n 2000000 | tr -d '\n'; echo ]`, yaml), O{"exit_code": 0, "parse_error": Part("memory_mb")})
	})
}

func TestJSONPastTheLimitsIsRefusedOnEveryRoute(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	many := func(n int) string { return "[" + strings.Repeat("0,", n) + "0]" }
	for value, words := range map[string]string{
		nested(wire.MaxDepth): "nests", nested(1_000_000): "nests", many(wire.MaxValues): "values", many(10 * wire.MaxValues): "values",
	} {
		arguments := `{"cmd": ` + value + `}`
		s.Write(`{"id": "big", "tool": "exec", "arguments": ` + arguments + `}`)
		expect(t, s.Failure("big"), O{"code": "limit", "message": Part(words)})
		for _, route := range []string{"/v1/tools/exec", "/mcp"} {
			has(t, h.HTTP(http.MethodPost, route, strings.NewReader(arguments)).Body, words)
		}
	}
	expect(t, s.Exec("cat", O{"stdin": nested(wire.MaxDepth + 1), "parse": "json"}), O{"parse_error": Part("nests")})
	expect(t, s.Exec("cat", O{"stdin": nested(wire.MaxDepth), "parse": "json"}), O{"parse_error": nil})
}

func TestSlowPatternsEndAtTheirTimeLimitOrACancel(t *testing.T) {
	t.Parallel()
	s := connect(t)
	const slow = `(a?){1000}(a?){1000}(a?){1000}[bc]{2}`
	process := s.Detach(`head -c 30M /dev/zero | tr '\0' a | tee long; printf 'b\n' >>long; touch written; sleep 600`)
	s.Sh("until [ -e written ]; do sleep 0.01; done")
	expect(t, s.Call("process_wait", process, O{"pattern": slow, "timeout_ms": 100}), O{"reason": "timeout"})
	search := s.Send("grep", O{"pattern": slow})
	s.Call("list")
	s.Cancel(search)
	expect(t, s.Failure(search), O{"code": "cancelled"})
	for _, pattern := range []string{xs(17 << 10), strings.Repeat("a{1000}", 30)} {
		s.Refused("limit", "pattern", "process_wait", process, O{"pattern": pattern})
		s.Refused("limit", "pattern", "grep", O{"pattern": pattern})
	}
	s.Sh("touch " + strings.Repeat("a", 200))
	expect(t, s.Call("list", O{"glob": strings.Repeat("{a,a}", 199) + "[b]"}), O{"entries": []O{}})
}

func TestAStopDoesNotWaitForATerminalsEmulator(t *testing.T) {
	t.Parallel()
	s := connect(t)
	process := s.Detach(`yes $'\ec' | head -c 3M; echo done; sleep 600`, O{"pty": true, "cols": 500, "rows": 200})
	s.Call("process_wait", process, patiently, O{"pattern": "done"})
	screen := s.Send("process_screen", process)
	s.Call("process_list")
	s.Cancel(screen)
	expect(t, s.Failure(screen), O{"code": "cancelled"})
	s.Call("workspace_stop")
}
