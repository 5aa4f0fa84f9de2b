package server_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image/png"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

var atomically = O{"atomic": true}

func TestPythonAsNotebookUsersKnowIt(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("for m in json ast socket traceback; do echo 'raise SystemExit(1)' >$m.py; done; echo 'v = 5' >mine.py; mkdir sub")
	converse(t, s, nil,
		"import mine\nmine.v", O{"value": "5"},
		"_ + 1;", O{"value": nil},
		"import ctypes, os\nprint('py')\nos.system('echo child')\n_ = ctypes.CDLL(None).printf(b'c')", O{"stdout": "py\nchild\nc"},
		"_ = ctypes.PyDLL(None).write(1, b'x' * 300000, 300000)", O{"stdout": strings.Repeat("x", 300_000)},
		"print('first', 'x' * 3_000_000, 'last')", O{"truncated": true, "id": Part("c")},
		"'y' * 10_000_000", O{"value": Part("bytes cut")},
		"import sys; sys.exit(2)", O{"status": "error", "error.name": "SystemExit", "exit_code": 2},
		"input('name? ')", O{"status": "error", "error.name": "EOFError"},
		"import asyncio\ntask = asyncio.ensure_future(asyncio.sleep(0, 5)) if await asyncio.sleep(0, 1) else 0", O{},
		"await task", O{"value": "5"},
		"asyncio.run(asyncio.sleep(0, 6))", O{"value": "6"},
		"def square(n): return n * n", O{},
		"who = 'me'\nif who:\n    !echo {who} $who \"it's\" ${NOPE-x} | awk '{print $0}'", O{"stdout": "me me it's x\n"},
		"s = '''\n!no\n'''\nlines = !seq 2\nlen(s), lines", O{"value": "(5, ['1', '2'])"},
		"%env A=b c\n%matplotlib inline\n%cd sub\n!echo $A\n%cd -", O{"stdout": Part("/sub\nb c\n")},
		"%time x = 3\n%time x + 1", O{"value": "4", "stdout": Part("Wall time")},
		"def timed(n):\n    %timeit -n1 n\n    r = %time n + x\n    return r\ntimed(5)", O{"value": "8"},
		"%%bash\necho $((1 + 1))", O{"stdout": "2\n"},
		"%nope", O{"status": "error", "error.name": "UsageError"},
		"class T:\n    def _repr_html_(self): return '<b>'\n    def _repr_png_(self): return b'\\xff', {'width': 1}\ndisplay(T(), 5, T)\nT()",
		O{"outputs.0.data.image/png": "/w==", "outputs.0.metadata": O{"image/png": O{"width": 1}}, "outputs.1.data": O{"text/plain": "5"}, "outputs.3.data.text/html": "<b>"},
		"display({'text/html': 'x' * (5 << 20), 'application/json': float('nan')}, raw=True)", O{"stderr": Part("above 4 MiB")},
		"for _ in range(9): display({'text/html': 'x' * (1 << 20)}, raw=True)", O{"outputs_dropped": 4},
		"class Bad(Exception):\n    def __str__(self): raise self\nraise Bad", O{"status": "error", "error.name": "Bad"},
		"import sys; sys.stdout.close(); sys.stdout = None; '\\ud800'", O{"value": `'\ud800'`},
		"if os.fork(): os.wait()", O{"restarted": nil},
	)
	s.Call("kernel_restart")
	converse(t, s, nil, "def square(n): return n * n", O{})
	converse(t, s, nil, "from multiprocessing import Pool\nwith Pool(2) as p: r = p.map(square, [1, 2, 3])\nr", O{"value": "[1, 4, 9]"})
}

func TestTracebacksShowOnlyTheUsersLines(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("def divide(a):\n    return a / 0")
	for _, code := range []string{"x = 1\ndivide(x)", "import asyncio; await asyncio.sleep(0)\ndivide(1)", "x = 1\n%time divide(x)"} {
		result := s.Cell(code)
		expect(t, result, O{"error.name": "ZeroDivisionError", "error.line": 2, "error.traceback": Part("return a / 0")})
		for _, ours := range []string{"sandhub_kernel", "base_events"} {
			lacks(t, result.Text("error.traceback"), ours)
		}
	}
	expect(t, s.Cell("x = 1\ndef f(:"), O{"error.name": "SyntaxError", "error.line": 2})
}

