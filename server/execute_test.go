package server_test

import (
	"fmt"
	"strings"
	"testing"

	"sandhub/server"
	"sandhub/server/hubtest"
	"sandhub/session/guard"
)

func shaped(code int, output string) O {
	return O{"exit_code": code, "blocked": nil, "text": fmt.Sprintf("--- EXECUTION RESULT ---\nEXIT CODE: %d\nSTDOUT/STDERR:\n%s", code, output)}
}

func file(name, content string) O { return O{"filename": name, "content": content} }

func TestExecuteHasThreeModes(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Call("execute", O{"command": "cd /sandbox && echo a; echo b >&2; exit 2"}), shaped(2, "a\nb\n"))
	expect(t, s.Call("execute", file("-a.py", "```python\nimport sys; print(sys.argv[1])\n```"), O{"args": []string{"x y"}}), shaped(0, "x y\n"))
	expect(t, s.Call("execute", file("sub/a.sh", `echo "$1"`), O{"args": []string{"$(x)"}}), shaped(0, "$(x)\n"))
	before := s.Sh("stat -c '%i %y' sub/a.sh")
	expect(t, s.Call("execute", file("sub/a.sh", `echo "$1"`)), O{"unchanged": true})
	expect(t, s.Call("execute", O{"filename": "sub/a.sh"}), shaped(0, "\n"))
	same(t, s.Sh("stat -c '%i %y' sub/a.sh"), before)
	expect(t, s.Call("execute", file("e.py", "a = 1\nneighbour = 0\nprint(a / 0)\n")), O{"exit_code": 1, "text": Part("2 | neighbour = 0")})

	s.Sh(`printf 'inner = 1\n1 / 0\n' >lib.py; printf 'outer = 1\nimport lib\n' >main.py`)
	for _, arguments := range []O{{"filename": "main.py", "stream": true}, {"command": "cd sub && python3 ../main.py"}} {
		text := s.Call("execute", arguments).Text("text")
		has(t, text, "--- lib.py, around line 2 ---\n  1 | inner = 1")
		has(t, text, "1 | outer = 1")
	}

	stateful := func(code string) O { return s.Call("execute", O{"content": code, "stateful": true}) }
	stateful("n = 41")
	expect(t, stateful("print(n); n + 1"), shaped(0, "41\n42\n"))
	expect(t, stateful("import sys; print('a'); print('b', file=sys.stderr); print('c')"), shaped(0, "a\nb\nc\n"))
	expect(t, s.Cell("print('apart', file=sys.stderr)"), O{"stderr": "apart\n"})
	s.Send("kernel_run", O{"code": "import time; time.sleep(0.1)"})
	s.Send("kernel_run", O{"code": "n = 2"})
	expect(t, stateful("n"), shaped(0, "2\n"))
	expect(t, s.Call("execute", file("kept.py", "m = 7\nprint(__file__)\n"), O{"stateful": true}), shaped(0, "kept.py\n"))
	expect(t, s.Call("execute", O{"filename": "kept.py", "stateful": true}), shaped(0, "kept.py\n"))
	expect(t, stateful("display({'image/png': 'AA=='}, raw=True); m"), O{"text": Part("plot")})
	expect(t, s.Call("execute", O{"command": "cd /sandbox/sub && ls"}), shaped(0, "a.sh\n"))
	expect(t, stateful("near = 1\n1 / 0"), O{"exit_code": 1, "text": Part("1 | near = 1")})
	expect(t, stateful("import ctypes; ctypes.string_at(0)"), O{"text": Part("[SYSTEM ERROR: Kernel Terminated Abruptly (exit code 139, SIGSEGV)]")})
	expect(t, stateful("!ls\nimport knowledge_base"), O{"blocked": "forbidden_module"})
	expect(t, stateful("<html></html>"), O{"blocked": "html"})
	events, _ := s.Finish(s.Send("execute", O{"command": "echo live", "stream": true}))
	same(t, hubtest.Stream(events, "stdout"), "live\n")
	s.Refused("invalid", "exactly one", "execute", O{"content": "1"})
	s.Refused("not_found", "nope.py", "execute", O{"filename": "nope.py"})
	s.Refused("outside_workspace", "", "execute", file("../x.py", "1"))
}

func TestExecuteRefusesInlineScripts(t *testing.T) {
	t.Parallel()
	s := connect(t)
	sized := func(n int) string { return "python3 -c 'print(\"" + strings.Repeat("é", n-9) + "\")'" }
	for _, command := range []string{`python3 -c 'print("a; b; import c")'`, "echo python3 -c 'import os'", "bash -c 'true && true'", `python3 -c "print($$)"`, sized(119), "cat <<E\npython -c 'import os'\nE"} {
		expect(t, s.Call("execute", O{"command": command}), O{"exit_code": 0})
	}
	for _, command := range []string{
		"python3 -c 'import os'", "touch made && bash -lc 'true; true'", sized(120), `echo $(A=1 timeout 5 /usr/bin/python3.11 -uc "a=1; b=\"$x\"")`,
		`sh -c "python -c 'import os'"`, `python -c $'a=1\nb=2'`, `python3 -c "import sys; print($N)"`, `python3 -c"f(${N:-1}); f($(date))"`,
		"bash -c '{ true; true; }'", "bash -c 'for n in 1; do true; true; done'",
	} {
		result := s.Call("execute", O{"command": command})
		expect(t, result, O{"blocked": "inline_script", "exit_code": 1, "text": Part("SYSTEM BLOCK:")})
		lacks(t, result.Text("text"), "HINT:")
	}
	for _, body := range []string{"from tide import tide; tide()", `x = 1; exec(open("acquired_skills/tide.py").read())`} {
		expect(t, s.Call("execute", O{"command": "python3 -c '" + body + "'"}), O{"text": Part("tide(...)")})
	}
	expect(t, s.Call("execute", O{"command": `bash -c "cd x; python3 -c 'from tide import tide'"`}), O{"text": Part("tide(...)")})
	same(t, s.Sh("ls"), "")
}

