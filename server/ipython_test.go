package server_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// notebook has cells that must give the same output in our kernel and in ipykernel. The last two fail.
var notebook = []string{
	"import asyncio, io, os, sys\nimport pandas as pd, matplotlib.pyplot as plt",
	"print('a', end=''); print('b', file=sys.stderr); 1 + 1",
	"_ * 2",
	"Out[2], _3, __, In[3]",
	"__, ___",
	"%%writefile made.py\nv = 5\nprint('ran')",
	"%run made.py\nv",
	"%%capture quiet\n!echo hidden\nplt.plot([1])\n5",
	"quiet.stdout.strip(), len(quiet.outputs)",
	"x = !echo $$HOME >&2\nx == [os.environ['HOME']]",
	"plt.plot([1]); display(plt.gcf()); get_ipython().display_pub.clear_output()",
	"asyncio.get_running_loop().is_running()",
	"%matplotlib inline\n%load_ext autoreload\n%autoreload 2",
	"%%capture caught\nprint('hidden'); display(1)",
	"caught.stdout, len(caught.outputs)",
	"x = !echo a b\nx.s, x.fields(1)",
	"%precision 2\n3.14159",
	"%precision\n%who_ls int",
	"%%html\n<b>bold</b>",
	"%%latex\n$x^2$",
	"%%bash --out said\necho hi",
	"said, get_ipython().user_ns['v']",
	"def f(a):\n    'Says little.'\n%pdoc f",
	"from IPython.display import *\ndisplay(Markdown('# a'), HTML('<i>'), Math('x'), JSON({'a': 1}), SVG('<svg/>'))",
	"display(HTML('<i>'), include=['text/plain']); display(HTML('<i>'), exclude=['text/plain'])",
	"handle = display('first', display_id='h'); handle.update('second')",
	"handle.update(HTML('third'))",
	"print('gone'); display(1); clear_output(); print('kept')",
	"for i in range(3): clear_output(wait=True); display(i)\nclear_output(wait=True)",
	"class Own:\n    def _ipython_display_(self): display(Markdown('own'))\nOwn()",
	"class Bundle:\n    def _repr_mimebundle_(self, include=None, exclude=None): return {'text/plain': 'p', 'text/csv': 'a,b'}\nBundle()",
	"pd.DataFrame({f'column {i}': range(3) for i in range(15)})",
	"pd.Series([1.5, 2])",
	"figure, axes = plt.subplots(); display(figure); axes.plot([1, 2]);",
	"import sympy; sympy.sqrt(sympy.Symbol('x'))",
	"{'b': list(range(40)), 'a': {3, 1}}",
	"type(1)",
	"ticks = []\nasync def tick(): ticks.append(await asyncio.sleep(0, 1))\ntask = asyncio.create_task(tick())",
	"await task; ticks",
	"get_ipython().ast_node_interactivity = 'all'",
	"1\nNone\n2",
	"1 / 0",
	"%nope",
}

// asShown reduces a cell's result to what a reader of the notebook could tell apart.
func asShown(result O) string {
	var shown strings.Builder
	fmt.Fprintf(&shown, "%s\nstdout %q\nvalue %q\n", result["status"], result["stdout"], result.Text("value"))
	for _, output := range result.List("outputs") {
		data := output["data"].(map[string]any)
		fmt.Fprintln(&shown, slices.Sorted(maps.Keys(data)), output["display_id"], output["update"])
		if data["image/png"] == nil {
			fmt.Fprintln(&shown, data)
		}
	}
	return shown.String()
}

func TestCellsGiveWhatIPykernelGives(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "/usr/bin/python3", "-c", "import ipykernel, jupyter_client, pandas, matplotlib, sympy")
	h := hubtest.Start(t, under(t, sandbox.Bwrap)) // ipykernel runs ! commands on a terminal
	ours, theirs := inNew(h, nil), inNew(h, nil)
	useVenvOf(ours, "/usr/bin/python3")
	for i, cell := range notebook {
		call := theirs.Send("kernel_run", O{"code": cell, "language": "python3"})
		got := asShown(ours.Cell(cell))
		if mustFail := i >= len(notebook)-2; strings.HasPrefix(got, "error") != mustFail {
			t.Errorf("%s\ngave:\n%s", cell, got)
		}
		if want := asShown(theirs.Result(call)); got != want {
			t.Errorf("%s\ngave:\n%s\nand in ipykernel:\n%s", cell, got, want)
		}
	}
}

