package server_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

// dialect is what the conformance suite says to a language.
type dialect struct {
	needs                                                   []string
	set, show, warn, fail, broken, spin, doze, child, crash string
}

var python = dialect{
	set: "total = 41", show: "print(total + 1)", warn: "import sys; print('warn', file=sys.stderr)", fail: "a = 1\nb = 0\nc = a / b\nprint('never')",
	broken: "def f(:", spin: "print('go', flush=True)\nwhile True: pass", doze: "import time\nprint('go', flush=True)\ntime.sleep(600)\nprint('never')",
	child: "import subprocess; print(subprocess.getoutput('echo child'))", crash: "import os; os._exit(9)",
}

func dialects() map[string]dialect {
	jupyter := python
	jupyter.needs = []string{"/usr/bin/python3", "-c", "import ipykernel, jupyter_client"}
	return map[string]dialect{
		"python": python, "python3": jupyter,
		"javascript": {
			needs: []string{"node", "--version"}, set: "const total = 41", show: "console.log(total + 1)", warn: "console.error('warn')",
			fail: "let a = 1\nlet b = null\nlet c = b.x\nconsole.log('never')", broken: "let = (", spin: "await 0; console.log('go'); while (true) {}",
			doze:  "console.log('go'); await new Promise(r => setTimeout(r, 600000)); console.log('never')",
			child: "require('child_process').execSync('echo child', {stdio: 'inherit'})", crash: "process.exit(9)",
		},
		"bash": {
			set: "total=41", show: "echo $((total + 1))", warn: "echo warn >&2", fail: "set -e\nb=0\nfalse\necho never", broken: "echo 'unclosed",
			spin: "f() { while :; do :; done; }; echo go; f; echo never", doze: "echo go; while :; do sleep 0.1; done; echo never", child: "sh -c 'echo child'", crash: "builtin exit 9",
		},
	}
}

// jupyterHub starts a hub whose sandboxes have the loopback that Jupyter kernels need.
func jupyterHub(t *testing.T) *hubtest.Hub {
	if bwrapWorks() {
		return hubtest.Start(t)
	}
	return hubtest.Start(t, withHostNetwork)
}

func TestEveryLanguageConforms(t *testing.T) {
	t.Parallel()
	h := jupyterHub(t)
	for language, d := range dialects() {
		t.Run(language, func(t *testing.T) {
			if d.needs != nil {
				hubtest.Need(t, d.needs...)
			}
			s, in, named := hubtest.Dial(t, h.URL, ""), O{"language": language}, O{"kernel": language}
			intact := func() {
				t.Helper()
				expect(t, s.Cell(d.show, in), O{"status": "ok", "stdout": "42\n", "restarted": nil})
			}
			expect(t, s.Cell(d.set, in), O{"status": "ok", "count": 1, "stdout": "", "value": nil, "outputs": []O{}})
			intact()
			expect(t, s.Cell(d.warn, in), O{"stderr": "warn\n", "count": 3})
			expect(t, s.Cell(d.child, in), O{"stdout": "child\n"})
			expect(t, s.Cell(d.fail, in), O{"status": "error", "stdout": "", "error.line": 3, "error.context": Part("> 3 | ")})
			expect(t, s.Cell(d.broken, in), O{"status": "error"})
			for _, code := range []string{d.spin, d.doze} {
				call := s.Send("kernel_run", in, O{"code": code, "stream": true})
				expect(t, s.Next(call), O{"data": Part("go")})
				s.Call("kernel_interrupt", named)
				events, answer := s.Finish(call)
				expect(t, answer, O{"result.status": "interrupted"})
				lacks(t, hubtest.Stream(events, "stdout"), "never")
				expect(t, s.Cell(code, in, O{"timeout_ms": 300}), O{"status": "timeout"})
				intact()
			}
			for range 5 {
				call := s.Send("kernel_run", in, O{"code": d.spin})
				s.Cancel(call)
				expect(t, s.Failure(call), O{"code": "cancelled"})
			}
			s.Call("kernel_interrupt", named)
			intact()
			stem := map[string]string{"bash": "$"}[language] + "tota"
			expect(t, s.Call("kernel_complete", named, O{"code": stem}), O{"matches.0": "total", "start": len(stem) - 4, "end": len(stem)})
			expect(t, s.Call("kernel_inspect", named, O{"code": "total"}), O{"text": Part("41")})
			if language != "python3" {
				has(t, column(s.Call("kernel_variables", named).List("variables"), "name"), "total")
			}
			has(t, fmt.Sprint(s.Call("kernel_list")["languages"]), language)
			expect(t, s.Cell(d.crash, in), O{"status": "died", "exit_code": 9})
			expect(t, s.Cell(d.set, in), O{"status": "ok", "restarted": true, "count": 1})
			s.Call("kernel_restart", named)
			lacks(t, s.Cell(d.show, in).Text("stdout"), "42")
			s.Call("kernel_stop", named)
			lacks(t, column(s.Call("kernel_list").List("kernels"), "name")+" ", language+" ")
		})
	}
}

func TestCellsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Send("kernel_run", O{"code": "seen = []"})
	for n := range 100 {
		s.Send("kernel_run", O{"code": fmt.Sprintf("seen.append(%d)", n)})
	}
	expect(t, s.Cell("seen == list(range(100))"), O{"value": "True"})
}

func TestACellThatIgnoresItsTimeoutCostsTheKernel(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)")
	expect(t, s.Cell("while True: pass", O{"timeout_ms": 50}), O{"status": "timeout"})
	expect(t, s.Cell("1 + 1"), O{"value": "2", "restarted": true})
}

func TestAKernelThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh(`mkdir -p .venv/bin; printf '#!/bin/sh\necho its own words >&2; exit 3' >.venv/bin/python; chmod +x .venv/bin/python`)
	s.Refused("kernel_not_ready", "its own words", "kernel_run", O{"code": "1"})
	expect(t, s.Call("execute", O{"content": "1", "stateful": true}), O{"text": Part("[SYSTEM ERROR: Kernel did not become ready within 10s]")})
	s.Sh(`printf '#!/bin/sh\nexec ` + sleeper("7301") + `' >.venv/bin/python`)
	s.Refused("kernel_not_ready", "10s", "kernel_run", O{"code": "1"})
	same(t, sleepers("7301"), 0)
	expect(t, s.Call("kernel_list"), O{"kernels": []O{}})
	s.Refused("invalid", "bash", "kernel_run", O{"code": "1", "language": "cobol"})
}

func TestAKernelThatSendsNonsenseIsReplaced(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for _, nonsense := range []string{`b'junk\n'`, `b'x' * (6 << 20)`, `b'{"type": 5}\n'`} {
		expect(t, s.Cell("import os, time\nos.write(200, "+nonsense+")\ntime.sleep(600)"), O{"status": "died"})
	}
	expect(t, s.Cell("1"), O{"value": "1", "restarted": true})
}

func TestNamedKernelsUpToTheLimit(t *testing.T) {
	t.Parallel()
	s := connect(t)
	bash := func(n int) O {
		return O{"code": sleeper("7302") + " &", "language": "bash", "kernel": fmt.Sprint("k", n)}
	}
	var calls []int
	for n := range 16 {
		calls = append(calls, s.Send("kernel_run", bash(n)))
	}
	for _, call := range calls {
		s.Result(call)
	}
	s.Refused("limit", "16", "kernel_run", bash(16))
	s.Refused("conflict", "runs bash", "kernel_run", bash(0), O{"language": "python"})
	s.Refused("invalid", "python", "kernel_run", bash(0), O{"atomic": true})
	s.Refused("not_found", "k16", "kernel_interrupt", O{"kernel": "k16"})
	call := s.Send("kernel_run", O{"kernel": "k0", "code": "echo up; sleep 600", "stream": true})
	s.Next(call)
	expect(t, s.Call("kernel_list"), O{"kernels.0": O{"name": "k0", "language": "bash", "state": "busy", "count": 1}, "kernels.1.state": "idle"})
	s.Call("kernel_stop", O{"kernel": "k0"})
	expect(t, s.Result(call), O{"status": "died"})
	awaitSleepers(t, "7302", 15)
	s.Call("kernel_run", bash(16))
}

