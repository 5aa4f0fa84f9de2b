package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

func xs(n int) string { return strings.Repeat("x", n) }

func TestEachSizeAtItsLimitAndOneAbove(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	skill := func(more O) O {
		all := O{"name": "mine", "description": "d", "cmd": ":"}
		maps.Copy(all, more)
		return all
	}
	for _, bound := range []struct {
		what        string
		limit       int
		code, words string
		tool        string
		arguments   func(n int) O
	}{
		{"an argument", 128<<10 - 1, "limit", "128 KiB", "exec", func(n int) O { return O{"cmd": []string{"true", xs(n)}} }},
		{"a variable", 128<<10 - 1, "limit", "128 KiB", "exec", func(n int) O { return O{"cmd": "true", "env": O{"A": xs(n - len("A="))}} }},
		{"a job's time", 600_000, "invalid", "detach", "exec", func(n int) O { return O{"cmd": "true", "timeout_ms": n} }},
		{"a workspace's name", 64, "invalid", "64", "workspace_create", func(n int) O { return O{"name": strings.Repeat("é", n)} }},
		{"a tree's name", 64, "invalid", "64", "tree_create", func(n int) O { return O{"name": xs(n)} }},
		{"a kernel's name", 64, "invalid", "64", "kernel_run", func(n int) O { return O{"kernel": xs(n), "language": "bash", "code": ":"} }},
		{"a token's name", 64, "invalid", "64", "token_create", func(n int) O { return O{"workspace": "default", "name": xs(n)} }},
		{"a skill's name", 64, "invalid", "64", "skill_save", func(n int) O { return skill(O{"name": xs(n)}) }},
		{"a skill's text", 64 << 10, "limit", "64 KiB", "skill_save", func(n int) O { return skill(O{"cmd": xs(n - len("d"))}) }},
		{"a skill's parameters", 50, "limit", "50", "skill_save", func(n int) O {
			params := O{}
			for i := range n {
				params[fmt.Sprint("p", i)] = ""
			}
			return skill(O{"params": params})
		}},
	} {
		t.Run(bound.what, func(t *testing.T) {
			s := hubtest.Dial(t, h.URL, "")
			s.Refused(bound.code, bound.words, bound.tool, bound.arguments(bound.limit+1))
			if result := s.Call(bound.tool, bound.arguments(bound.limit)); result["success"] == false {
				t.Errorf("at the limit: %.300v", fmt.Sprint(result))
			}
		})
	}
}

func TestAScriptRunsOnBothSidesOfTheLimitOnAnArgument(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for _, size := range []int{128<<10 - 1, 128 << 10} {
		const start = "echo $0 #"
		same(t, s.Sh(start+xs(size-len(start))), "bash\n")
	}
}

func TestTheLimitsOnAnIDAndABody(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Write(`{"id": "` + xs(1022) + `", "tool": "process_list"}`)
	s.Result(xs(1022))
	s.Write(`{"id": "` + xs(1023) + `", "tool": "process_list"}`)
	expect(t, s.Failure(nil), O{"code": "invalid", "message": Part("1024")})
	for size, status := range map[int]int{wire.MaxMessage: http.StatusOK, wire.MaxMessage + 1: http.StatusRequestEntityTooLarge} {
		same(t, h.HTTP(http.MethodPost, "/v1/tools/process_list", strings.NewReader("{}"+strings.Repeat(" ", size-2))).Status, status)
	}
}

func TestOpenCallsHold128MiBTogether(t *testing.T) {
	t.Parallel()
	s := connect(t)
	wait := fmt.Sprintf(`{"id": %q, "timeout_ms": 600000`, s.Detach("sleep 600")["id"])
	send := func(id, size int) {
		s.Write(fmt.Sprintf(`{"id": %d, "tool": "process_wait", "arguments": %s%s}}`, id, wait, strings.Repeat(" ", size-len(wait)-1)))
	}
	for id := range 8 {
		send(100+id, 16<<20-100)
	}
	send(108, 801)
	expect(t, s.Failure(108), O{"code": "limit", "message": Part("128 MiB")})
	send(109, 800)
	s.Cancel(109)
	expect(t, s.Failure(109), O{"code": "cancelled"})
}

func TestAtMost64Trees(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for i := range 63 {
		s.Call("tree_create", O{"name": fmt.Sprint("t", i)})
	}
	s.Refused("limit", "tree_delete", "tree_create", O{"name": "more"})
	s.Call("tree_delete", O{"name": "t0"})
	s.Call("tree_create", O{"name": "more"})
}

func TestAtMost100Skills(t *testing.T) {
	t.Parallel()
	s := connect(t)
	skill := func(i int) O { return O{"name": fmt.Sprint("s", i), "description": "d", "cmd": ":"} }
	for i := range 100 {
		s.Call("skill_save", skill(i))
	}
	s.Refused("limit", "skill_delete", "skill_save", skill(100))
	s.Call("skill_save", skill(0))
	s.Call("skill_delete", O{"name": "s0"})
	s.Call("skill_save", skill(100))
}

func TestAtMost10000TokensHoweverManyAskAtOnce(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	w := must(h.Core.Workspace("default"))
	var makers sync.WaitGroup
	for range 8 {
		makers.Go(func() {
			for range 10_000/8 + 1 {
				_, _ = h.Core.Tokens.Create(w.ID, wire.TokenCreate{}) // the last few are refused
			}
		})
	}
	makers.Wait()
	same(t, len(h.Core.Tokens.List()), 10_000)
	s.Refused("limit", "token_revoke", "token_create", O{"workspace": "default"})
	s.Call("token_revoke", O{"id": h.Core.Tokens.List()[0].ID})
	s.Call("token_create", O{"workspace": "default"})
}

