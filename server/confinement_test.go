package server_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sandhub/hub"
	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// scene is a hub with a workspace, beside a directory of the host that anybody could write to.
type scene struct {
	*hubtest.Session
	hub  *hubtest.Hub
	open string
	// image, unless nil, is what workspace_create needs to put a workspace on the scene's image.
	image O
}

func (s scene) fails(t *testing.T, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		if result := s.Exec(script); result["success"] == true {
			t.Errorf("%s worked: %v", script, result)
		}
	}
}

// shows holds the test of each promise.
var shows = map[sandbox.Promise]func(*testing.T, scene){
	sandbox.HidesFiles: func(t *testing.T, s scene) {
		other := inNew(s.hub, s.image)
		theirs := strings.Fields(other.Sh(`for d in "$PWD" ~ "$TMPDIR"; do echo x >"$d/theirs"; echo "$d/theirs"; done`))
		data := s.hub.Core.DataDir()
		s.fails(t, "cat "+theirs[0], "cat "+theirs[1], "cat "+theirs[2], "cat "+s.open+"/secret", "ls "+data, "cat "+data+"/sandhub.db", "cat /etc/shadow")
		lacks(t, s.Exec("env; cat /proc/[0-9]*/environ").Text("stdout"), "host-only-value")
	},
	sandbox.ReadOnlySystem: func(t *testing.T, s scene) {
		s.fails(t, "touch /usr/sandhub-test", "touch "+s.open+"/shown/made", ": >>/proc/sys/kernel/core_pattern")
		if s.image == nil {
			s.fails(t, "touch /etc/sandhub-test", ": >>/etc/passwd")
		} else {
			s.Sh("touch /etc/sandhub-test; echo changed >>/etc/passwd")
			scene{Session: inNew(s.hub, s.image)}.fails(t, "test -e /etc/sandhub-test", "grep changed /etc/passwd", "touch /run/sandhub/support/made")
		}
		same(t, s.Sh("cat "+s.open+"/shown/file"), "mounted")
	},
	sandbox.GuardsSignals: func(t *testing.T, s scene) {
		bystander := exec.Command("sleep", "600")
		must(0, bystander.Start())
		defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
		s.fails(t, fmt.Sprint("kill -0 ", bystander.Process.Pid), "cat /proc/$PPID/environ")
		for _, call := range []string{
			"os.killpg(os.getpgid(pid), 0)", "signal.pidfd_send_signal(os.pidfd_open(pid), 0)",
			"r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, pid); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'x'); 1 / 0",
		} {
			expect(t, s.Cell(fmt.Sprintf("import fcntl, os, signal; pid = %d; %s", bystander.Process.Pid, call)), O{"status": "error"})
		}
		has(t, string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", bystander.Process.Pid)))), "(sleeping)")
		s.Sh("sleep 600 & kill $!; set -m; sleep 600 & kill -- -$!; timeout 0.01 sleep 600; test $? = 124")
		process := s.Detach("sleep 600")
		s.Exec("for s in TERM INT QUIT HUP SEGV ABRT STOP KILL; do kill -$s $PPID; done")
		expect(t, s.Call("process_wait", process, O{"timeout_ms": 100}), O{"running": true})
	},
	sandbox.FiltersCalls: func(t *testing.T, s scene) {
		// Each would fail in some other way, or do nothing, if it were let through.
		for _, call := range [][]int{
			{unix.SYS_MOUNT}, {unix.SYS_KEYCTL, 9999}, {unix.SYS_ADD_KEY}, {unix.SYS_BPF, 9999}, {unix.SYS_FINIT_MODULE, -1}, {unix.SYS_SETNS, -1},
			{unix.SYS_UNSHARE, unix.CLONE_NEWUSER | 1}, {unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS},
			{unix.SYS_IOCTL, -1, unix.TIOCSTI}, {unix.SYS_IOCTL, -1, unix.TIOCSTI | 1<<32}, {unix.SYS_OPENAT, -1, 0, unix.O_CREAT, 0o4755},
		} {
			code := "import ctypes as c; c.CDLL(None, use_errno=True).syscall(*map(c.c_long, " + strings.ReplaceAll(fmt.Sprint(append(call, 0, 0, 0)), " ", ",") + ")); c.get_errno()"
			expect(t, s.Cell(code), O{"value": strconv.Itoa(int(unix.EPERM))})
		}
		s.Sh("touch f; chmod 755 f")
		s.fails(t, "chmod u+s f", "chmod g+s f")
		has(t, s.Sh("cat /proc/self/status"), "NoNewPrivs:\t1")
	},
	sandbox.CutsNetwork: func(t *testing.T, s scene) {
		tcp, local := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("unix", s.open+"/socket"))
		defer tcp.Close()
		defer local.Close()
		must(0, os.Chmod(s.open+"/socket", 0o777))
		reach := "exec 3<>/dev/tcp/" + strings.Replace(tcp.Addr().String(), ":", "/", 1)
		dialLocal := fmt.Sprintf(`python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect("%s/socket")'`, s.open)
		s.fails(t, reach, dialLocal)
		s.Call("workspace_update", O{"network": "host"})
		s.Sh(reach)
		s.fails(t, dialLocal)
		expect(t, s.Call("port_list"), O{"ports": []O{}})
	},
	sandbox.OwnNetwork: func(t *testing.T, s scene) {
		s.Call("process_wait", s.Detach("python3 -m http.server 8126 --bind 127.0.0.1"), patiently, O{"port": 8126})
		s.Sh("exec 3<>/dev/tcp/localhost/8126")
		scene{Session: inNew(s.hub, s.image)}.fails(t, "exec 3<>/dev/tcp/localhost/8126")
	},
	sandbox.HidesProcesses: func(t *testing.T, s scene) {
		inNew(s.hub, s.image).Detach(sleeper("7501"))
		awaitSleepers(t, "7501", 1)
		lacks(t, s.Exec("cat /proc/[0-9]*/cmdline").Text("stdout"), "7501")
	},
	sandbox.HidesMetadata: func(t *testing.T, s scene) {
		s.fails(t, "test -e "+s.open+"/secret", "chmod 600 "+s.open+"/shown/file", "test -w /proc/sys/kernel/core_pattern")
		capabilities := 0
		if s.image != nil {
			capabilities = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
			same(t, s.Sh("wc -l </proc/self/uid_map; tr -s ' ' </proc/self/uid_map | cut -d ' ' -f 4"), "1\n1\n")
		}
		has(t, s.Sh("cat /proc/self/status"), fmt.Sprintf("CapPrm:\t%016x\nCapEff:\t%016[1]x", capabilities))
	},
	sandbox.PrivateTemp: func(t *testing.T, s scene) {
		small := scene{Session: inNew(s.hub, with(s.image, O{"limits": O{"memory_mb": 100}}))}
		s.Sh("touch /tmp/mine /dev/shm/mine")
		small.fails(t, "test -e /tmp/mine", "test -e /dev/shm/mine", "touch /dev/made")
		if s.image == nil {
			small.fails(t, "touch /made")
		}
		expect(t, small.Exec("head -c 60M /dev/zero >/dev/shm/big; rm /dev/shm/big"), O{"stderr": Part("No space")})
	},
	sandbox.GuardsGit: showGuardOnGit,
}