// converse runs cells in order: each is its code, then what to expect.
func converse(t *testing.T, s *hubtest.Session, options O, script ...any) {
	t.Helper()
	for i := 0; i < len(script); i += 2 {
		want := O{"status": "ok"}
		maps.Copy(want, script[i+1].(O))
		expect(t, s.Cell(script[i].(string), options), want)
	}
}

func TestJavaScript(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "node", "--version")
	s := connect(t)
	s.Sh(`echo 'export default 5; export const six = 6' >m.mjs; mkdir -p node_modules/dep; echo 'exports.v = 7' >node_modules/dep/index.js`)
	converse(t, s, O{"language": "javascript"},
		"const n = await Promise.resolve(20); class A {}", O{},
		"const n = 21; class A {}; n * 2", O{"value": "42"},
		"[(await import('./m.mjs')).default, require('dep').v, 'import(x)', {import() {}}]", O{"value": "[ 5, 7, 'import(x)', { import: [Function: import] } ]"},
		"import five, {six as seis} from './m.mjs'\nimport * as path from 'node:path'\npath.sep + five + seis", O{"value": "'/56'"},
		"setTimeout(() => { throw new Error('late') }); Promise.reject(1); await new Promise(r => setTimeout(r, 20))", O{"stderr": Part("late")},
		"import fs from 'fs'; import {\n  EOL, // a line's end\n} from 'os'\nEOL.length + typeof fs", O{"value": "'1object'"},
		"fs.writeFileSync('d.json', '[8]')", O{},
		"import d from './d.json' with {type: 'json'}; d", O{"value": "[ 8 ]"},
		"let n", O{"status": "error", "error.message": Part("same keyword")},
		"throw 5", O{"status": "error", "error.message": "5"},
		"new Promise(r => setTimeout(r, 20, 5)).then(v => { console.log('then'); return v })", O{"stdout": "then\n", "value": "5"},
		"(async () => { await 0; throw new RangeError('no') })()", O{"status": "error", "error.name": "RangeError"},
		"const pending = new Promise(() => {})", O{"status": "ok"},
		"10n ** 20n", O{"value": "100000000000000000000n"},
		"display({'text/html': '<b>'}); console.log('x'.repeat(300000))", O{"outputs.0.data.text/html": "<b>", "stdout": strings.Repeat("x", 300_000) + "\n"},
	)
}

func TestBash(t *testing.T) {
	t.Parallel()
	converse(t, connect(t), O{"language": "bash"},
		"mkdir sub; cd sub; declare -A m=([k]=é); greet() { echo hi $1; }; alias g=greet", O{"exit_code": 0},
		"g ${m[k]}; basename $PWD; cat", O{"stdout": "hi é\nsub\n"},
		"(exit 3)", O{"status": "error", "exit_code": 3},
		"f() { exit 4; echo no; }; f; echo no", O{"status": "error", "exit_code": 4, "stdout": ""},
		"exit -1", O{"status": "error", "exit_code": 255},
		"break; continue 5; echo on", O{"stdout": "on\n"},
		"echo $((1 / 0))", O{"status": "error"},
		"true\nfi\ntrue", O{"status": "error", "error.line": 2, "error.traceback": Part("unexpected token")},
		"exit 2", O{"status": "error", "error.line": nil},
		"set -eu; f() { false; echo no; }; false || echo handled", O{"stdout": "handled\n"},
		"f; echo no", O{"status": "error", "exit_code": 1, "stdout": ""},
		"false && true", O{"status": "error", "exit_code": 1},
		"[[ $- == *e* ]]; set +eu; exec 3>log; echo x >&3", O{},
		"set -x; echo y >&3; set +x; cat log", O{"stdout": "x\ny\n"},
		"", O{"restarted": nil, "stderr": ""},
	)
}

