package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sandhub/server/hubtest"
)

// savedState pairs cells with expressions that must be true after a save and a restore.
var savedState = [][2]string{
	{"import os.path, xml.etree.ElementTree, json as j\nfrom os import environ", "j.dumps(1) == '1' and xml.etree.ElementTree.XML('<a/>').tag == 'a' and environ is os.environ"},
	{"inner = [1]; outer = {'a': inner, 'b': (inner,)}; loop = []; loop.append(loop)", "outer['a'] is inner is outer['b'][0] and loop[0] is loop"},
	{"left = [[0]]; right = [left[0]]; text = 'x' * 5000; texts = [text]", "left[0] is right[0] and texts[0] is text"},
	{"scale = 2\ndef grow(n: int, *, by=1) -> int:\n    'Doc.'\n    return n * scale * by\ngrow.tag = 7", "(scale := 3) and grow(2) == 6 and grow.tag == 7 and grow.__doc__ == 'Doc.' and grow.__annotations__['n'] is int"},
	{"def counter():\n    n = 0\n    def up():\n        nonlocal n; n += 1\n    return up, lambda: n\nup, get = counter(); up()", "up() is None and get() == 2"},
	{"import functools\n@functools.lru_cache(9)\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nhalf = functools.partial(grow, by=0.5)", "fib(30) == 832040 and fib.cache_info().maxsize == 9 and half.func is grow"},
	{"import contextlib\n@contextlib.contextmanager\ndef held(): yield 4\nasync def later(): return 5", "held().__enter__() == 4 and await later() == 5"},
	{
		"import dataclasses as dc\n@dc.dataclass(frozen=True)\nclass Point:\n    x: int\n    tags: tuple = dc.field(default_factory=tuple)\npoints = {Point(1): 'a'}",
		"points[Point(1)] == 'a' and dc.asdict(Point(2)) == {'x': 2, 'tags': ()} and repr(dc.replace(Point(1), x=3)) == 'Point(x=3, tags=())'",
	},
	{
		"import enum\nclass Color(enum.Enum):\n    RED = 1\n    def loud(self): return self.name + '!'\nclass Word(str, enum.Enum):\n    A = 'a'\nclass Bit(enum.IntFlag):\n    X = 1; Y = 2\nshades = {Color.RED: Bit.X | Bit.Y}",
		"shades[Color(1)] == 3 and Color.RED.loud() == 'RED!' and list(Color) == [Color['RED']] and Word('a') is Word.A == 'a' and Bit(3) is shades[Color.RED]",
	},
	{
		"import abc\nclass Base(abc.ABC):\n    kinds = []\n    def __init_subclass__(cls): Base.kinds.append(cls)\n    @abc.abstractmethod\n    def f(self): return 1\n" +
			"class Sub(Base):\n    __slots__ = ('v',)\n    def f(self): return super().f() + self.v\n    @property\n    def p(self): return 3\n    @staticmethod\n    def s(): return 4\n" +
			"    @classmethod\n    def c(cls): return cls\n    @functools.cached_property\n    def once(self): return []\nsub = Sub(); sub.v = 1; method = sub.f; Base.register(int);",
		"(method(), sub.p, sub.s(), sub.c()) == (2, 3, 4, Sub) and Base.kinds == [Sub] and method.__self__ is sub and sub.once is sub.once and Base.__abstractmethods__ and isinstance(1, Base)",
	},
	{
		"import collections, typing\nPair = collections.namedtuple('Pair', 'a b')\nclass Row(typing.NamedTuple):\n    n: int = 1\nT = typing.TypeVar('T')\nId = typing.NewType('Id', int)\n" +
			"class Box(typing.Generic[T]):\n    item: 'typing.Optional[T]'\n    more: typing.List['Box']\nclass Spec(typing.TypedDict):\n    n: int\npair = Pair(1, Row()); counts = collections.defaultdict(lambda: 8)",
		"pair.b.n == 1 and type(pair._replace(a=2)) is Pair and Box[int]() and Box.__parameters__ == (T,) and Id(3) == 3 and Spec(n=1) == {'n': 1} and counts[0] == 8",
	},
	{"class Old: v = 1\nold = Old()\nclass Old: v = 2\nclass Meta(type):\n    made = 0\n    def __init__(cls, *_): Meta.made += 1\nclass Made(metaclass=Meta): pass", "old.v == 1 and not isinstance(old, Old) and type(Made) is Meta and Meta.made == 1"},
	{"class Failed(Exception):\n    def __init__(self, code, why): super().__init__(f'{code}: {why}'); self.code = code\nfailure = Failed(1, 'no')", "str(failure) == '1: no' and failure.code == 1"},
	{"class Needy:\n    def __setstate__(self, state): self.v = helper()\nneedy = Needy(); needy.v = 0\ndef helper(): return 6", "needy.v == 6"},
	{"import weakref\nanchor = [Old()]; weak = weakref.WeakValueDictionary(a=anchor[0])", "weak['a'] is anchor[0]"},
	{"with open('note', 'w') as note: note.write('x')\nshow = display; walk = iter([1, 2]); next(walk);", "note.closed and note.name == 'note' and show is display and next(walk) == 2"},
	{"import random; random.seed(1); expected = random.Random(1).random()", "random.random() == expected"},
	{"chain = None\nfor _n in range(1500): chain = [chain]", "len(chain) == 1"},
	{
		"class Recent(collections.OrderedDict):\n    def __init__(self, room=2): super().__init__(); self.room = room\n    def __setitem__(self, k, v):\n        super().__setitem__(k, v)\n        if len(self) > self.room: self.popitem(False)\n" +
			"class Doubled(list):\n    def extend(self, items): super().extend(2 * n for n in items)\nclass Tally(collections.Counter): pass\n" +
			"recent = Recent(5); recent.update(zip('abcde', range(5))); doubled = Doubled(); doubled.extend([1]); tally = Tally('aab'); tally.name = 'n'",
		"list(recent) == list('abcde') and doubled == [2] and tally['a'] == 2 and tally.name == 'n'",
	},
	{
		"class Bag(dict):\n    def __init__(self): self.__dict__ = self\nclass Proxy:\n    def __new__(cls, inner): return super().__new__(cls)\n    def __init__(self, inner): self._inner = inner\n    def __getattr__(self, name): return getattr(self._inner, name)\n" +
			"class Node:\n    def __init__(self, name): self.name = name; self.near = set()\n    def __hash__(self): return hash(self.name)\n" +
			"import argparse\nbag = Bag(); bag.a = 1; proxy = Proxy([5]); one = Node('1'); two = Node('2'); one.near.add(two); two.near.add(one); args = argparse.Namespace(a=1); fields = vars(args)",
		"bag.update(b=2) or bag.b == 2 and proxy.index(5) == 0 and one in two.near and two in one.near and vars(args) is fields",
	},
	{
		"open('settings.py', 'w').write('RATES = {1: 1}; MISSING = object()\\ndef rate(default=MISSING): return RATES[1], default')\nfrom settings import RATES, MISSING, rate\nRATES[2] = [2]",
		"RATES.update({1: 7}) or rate() == (7, MISSING) and RATES[2] == [2]",
	},
	{
		"open('tally.py', 'w').write('DEBUG = False; SEEN = []; calls = 0\\ndef count():\\n    global calls; calls += 1; SEEN.append(calls)')\nimport tally as own; own.count()\n%env A=b\nown.DEBUG = True",
		"own.count() or (own.DEBUG, own.SEEN) == (True, [1, 2])",
	},
	{
		"import textwrap, fractions\nplain = textwrap.dedent\n@functools.wraps(plain)\ndef loud(text): return plain(text).upper()\ntextwrap.dedent, fractions.Fraction.unit = loud, 'm'",
		"textwrap.dedent(' a') == 'A' and fractions.Fraction(1).unit == 'm'",
	},
	{"import decimal; decimal.getcontext().prec = 3", "str(decimal.Decimal(1) / 3) == '0.333'"},
	{"import locale; locale.setlocale(locale.LC_TIME, 'C.UTF-8');", "locale.setlocale(locale.LC_TIME) == 'C.UTF-8'"},
	{"import warnings; warnings.simplefilter('error', BytesWarning); filters = list(warnings.filters)", "warnings.filters == filters"},
	{
		"import logging; logging.basicConfig(filename='run.log', filemode='w', level='INFO', format='<%(message)s>'); logging.getLogger('noisy').setLevel('ERROR'); logging.info('a')",
		"logging.info('b') or logging.getLogger('noisy').info('c') or open('../run.log').read() == '<a>\\n<b>\\n'",
	},
	{"import inspect", "'return n * scale' in inspect.getsource(grow)"},
	{"open('local.py', 'w').write('v = 9'); import local, sys; sys.path.append('/extra'); os.mkdir('sub'); os.chdir('sub'); os.environ['SET'] = 'y'", "local.v == 9 and '/extra' in sys.path and os.getcwd().endswith('/sub') and os.environ['SET'] == 'y'"},
}