func eachBackend(t *testing.T, test func(*testing.T, Options)) {
	for _, backend := range []sandbox.Kind{sandbox.Bwrap, sandbox.Landlock} {
		t.Run(string(backend), func(t *testing.T) { test(t, under(t, backend)) })
	}
}

// eachConfinement is eachBackend, and also Landlock as it is in Linux 6.8, which does not confine signals.
func eachConfinement(t *testing.T, test func(*testing.T, Options)) {
	eachBackend(t, test)
	t.Run("older landlock", func(t *testing.T) {
		options := under(t, sandbox.Landlock)
		options.Hub.MaxLandlockABI = 4
		test(t, options)
	})
}

func TestBackendsKeepTheirPromises(t *testing.T) {
	t.Parallel()
	eachConfinement(t, func(t *testing.T, options Options) { showPromises(t, options, nil) })
	t.Run("image", func(t *testing.T) { showPromises(t, under(t, sandbox.Bwrap), hubtest.OnImage(t)) })
}

func showPromises(t *testing.T, options Options, image O) {
	open := hubtest.Dir(t)
	must(0, os.Mkdir(open+"/shown", 0o777))
	must(0, os.Chmod(open+"/shown", 0o777))
	must(0, os.WriteFile(open+"/secret", nil, 0o644))
	must(0, os.WriteFile(open+"/shown/file", []byte("mounted"), 0o644))
	options.Hub.Mounts = []string{open + "/shown"}
	h := hubtest.Start(t, options)
	for _, promise := range h.Core.Backend().Promises() {
		t.Run(string(promise), func(t *testing.T) {
			id := h.Session("").Call("workspace_create", image).Text("id")
			shows[promise](t, scene{hubtest.Dial(t, h.URL, "workspace="+id), h, open, image})
		})
	}
}