func TestAnErrorOfExpansionCostsBashNoState(t *testing.T) {
	t.Parallel()
	failed := func(words string) O { return O{"status": "error", "exit_code": 1, "stdout": "", "stderr": Part(words)} }
	converse(t, connect(t), O{"language": "bash"},
		"set -euo pipefail; kept=1; declare -A m=([k]=v); mkdir sub; cd sub; sleep 600 & child=$!; echo $missing; echo no", failed("missing: unbound variable"),
		"f() { local kept=2 other=3; { echo ${nope?why}; } >out 2>err; }; f", O{"status": "error"},
		"kill $child; echo $kept ${other-none} ${m[k]} ${PWD##*/}; grep -o why err; [[ -o errexit && -o nounset ]]", O{"status": "ok", "stdout": "1 none v sub\nwhy\n", "restarted": nil},
		"while read line; do echo ${a b}; done <<<line", failed("bad substitution"),
		"set -o posix; readonly r=1; r=2", failed("readonly variable"),
		"set +o posix; trap - EXIT", O{"status": "ok"},
		"trap 'echo bye' EXIT; echo $missing", O{"status": "error", "stdout": "bye\n"},
		`echo 'trap "echo \$?; exit 0" exit; echo $DEBUG' >s.sh; source s.sh`, O{"status": "error", "stdout": "1\n"},
		`g() { trap 'echo left; trap - RETURN' RETURN; trap : USR1; echo in; }; g; eval "$(trap -p EXIT)"`, O{"stdout": "in\nleft\n", "stderr": ""},
		"echo $kept $r; type -t f", O{"stdout": "1 1\nfunction\n", "restarted": nil},
	)
}

func TestAnInterruptInAJupyterKernelsOwnCodeKeepsItsState(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, dialects()["python3"].needs...)
	s, in := hubtest.Dial(t, jupyterHub(t).URL, ""), O{"language": "python3"}
	// ipykernel reads the payload after the cell has run, and before it replies.
	call := s.Send("kernel_run", in, O{"stream": true, "timeout_ms": 20_000, "code": `import time
payloads = get_ipython().payload_manager
def stall():
    del payloads.read_payload
    print('stalled', flush=True)
    while True: time.sleep(0.01)
payloads.read_payload = stall`})
	expect(t, s.Next(call), O{"data": Part("stalled")})
	s.Call("kernel_interrupt", O{"kernel": "python3"})
	expect(t, s.Result(call), O{"status": "interrupted"})
	expect(t, s.Cell("stall.__name__", in), O{"value": "'stall'"})
}

func TestAnInterruptBeforeAnIPythonCellRunsLeavesLaterOutputClean(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, dialects()["python3"].needs...)
	s, in := hubtest.Dial(t, jupyterHub(t).URL, ""), O{"language": "python3"}
	// IPython logs a cell after it has put the cell in its history, and before it advances the count.
	s.Cell(`import time
shell = get_ipython()
def stall(*_):
    del shell.logger.log
    print('stalled', flush=True)
    while True: time.sleep(0.01)
shell.logger.log = stall`, in)
	call := s.Send("kernel_run", in, O{"stream": true, "code": "1"})
	expect(t, s.Next(call), O{"data": Part("stalled")})
	s.Call("kernel_interrupt", O{"kernel": "python3"})
	expect(t, s.Result(call), O{"status": "interrupted"})
	expect(t, s.Cell(`history = shell.history_manager
while history.save_thread and history.db_input_cache: time.sleep(0.01)
print('clean')`, in), O{"stdout": "clean\n"})
	has(t, s.Cell("%history", in).Text("stdout"), "def stall")
}

func TestR(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "Rscript", "-e", "library(IRkernel)")
	hubtest.Need(t, dialects()["python3"].needs...)
	s, in := hubtest.Dial(t, jupyterHub(t).URL, ""), O{"language": "ir"}
	converse(t, s, in,
		"x <- c(1, 2, 3); cat('é\\n')", O{"stdout": "é\n"},
		"stop('boom')", O{"status": "error", "error.message": Part("boom")},
		"sum(x)", O{"outputs.0.data.text/plain": "[1] 6"},
		"plot(x)", O{"outputs.0.data.image/png": Part("iVBOR")},
		"cat(nchar(readline('name? ')))", O{"stdout": "0", "stderr": Part("allow_input")},
	)
	expect(t, s.Call("kernel_inspect", O{"kernel": "ir", "code": "sum"}), O{"text": Part("Sum of Vector Elements")})
}

