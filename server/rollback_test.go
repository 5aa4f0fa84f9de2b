package server_test

import (
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

func rollBack(t *testing.T, s *hubtest.Session, code string) {
	t.Helper()
	expect(t, s.Cell(code+"\n1 / 0", atomically), O{"error.name": "ZeroDivisionError", "rolled_back": true})
}

func TestWhatACopyCannotHaveIsRefusedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Bwrap))
	s.Cell("import fcntl, gzip, mmap, multiprocessing.pool, os, socket, sqlite3, subprocess, threading\nfrom concurrent.futures import ThreadPoolExecutor")
	for _, held := range []struct {
		take, named, release string
		onlyForks            bool
	}{
		{take: "c = sqlite3.connect('w.db'); c.execute('pragma journal_mode=wal'); c.execute('create table t(x)')", named: "w.db", release: "c.close()"},
		{take: "stop = threading.Event(); threading.Thread(target=stop.wait, name='poller').start()", named: "'poller'", release: "stop.set()"},
		{take: "stop = threading.Event(); pool = ThreadPoolExecutor(); pool.submit(stop.wait)", named: "ThreadPoolExecutor", release: "stop.set()"},
		{take: "pool = multiprocessing.pool.ThreadPool(1)", named: "thread", release: "pool.close(); pool.join()"},
		{take: "child = subprocess.Popen(['sleep', '600'])", named: "child process", release: "child.kill(); child.wait()"},
		{take: "child = subprocess.Popen(['echo'], stdout=subprocess.PIPE); child.wait()", named: "pipe", release: "child.stdout.read()"},
		{take: "a, b = socket.socketpair()", named: "connection", release: "a.close()"},
		{take: "shared = mmap.mmap(-1, 10)", named: "shared memory", release: "shared.close()"},
		{take: "packed = gzip.open('a.gz', 'wt')", named: "a.gz", release: "packed.close()"},
		{take: "c = sqlite3.connect('history.sqlite'); c.execute('pragma journal_mode=wal'); c.execute('create table t(x)')", named: "history", release: "c.close()"},
		{take: "bare = os.open('bare', os.O_WRONLY | os.O_CREAT)", named: "a library is writing", release: "bare = bare and os.close(bare)"},
		{take: "raw = open('raw', 'w+b', buffering=0)", named: "raw", release: "raw.close()", onlyForks: true},
		{take: "both = open('both', 'w+')", named: "both", release: "both.close()", onlyForks: true},
		{take: "lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)", named: "lock", release: "lock.close()", onlyForks: true},
		{take: "server = socket.socket(socket.AF_UNIX); server.bind('listener'); server.listen()", named: "listener", release: "server.close()", onlyForks: true},
	} {
		taken := s.Cell(held.take)
		expect(t, taken, O{"status": "ok"})
		s.Refused("conflict", held.named, "kernel_fork", O{"to": "copy"})
		if !held.onlyForks {
			s.Refused("conflict", held.named, "kernel_run", atomically, O{"code": "open('ran', 'w')"})
			expect(t, s.Cell("os.path.exists('ran')"), O{"value": "False", "count": taken.Int("count") + 1})
			s.Cell(held.release)
		}
		rollBack(t, s, "")
		s.Cell(held.release)
	}
	same(t, column(s.Call("kernel_list").List("kernels"), "name"), "python")
}

func TestARollbackRepairsBuffersPositionsAndPools(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("seq 0 19999 >in")
	converse(t, s, nil, `import asyncio, multiprocessing, os, signal, sqlite3, subprocess
from concurrent.futures import ThreadPoolExecutor
reader = open('in'); reader.readline()
writer = open('out', 'w'); writer.write('header\n')
pool = ThreadPoolExecutor(2); pool.submit(int).result()
queue = multiprocessing.SimpleQueue()
own_loop = asyncio.new_event_loop(); own_loop.run_until_complete(asyncio.to_thread(int))
db = sqlite3.connect('plain.db'); db.execute('create table t(x)'); db.commit()
failing = subprocess.Popen(['false']); os.waitid(os.P_PID, failing.pid, os.WEXITED | os.WNOWAIT)
lock = multiprocessing.Lock()
with multiprocessing.Pool(2) as ended: ended.map(abs, [1])
signal.alarm(600)`, O{})
	rollBack(t, s, "reader.readlines(); print('fai', end='', file=writer, flush=True); print('led', file=writer); pool.submit(int).result(); queue.put(1); lock.acquire()")
	const check = "len(reader.readlines()), pool.submit(int, '7').result(), queue.empty(), own_loop.run_until_complete(asyncio.to_thread(int)), failing.wait(), signal.alarm(0) > 0, lock.acquire(False)"
	want := O{"value": "(19999, 7, True, 0, 1, True, True)"}
	s.Call("kernel_fork", O{"to": "copy"})
	for _, kernel := range []string{"copy", "python"} {
		converse(t, s, O{"kernel": kernel, "timeout_ms": 60_000},
			check, want,
			"print('"+kernel+"', file=writer, flush=True); db.execute('insert into t values(1)'); db.commit(); queue.put(2)", O{})
	}
	same(t, s.Sh("cat out"), "header\nfailed\ncopy\npython\n")
	expect(t, s.Cell("db.execute('select count(*) from t').fetchone()"), O{"value": "(2,)"})
}

func TestTheUsualLibrariesAllowACopyAndPolarsIsRefused(t *testing.T) {
	t.Parallel()
	_, s := onPython(t, dataPython(t))
	const work = `frame = pd.DataFrame({'n': range(100_000), 's': 'x'}); frame.to_parquet('f.parquet'); frame.to_csv('f.csv')
total = sum(tqdm.auto.tqdm(pd.read_parquet('f.parquet').n[:3])) + len(pd.read_csv('f.csv', engine='pyarrow'))
plt.plot([1, 2]); plt.title('a'); plt.savefig('f.png')
int(total + (np.ones((400, 400)) @ np.ones((400, 400)))[0, 0])`
	done := O{"value": "100403"}
	converse(t, s, nil, "import numpy as np, pandas as pd, matplotlib.pyplot as plt, tqdm.auto, IPython.display", O{}, work, done)
	rollBack(t, s, work)
	s.Call("kernel_fork", O{"to": "copy"})
	converse(t, s, O{"timeout_ms": 120_000}, work, done)
	converse(t, s, O{"timeout_ms": 120_000, "kernel": "copy"}, work, done)

	const group = "pl.DataFrame({'n': range(100_000)}).group_by(pl.col('n') % 7).len().height"
	converse(t, s, nil, "import polars as pl\n"+group, O{"value": "7"})
	s.Refused("conflict", "polars", "kernel_run", atomically, O{"code": "1 / 0"})
	s.Refused("conflict", "polars", "kernel_fork", O{"to": "other"})
	converse(t, s, nil, group, O{"value": "7"})
}
