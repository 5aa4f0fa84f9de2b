package server_test

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

//go:embed testdata/churn.py
var churnScript string

// churn makes random changes, and returns what the directories then hold, and how the changes went.
func churn(s *hubtest.Session, dirs string, seed uint64, count int) (state, outcomes string) {
	ran := s.Exec(fmt.Sprintf("/usr/bin/python3 -IS - %d %d %s", seed, count, dirs), O{"stdin": churnScript, "max_bytes": 1 << 20})
	if ran["success"] != true {
		panic(ran.Text("stderr"))
	}
	return ran.Text("stdout"), ran.Text("stderr")
}

func stateOf(s *hubtest.Session, dirs string) string {
	state, _ := churn(s, dirs, 0, 0)
	return state
}

func TestSnapshotsHoldWhateverARandomHistoryMakes(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		followRandomHistory(t, hubtest.Start(t), nil, ". ~", 1)
	})
	t.Run("image", func(t *testing.T) {
		t.Parallel()
		image := hubtest.OnImage(t, inLayer("opt/a/a/a", "1"), inLayer("opt/a/b", "2"), inLayer("opt/b/c/c", "3"), inLayer("workspace/a/b/c", "4"), inLayer("root/c/a", "5"))
		followRandomHistory(t, hubtest.Start(t, under(t, sandbox.Bwrap)), image, ". ~ /opt", 2)
	})
}

func followRandomHistory(t *testing.T, h *hubtest.Hub, args O, dirs string, seed uint64) {
	type version struct {
		ref   O
		state string
	}
	random := rand.New(rand.NewPCG(seed, 0))
	s := inNew(h, args)
	var versions []version
	for step := range 60 {
		state, _ := churn(s, dirs, random.Uint64(), 1+random.IntN(25))
		versions = append(versions, version{snapshotOf(s), state})
		chosen := versions[max(0, len(versions)-1-random.IntN(4))]
		switch random.IntN(8) {
		case 0:
			s.Call("snapshot_restore", chosen.ref)
			state = chosen.state
		case 1:
			s = inNew(h, chosen.ref)
			state = chosen.state
		case 2:
			s.Call("snapshot_delete", chosen.ref)
			versions = slices.DeleteFunc(versions, func(v version) bool { return v.ref["snapshot"] == chosen.ref["snapshot"] })
		case 3: // a copy has plain directories, which a branch must behave like
			branch := inNew(h, chosen.ref)
			plain := inNew(h, O{"from": branch.Call("workspace_info")["id"]})
			next := random.Uint64()
			_, want := churn(plain, dirs, next, 100)
			_, got := churn(branch, dirs, next, 100)
			same(t, got, want)
			same(t, stateOf(branch, dirs), stateOf(plain, dirs))
		}
		if got := stateOf(s, dirs); got != state {
			t.Fatalf("step %d gave\n%s\nand not\n%s", step, got, state)
		}
	}
	for _, v := range versions {
		branch := inNew(h, v.ref)
		same(t, stateOf(branch, dirs), v.state)
		branch.Call("workspace_stop")
	}
}

func TestALongLineOfSnapshotsStaysWhole(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := inNew(h, nil)
	var last O
	for n := range 60 {
		s.Sh(fmt.Sprintf("mkdir d%d; echo %[1]d >d%[1]d/file; rm -rf d%d", n, n-50))
		previous := last
		last = snapshotOf(s)
		if previous != nil {
			s.Call("snapshot_delete", previous)
		}
	}
	same(t, inNew(h, last).Sh("cat */file"), s.Sh("cat */file"))
	if kept := entriesOf(h, "snapshots/*"); kept > 24 {
		t.Errorf("the snapshot needs %d layers", kept)
	}
}

func TestABranchMovesADeepDirectoryAndKeepsLockedFiles(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, under(t, sandbox.Bwrap))
	s := inNew(h, nil)
	deep := strings.Repeat(strings.Repeat("d", 100)+"/", 4)
	s.Sh("mkdir -p " + deep + "inner ~/closed; echo kept | tee " + deep + "inner/file >~/closed/file; chmod 0 ~/closed/file ~/closed")
	branch := inNew(h, snapshotOf(s))
	same(t, branch.Sh(`python3 -c 'import os; os.rename("`+deep+`inner", "moved")'; stat -c %a ~/closed; chmod -R u+rx ~/closed; cat moved/file ~/closed/file`), "0\nkept\nkept\n")
}

