package server_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"sandhub/server/hubtest"
)

func TestTheBannerHasTheTokenOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	binary, data := hubtest.Build(t), filepath.Join(hubtest.Dir(t), "data")
	banner := func(read, write *os.File) (text string) {
		defer read.Close()
		hub := exec.Command(binary, "serve", "--listen", "127.0.0.1:0")
		hub.Env, hub.Stdout = []string{"PATH=" + os.Getenv("PATH"), "SANDHUB_DATA_DIR=" + data}, write
		must(0, hub.Start())
		write.Close()
		defer func() { _, _ = hub.Process.Signal(syscall.SIGTERM), hub.Wait() }()
		for lines := bufio.NewScanner(read); !strings.Contains(text, "websocat") && lines.Scan(); {
			text += lines.Text() + "\n"
		}
		return text
	}
	read, write, _ := os.Pipe()
	piped := banner(read, write)
	token := strings.TrimSpace(string(must(os.ReadFile(data + "/token"))))
	same(t, must(os.Stat(data+"/token")).Mode(), 0o600)
	has(t, piped, data+"/token")
	lacks(t, piped, token)
	read, write, _ = pty.Open()
	has(t, banner(read, write), "/#token="+token)
}

func TestFlagsReachTheHub(t *testing.T) {
	t.Parallel()
	binary, dir := hubtest.Build(t), hubtest.Dir(t)
	hub := hubtest.Serve(t, binary, dir+"/data", "--token=flag-secret", "--log-format=json", "--network=host", "--pids=99", "--idle-timeout=1h")
	lacks(t, string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", hub.Cmd.Process.Pid)))), "flag-secret")
	expect(t, hubtest.Dial(t, hub.URL, "token=flag-secret").Call("workspace_info"), O{"network": "host", "limits.pids": 99, "idle_timeout_ms": 3_600_000})
	hubtest.Eventually(t, "the call is logged, which follows its answer", func() bool { return len(must(os.ReadFile(hub.Log))) > 0 })
	var line O
	must(0, json.Unmarshal(must(os.ReadFile(hub.Log)), &line))
	expect(t, line, O{"msg": "call", "tool": "workspace_info", "outcome": "ok"})

	must(0, os.WriteFile(dir+"/policy", []byte("allow: [ls]\ndenny: [rm]\n"), 0o600))
	for flag, words := range map[string]string{
		"--data-dir=" + dir + "/data": "another hub", "--policy=" + dir + "/policy": "line 2", "--network=http://a": "no host", "--dir=" + dir: "data directory", "--memory-mb=1": "at least",
	} {
		out, err := exec.Command(binary, "serve", "--listen=127.0.0.1:0", "--data-dir="+dir+"/other", flag).CombinedOutput()
		same(t, err != nil, true)
		has(t, string(out), words)
	}
}

func TestDoctorNamesEachGapAndItsRemedy(t *testing.T) {
	t.Parallel()
	bin := hubtest.Dir(t)
	must(0, os.Symlink(must(exec.LookPath("bash")), bin+"/bash"))
	doctor := exec.Command(hubtest.Build(t), "doctor")
	doctor.Env = []string{"PATH=" + bin}
	report, _ := doctor.CombinedOutput()
	for _, words := range []string{"missing  bwrap", "apt install bubblewrap", "landlock", "memory", "ok       bash"} {
		has(t, string(report), words)
	}
}

func TestSystemdIsToldOnceTheTokenCanBeRead(t *testing.T) {
	t.Parallel()
	dir := hubtest.Dir(t)
	systemd := must(net.ListenPacket("unixgram", filepath.Join(dir, "notify")))
	defer systemd.Close()
	command := exec.Command(hubtest.Build(t), "serve", "--data-dir", filepath.Join(dir, "data"), "--listen", "127.0.0.1:0")
	command.Env = append(os.Environ(), "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	must(0, command.Start())
	defer (&hubtest.Process{Cmd: command}).Stop(os.Interrupt)
	message := make([]byte, 100)
	must(0, systemd.SetDeadline(time.Now().Add(hubtest.Patience)))
	n, _, _ := systemd.ReadFrom(message)
	same(t, string(message[:n]), "READY=1")
	if _, err := os.Stat(filepath.Join(dir, "data", "token")); err != nil {
		t.Error(err)
	}
}