func checkAcrossAStop(t *testing.T, s *hubtest.Session, state [][2]string) {
	t.Helper()
	for _, pair := range state {
		converse(t, s, nil, pair[0], O{})
	}
	for range 2 { // what has been restored can be saved again
		s.Call("workspace_stop")
		expect(t, s.Cell("pass"), O{"restarted": true, "restored": true, "lost": nil})
	}
	for _, pair := range state {
		if result := s.Cell("bool(" + pair[1] + ")"); result["value"] != "True" {
			t.Errorf("%s gave %v %v", pair[1], result["value"], result.At("error.traceback"))
		}
	}
}

func TestAStopSavesPythonsState(t *testing.T) {
	t.Parallel()
	checkAcrossAStop(t, connect(t), savedState)
	for _, python := range otherPythons(t) {
		_, s := onPython(t, python)
		checkAcrossAStop(t, s, savedState)
	}
}

var savedArrays = [][2]string{
	{"import numpy as np, pandas as pd\ngrid = np.arange(12.0).reshape(3, 4); column = grid[::-1, 1]; grids = [grid]", "column.fill(-1) or grid[0, 1] == -1 and grids[0] is grid and grid[2, 3] == 11"},
	{
		"odd = [np.asfortranarray(np.eye(2, 3)), np.array(['2020-01-01'], 'M8[s]'), np.array([(1, 'a')], 'i4,U2'), np.array([{}, 1]), np.array(5), np.zeros(0), np.frombuffer(b'ab', 'u1'), np.broadcast_to(np.arange(2), (3, 2)), np.ma.array([1, 2], mask=[0, 1])]\nshown = repr(odd)",
		"repr(odd) == shown and odd[0].flags.f_contiguous and not odd[6].flags.writeable",
	},
	{
		"from numpy.lib.stride_tricks import sliding_window_view\nline = np.arange(6.0); windows = sliding_window_view(line, 3); hidden = np.ma.array(line, mask=[1, 0, 0, 0, 0, 0]); " +
			"words = np.array(['a', None, 'c'], object); ends = words[::2]; raw = bytearray(4); over = np.frombuffer(raw, 'u1')[1:]",
		"line.fill(1) or words.fill('z') or over.fill(9) or (windows[1].tolist(), hidden.sum(), ends.tolist(), raw) == ([1, 1, 1], 5, ['z', 'z'], bytes([0, 9, 9, 9]))",
	},
	{"mapped = np.memmap('mapped', 'u1', 'w+', shape=4); part = mapped[2:]; mapped[0] = 7", "part.fill(1) or part.flush() or open('mapped', 'rb').read() == bytes([7, 0, 1, 1])"},
	{"np.set_printoptions(precision=2); np.seterr(over='raise'); pd.options.display.max_rows = 7", "(str(np.array([1 / 3])), np.geterr()['over'], pd.get_option('display.max_rows')) == ('[0.33]', 'raise', 7)"},
	{"np.random.seed(1); expected = np.random.RandomState(1).rand()", "np.random.rand() == expected"},
	{
		"frame = pd.DataFrame({'n': [1, 2, 3], 's': ['a', None, 'c'], 'c': pd.Categorical(list('xyx')), 't': pd.date_range('2020', periods=3, tz='UTC'), 'm': pd.array([1, None, 3])}).set_index(['c', 't'], drop=False)\n" +
			"frames = [frame, pd.concat([frame, frame]), frame.iloc[1:], frame.n, frame.groupby('s').n.sum()]; csvs = [f.to_csv() for f in frames]",
		"[f.to_csv() for f in frames] == csvs and frames[0] is frame",
	},
}