func TestAPlainTarBacksUpImagesSnapshotsAndBranches(t *testing.T) {
	t.Parallel()
	restored := hubtest.Dir(t)
	h := hubtest.Start(t, under(t, sandbox.Bwrap))
	s := inNew(h, hubtest.OnImage(t, inLayer("opt/a/a", "1")))
	const dirs = ". ~ /opt"
	s.Sh("mkdir -p a/a b/b; touch a/a/a b/b/b gone")
	snapshotOf(s)
	s.Sh("rm gone")
	taken := snapshotOf(s)
	snapshotted := stateOf(s, dirs)
	branch := inNew(h, with(taken, O{"name": "branch"}))
	branch.Sh("mv a c; rm -r b /opt/a; mkdir b /opt/a")
	changed := stateOf(branch, dirs)
	h.Stop()

	script := `tar -C "$0" -c --format=posix --sparse --exclude=./scratch . | tar -C "$1" -xp`
	if out, err := exec.Command("bash", "-o", "pipefail", "-c", script, h.Core.DataDir(), restored).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v", out, err)
	}
	h.Options.Hub.DataDir = restored
	h.Start()
	same(t, stateOf(h.Session("workspace=branch"), dirs), changed)
	same(t, stateOf(inNew(h, taken), dirs), snapshotted)
}

func TestAKilledHubRestoresAllOrNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"own files", "a branch", "a dir"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			data := filepath.Join(hubtest.Dir(t), "data")
			hub := hubtest.Serve(t, hubtest.Build(t), data)
			args := O{"name": "work"}
			if kind == "a dir" {
				args["dir"] = newProject(t, "git rm -q file").repo
			}
			s := hubtest.Dial(t, hub.URL, "")
			s.Call("workspace_create", args)
			work := O{"workspace": "work"}
			var versions []O
			for _, word := range []string{"A", "B"} {
				s.Sh("rm -rf ./*; mkdir "+word+"; for n in {1..300}; do echo "+word+" | tee $n >"+word+"/$n; done; echo "+word+" >~/file", work)
				s.Cell("word="+word, work, O{"kernel": "bash"})
				versions = append(versions, snapshotOf(s, work))
			}
			if kind == "a branch" {
				work["workspace"] = s.Call("workspace_create", versions[0])["id"]
			}
			began := time.Now()
			s.Call("snapshot_restore", versions[0], work)
			took := time.Since(began)
			for round := range 12 {
				s.Send("snapshot_create", work)
				s.Send("workspace_create", versions[0])
				s.Send("snapshot_restore", versions[(round+1)%2], work)
				time.Sleep(took * time.Duration(round) / 6) // it only spreads the kills over the steps
				hub.Stop(syscall.SIGKILL)
				hub = hubtest.Serve(t, hubtest.Build(t), data)
				s = hubtest.Dial(t, hub.URL, "")
				word := s.Sh("cat ~/file", work)
				same(t, s.Sh("cat [0-9]* */* | uniq -c | tr -d ' '; ls -A | grep -vx '.git\\|[0-9]*'", work), "600"+word+word)
				s.Call("snapshot_restore", versions[round%2], work)
				expect(t, s.Cell("echo $word", work, O{"kernel": "bash"}), O{"stdout": "AB"[round%2:][:1] + "\n"})
			}
			for _, listed := range s.Call("snapshot_list").List("snapshots") {
				branch := O{"workspace": s.Call("workspace_create", O{"snapshot": listed["id"]})["id"]}
				same(t, s.Sh("cat [0-9]* */* ~/file | uniq -c | tr -dc 0-9", branch), "601")
			}
			same(t, len(must(os.ReadDir(data+"/workspaces"))), len(s.Call("workspace_list").List("workspaces"))-1)
		})
	}
}

func TestAFullDiskChangesNoSnapshotAndNoTree(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t, "64m")
	s.Sh("head -c 10M /dev/urandom >large; echo one >small")
	taken := snapshotOf(s)
	s.Sh("head -c 9M /dev/urandom >large; echo two >small")
	s.Cell("rows = [1]")
	sums := s.Sh("sha256sum *")
	leaveRoom(s, disk, "4M")
	s.Refused("limit", "disk", "snapshot_create")
	for range 100 { // so that the hub measures the workspace during one of them
		s.Refused("limit", "disk", "snapshot_restore", taken)
	}
	s.Refused("limit", "disk", "workspace_create", taken)
	same(t, s.Sh("sha256sum *"), sums)
	expect(t, s.Cell("rows"), O{"value": "[1]", "restarted": nil})
	expect(t, s.Call("snapshot_list"), O{"snapshots.0.id": taken["snapshot"], "snapshots.1": nil})
	s.Exec("cat /dev/zero >>" + disk + "/ballast")
	s.Call("snapshot_delete", taken)
	s.Sh("head -c 9M /dev/zero >" + disk + "/freed")
}
