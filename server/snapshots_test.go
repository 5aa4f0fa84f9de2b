package server_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

func snapshotOf(s *hubtest.Session, more ...O) O {
	return O{"snapshot": s.Call("snapshot_create", more...)["id"]}
}

func TestARestoreUndoesAllButTheAdminsSettings(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		h := hubtest.Start(t, options)
		s := inNew(h, O{"env": O{"WHO": "before"}})
		s.Sh("mkdir sub; echo one >file; echo home >~/file; echo temp >$TMPDIR/file")
		s.Cell("import os; os.chdir('sub'); rows = [1]")
		s.Cell("cd sub; word=first", O{"kernel": "bash"})
		s.Call("skill_save", O{"name": "old", "description": "Old.", "cmd": "true"})
		server := s.Detach("echo started; " + sleeper("7801"))
		s.Detach(sleeper("7802"), O{"restart": false})
		taken := snapshotOf(s)

		s.Call("process_kill", server)
		s.Detach("trap 'touch late; exit' TERM; " + sleeper("7803") + " & wait")
		s.Sh("rm -r sub ~/file $TMPDIR/file; echo two >file; touch extra")
		s.Cell("rows.append(2)")
		s.Cell("1", O{"kernel": "later"})
		s.Call("skill_delete", O{"name": "old"})
		s.Call("skill_save", O{"name": "new", "description": "New.", "cmd": "true"})
		s.Call("workspace_update", O{"env": O{"WHO": "after"}, "limits": O{"pids": 500}})
		running := s.Send("exec", O{"cmd": sleeper("7804")})
		awaitSleepers(t, "7804", 1)
		expect(t, s.Call("snapshot_restore", taken), O{"replaced": nil})
		expect(t, s.Failure(running), O{"code": "unavailable", "message": Part("restored")})

		for _, each := range []*hubtest.Session{s, inNew(h, taken)} {
			same(t, each.Sh("echo $(ls) $(cat file ~/file $TMPDIR/file)"), "file sub one home temp\n")
			expect(t, each.Cell("open('here', 'x').close(); rows"), O{"value": "[1]", "restarted": true, "restored": true})
			expect(t, each.Cell("echo $word; ls", O{"kernel": "bash"}), O{"stdout": "first\nhere\n"})
			same(t, column(each.Call("kernel_list").List("kernels"), "name"), "bash python")
			same(t, column(each.Call("skill_list").List("skills"), "name"), "old")
			expect(t, each.Call("process_list"), O{"processes.0.id": server["id"], "processes.0.running": true, "processes.0.restarts": 0, "processes.1": nil})
		}
		same(t, s.Sh("echo $WHO"), "after\n")
		expect(t, s.Call("workspace_info"), O{"limits.pids": 500})
		same(t, inNew(h, taken).Sh("echo $WHO"), "before\n")
		same(t, sleepers("7802")+sleepers("7803")+sleepers("7804"), 0)
	})
}

func TestASnapshotLeavesItsKernelsAsTheyWere(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Cell(`import random, threading, time, zipfile
class Spy:
    def __reduce__(self):
        touched.append(1)
        return int, ()
touched = []; spy = Spy(); squares = (n * n for n in range(9)); random.seed(1)
log = open('log', 'w'); log.write('once'); archive = zipfile.ZipFile('a.zip', 'w'); archive.writestr('one', '1')
worker = threading.Thread(target=lambda: time.sleep(600), daemon=True); worker.start()`)
	s.Cell("set -u; trap 'echo caught' USR1; sleep 600 &", O{"kernel": "bash"})
	busy := s.Send("kernel_run", O{"kernel": "busy", "code": "import os, time\nopen('began', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)\n'whole'"})
	s.Sh("until [ -e began ]; do sleep 0.01; done")
	taken := s.Call("snapshot_create")
	expect(t, taken, O{"lost": []string{"bash: job sleep 600 &", "the kernel busy, since it is running a cell", "archive", "log", "squares", "worker"}})
	s.Sh("touch go")
	expect(t, s.Result(busy), O{"value": "'whole'"})
	const drawn = "0.13436424411240122"
	expect(t, s.Cell("archive.writestr('two', '2'); archive.close(); log.close(); touched, next(squares), worker.is_alive(), open('log').read(), zipfile.ZipFile('a.zip').namelist(), random.random()"),
		O{"value": "([], 0, True, 'once', ['one', 'two'], " + drawn + ")", "restarted": nil})
	const shell = "kill -USR1 $$; echo ${-//[^u]}"
	expect(t, s.Cell(shell+"; jobs -r | wc -l", O{"kernel": "bash"}), O{"stdout": "caught\nu\n1\n"})

	branch := inNew(h, O{"snapshot": taken["id"]})
	expect(t, branch.Cell("open('log').read(), random.random()"), O{"value": "('once', " + drawn + ")", "lost": []string{"archive", "log", "squares", "worker"}})
	expect(t, branch.Cell(shell, O{"kernel": "bash"}), O{"stdout": "caught\nu\n"})
	expect(t, branch.Cell("1", O{"kernel": "busy"}), O{"restarted": true, "restored": nil})
}