func TestStreamedCellsKeepOutputAndDisplaysInOrder(t *testing.T) {
	t.Parallel()
	s := connect(t)
	events, answer := s.Finish(s.Send("kernel_run", O{"code": "for i in range(50): print(i); display(i)", "stream": true}))
	same(t, column(events, "event"), strings.TrimSpace(strings.Repeat("output display ", 50)))
	expect(t, answer, O{"result.outputs": []O{}})

	call := s.Send("kernel_run", O{"code": "import getpass; input('name? ') + getpass.getpass()", "allow_input": true})
	for _, prompt := range []O{{"prompt": "name? ", "password": false}, {"password": true}} {
		expect(t, s.Next(call), prompt)
		s.Call("kernel_input", O{"text": "é"})
	}
	expect(t, s.Result(call), O{"value": "'éé'"})
	s.Refused("conflict", "allow_input", "kernel_input", O{"text": ""})

	s.Cell("import subprocess; child = subprocess.Popen(['bash', '-c', '" + gate + "echo between; touch done'])")
	s.Sh("touch go; until [ -e done ]; do sleep 0.01; done")
	expect(t, s.Cell("print('next')"), O{"stdout": "between\nnext\n"})
}

func TestAPackageInstalledWhileTheKernelRuns(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "python3", "-m", "pip", "--version")
	converse(t, connect(t), nil,
		"import later", O{"status": "error", "error.name": "ModuleNotFoundError"},
		`import zipfile
with zipfile.ZipFile("later-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("later.py", "v = 3")
    wheel.writestr("later-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: later\nVersion: 1\n")
    wheel.writestr("later-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("later-1.dist-info/RECORD", "")
%pip install --user -q --no-index later-1-py3-none-any.whl
import later; later.v`, O{"value": "3"})
}

func TestIntrospection(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import os\ndef triple(n):\n    'Three times n.'\nbig = list(range(100000))\n_hidden = 1")
	expect(t, s.Call("kernel_variables"), O{"variables.0.summary": Part("100000 items"), "variables.1": O{"name": "triple", "type": "function", "summary": "triple(n)"}, "variables.2": nil})
	expect(t, s.Call("kernel_complete", O{"code": "'🙂' + os.path.joi + 1", "cursor": 17}), O{"matches": []string{"join"}, "start": 14, "end": 17})
	expect(t, s.Call("kernel_inspect", O{"code": "triple(1, "}), O{"text": "triple(n)\n\nThree times n."})
	s.Cell("ages = {'ada': 36}; open('notes.txt', 'x').close()")
	for code, match := range map[string]string{
		"'a'.upper().spli": "split", "import colle": "collections", "from os import getcw": "getcwd", "ages['a": "ada", "open('not": "notes.txt",
	} {
		expect(t, s.Call("kernel_complete", O{"code": code}), O{"matches.0": Part(match)})
	}
	expect(t, s.Call("kernel_complete", O{"kernel": "new", "language": "bash", "code": "$HOM"}), O{"matches.0": "HOME"})
	s.Refused("invalid", "cursor", "kernel_complete", O{"code": "a", "cursor": 2})
}

func TestOnlyACellMakesAKernelBusy(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import os\nclass Slow:\n    def __repr__(self): return str(os.system('touch asked; " + gate + "'))\nslow = Slow()")
	query := s.Send("kernel_variables")
	s.Sh("until [ -e asked ]; do sleep 0.01; done")
	expect(t, s.Call("kernel_list"), O{"kernels.0.state": "idle"})
	s.Sh("touch go")
	s.Result(query)
}

