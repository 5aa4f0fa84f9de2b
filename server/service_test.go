//go:build systems

package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

// These tests change the installed service, so they are built only for the guest of "task systems".

const serviceGroups = "/sys/fs/cgroup/*.slice/sandhub.service/sandhub-[0-9]*"

func systemctl(t *testing.T, arguments ...string) string {
	t.Helper()
	out, err := exec.Command("systemctl", arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("systemctl %v: %v\n%s%s", arguments, err, out, serviceLog())
	}
	return strings.TrimSpace(string(out))
}

func serviceLog() string {
	return string(must(exec.Command("journalctl", "--unit", "sandhub", "--output", "cat").Output()))
}

func writeUnitFile(t *testing.T, name, content string) {
	path := filepath.Join("/run/systemd/system", name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(content), 0o644))
	t.Cleanup(func() { os.Remove(path) })
}

// startService starts the installed unit with more settings.
func startService(t *testing.T, settings string) {
	writeUnitFile(t, "sandhub.service.d/test.conf", "[Service]\nEnvironment=SANDHUB_TOKEN="+hubtest.Token+"\n"+settings)
	systemctl(t, "daemon-reload")
	systemctl(t, "start", "sandhub")
	t.Cleanup(func() { systemctl(t, "stop", "sandhub") })
}

func dialService(t *testing.T, query string) *hubtest.Session {
	return hubtest.Dial(t, "http://127.0.0.1:7788", query)
}

func TestTheServiceLeavesNothingRunningAfterACrash(t *testing.T) {
	startService(t, "")
	s := dialService(t, "")
	expect(t, s.Call("workspace_info"), O{"unenforced.0": nil})
	s.Sh("echo kept >note")
	s.Detach(sleeper("8801"), O{"restart": false})
	awaitSleepers(t, "8801", 1)
	s.Call("workspace_pause")
	groups := must(filepath.Glob(serviceGroups))
	same(t, len(groups), 1)

	systemctl(t, "kill", "--kill-whom=main", "--signal=KILL", "sandhub")
	eventually(t, "the service is back", func() bool {
		return systemctl(t, "show", "--value", "--property=NRestarts,ActiveState", "sandhub") == "1\nactive"
	})
	same(t, sleepers("8801"), 0)
	lacks(t, serviceLog(), "Failed to kill")
	if _, err := os.Stat(groups[0]); err == nil {
		t.Errorf("%s is left over", groups[0])
	}
	same(t, dialService(t, "").Sh("cat note"), "kept\n")
}

func TestTheServiceSavesKernelsWhenItRestarts(t *testing.T) {
	startService(t, "")
	dialService(t, "").Cell("kept = 42")
	systemctl(t, "restart", "sandhub")
	expect(t, dialService(t, "").Cell("kept"), O{"value": "42", "restored": true})
}

func TestTheServiceKeepsItsOtherLimitsWithoutTheMemoryController(t *testing.T) {
	writeUnitFile(t, "nomemory.slice", "[Slice]\nDisableControllers=memory\n")
	startService(t, "Slice=nomemory.slice\n")
	dialService(t, "").Call("workspace_create", O{"name": "small", "limits": O{"memory_mb": 200, "pids": 64, "cpus": 0.5}})
	s := dialService(t, "workspace=small")
	expect(t, s.Call("workspace_info"), O{"unenforced.0": Part("memory"), "unenforced.1": nil})
	expect(t, s.Exec(`python3 -c "`+hog+`; import time; time.sleep(600)"`), O{"exit_code": 137, "oom": true})
	expect(t, s.Cell(swarm), O{"value": "True"})
	group := must(filepath.Glob(serviceGroups))[0]
	same(t, string(must(os.ReadFile(filepath.Join(group, "cpu.max")))), "50000 100000\n")
	s.Call("kernel_stop")
}