func TestASnapshotHasAKernelThatCannotBeForked(t *testing.T) {
	t.Parallel()
	h, s := onPython(t, dataPython(t))
	s.Cell("import gc, polars as pl, signal, sys; frame = pl.DataFrame({'n': range(100_000)}).sort('n'); settings = lambda: (gc.isenabled(), sys.getrecursionlimit(), signal.getitimer(0))")
	before := s.Cell("settings()")["value"]
	taken := s.Call("snapshot_create")
	expect(t, taken, O{"lost": []string{}})
	expect(t, s.Cell("settings()"), O{"value": before})
	if promises(h, sandbox.PrivateTemp) { // a virtual environment holds its own path
		expect(t, inNew(h, O{"snapshot": taken["id"]}).Cell("frame.height"), O{"value": "100000"})
	}
}

func TestAStoppedWorkspaceGivesItsSavesToASnapshot(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Cell("rows = [1]")
	s.Detach(sleeper("7805"))
	s.Call("workspace_stop")
	taken := snapshotOf(s)
	same(t, sleepers("7805"), 0)
	expect(t, s.Cell("rows.append(2); rows"), O{"value": "[1, 2]"})
	expect(t, inNew(h, taken).Cell("rows"), O{"value": "[1]"})
	awaitSleepers(t, "7805", 2)
}

func TestUnchangedFilesAreStoredOnceAndFreedWithTheirLastSnapshot(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := inNew(h, nil)
	storedMB := func() string {
		return strings.Fields(string(must(exec.Command("du", "-sm", h.Core.DataDir()+"/snapshots").Output())))[0]
	}
	s.Sh("head -c 8M /dev/urandom >kept; head -c 4M /dev/urandom >changed; truncate -s 1G sparse")
	first := snapshotOf(s)
	s.Sh("head -c 4M /dev/urandom >changed")
	second := snapshotOf(s)
	sums := s.Sh("sha256sum kept changed")
	branch := inNew(h, second)
	third := snapshotOf(branch)
	same(t, storedMB(), "17")
	s.Call("snapshot_delete", first)
	same(t, storedMB(), "13")
	s.Call("snapshot_delete", second)
	s.Call("snapshot_delete", third)
	s.Refused("not_found", "snapshot_list", "workspace_create", second)
	branch.Call("workspace_stop")
	same(t, branch.Sh("sha256sum kept changed; gzip changed"), sums)
	s.Call("workspace_delete", O{"workspace": branch.Call("workspace_info")["id"]})
	eventually(t, "all is freed", func() bool { return entriesOf(h, "snapshots/*") == 0 })
}

func TestASnapshotSeesAWriteThatLeavesTheTimesAlone(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("mkdir a b; echo aaa >a/f; echo bbb >b/f; echo old >same; touch -d 2001-01-01 a/f b/f same")
	s.Cell("import mmap, os, time; fd = os.open('mapped', os.O_RDWR | os.O_CREAT); os.ftruncate(fd, 4); memory = mmap.mmap(fd, 4); memory[:] = b'one\\n'; time.sleep(0.05)")
	snapshotOf(s)
	s.Cell("memory[:] = b'two\\n'")
	s.Sh("mv a c; mv b a; mv c b; echo new >same; touch -d 2001-01-01 same")
	same(t, inNew(h, snapshotOf(s)).Sh("cat mapped a/f same"), "two\nbbb\nnew\n")
}

