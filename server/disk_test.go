package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// onSmallDisk returns a session with a hub that has a disk of its own, and the disk's path.
func onSmallDisk(t *testing.T, size string) (*hubtest.Session, string) {
	t.Helper()
	hubtest.Need(t, "unshare", "-Urm", "true")
	disk := hubtest.Dir(t)
	hub := hubtest.ServeCommand(t, exec.Command("unshare", "-Urm", "sh", "-c",
		`mount -t tmpfs -o size=$2 tmpfs "$1" && exec "$0" serve --sandbox none --data-dir "$1/data"`, hubtest.Build(t), disk, size))
	return hubtest.Dial(t, hub.URL, ""), disk
}

// leaveRoom fills most of that disk with a file that belongs to no workspace.
func leaveRoom(s *hubtest.Session, disk, room string) {
	s.Sh("cat /dev/zero >" + disk + "/ballast; truncate -s -" + room + " " + disk + "/ballast")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t, "16m")
	leaveRoom(s, disk, "512K")
	s.Sh("echo one >a; echo two >b")
	process := s.Detach("cat")
	expect(t, s.Exec("cat /dev/zero >filler"), O{"stderr": Part("No space")})
	s.Sh("truncate -s -16K filler")
	large := strings.Repeat("x", 1<<20)
	s.Refused("limit", "space", "edit", edits(edit("a", "one", "1"), edit("b", "two", large)))
	s.Refused("limit", "space", "write", O{"path": "a", "content": large})
	s.Exec("cat /dev/zero >>filler")
	s.Refused("unavailable", "space", "workspace_create", O{"name": "new"})
	s.Refused("unavailable", "space", "exec", O{"cmd": "touch keyed", "key": "k"})
	s.Refused("unavailable", "space", "exec", O{"cmd": sleeper("7702"), "detach": true})
	s.Call("process_write", process, O{"data": "still\n"})
	expect(t, s.Call("process_output", process, O{"wait_ms": 60_000}), O{"stdout": "still\n"})
	s.Call("workspace_stop")
	s.Call("remove", O{"path": "filler", "key": "makes room"})
	same(t, s.Sh("cat a b; ls -A"), "one\ntwo\na\nb\n")
	same(t, sleepers("7702"), 0)
	s.Call("workspace_create", O{"name": "new"})
}

func TestANearlyFullDiskStopsOnlyTheWorkspaceThatGrows(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t, "200m")
	s.Sh("head -c 30M /dev/zero >large")
	bystander := s.Detach("sleep 600")
	grower := O{"workspace": s.Call("workspace_create")["id"]}
	leaveRoom(s, disk, "19M")
	s.Cell("kept = 5", grower)
	s.Refused("limit", "hub's disk", "exec", grower, O{"cmd": "for n in {1..8}; do head -c 1M /dev/zero >>log; sleep 0.1; done; sleep 600"})
	expect(t, s.Call("process_output", bystander), O{"running": true, "stderr": ""})
	expect(t, s.Cell("kept", grower), O{"value": "5"})
	s.Sh("rm log", grower)

	s.Cell("large = bytes(50 << 20); small = 1")
	s.Call("workspace_stop")
	expect(t, s.Cell("small"), O{"value": "1", "lost": []string{"large"}})
}

func TestTmpLastsAndHasABound(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		h, s := start(t, options)
		expect(t, s.Call("workspace_info"), O{"limits.tmp_mb": 2048})
		s.Sh("echo kept >$TMPDIR/note")
		h.Stop()
		h.Start()
		s = h.Session("")
		same(t, s.Sh("cat $TMPDIR/note; stat -c %a $TMPDIR"), "kept\n1777\n")
		s.Call("workspace_update", O{"limits": O{"tmp_mb": 2}})
		s.Sh("head -c 8M /dev/zero >elsewhere")
		s.Refused("limit", "tmp_mb", "exec", O{"cmd": "head -c 64M /dev/zero >$TMPDIR/big; sleep 600"})
		same(t, s.Sh("rm $TMPDIR/big; cat $TMPDIR/note"), "kept\n")
	})
}

func TestALinkInTmpDoesNotMoveAMountPoint(t *testing.T) {
	t.Setenv("TMPDIR", "/tmp")
	parent := hubtest.Dir(t)
	bait := hubtest.Dir(t)
	dir := filepath.Join(parent, "project")
	must(0, os.Mkdir(dir, 0o755))
	s := inNew(hubtest.Start(t, under(t, sandbox.Bwrap)), O{"dir": dir})
	s.Sh("echo mine >file; mv " + parent + " /tmp/aside; ln -s /oldroot" + bait + " " + parent)
	s.Call("workspace_stop")
	same(t, s.Sh("cat file"), "mine\n")
	same(t, len(must(os.ReadDir(bait))), 0)
}

func TestAnUploadPastTheLimitIsRefusedAndStopsNothing(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := inNew(h, O{"name": "small", "limits": O{"disk_mb": 4}})
	s.Sh("echo old >file")
	s.Detach(sleeper("7709"))
	has(t, h.HTTP("PUT", "/v1/workspaces/small/files/file", strings.NewReader(strings.Repeat("x", 6<<20))).Body, "does not fit")
	s.Refused("limit", "does not fit", "write", O{"path": "file", "content": strings.Repeat("x", 6<<20)})
	same(t, s.Sh("cat *"), "old\n")
	expect(t, s.Call("process_list"), O{"processes.0.running": true, "processes.0.restarts": 0})
}