func TestIPythonIsLoadedOnlyWhenACellNeedsIt(t *testing.T) {
	t.Parallel()
	_, s := onPython(t, dataPython(t))
	converse(t, s, nil,
		"import sys; kept = 1\n%time kept\n'IPython' in sys.modules", O{"value": "False"},
		"cd ./", O{"stdout": Part("/")},
		"for __ in [1]: pass\n'IPython' in sys.modules", O{"value": "False"},
		"len?", O{"outputs.0.data.text/plain": Part("Return the number of items")},
		"'IPython' in sys.modules, kept, In[1][:10]", O{"value": "(True, 1, 'import sys')"},
		"Out[5][0], Out[3]", O{"value": "(True, False)"},
		"%%bash\necho 1 / 0 >failing.py", O{"status": "ok"},
		"%run failing.py\nprint('on')", O{"status": "error", "error.name": "ZeroDivisionError", "stdout": "on\n"},
	)
	expect(t, s.Cell("kept = 2; 1 / 0", atomically), O{"rolled_back": true})
	same(t, column(s.Call("kernel_variables").List("variables"), "name"), "kept")
	s.Call("workspace_stop")
	expect(t, s.Cell("kept"), O{"value": "1", "restored": true, "lost": nil})

	s.Sh("rm -r .venv; python3 -m venv --without-pip .venv")
	s.Call("kernel_restart")
	expect(t, s.Cell("%who"), O{"error.name": "UsageError", "error.message": Part("pip install ipython")})
}

func TestPlotlyShowsItsFigure(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "/usr/bin/python3", "-c", "import plotly")
	s := connect(t)
	useVenvOf(s, "/usr/bin/python3")
	shown := s.Cell("import plotly.graph_objects as go; go.Figure(go.Bar(y=[31, 41])).show()")
	has(t, fmt.Sprint(shown["outputs"]), "application/vnd.plotly.v1+json")
}

func TestDisplaysAreUpdatedAndClearedAsTheyStream(t *testing.T) {
	t.Parallel()
	_, s := onPython(t, dataPython(t))
	code := "from IPython.display import clear_output\ndisplay(1, display_id='n').update(2); clear_output(wait=True)"
	events, _ := s.Finish(s.Send("kernel_run", O{"code": code, "stream": true}))
	same(t, column(events, "event"), "display display clear_output")
	expect(t, events[1], O{"display_id": "n", "update": true, "data.text/plain": "2"})
	expect(t, events[2], O{"wait": true})
}

func TestTasksRunBetweenCells(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import asyncio, os\nasync def work():\n    while not os.path.exists('go'): await asyncio.sleep(0.01)\n    os.mkdir('done')\ntask = asyncio.create_task(work())")
	s.Sh("touch go; until [ -e done ]; do sleep 0.01; done")
	expect(t, s.Cell("task.done(), asyncio.run(asyncio.sleep(0, 1))"), O{"value": "(True, 1)"})
	s.Cell("own = asyncio.new_event_loop(); asyncio.set_event_loop(own)")
	expect(t, s.Cell("own.run_until_complete(asyncio.gather(asyncio.sleep(0, 2)))"), O{"value": "[2]"})
}

func TestPartOfALineIsNeitherLateNorLost(t *testing.T) {
	t.Parallel()
	s := connect(t)
	call := s.Send("kernel_run", O{"code": "import io, os, sys; print('part', end=''); os.system('" + gate + "')", "stream": true})
	expect(t, s.Next(call), O{"data": "part"})
	s.Sh("touch go")
	s.Result(call)
	converse(t, s, nil,
		"sys.stdout.write('a'); os.system('printf b'); print('c', end='')", O{"stdout": "abc"},
		"sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print('wrapped')", O{"stdout": "wrapped\n"},
		"sys.stdout = io.TextIOWrapper(sys.stdout.detach()); print('again')", O{"stdout": "again\n"},
		"sys.stdout = io.StringIO(); print('caught'); 1", O{"stdout": "", "value": "1"},
		"sys.stdout.close()", O{"status": "ok"},
		"sys.stdout = os.fdopen(sys.stdout.fileno(), 'w', 1)", O{"status": "ok"},
		"sys.stdout = sys.__stdout__; data = open('data', 'w'); print('seen')", O{"stdout": "seen\n"},
		"with open(1, 'w') as out: out.write('closed')", O{"stdout": "closed"},
		"del sys.stdout", O{"status": "ok"},
		"print('last', end=''); os._exit(1)", O{"status": "died", "stdout": "last"},
	)
}