func TestAStopSavesArraysAndDataFrames(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "/usr/bin/python3", "-c", "import pandas")
	s := connect(t)
	useVenvOf(s, "/usr/bin/python3")
	checkAcrossAStop(t, s, savedArrays)

	_, s = onPython(t, dataPython(t))
	checkAcrossAStop(t, s, append([][2]string{
		// Under copy-on-write these share their memory until one is written.
		{"import pandas as pd\nwhole = pd.DataFrame({'n': [1, 2]}); lazy = whole[:]; series = whole.n; index = pd.Index(series)", "whole.iloc.__setitem__((0, 0), 9) or series.__setitem__(1, 8) or (lazy.n.tolist(), series.tolist(), list(index)) == ([1, 2], [1, 8], [1, 2])"},
		{"import pyarrow as pa\ntable = pa.table({'s': ['a', None, 'ccc']}); tail = table.slice(1)", "tail['s'].to_pylist() == [None, 'ccc'] and table.num_rows == 3"},
		{
			"import polars as pl\npolar = pl.DataFrame({'n': [1, None], 'c': pl.Series(['a', 'b'], dtype=pl.Categorical), 'l': [[1], []]}); polars = [polar['n'], polar.clear(), polar.lazy().select('n')]",
			"polar.rows() == [(1, 'a', [1]), (None, 'b', [])] and polars[0].to_list() == [1, None] and polars[1].schema == polar.schema and polars[2].collect().width == 1",
		},
		{"import matplotlib.pyplot as plt\nplt.style.use('ggplot'); plt.rcParams['figure.dpi'] = 50", "plt.rcParams['axes.grid'] and plt.rcParams['figure.dpi'] == 50"},
		{"figure, axes = plt.subplots(); axes.plot([1, 2]);", "axes.figure is figure and len(axes.lines) == 1"},
	}, savedArrays...))
}