func TestAForkGoesItsOwnWayAndOutlivesItsParent(t *testing.T) {
	t.Parallel()
	s, trial := connect(t), O{"kernel": "trial"}
	s.Cell("import asyncio, os, random\nawait asyncio.to_thread(int)\ndata = [1]\ngen = (n for n in range(9))\nnext(gen)")
	expect(t, s.Call("kernel_fork", O{"to": "trial"}), trial)
	s.Refused("conflict", "trial", "kernel_fork", O{"to": "trial"})
	expect(t, s.Cell("data.append(2); os.system('echo own'); data, next(gen), await asyncio.to_thread(int)", trial), O{"value": "([1, 2], 1, 0)", "stdout": "own\n", "count": 2})
	expect(t, s.Cell("data, next(gen)"), O{"value": "([1], 1)", "stdout": ""})
	same(t, s.Cell("random.random()").Text("value"), s.Cell("random.random()", trial).Text("value"))
	s.Call("kernel_fork", O{"to": "doomed"})
	expect(t, s.Cell("os._exit(5)", O{"kernel": "doomed"}), O{"status": "died", "exit_code": 5})
	expect(t, s.Cell("data.clear(); os.abort()", trial, atomically), O{"rolled_back": true})
	s.Call("kernel_stop")
	expect(t, s.Cell("data", trial), O{"value": "[1, 2]"})
	expect(t, s.Cell("while True: pass", trial, O{"timeout_ms": 50}), O{"status": "timeout"})
	expect(t, s.Cell("os._exit(6)", trial), O{"status": "died", "exit_code": 6})
}

func TestAtomicCellsRollBack(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import ctypes, os, signal\ndata = [1]")
	for ending, status := range map[string]string{
		"1 / 0": "error", "ctypes.string_at(0)": "died", "os._exit(1)": "died", "while True: pass": "timeout",
		"signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass": "timeout",
	} {
		limit := map[bool]int{true: 300, false: 60_000}[status == "timeout"]
		expect(t, s.Cell("data.append(2)\n"+ending, atomically, O{"timeout_ms": limit}), O{"status": status, "rolled_back": true})
		expect(t, s.Cell("data"), O{"value": "[1]", "restarted": nil})
	}
	expect(t, s.Cell("data.append(3)", atomically), O{"status": "ok", "rolled_back": nil})
	expect(t, s.Cell("data"), O{"value": "[1, 3]"})
}

// It does not run in parallel, since it counts the descriptors of this process.
func TestAThousandAtomicCellsLeaveNothingBehind(t *testing.T) {
	s := connect(t)
	const census = `def mark(pid):
    try: return [l for l in open(f"/proc/{pid}/limits") if "locks" in l]
    except OSError: pass
len(os.listdir("/proc/self/fd")), sum(mark(pid) == mark("self") for pid in os.listdir("/proc") if pid.isdigit() and int(pid) != os.getppid())`
	s.Cell("import os; n = 0")
	before, descriptors := s.Cell(census).Text("value"), openDescriptors()
	for i := range 1000 {
		s.Cell(fmt.Sprintf("n += 1; assert %d", i%10), atomically)
	}
	expect(t, s.Cell("n"), O{"value": "900"})
	eventually(t, "the counts are as before", func() bool { return s.Cell(census).Text("value") == before && openDescriptors() <= descriptors })
}

func TestRealAnalysisSurvivesACrash(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "/usr/bin/python3", "-c", "import pandas, matplotlib")
	s := connect(t)
	s.Sh(`/usr/bin/python3 -m venv --system-site-packages --without-pip .venv; printf 'city,sales\nOslo,3\nLima,5\nOslo,4\n' >sales.csv`)
	converse(t, s, nil, "import sys, numpy as np, pandas as pd, matplotlib.pyplot as plt\ndf = pd.read_csv('sales.csv')\nprint(sys.prefix)\ndf",
		O{"stdout": Part("/.venv"), "value": Part("Lima"), "outputs.0.data.text/html": Part("<table")})
	for _, code := range []string{"df.plot.bar(x='city');", "plt.plot(df.sales); plt.show()", "figure, _ = plt.subplots(); figure"} {
		outputs := s.Cell(code).List("outputs")
		if len(outputs) != 1 {
			t.Fatalf("%s gave %d outputs", code, len(outputs))
		}
		must(png.Decode(bytes.NewReader(must(base64.StdEncoding.DecodeString(outputs[0].Text("data.image/png"))))))
	}
	const work = "(np.ones((300, 300)) @ np.ones((300, 300)))[0, 0] + df.sales.sum()"
	s.Cell(work)
	expect(t, s.Cell("df.drop(df.index, inplace=True); import ctypes; ctypes.string_at(0)", atomically), O{"status": "died", "exit_code": 139, "rolled_back": true})
	s.Call("kernel_fork", O{"to": "copy"})
	for _, kernel := range []string{"python", "copy"} {
		expect(t, s.Cell("print("+work+")", O{"kernel": kernel}), O{"stdout": "312.0\n"})
	}
}

