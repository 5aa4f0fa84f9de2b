package server_test

import (
	"os"
	"testing"

	"sandhub/hub/cgroup"
	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

const (
	hog   = "b = b'x' * (600 << 20)"
	swarm = "import subprocess\nkids = []\ntry:\n    while len(kids) < 200: kids.append(subprocess.Popen(['sleep', '600']))\nexcept OSError: pass\n0 < len(kids) < 64"
)

func withCgroups(t *testing.T) *hubtest.Hub {
	h := hubtest.Start(t)
	if groups := h.Core.Cgroups(); !groups.Has(cgroup.Memory) || !groups.Has(cgroup.CPU) || !groups.Has(cgroup.PIDs) {
		if os.Geteuid() != 0 { // CI also runs these tests as root
			t.Skipf("this test needs delegated cgroups: %v", groups.Problem)
		}
		hubtest.Missing(t, "cgroups")
	}
	return h
}

func TestAKillForMemoryTakesTheJobAlone(t *testing.T) {
	t.Parallel()
	h := withCgroups(t)
	s := inNew(h, O{"limits": O{"memory_mb": 200}})
	process := s.Detach("sleep 600")
	expect(t, s.Exec(`python3 -c "`+hog+`"; exit`), O{"exit_code": 137, "oom": true})
	expect(t, s.Exec("kill -9 $$"), O{"exit_code": 137, "oom": nil})
	s.Cell("data = b'y' * (60 << 20)")
	expect(t, s.Cell("del data; "+hog, atomically), O{"status": "died", "oom": true, "rolled_back": true})
	expect(t, s.Cell("len(data) >> 20"), O{"value": "60"})
	if used := s.Call("workspace_info").Int("usage.memory_mb"); used < 60 || used > 200 {
		t.Errorf("it says that %d MiB are in use", used)
	}
	expect(t, s.Cell(hog), O{"status": "died", "oom": true})
	expect(t, s.Call("workspace_update", O{"limits": O{"memory_mb": 1000}}), O{"limits.memory_mb": 1000, "limits.pids": 2048})
	expect(t, s.Cell(hog), O{"status": "ok"})
	expect(t, s.Call("process_wait", process, O{"timeout_ms": 0}), O{"running": true})
}

func TestALargeEditUnderASmallLimitCostsNoState(t *testing.T) {
	t.Parallel()
	s := inNew(withCgroups(t), O{"limits": O{"memory_mb": 128}})
	s.Cell("kept = 1")
	s.Sh("{ yes $(printf %0999d 0) | head -c 50000000; echo needle; } >big")
	s.Call("edit", O{"files": []O{{"path": "big", "edits": []O{{"old": "needle", "new": "thread"}}}}})
	same(t, s.Sh("tail -c 7 big"), "thread\n")
	expect(t, s.Cell("kept"), O{"value": "1", "restarted": nil})
}

func TestFullTemporaryDirectoriesCanBeEmptied(t *testing.T) {
	t.Parallel()
	under(t, sandbox.Bwrap)
	s := inNew(withCgroups(t), O{"limits": O{"memory_mb": 128}})
	s.Cell("kept = 1")
	s.Sh("head -c 150M /dev/zero >/tmp/full")
	expect(t, s.Exec("head -c 150M /dev/zero >/dev/shm/full"), O{"stderr": Part("No space left")})
	s.Sh("rm /tmp/full /dev/shm/full")
	expect(t, s.Cell("kept"), O{"value": "1", "restarted": nil})
}

func TestAnExhaustedWorkspaceLeavesOthersAnswering(t *testing.T) {
	t.Parallel()
	h := withCgroups(t)
	s, other := inNew(h, O{"limits": O{"pids": 64, "cpus": 0.5}}), h.Session("")
	s.Cell("")
	spinners := s.Detach("for i in 1 2 3 4; do while :; do :; done & done; wait")
	expect(t, s.Cell(swarm), O{"value": "True"})
	s.Refused("limit", "process_kill", "exec", O{"cmd": "true"})
	same(t, other.Sh("echo fine"), "fine\n")
	expect(t, s.Call("workspace_info"), O{"usage.pids": 64})
	s.Call("kernel_stop")
	// The kernel's own count of the periods in which it held the group back shows the quota at work.
	eventually(t, "the group is throttled", func() bool { return must(h.Core.Workspace(s.Call("workspace_info").Text("id"))).Usage().Throttled > 0 })
	s.Call("process_kill", spinners)
	same(t, s.Sh("echo fine"), "fine\n")
}

func TestWithoutCgroupsMemoryIsMeasured(t *testing.T) {
	t.Parallel()
	options := under(t, sandbox.Bwrap)
	options.Hub.NoCgroups, options.Hub.Limits = true, wire.Limits{MemoryMB: new(int64(300)), PIDs: new(int64(64))}
	s := connect(t, options)
	const lastingHog = hog + "; import time; time.sleep(600)"
	s.Cell("data = b'y' * (110 << 20)")
	s.Call("kernel_fork", O{"to": "copy"}) // the pages that they share count once
	expect(t, s.Cell(lastingHog, atomically), O{"status": "died", "oom": true, "rolled_back": true})
	expect(t, s.Exec(`python3 -c "`+lastingHog+`"`), O{"exit_code": 137, "oom": true})
	for _, hidden := range []string{
		"f = open(os.memfd_create('m'), 'wb'); [f.write(bytes(1 << 20)) for _ in range(600)]; time.sleep(600)",
		"threading.Timer(0.1, exec, [sys.argv[1]]).start(); ctypes.CDLL(None).pthread_exit(0)",
	} {
		expect(t, s.Call("exec", O{"cmd": []string{"python3", "-c", "import ctypes, os, sys, threading, time; " + hidden, lastingHog}}), O{"oom": true})
	}
	s.Call("kernel_stop", O{"kernel": "copy"})
	expect(t, s.Cell(swarm), O{"value": "True"})
	s.Call("kernel_stop")
	expect(t, s.Call("workspace_info"), O{"unenforced.1": Part("cpus is not enforced")})
	s.Refused("invalid", "at least", "workspace_update", O{"limits": O{"memory_mb": 1}})
	s.Call("workspace_update", O{"limits": O{"memory_mb": 4096, "pids": 2048}})
	s.Sh("go version")
	expect(t, s.Cell("import threading; stop = threading.Event()\nfor _ in range(600): threading.Thread(target=stop.wait).start()\nstop.set()"), O{"status": "ok"})
	hubtest.Need(t, "gcc", "--version")
	s.Sh("echo 'int main(void) { return 0; }' | gcc -fsanitize=address -x c - && ./a.out")
	for _, program := range [][]string{{"node", "-e", "0"}, {"java", "-version"}} {
		hubtest.Need(t, program...)
		expect(t, s.Call("exec", O{"cmd": program}), O{"success": true})
	}
}

func TestAWorkspaceOverItsDiskLimitIsStoppedAndKeepsItsFiles(t *testing.T) {
	t.Parallel()
	s := inNew(hubtest.Start(t), O{"limits": O{"disk_mb": 5}})
	process := s.Detach("sleep 600")
	s.Refused("limit", "disk_mb", "exec", O{"cmd": "truncate -s 1G sparse; head -c 4M /dev/zero >~/big; ln ~/big ~/same; head -c 4M /dev/zero >big; sleep 600"})
	expect(t, s.Call("process_wait", process), O{"running": false})
	same(t, s.Call("workspace_info").Int("usage.disk_mb"), 8)
	same(t, s.Sh("sleep 1.5; ls; rm big"), "big\nsparse\n")
}