func TestWhatCannotBeSavedIsNamedAndCostsNothingElse(t *testing.T) {
	t.Parallel()
	s := connect(t)
	converse(t, s, nil, `import gzip, multiprocessing, os, socket, sys, zipfile
data = [1]
wire = socket.socketpair()[0]; numbers = (n for n in data); mixed = [data, wire]; pipe = multiprocessing.Pipe()
log = open('log', 'w'); log.write('plain')
packed = gzip.open('packed.gz', 'wt'); packed.write('packed')
zipped = zipfile.ZipFile('a.zip', 'w'); zipped.writestr('a', 'zipped')
class Odd:
    def __init__(self, *reduced): self.reduced = reduced
    def __reduce__(self): return self.reduced or sys.exit()
exits = Odd(); fails = Odd(int, ('x',)); crashes = Odd(os.abort, ())
import logging.handlers; logging.root.addHandler(logging.handlers.RotatingFileHandler('turns')); gzip.wire = wire
alias = data
wire`, O{})
	s.Call("workspace_stop")
	expect(t, s.Call("kernel_list"), O{"kernels.0": O{"name": "python", "language": "python", "state": "dead", "saved": true, "count": 1}})
	same(t, s.Sh("cat log; zcat packed.gz; python3 -c \"import zipfile; print(zipfile.ZipFile('a.zip').read('a'))\""), "plainpackedb'zipped'\n")
	same(t, column(s.Call("kernel_variables").List("variables"), "name"), "Odd alias data")
	lost := []string{"crashes", "exits", "fails", "gzip.wire", "log", "mixed", "numbers", "packed", "pipe", "the logger root", "wire", "zipped"}
	s.Call("kernel_fork", O{"to": "copy"})
	s.Call("workspace_stop") // neither kernel has reported its loss yet
	expect(t, s.Cell("alias is data"), O{"value": "True", "count": 2, "restarted": true, "restored": true, "lost": lost})
	expect(t, s.Cell("1"), O{"restarted": nil, "restored": nil, "lost": nil})
	expect(t, s.Cell("data", O{"kernel": "copy"}), O{"value": "[1]", "lost": lost})

	s.Cell("wire = socket.socketpair()[0]")
	s.Call("workspace_stop")
	has(t, s.Call("execute", O{"content": "data", "stateful": true}).Text("text"), "these were lost: wire]")
}

func TestThreadsChildrenAndDescriptorsEndWithTheSave(t *testing.T) {
	t.Parallel()
	s := connect(t)
	converse(t, s, nil, `import os, subprocess, threading
first = [0]; between = [[n] for n in range(100_000)]; second = [0]
def count():
    while True: first[0] += 1; second[0] += 1
threading.Thread(target=count, name='counter').start()
subprocess.Popen(['sleep', '600']);`, O{},
		"fd = os.open('bare', os.O_WRONLY | os.O_CREAT)", O{})
	s.Call("workspace_stop")
	expect(t, s.Cell("first[0] - second[0] in (0, 1)"), O{"value": "True", "lost": []string{"process sleep 600", "thread counter"}})
	expect(t, s.Cell("others = [open('other', 'w') for _ in range(9)]; os.write(fd, b'x')"), O{"error.name": "OSError"})
}