func TestExitLeavesAPythonKernelWhole(t *testing.T) {
	t.Parallel()
	converse(t, connect(t), O{}, "exit()", O{"status": "ok"}, "quit(3)", O{"status": "error", "exit_code": 3}, "import sys; sys.stdin.closed", O{"value": "False"})
}

func TestAnInterruptReachesACellWhoseKernelIsStarting(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir -p .venv/bin; cat >.venv/bin/python; chmod +x .venv/bin/python", O{"stdin": "#!/bin/sh\n" + gate + `exec python3 "$@"`})
	cell := s.Send("kernel_run", O{"code": "import time; time.sleep(600)"})
	eventually(t, "the kernel is starting", func() bool { return s.Call("kernel_list").Text("kernels.0.state") == "starting" })
	s.Call("kernel_interrupt")
	s.Sh("touch go")
	expect(t, s.Result(cell), O{"status": "interrupted"})
}

func TestACellWaitsForTheForkThatMakesItsKernel(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Send("kernel_run", O{"code": "x = 5"})
	s.Send("kernel_fork", O{"to": "copy"})
	expect(t, s.Cell("x", O{"kernel": "copy"}), O{"value": "5"})
}

func TestEachDeathOfAKernelIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	s := connect(t)
	feed := s.Send("events")
	announced := func(states ...string) {
		t.Helper()
		for _, state := range states {
			event := s.Next(feed)
			for event["kind"] != "kernel" {
				event = s.Next(feed)
			}
			expect(t, event, O{"state": state, "kernel": "python"})
		}
	}
	expect(t, s.Cell("1 / 0", atomically), O{"rolled_back": true}) // its process changes, which is no death
	s.Sh("kill -9 " + s.Cell("import os; os.getpid()").Text("value"))
	announced("started", "died")
	expect(t, s.Call("kernel_list"), O{"kernels.0.state": "dead"})
	expect(t, s.Cell("import os; os._exit(1)"), O{"status": "died", "restarted": true})
	s.Cell("")
	s.Call("kernel_restart")
	s.Call("workspace_stop")
	s.Cell("")
	announced("started", "died", "started", "stopped", "started", "started")
}

func TestACellMayBeIndentedAsAWhole(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Cell("\n# a note\n    def f():\n        return 42\n\n    f()\n  "), O{"value": "42"})
	expect(t, s.Cell("\n    x = 0\n    1 / x"), O{"error.line": 3})
	expect(t, s.Cell("x = 1\n    y = 2"), O{"error.name": "IndentationError"})
}

func TestACellsVariablesReplaceOthersForThatCell(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "node", "--version")
	s := connect(t)
	for language, code := range map[string]struct{ set, show string }{
		"python":     {"import os; os.environ['A'] = 'own'", "print(os.environ['A'], os.environ.get('B', 'unset'))"},
		"javascript": {"process.env.A = 'own'", "console.log(process.env.A, process.env.B ?? 'unset')"},
		"bash":       {"set -eu; export A=own", "sh -c 'echo $A ${B-unset}'"},
	} {
		s.Cell(code.set, O{"language": language})
		expect(t, s.Cell(code.show, O{"language": language, "env": O{"A": "it's", "B": "é"}}), O{"stdout": "it's é\n"})
		expect(t, s.Cell(code.show, O{"language": language}), O{"stdout": "own unset\n"})
	}
	expect(t, s.Cell("os._exit(1)", O{"atomic": true, "env": O{"B": "b"}}), O{"rolled_back": true})
	expect(t, s.Cell("'B' in os.environ", O{"env": O{"C": "c"}}), O{"value": "False"})
	s.Call("workspace_stop")
	expect(t, s.Cell("'C' in os.environ"), O{"value": "False", "restored": true})
	expect(t, s.Cell("os._exit(1)", O{"env": O{"B": "b"}}), O{"status": "died"})
}
