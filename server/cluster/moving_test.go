package cluster_test

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"sandhub/server/hubtest"
)

// stateOf prints all that a move must keep of some directories.
const stateOf = `for dir in . ~ /tmp $MORE; do (cd $dir; find . -path ./load -prune -o -mindepth 1 -printf '%p %y %m %T@ %l\n' -type f -printf '%n %s\n' -readable -exec cksum {} \; 2>/dev/null | sort); done`

const makeOddFiles = `mkdir -p load deep/er empty; echo text >deep/er/file; ln deep/er/file twin; ln -s /etc/passwd link; mkfifo pipe; echo home >~/file; echo tmp >/tmp/file
	printf x >$'odd\xff\nname'; truncate -s 50M sparse; echo end >>sparse; head -c 3000000 /dev/urandom >large; echo shut >shut; chmod 0 shut; chmod 555 deep
	python3 -c 'import os; os.setxattr("large", "user.mark", b"kept")' 2>/dev/null; true`

func TestADrainUnderLoadMovesEverything(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	witness := newWitness(t)
	a, b, c, _ := startThree(t, longLease)
	s := a.create("work", O{"network": "host", "env": O{"WORD": "kept"}, "limits": O{"memory_mb": 999}})
	s.Sh(makeOddFiles)
	s.Sh("echo x >>keyed; wc -l <keyed", O{"key": "k"})
	s.Cell("x = 41")
	s.Call("skill_save", O{"name": "greet", "description": "Greets.", "cmd": "echo hello"})
	a.create("trees").Sh("echo old >file")
	a.in("trees").Call("tree_create", O{"name": "other"})
	a.in("trees").Sh("echo new >file", O{"tree": "other"})
	secret := a.create("secret", O{"secrets": O{"KEY": O{"value": "value", "hosts": []string{"example.com"}}}})
	token := secret.Call("token_create").Text("token")
	a.session().Call("workspace_create", O{"name": "pinned", "dir": hubtest.Dir(t)})
	witness.watch(s)
	id := s.Call("workspace_info").Text("id")
	attribute := s.Exec(`python3 -c 'import os; print(os.getxattr("large", "user.mark"))'`).Text("stdout")
	before := s.Sh(stateOf)

	awaitMore, stop := writers(t, "work", a, b, c)
	awaitMore()
	progress, code := b.cli("drain", "a", "--grace=2m")
	same(t, code, 1)
	has(t, progress, "work has moved to")
	has(t, progress, "pinned stays: it works in a directory")
	has(t, progress, "a: 4 moved, 1 stayed")
	witness.awaitRun(2)
	awaitMore()
	same(t, len(stop(c)), 0)

	same(t, a.has(id), false)
	same(t, b.stateOf("a"), "draining")
	same(t, s.Sh(stateOf), before)
	same(t, s.Exec(`python3 -c 'import os; print(os.getxattr("large", "user.mark"))'`).Text("stdout"), attribute)
	same(t, s.Sh("echo $WORD; [ $(du -k sparse | cut -f1) -lt 100 ] && echo sparse"), "kept\nsparse\n")
	expect(t, s.Call("workspace_info"), O{"id": id, "limits.memory_mb": 999})
	expect(t, s.Cell("x + 1"), O{"value": "42"})
	expect(t, s.Call("greet"), O{"stdout": "hello\n"})
	same(t, s.Sh("echo x >>keyed; wc -l <keyed", O{"key": "k"}), "1\n")
	earlier := s.Call("history", O{"search": "wc -l"})
	same(t, len(earlier.List("calls")), 1)
	expect(t, s.Call("call_get", O{"call": earlier.Text("calls.0.call")}), O{"result.stdout": "1\n"})
	expect(t, c.in("trees").Call("tree_diff", O{"name": "other"}), O{"diff": Part("-old\n+new")})
	expect(t, c.session("token="+token).Call("workspace_info"), O{"secret_hosts.KEY": []string{"example.com"}})

	// It can come back, too.
	a.session().Call("node_drain", O{"undo": true})
	c.session().Call("node_drain")
	b.session().Call("node_drain")
	expect(t, s.Call("workspace_info"), O{"node": "a"})
	same(t, s.Sh(stateOf), before)
	expect(t, a.session().Call("node_drain"), O{"moved": 0})
	witness.awaitRun(3)
}

func TestImagesAndBranchesMove(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	nats := hubtest.StartNATS(t).URL
	a, b := join(t, "a", nats, longLease), join(t, "b", nats)
	file := hubtest.File
	image := hubtest.OnImage(t, file("opt/kept/file", "1"), file("opt/gone/file", "2"), file("opt/moved/file", "3"), file("opt/changed", "4"), file("opt/emptied/file", "5"))
	s := a.create("system", image, O{"env": O{"MORE": "/opt"}})
	s.Sh("cd /opt; rm -r gone emptied; mkdir emptied; mv moved renamed; echo more >>changed; echo new >kept/new; cd -; " + makeOddFiles)
	taken := s.Call("snapshot_create")
	snapshotted := s.Sh(stateOf)
	branch := a.create("branch", O{"snapshot": taken.Text("id"), "mounts": []string{"/usr"}})
	branch.Sh("rm large /opt/changed; mv empty full; echo again >full/file")
	branched := branch.Sh(stateOf)

	expect(t, a.session().Call("node_drain"), O{"moved": 3})
	a.Stop(os.Interrupt)
	same(t, b.in("system").Sh(stateOf), snapshotted)
	same(t, b.in("branch").Sh(stateOf), branched)
	same(t, b.create("second", O{"snapshot": taken.Text("id"), "mounts": []string{"/usr"}}).Sh(stateOf), snapshotted)
	b.in("branch").Call("snapshot_restore", O{"snapshot": taken.Text("id")})
	same(t, b.in("branch").Sh(stateOf), snapshotted)
	again := b.in("system").Call("snapshot_create")
	same(t, b.create("third", O{"snapshot": again.Text("id"), "mounts": []string{"/usr"}}).Sh(stateOf), snapshotted)
}

func TestNATSGetsOnlyChangesAndNothingInTheClear(t *testing.T) {
	t.Parallel()
	nats := hubtest.StartNATS(t)
	a := join(t, "a", nats.URL, longLease)
	secret := rand.Text()
	s := a.create("name-"+secret, O{"env": O{"KEY": secret}, "labels": O{"label": secret}})
	token := s.Call("token_create", O{"name": secret}).Text("token")
	s.Sh("echo "+secret+" >"+secret+"; head -c 20M /dev/urandom >large", O{"key": secret})
	s.Call("workspace_stop")
	first := storedIn(nats)
	same(t, len(first) > 20<<20, true)

	s.Sh("echo x | dd of=large bs=1 seek=5000000 conv=notrunc 2>&1; cp large copy")
	s.Call("workspace_stop")
	taken := s.Call("snapshot_create")
	a.create("branch", O{"snapshot": taken.Text("id")}).Call("workspace_stop")
	second := storedIn(nats)
	if added := len(second) - len(first); added < 1<<20 || added > 2<<20 {
		t.Errorf("a change to one piece, a copy, a snapshot and a branch have added %d bytes", added)
	}
	for _, word := range []string{secret, token, hubtest.Token} {
		same(t, bytes.Contains(second, []byte(word)), false)
	}
}

func storedIn(nats *hubtest.NATS) (all []byte) {
	_ = filepath.WalkDir(nats.Dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		all = append(all, content...)
		return nil
	})
	return all
}