func TestSnapshotsHaveLimits(t *testing.T) {
	t.Parallel()
	options := Options{}
	options.Hub.MaxSnapshots = 3
	h := hubtest.Start(t, options)
	s := inNew(h, O{"limits": O{"disk_mb": 10}})
	const rewrite = "head -c 6M /dev/urandom >file"
	s.Sh(rewrite)
	first := snapshotOf(s, O{"name": "first"})
	s.Refused("conflict", "already named", "snapshot_create", O{"name": "first"})
	s.Refused("invalid", "name", "snapshot_create", O{"name": first["snapshot"]})
	second := snapshotOf(s)
	s.Call("snapshot_delete", first)
	s.Sh(rewrite)
	s.Refused("limit", "disk_mb", "snapshot_create")
	s.Call("snapshot_delete", second)
	for range 3 {
		snapshotOf(s)
	}
	s.Refused("limit", "--max-snapshots", "snapshot_create")
	snapshotOf(inNew(h, nil))
}

func TestAScopedTokenHasOnlyItsOwnUnnamedSnapshots(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	admin := inNew(h, O{"env": O{"KEY": "secret-value"}})
	named := snapshotOf(admin, O{"name": "base"})
	foreign := snapshotOf(inNew(h, nil))
	scoped := hubtest.Dial(t, h.URL, "token="+admin.Call("token_create").Text("token"))
	own := snapshotOf(scoped)
	scoped.Refused("forbidden", "admin", "snapshot_create", O{"name": "mine"})
	expect(t, scoped.Call("snapshot_list"), O{"snapshots.0.id": own["snapshot"], "snapshots.1": nil})
	for _, other := range []O{named, foreign, {"snapshot": "base"}} {
		scoped.Refused("not_found", "no snapshot", "snapshot_restore", other)
		scoped.Refused("not_found", "no snapshot", "snapshot_delete", other)
	}
	for tool, args := range map[string]O{"snapshot_update": with(own, O{"warm": 1}), "workspace_create": own, "image_list": nil, "image_pull": {"image": "oci:/x"}} {
		scoped.Refused("forbidden", "admin", tool, args)
	}
	reader := hubtest.Dial(t, h.URL, "token="+admin.Call("token_create", O{"read_only": true}).Text("token"))
	lacks(t, fmt.Sprint(reader.Call("snapshot_list")), "secret-value")
	reader.Refused("forbidden", "read-only", "snapshot_restore", own)
	scoped.Call("snapshot_restore", own)
	scoped.Call("snapshot_delete", own)
}

func TestARestoreOnADirKeepsWhatItReplacesAndLeavesGitAlone(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		p := newProject(t, "mkdir -p hooks locked/deep; echo old >hooks/pre-commit; echo old >locked/deep/file; chmod 555 locked/deep locked")
		h := hubtest.Start(t, options)
		s := p.workspace(h, "repo")
		taken := snapshotOf(s)
		p.host(`echo two >file; git commit -qam two; echo work >unsaved; git init -q nested; touch nested/file
			chmod -R u+w locked; rm -r locked; echo new >hooks/pre-commit; git config core.hooksPath hooks`)
		replaced := O{"snapshot": s.Call("snapshot_restore", taken)["replaced"]}
		same(t, p.host("echo $(ls -A . nested) $(cat file locked/deep/file) $(stat -c %a locked) $(git log -1 --format=%s) $(find . ! -user $(id -u))"),
			".: .git file hooks locked nested nested: .git one old 555 two\n")
		if promises(h, sandbox.GuardsGit) {
			same(t, p.host("cat hooks/pre-commit"), "new\n")
		}
		s.Call("snapshot_restore", replaced)
		same(t, p.host("echo $(cat file unsaved) $(ls . nested)"), "two work .: file hooks nested unsaved nested: file\n")
		same(t, inNew(h, taken).Sh("git log -1 --format=%s"), "one\n")
	})
}

func TestASnapshotOfADirHasOnlyWhatItsOwnerCanRead(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 { // CI also runs these tests as root
		t.Skip("this test needs root")
	}
	p := newProject(t, "ln -s /etc/shadow link")
	s := p.workspace(hubtest.Start(t), "repo")
	must(0, os.WriteFile(p.repo+"/roots", nil, 0o600))
	s.Refused("forbidden", "roots", "snapshot_create")
	expect(t, s.Call("snapshot_list"), O{"snapshots": []O{}})
}