func TestAKernelNearItsLimitsIsSaved(t *testing.T) {
	t.Parallel()
	s := inNew(hubtest.Start(t), O{"limits": O{"memory_mb": 100, "disk_mb": 2}})
	converse(t, s, nil, "rows = ['row%d' % n for n in range(1_000_000)]", O{})
	process := s.Detach("sleep 600")
	s.Call("workspace_stop")
	s.Sh("sleep 1.2") // the save is above disk_mb
	expect(t, s.Call("process_output", process), O{"running": true})
	s.Call("workspace_update", O{"limits": O{"memory_mb": 200}})
	expect(t, s.Cell("rows[-1]"), O{"value": "'row999999'"})
}

func TestAVariableThatHangsTheSaveIsLeftOut(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import time\nclass Stuck:\n    def __reduce__(self): time.sleep(600)\nstuck = Stuck(); after = 1")
	s.Call("workspace_stop")
	expect(t, s.Cell("after"), O{"value": "1", "lost": []string{"stuck"}})
}

func TestAStopInterruptsACellAndSavesItsKernel(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for language, code := range map[string][2]string{
		"python": {"import time; v = 1; print('up'); time.sleep(600)", "print(v)"},
		"bash":   {"v=1; echo up; while :; do sleep 0.01; done", "echo $v"},
	} {
		cell := s.Send("kernel_run", O{"code": code[0], "language": language, "stream": true})
		s.Next(cell)
		s.Call("workspace_stop")
		expect(t, s.Failure(cell), O{"code": "unavailable"})
		expect(t, s.Cell(code[1], O{"language": language}), O{"stdout": "1\n", "restored": true})
	}
}

func TestACancelledCellLeavesTheNewsOfALossToTheNext(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("import time; numbers = (n for n in [1])")
	s.Call("workspace_stop")
	cell := s.Send("kernel_run", O{"code": "print('up'); time.sleep(600)", "stream": true})
	s.Next(cell)
	s.Cancel(cell)
	s.Failure(cell)
	expect(t, s.Cell("1"), O{"restored": true, "lost": []string{"numbers"}})
}

func TestAStopSavesBashsState(t *testing.T) {
	t.Parallel()
	s := inNew(hubtest.Start(t), O{"env": O{"KEPT": "old", "GONE": "1", "MINE": "1"}})
	bash := O{"language": "bash"}
	converse(t, s, bash, `mkdir -p 'a dir/b'; pushd 'a dir' >/dev/null; cd b; umask 027
text=$'two\nlines "quoted" $(no) \xff'; list=(1 '2 3'); declare -A map=([k]=v) empty; declare -i n=5; readonly fixed=1; declare -n ref=n
export OUT=1 PATH=$PATH:/extra; unset GONE; MINE=2
shopt -s extglob nullglob; trap 'echo usr1' USR1 TSTP; ulimit -S -n 900; BASH_MINE=1; set -- a 'b c'; with-dash() { :; }`, O{},
		`kind() { case $1 in +([0-9])) echo number;; esac; }; export -f kind; alias hi='echo hi'
exec 5>log; sleep 600 &
shopt -u extglob; set -euo pipefail -C`, O{})
	const show = `declare -p text list map empty n fixed ref OUT PATH MINE; echo "${GONE-unset} $- $OLDPWD"; dirs; umask; shopt -p; set +o; trap -p USR1 TSTP; ulimit -n; echo "$BASH_MINE $2"; with-dash; hi; bash -O extglob -c 'kind 12'`
	before := s.Cell(show, bash)
	expect(t, before, O{"status": "ok"})
	s.Call("workspace_update", O{"env": O{"KEPT": "new", "GONE": "1", "MINE": "1"}})
	s.Call("workspace_stop")
	expect(t, s.Cell(show, bash), O{"stdout": before["stdout"], "stderr": before["stderr"], "restored": true, "lost": []string{"descriptor 5", "job sleep 600 &"}})
	s.Call("workspace_stop")
	expect(t, s.Cell(show, bash), O{"stdout": before["stdout"], "restored": true, "lost": nil})
	expect(t, s.Cell("echo $KEPT; false; echo no", bash), O{"stdout": "new\n", "status": "error", "error.line": 1})
}