func TestExecuteGuardsFiles(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Call("skill_save", O{"name": "tide", "description": "", "cmd": "true"})
	for _, c := range [][4]string{
		{"b.rb", "puts 1", "extension", "write"}, {"b.py", "x = 1\ndef f(:\n", "syntax", "line 2"}, {"b.py", "return", "syntax", "line 1"},
		{"b.sh", "true\nif true; then", "syntax", "line 2"}, {"b.py", "def f():\n    from tide.x import y", "forbidden_module", "tide"},
		{"b.py", "<!DOCTYPE html>\n<p>", "html", "write"}, {"b.py", "/* theme */\nbody {\n  margin: 0;\n}", "html", "write"},
	} {
		expect(t, s.Call("execute", file(c[0], c[1])), O{"blocked": c[2], "exit_code": 1, "text": Part(c[3])})
	}
	for source, guard := range map[string]string{
		"h1,\nh2 {\n color: red\n}": "html", "a:not(.b) > [x=y] { color: red; }": "html", "@keyframes x {}": "html", "#main {\r\n --x: 1;\r\n}": "html",
		"# index.html\n<!DOCTYPE html>": "html", "{% extends \"b\" %}\n<html>": "html",
		"def f(:\n  return {a: 1}": "syntax", "x = {a: 1}}": "syntax", "for k in {a: 1}\n  k": "syntax", "print(x, {a: 1}": "syntax", "if x\n  y = {a: 1}": "syntax", "# a <b>\nx = (": "syntax", strings.Repeat("a:b(c), ", 500) + "!": "syntax",
	} {
		expect(t, s.Call("execute", file("b.py", source)), O{"blocked": guard})
	}
	same(t, s.Sh("ls; mkdir src lib knowledge_base; touch execute.py lib/{__init__,knowledge_base}.py src/postgres_admin.py knowledge_base/notes.md"), "")
	expect(t, s.Call("execute", file("b.py", "import knowledge_base")), O{"blocked": "forbidden_module"})
	expect(t, s.Call("execute", file("b.py", "import sys; sys.path.append('src'); import postgres_admin")), O{"exit_code": 0})
	expect(t, s.Call("execute", file("b.sh", "declare -A m; m[host:port]=1; echo ${m[@]}")), shaped(0, "1\n"))
	for _, source := range []string{"print('<html><body>x</body></html>')", "# import tide\nimport execute", "\uFEFFprint(1)\r\n", ""} {
		expect(t, s.Call("execute", file("c.py", source)), O{"exit_code": 0})
	}
	hubtest.Need(t, "node", "--version")
	expect(t, s.Call("execute", file("b.js", "import fs from 'fs'\nlet = (")), O{"blocked": "syntax", "text": Part("line 2")})
	expect(t, s.Call("execute", file("b.js", "#!/usr/bin/env node\nconst near = 1\nnull.x")), O{"blocked": nil, "text": Part("2 | const near")})
}

func withPolicy(text string) Options {
	return Options{Server: server.Config{Policy: must(guard.ReadPolicy(strings.NewReader(text)))}}
}

func TestAnAllowListCoversEveryWayToRun(t *testing.T) {
	t.Parallel()
	h, s := start(t, withPolicy("allow: [cat]\n"))
	same(t, s.Sh("cd . && echo touch | cat"), "touch\n")
	s.Call("skill_save", O{"name": "make", "description": "", "cmd": "touch x"})
	for _, call := range []struct {
		tool      string
		arguments O
	}{
		{"exec", O{"cmd": "touch x"}}, {"exec", O{"cmd": []string{"touch", "x"}}}, {"exec", O{"cmd": "touch x", "detach": true}},
		{"exec", O{"cmd": "cat", "pty": true}}, {"exec", O{"cmd": "cat", "env": O{"PATH": "."}}}, {"make", nil},
		{"kernel_run", O{"code": "1"}}, {"kernel_restart", nil}, {"kernel_variables", nil}, {"execute", O{"command": "touch x"}},
		{"execute", file("a.sh", "touch x")}, {"execute", file("a.py", "1")}, {"execute", O{"content": "1", "stateful": true}},
	} {
		s.Refused("refused", "policy", call.tool, call.arguments)
	}
	expect(t, s.Call("batch", O{"calls": []O{{"tool": "exec", "arguments": O{"cmd": "touch x"}}}}), O{"answers.0.error.code": "refused"})
	h.Session("mode=pty").ReadUntil("policy")
	expect(t, s.Call("list"), O{"entries": []O{}})
}

func TestADenyListLeavesTheRest(t *testing.T) {
	t.Parallel()
	s := connect(t, withPolicy("deny: [rm]\ndeny_paths: [.env]\nforbidden_modules: [ftplib]\n"))
	expect(t, s.Cell("1"), O{"value": "1"})
	s.Refused("refused", "rm", "kernel_run", O{"code": "rm x", "language": "bash"})
	s.Refused("refused", "ftplib", "kernel_run", O{"code": "import ftplib"})
	s.Refused("refused", "ftplib", "exec", O{"cmd": "python3 -c 'import ftplib'"})
	expect(t, s.Call("execute", file("a.py", "from ftplib import FTP")), O{"blocked": "forbidden_module"})
	s.Refused("refused", ".env", "exec", O{"cmd": "cat a/.env"})
	s.Refused("refused", ".env", "read", O{"paths": []string{"a", ".env"}})
}