// The driver claims Python 3.9 and later. PYTHONS lists interpreters to hold it to that.
func TestOtherPythons(t *testing.T) {
	t.Parallel()
	for _, python := range otherPythons(t) {
		prefix := prefixOf(python)
		_, s := onPython(t, python)
		converse(t, s, atomically,
			"import asyncio, multiprocessing, sys\ndef f(n): return -n\nprint(sys.base_prefix); await asyncio.sleep(0, 1)", O{"value": "1", "stdout": prefix + "\n"},
			"del f\n!echo it\\'s\n1 / 0", O{"status": "error", "error.line": 3, "stdout": "it's\n", "rolled_back": true},
			"with multiprocessing.Pool(1) as p: display(p.map(f, [1]))", O{"outputs.0.data.text/plain": "[-1]"})
		expect(t, s.Call("kernel_check", O{"code": "if f:\n"}), O{"complete": false})
		expect(t, s.Call("execute", O{"filename": "a.py", "content": "import execute"}), O{"blocked": "forbidden_module"})
	}
}

func TestCellsShareOneEventLoop(t *testing.T) {
	t.Parallel()
	s := connect(t)
	converse(t, s, nil, "await __import__('asyncio').sleep(0, 3)", O{"value": "3"})
	s.Call("kernel_restart")
	converse(t, s, nil,
		"import asyncio\nasync def one(): return 1\nloop = asyncio.get_event_loop()", O{},
		"await loop.run_in_executor(None, int, '2')", O{"value": "2"},
		"tasks = [asyncio.create_task(one())]\nawait asyncio.gather(*tasks)", O{"value": "[1]"},
		"await one()\nasyncio.get_running_loop() is loop", O{"value": "True"},
		"loop.run_until_complete(one()); loop.close()", O{},
		"x = 1\nawait one() / 0", O{"status": "error", "error.line": 2},
	)
	expect(t, s.Cell("await one()", atomically), O{"value": "1"})
}

func TestOddCellsKeepTheKernel(t *testing.T) {
	t.Parallel()
	s := connect(t)
	converse(t, s, nil,
		"x = 1\nx  # was x + 1;", O{"value": "1"},
		"'é' ;  # hidden", O{"value": nil},
		"from __future__ import annotations", O{},
		"def f(a: Later): pass", O{},
		"class Odd:\n    def __eq__(self, _): raise ValueError\nexit(code=Odd())", O{"status": "error", "error.name": "SystemExit"},
		"# timed\n%%timeit -n 2 -r1 y = 5\nprint(y)", O{"stdout": Part("5\n5\n")},
		"%timeit -n 3 x", O{"stdout": Part("3 loops")},
		"%%bash -s 'a b' $x\necho $1-$2", O{"stdout": "a b-1\n"},
		"import os, signal\ndef late(*_):\n    open('raised', 'w'); raise TimeoutError\nsignal.signal(signal.SIGUSR1, late)", O{},
	)
	pid := s.Cell("os.getpid()").Text("value")
	// Once it sleeps again, it is back at its socket.
	s.Sh(fmt.Sprintf("asleep() { until grep -q 'State:.S' /proc/%s/status; do :; done; }; asleep; kill -USR1 %[1]s; until [ -e raised ]; do sleep 0.01; done; asleep", pid))
	expect(t, s.Cell("x"), O{"value": "1", "stderr": Part("TimeoutError")})
}