func TestAJavaScriptKernelIsNotSaved(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "node", "--version")
	s := connect(t)
	javascript := O{"language": "javascript"}
	s.Cell("let n = 41", javascript)
	s.Call("workspace_pause")
	expect(t, s.Cell("n + 1", javascript), O{"value": "42", "restarted": nil})
	s.Call("workspace_stop")
	expect(t, s.Cell("typeof n", javascript), O{"value": "'undefined'", "restarted": true, "restored": nil})
}

func savesIn(data string) []string {
	return must(filepath.Glob(data + "/workspaces/*/trees/*/state/kernel-*"))
}

func TestAStaleSaveNeverComesBack(t *testing.T) {
	t.Parallel()
	binary := hubtest.Build(t)
	data := filepath.Join(hubtest.Dir(t), "data")
	hub := hubtest.Serve(t, binary, data)
	s := hubtest.Dial(t, hub.URL, "")
	restart := func(signal syscall.Signal) {
		hub.Stop(signal)
		hub = hubtest.Serve(t, binary, data)
		s = hubtest.Dial(t, hub.URL, "")
	}
	gone := O{"error.name": "NameError", "restored": nil}

	s.Cell("x = 1")
	restart(syscall.SIGTERM)
	s.Call("kernel_variables") // this restores the kernel, but does not change it
	restart(syscall.SIGKILL)
	expect(t, s.Cell("x += 1"), O{"status": "ok", "restored": true})
	restart(syscall.SIGKILL)
	expect(t, s.Cell("x"), gone)

	s.Cell("x = 1")
	s.Call("workspace_stop")
	expect(t, s.Cell("import os; x = 2; os.abort()"), O{"status": "died", "restored": true})
	s.Call("kernel_complete", O{"code": "x"}) // the new kernel is empty, and a stop must not hide that
	s.Call("workspace_stop")
	expect(t, s.Cell("x"), O{"error.name": "NameError", "restarted": true, "restored": nil})

	for _, tool := range []string{"kernel_restart", "kernel_stop"} {
		s.Cell("x = 1")
		s.Call("workspace_stop")
		s.Call(tool)
		restart(syscall.SIGKILL)
		expect(t, s.Cell("x"), gone)
	}
	same(t, len(savesIn(data)), 0)
}

func TestADamagedSaveIsNotRestoredInPart(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Cell("first = 1; second = 'x' * 1000")
	s.Cell("first=1", O{"language": "bash"})
	s.Call("workspace_stop")
	for _, save := range savesIn(h.Core.DataDir()) {
		if must(os.Stat(save)).IsDir() {
			save += "/objects"
		}
		must(0, os.Truncate(save, must(os.Stat(save)).Size()-10))
	}
	expect(t, s.Cell("first"), O{"error.name": "NameError", "restarted": true, "restored": nil})
	expect(t, s.Cell("echo $first", O{"language": "bash"}), O{"stdout": "\n", "restarted": true, "restored": nil})
}

func TestASaveThatDoesNotFitInMemoryIsKept(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Cell("big = b'x' * (120 << 20)")
	s.Call("workspace_stop")
	s.Call("workspace_update", O{"limits": O{"memory_mb": 64}})
	s.Refused("limit", "memory_mb", "kernel_run", O{"code": "len(big)"})
	s.Call("workspace_update", O{"limits": O{"memory_mb": 500}})
	expect(t, s.Cell("len(big) >> 20"), O{"value": "120", "restored": true})
}

func TestAnotherPythonRestoresDataAndNamesTheRest(t *testing.T) {
	t.Parallel()
	pythons := otherPythons(t)
	options := Options{}
	for _, python := range pythons {
		options.Hub.Mounts = append(options.Hub.Mounts, prefixOf(python))
	}
	s := connect(t, options)
	useVenvOf(s, pythons[0])
	s.Cell("import datetime, json\ndef f(): pass\nclass C: pass\nc = C(); data = {'day': datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone.utc)}; alias = c.data = data")
	s.Call("workspace_stop")
	useVenvOf(s, pythons[len(pythons)-1])
	expect(t, s.Cell("json.dumps(data['day'].day), alias is data"), O{"value": "('2', True)", "lost": strings.Fields("C c f")})
}