func TestOrdinaryToolsWork(t *testing.T) {
	t.Parallel()
	eachConfinement(t, func(t *testing.T, options Options) {
		s := connect(t, options)
		same(t, s.Sh("printf é日 | wc -m | awk '{print $1}'; cat <(echo sub) /dev/stdin >/dev/stdout; mktemp >/dev/null", O{"stdin": "in"}), "2\nsub\nin")
		same(t, s.Sh("grep -E 'Sig(Ign|Blk)' /proc/self/status | grep -c 0000000000000000; test -r . -a -w ."), "2\n")
		expect(t, s.Call("exec", O{"cmd": []string{"ls", "/proc/self/fd"}}), O{"stdout": "0\n1\n2\n3\n"})
		same(t, s.Sh("echo tty >/dev/tty", O{"pty": true}), "tty\r\n")
		s.Sh("python3 -c 'import multiprocessing as m; m.Lock()'; (sleep 0 &)")
		eventually(t, "orphans are reaped", func() bool {
			return s.Exec(`grep -lzP "State:.Z(.|\n)*PPid:.$PPID\n" /proc/[0-9]*/status`)["stdout"] == ""
		})
		expect(t, s.Call("process_kill", s.Detach("sleep 600 & wait")), O{"exit_code": 143})
		s.Call("write", O{"path": "sub/a.c", "content": "int main(void) { return 42; }"})
		s.Call("tree_create", O{"name": "copy"})
		expect(t, s.Cell("6 * 7", O{"tree": "copy", "atomic": true}), O{"value": "42"})
		hubtest.Need(t, "gcc", "--version")
		hubtest.Need(t, "gdb", "--version")
		has(t, s.Sh("gcc -g a.c && gdb -q -batch -ex 'break main' -ex run -ex continue ./a.out", O{"cwd": "sub"}), "exited with code 052")
	})
}

// supervisors returns the pids of the supervisors beneath a process.
func supervisors(pid int) (found []int) {
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			child := must(strconv.Atoi(field))
			if line, _ := os.ReadFile("/proc/" + field + "/cmdline"); strings.HasPrefix(string(line), "/proc/self/fd/") {
				found = append(found, child)
			} else {
				found = append(found, supervisors(child)...)
			}
		}
	}
	return found
}

// It does not run in parallel, since it kills the only supervisor of this process.
func TestAnotherSupervisorFollowsOneThatDies(t *testing.T) {
	eachBackend(t, func(t *testing.T, options Options) {
		s := connect(t, options)
		s.Cell("x = 1")
		s.Detach(sleeper("7502"))
		call := s.Send("exec", O{"cmd": "setsid -w " + sleeper("7503")})
		awaitSleepers(t, "7503", 1)
		must(0, syscall.Kill(supervisors(os.Getpid())[0], syscall.SIGKILL))
		expect(t, s.Failure(call), O{"code": "unavailable", "message": Part("next call")})
		expect(t, s.Cell("1"), O{"restarted": true})
		expect(t, s.Call("process_list"), O{"processes.0.running": true, "processes.0.restarts": 1})
		same(t, sleepers("7503"), 0)
		awaitSleepers(t, "7502", 1)
	})
}

func TestWithoutBwrapTheHubSaysSoAndTakesLandlock(t *testing.T) {
	under(t, sandbox.Landlock)
	bin := hubtest.Dir(t)
	must(0, os.Symlink(must(exec.LookPath("bash")), bin+"/bash"))
	t.Setenv("PATH", bin)
	h, s := start(t)
	expect(t, s.Call("workspace_info"), O{"sandbox": "landlock", "network": "none", "unenforced.0": Part("processes")})
	s.Refused("invalid", "bwrap", "workspace_create", O{"network": "public"})
	has(t, h.Core.BwrapProblem().Error(), "bubblewrap")
	h.Stop()
	h.Options.Hub.Sandbox = sandbox.Bwrap
	_, err := hub.Open(h.Options.Hub)
	has(t, fmt.Sprint(err), "bubblewrap")
}

func TestWithNoSandboxAStopStillEndsEverything(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.None))
	expect(t, s.Call("workspace_info"), O{"sandbox": "none", "network": "host", "unenforced.0": Part("Nothing is confined")})
	s.Sh("(ulimit -x 1; setsid " + sleeper("7504") + " &) &>/dev/null")
	awaitSleepers(t, "7504", 1)
	s.Call("workspace_stop")
	same(t, sleepers("7504"), 0)
}

func TestThisRepositoryBuildsInASandbox(t *testing.T) {
	t.Parallel()
	goEnv := func(name string) string {
		return strings.TrimSpace(string(must(exec.Command("go", "env", name).Output())))
	}
	hubtest.Build(t) // which fills the host's cache of modules
	options := Options{Hub: hub.Config{Mounts: []string{goEnv("GOMODCACHE")}}}
	s := connect(t, options)
	archive := must(exec.Command("sh", "-c", "cd .. && tar cz go.mod go.sum hub/cgroup | base64").Output())
	s.Sh("base64 -d | tar xz", O{"stdin": string(archive)})
	attached := s.Send("process_attach", s.Detach("while :; do echo tick; sleep 0.1; done"))
	env := O{"GOMODCACHE": options.Hub.Mounts[0], "GOPROXY": "off", "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "0"}
	has(t, s.Sh("go build -gcflags='all=-N -l -dwarf=false' ./... && go env GOARCH", O{"env": env, "timeout_ms": 600_000}), runtime.GOARCH)
	expect(t, s.Next(attached), O{"data": Part("tick")})
}