func TestAPoolHandsOutEachBranchOnce(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Cell("import os\nclass Born:\n    def __reduce__(self): return eval, ('__import__(\"time\").time()',)\nborn = Born(); rows = []")
	s.Cell("true", O{"kernel": "bash"})
	process := s.Detach(sleeper("7806"))
	taken := snapshotOf(s)
	s.Call("process_kill", process)
	s.Call("snapshot_update", taken, O{"warm": 2})
	fill := func() float64 {
		eventually(t, "the pool is full", func() bool { return s.Call("snapshot_list").Int("snapshots.0.ready") == 2 })
		return s.Call("exec", O{"cmd": "date +%s.%N", "parse": "json"})["parsed"].(float64)
	}
	full := fill()
	same(t, len(s.Call("workspace_list").List("workspaces")), 1)
	same(t, sleepers("7806"), 0)
	wasWarm := fmt.Sprintf("born < %f", full)
	named := inNew(h, with(taken, O{"name": "chat", "env": O{"WHO": "a 'b'\n"}, "network": "none", "limits": O{"disk_mb": 9}}))
	awaitSleepers(t, "7806", 1)
	expect(t, named.Call("workspace_info", O{"workspace": "chat"}), O{"snapshot": taken["snapshot"], "network": "none", "limits.disk_mb": 9})
	expect(t, named.Cell(wasWarm+", os.environ['WHO']"), O{"value": `(True, "a 'b'\n")`})
	expect(t, named.Cell("printenv WHO", O{"kernel": "bash"}), O{"stdout": "a 'b'\n\n"})
	for _, unsuitable := range []O{{"env": O{"PYTHONHASHSEED": "1"}}, {"limits": O{"memory_mb": 300}}} {
		expect(t, inNew(h, with(taken, unsuitable)).Cell(wasWarm), O{"value": "False"})
	}
	var clients sync.WaitGroup
	for range 6 {
		clients.Go(func() { expect(t, inNew(h, taken).Cell("rows.append(1); rows"), O{"value": "[1]"}) })
	}
	clients.Wait()

	h.Stop()
	h.Start()
	s = h.Session("")
	fill()
	same(t, s.Sh("echo -n $WHO", O{"workspace": "chat"}), "a 'b'")
	s.Call("snapshot_delete", taken)
	same(t, entriesOf(h, "workspaces/*"), len(s.Call("workspace_list").List("workspaces")))
}

func TestARestoreStartsItsProcessesAndTellsAWatch(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Detach(sleeper("7806"))
	taken := snapshotOf(s)
	watch := s.Send("watch")
	s.Call("snapshot_restore", taken)
	expect(t, s.Next(watch), O{"path": ".", "op": "overflow"})
	awaitSleepers(t, "7806", 1)
	inNew(h, taken)
	awaitSleepers(t, "7806", 2)
}

func TestADirThatHasOutgrownItsLimitCanBeRestoredOnce(t *testing.T) {
	t.Parallel()
	dir := hubtest.Dir(t)
	s := inNew(hubtest.Start(t, Options{}), O{"dir": dir, "limits": O{"disk_mb": 2}})
	taken := snapshotOf(s)
	s.Call("workspace_stop")
	must(0, os.WriteFile(dir+"/large", make([]byte, 3<<20), 0o644))
	replaced := O{"snapshot": s.Call("snapshot_restore", taken)["replaced"]}
	same(t, s.Sh("ls; touch small"), "")
	s.Refused("limit", "first takes a snapshot", "snapshot_restore", taken)
	s.Call("snapshot_delete", replaced)
	s.Call("snapshot_restore", taken)
}

func TestHolesAreNeitherReadNorMistakenForContent(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("truncate -s 1T holes; touch -d 2020-01-01 holes")
	s.Call("tree_create", O{"name": "copy"})
	expect(t, s.Call("tree_diff", O{"name": "copy"}), O{"diff": ""})
	snapshotOf(s)
	s.Sh("touch -d 2020-01-01 holes")
	snapshotOf(s)
	s.Sh("printf x | dd of=holes bs=1 seek=500G conv=notrunc; touch -d 2020-01-01 holes")
	same(t, inNew(h, snapshotOf(s)).Sh("dd if=holes bs=1 skip=500G count=1"), "x")
}