func TestAListHasAtMost1000Hosts(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Bwrap))
	var hosts []string
	for i := range 1001 {
		hosts = append(hosts, fmt.Sprintf("h%d.example", i))
	}
	s.Refused("invalid", "1000", "workspace_update", O{"network": hosts})
	expect(t, s.Call("workspace_update", O{"network": hosts[1:]}), O{"network.999": "h1000.example"})
}

func TestTheLast1000JobsAreKnown(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for range 1001 {
		s.Call("kernel_run", O{"code": "0"})
	}
	s.Refused("not_found", "c1", "process_output", O{"id": "c1"})
	s.Call("process_output", O{"id": "c2"})
}

func TestTheLimitsOfReadingAndEditing(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("yes 1234567 | head -c 2M >whole; cat whole >longer; echo >>longer")
	expect(t, s.Call("read", O{"paths": []string{"whole", "longer"}}), O{"files.0.truncated": false, "files.1.truncated": true})

	s.Sh("echo one >a; echo two >b; truncate -s 64M a b; echo >>b")
	both := edits(edit("a", "one", "ONE"), edit("b", "two", "TWO"))
	s.Refused("limit", "128 MiB", "edit", both)
	s.Sh("truncate -s 64M b")
	s.Refused("limit", "128 MiB", "edit", edits(edit("a", "one", "ONE"), edit("b", "two", "more")))
	s.Call("edit", both)
	same(t, s.Sh("head -qn1 a b"), "ONE\nTWO\n")
}

func TestTheLimitsOfWholeOutputAndOfParsing(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Exec("yes | head -c 512K"), O{"truncated": nil})
	expect(t, s.Exec("yes | head -c 512K; echo"), O{"truncated": true})
	const padded = `printf 1; head -c %d /dev/zero | tr '\0' ' '`
	expect(t, s.Exec(fmt.Sprintf(padded, 4<<20-1), O{"parse": "json"}), O{"parsed": 1})
	expect(t, s.Exec(fmt.Sprintf(padded, 4<<20), O{"parse": "json"}), O{"parse_error": Part("4194304")})
}

func TestManySmallFindsAreCutAt4MiB(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("yes | head -n 1000000 >y; mkdir d; cd d; seq 50000 | xargs touch")
	for tool, found := range map[string]string{"grep": "matches", "list": "entries"} {
		arguments := O{"limit": 1_000_000}
		if tool == "grep" {
			arguments["pattern"] = "y"
		}
		result := s.Call(tool, arguments)
		expect(t, result, O{"truncated": true})
		if size := len(must(json.Marshal(result[found]))); size > 4<<20 || size < 2<<20 {
			t.Errorf("%s gave %d bytes", tool, size)
		}
	}
}

func TestAHistoryTooLongForAMessageComesInPages(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for range 3000 {
		s.Failure(s.Send("process_kill", O{"id": strings.Repeat("\x01", 1000)}))
	}
	first := s.Call("history", O{"limit": 10_000, "tool": "process_kill"})
	expect(t, first, O{"truncated": true})
	calls := first.List("calls")
	rest := s.Call("history", O{"limit": 10_000, "tool": "process_kill", "before": calls[len(calls)-1]["started_at"]})
	same(t, len(calls)+len(rest.List("calls")), 3000)
}

func TestTheLimitsOfRichOutput(t *testing.T) {
	t.Parallel()
	const show = "for n in (%d,) * %d: display({'text/html': 'x' * n}, raw=True)"
	const largest = 4<<20 - len(`"text/html":""`)
	const half = 3<<20 - 520 - len(`text/html""`) // an output of one form counts 520 bytes more than it holds
	converse(t, connect(t), nil,
		fmt.Sprintf(show, largest, 1), O{"stderr": "", "outputs.0.data.text/html": xs(largest)},
		fmt.Sprintf(show, largest+1, 1), O{"stderr": Part("above 4 MiB"), "outputs.0.data.text/html": nil},
		fmt.Sprintf(show, half, 2), O{"outputs_dropped": nil},
		fmt.Sprintf(show, half+1, 2), O{"outputs_dropped": 1},
	)
}

func TestVariablesAndCompletionsSayWhenTheyAreCut(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for language, define := range map[string]string{
		"python":     "globals().update({f'v{i}': i for i in range(%d)})",
		"javascript": "for (let i = 0; i < %d; i++) globalThis['v' + i] = i",
	} {
		for count, cut := range map[int]any{2000: nil, 2001: true} {
			kernel := O{"kernel": fmt.Sprint(language, count)}
			s.Cell(fmt.Sprintf(define, count), kernel, O{"language": language})
			expect(t, s.Call("kernel_variables", kernel), O{"truncated": cut, "variables.1999.name": Part("v"), "variables.2000": nil})
		}
		expect(t, s.Call("kernel_complete", O{"kernel": language + "2001", "code": "v"}), O{"truncated": true})
	}
	s.Cell("for i in {1..501}; do declare v$i=; done", O{"language": "bash"})
	expect(t, s.Call("kernel_complete", O{"kernel": "bash", "code": "$v"}), O{"truncated": true, "matches.500": nil})
}
