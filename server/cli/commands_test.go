package cli_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"sandhub/server/hubtest"
)

// TestCommands gives each behaviour a hub of its own.
func TestCommands(t *testing.T) {
	t.Parallel()
	binary := hubtest.Build(t)
	for name, test := range map[string]func(*user){
		"ExecIsLikeTheLocalCommand":        execIsLikeTheLocalCommand,
		"CtrlCReachesTheCommandThenKills":  ctrlCReachesTheCommandThenKills,
		"ShellFollowsTheWindow":            shellFollowsTheWindow,
		"RunKeepsState":                    runKeepsState,
		"ThePromptEditsAndInterrupts":      thePromptEditsAndInterrupts,
		"ProcessesAreListedReadAndKilled":  processesAreListedReadAndKilled,
		"WorkspacesAreManaged":             workspacesAreManaged,
		"WorkspacesAreLabelledAndFiltered": workspacesAreLabelledAndFiltered,
		"SnapshotsAreManaged":              snapshotsAreManaged,
		"ImagesAreManaged":                 imagesAreManaged,
		"TokensAreManaged":                 tokensAreManaged,
		"NetworkAndLimitsAreSet":           networkAndLimitsAreSet,
		"CallAndHistory":                   callAndHistory,
		"CpKeepsADirectoryAsItIs":          cpKeepsADirectoryAsItIs,
		"CpWritesNothingOutside":           cpWritesNothingOutside,
		"EachCommandSaysWhatToDo":          eachCommandSaysWhatToDo,
		"TheLocalTokenGoesToNoOtherServer": theLocalTokenGoesToNoOtherServer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(userWithHub(t, binary))
		})
	}
	for name, test := range map[string]func(*user){
		"TwoAgentsShareTheHubThatOneStarts": twoAgentsShareTheHubThatOneStarts,
		"MCPTakesAFreePortAndRevivesItsHub": mcpTakesAFreePortAndRevivesItsHub,
		"HTTPSNeedsATrustedCertificate":     httpsNeedsATrustedCertificate,
		"CpWorksUnderAPolicy":               cpWorksUnderAPolicy,
		"MCPSaysWhyNoHubStarts":             mcpSaysWhyNoHubStarts,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(userWithoutHub(t, binary))
		})
	}
}

func execIsLikeTheLocalCommand(u *user) {
	for _, limit := range []string{"", "--timeout 0"} {
		hubtest.Expect(u.t, u.sh(`echo in | sandhub exec `+limit+` -- sh -c 'cat; echo err >&2; exit 7'`), hubtest.Object{"code": 7, "stdout": "in\n", "stderr": "err\n"})
		u.prints(`head -c 3000000 /dev/urandom > bytes; sandhub exec `+limit+` cat < bytes | cmp - bytes`, "")
		hubtest.Expect(u.t, u.sh(`sandhub exec `+limit+` flock lock yes | head -1`), hubtest.Object{"code": 141, "stdout": "y\n", "stderr": ""})
		u.prints(`sandhub exec flock lock true`, "")
	}
	u.prints(`sandhub exec printf '%s|' 'a b' '$HOME' '' -- --help`, "a b|$HOME||--|--help|")
	u.prints(`sandhub exec sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1`, "1\n2\n3\n")
	u.prints(`sandhub exec mkdir d; B=2 sandhub exec -C d -e A=1,x -e B sh -c 'echo $A $B ${PWD##*/}'`, "1,x 2 d\n")
	u.prints(`{ yes || true; } | sandhub exec head -1`, "y\n")
	u.prints(`touch here; sandhub exec -w . ls here; sandhub exec -w "$PWD" ls here`, "here\nhere\n")
	u.fails(`sandhub exec --timeout 1ms sleep 600`, 124, "--timeout")
	u.fails(`sandhub exec no-such-program`, 127, "not found")
	u.fails(`sandhub exec --`, 2, "a command is missing")
	u.fails(`sandhub exec echo $'\xff'`, 2, "not UTF-8")
	u.fails(`sandhub exec -e UNSET_HERE true`, 125, "not set")
}

func ctrlCReachesTheCommandThenKills(u *user) {
	w := u.window("exec", "bash", "-c", `trap 'exit 9' INT; read -r name; echo "hello $name"; while :; do sleep 0.05; done`)
	w.shows("you\r", "hello you")
	w.exits("\x03", 9)

	w = u.window("exec", "bash", "-c", `exec 9>lock; flock 9; trap 'echo deaf' INT; echo ready; while :; do sleep 0.05; done`)
	w.shows("", "ready")
	w.shows("\x03", "deaf")
	w.exits("\x03", 130)
	u.prints(`sandhub exec flock lock true`, "")
}

func shellFollowsTheWindow(u *user) {
	w := u.window("shell", "-e", "PS1=in> ", "bash", "--norc")
	w.shows("", "in> ")
	w.shows("stty size\r", "30 100")
	u.must(pty.Setsize(w.pty, &pty.Winsize{Cols: 120, Rows: 40}))
	w.shows(`until [ "$(stty size)" = "40 120" ]; do sleep 0.01; done; sh -c 'echo re""sized; exec cat'`+"\r", "resized")
	w.shows("\x03", "in> ")
	w.exits("exit 5\r", 5)

	w = u.window("shell")
	w.shows("exec 9>lock; flock 9; echo he''ld\r", "held")
	u.must(w.command.Process.Signal(syscall.SIGHUP))
	w.exits("", 129)
	u.prints(`sandhub exec flock lock true`, "")
	u.fails(`sandhub shell`, 125, "needs a terminal")
}

func runKeepsState(u *user) {
	u.prints(`sandhub run 'x = 6'; echo 'print("is"); x * 7' | sandhub run`, "is\n42\n")
	u.prints(`echo Ada | sandhub run 'input("name? ").upper()'`, "'ADA'\n")
	u.fails(`sandhub run 'input()'`, 130, "the input has ended")
	u.fails(`sandhub run 1/0`, 1, "ZeroDivisionError")
	u.fails(`sandhub run -l bash '(exit 4)'`, 4, "")
	u.fails(`sandhub run --timeout 50ms 'while True: pass'`, 124, "time limit")
	hubtest.Expect(u.t, u.sh(`sandhub run --json -k other 2+2`), hubtest.Object{"code": 0, "json.value": "4"})
	u.prints(`touch plot-1.png; sandhub run --images . 'display(type("P", (), {"_repr_png_": lambda _: b"png"})())'; cat plot-1.png plot-2.png`, "png")
}

func thePromptEditsAndInterrupts(u *user) {
	w := u.window("run")
	w.shows("", ">>> ")
	w.shows("def twice_over(n):\r", "... ")
	w.shows("\treturn 2 * n\r", "... ")
	w.shows("\r", ">>> ")
	w.shows("dropped\x03", ">>> ")
	w.shows("twice_\t", "twice_over")
	w.shows("\x15twice_over(21)\r", "42\r\n>>> ")
	w.shows("\x1b[A\r", "42\r\n>>> ")
	w.shows("input('na' + 'me?')\r", "name?")
	w.shows("Ada\r", "'Ada'\r\n>>> ")
	w.shows("print('asl' + 'eep'); __import__('time').sleep(600)\r", "asleep")
	w.shows("\x03", ">>> ")
	w.exits("\x04", 0)
	u.prints(`sandhub run 'twice_over(1)'`, "2\n")
}

func processesAreListedReadAndKilled(u *user) {
	u.prints(`sandhub exec -d sh -c $'echo out; echo err >&2; cat\n#\e[2J'`, "p1\n")
	w := u.window("logs", "-f", "p1")
	w.shows("", "out")
	u.prints(`sandhub call process_wait '{"id": "p1", "pattern": "err\n"}'`, hubtest.Part("pattern"))
	hubtest.Expect(u.t, u.sh(`sandhub logs p1`), hubtest.Object{"stdout": "out\n", "stderr": "err\n"})
	if table := u.sh(`sandhub ps`).Text("stdout"); strings.Count(table, "\n") != 2 || strings.Contains(table, "\x1b") || !strings.Contains(table, "p1  running") {
		u.t.Errorf("ps printed %q", table)
	}
	u.fails(`sandhub kill p7 p1`, 1, `"sandhub ps"`)
	w.exits("", 0)
	hubtest.Expect(u.t, u.sh(`sandhub ps --json`), hubtest.Object{"json.processes.0.signal": "TERM"})
}

func workspacesAreManaged(u *user) {
	u.prints(`SANDHUB_DIR=/for/serve sandhub workspace create 'my work' -e A=1`, "my work\n")
	u.prints(`sandhub exec -w 'my work' printenv A`, "1\n")
	u.prints(`sandhub workspace update 'my work' --idle-timeout 1h`, hubtest.Part("1h0m0s"))
	u.prints(`sandhub workspace stop 'my work'`, "")
	hubtest.Expect(u.t, u.sh(`sandhub workspace info --json 'my work'`), hubtest.Object{"json.state": "stopped"})
	u.prints(`SANDHUB_WORKSPACE='my work' sandhub exec printenv A`, "1\n")
	u.prints(`sandhub workspace`, hubtest.Part("\nmy work  ws-"))
	u.prints(`sandhub workspace delete 'my work'`, "")
	hubtest.Expect(u.t, u.sh(`sandhub workspace list --json`), hubtest.Object{"json.workspaces.0.name": "default", "json.workspaces.1": nil})
}

func workspacesAreLabelledAndFiltered(u *user) {
	u.prints(`sandhub workspace create one -l user=a -l 'note=x=y;z' --delete-after 1h; sandhub workspace create two -l user=b`, "one\ntwo\n")
	u.prints(`sandhub workspace update one --idle-timeout 1h | grep -E 'labels|deleted' | tr -s ' '`, "deleted after 1h0m0s without activity\nlabels note=x=y;z,user=a\n")
	for filter, want := range map[string]string{"-l user=a": "one\n", "TW": "two\n", "--state paused": "", "--limit 2": "default\none\n"} {
		u.prints(`sandhub workspace list `+filter+` | tail -n +2 | cut -d ' ' -f 1`, want)
	}
	u.fails(`sandhub workspace update two --secret KEY=api.example.com`, 1, "exported")
	if strings.Contains(u.sh(`sandhub workspace info`).Text("stdout"), "bwrap\n") {
		u.prints(`KEY=value sandhub workspace update two --secret KEY=a.test,b.test`, hubtest.Part("KEY for a.test, b.test"))
	}
}

func snapshotsAreManaged(u *user) {
	u.prints(`sandhub exec touch kept; sandhub snapshot create base`, "base\n")
	u.prints(`sandhub snapshot update base --warm 1; sandhub workspace create branch --snapshot base`, "branch\n")
	u.prints(`sandhub exec -w branch rm kept; sandhub snapshot restore -w branch base; sandhub exec -w branch ls`, "kept\n")
	u.prints(`sandhub snapshot`, hubtest.Part("  base  default"))
	u.prints(`sandhub snapshot delete base; sandhub snapshot list --json`, `{"snapshots":[]}`+"\n")
}

func imagesAreManaged(u *user) {
	hubtest.Need(u.t, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")
	saved := strings.TrimPrefix(hubtest.OnImage(u.t, hubtest.File("app/main", "code")).Text("image"), "docker-archive:")
	u.prints(`cp `+saved+` .; sandhub image pull docker-archive:image.tar`, hubtest.Part("sha256:"))
	u.prints(`sandhub workspace create app --image docker-archive:image.tar --workdir /app --mount /usr; sandhub exec -w app cat main`, "app\ncode")
	u.prints(`sandhub image`, hubtest.Part("/image.tar  sha256:"))
	u.fails(`sandhub image delete docker-archive:image.tar`, 1, "in use")
	u.prints(`sandhub workspace delete app; sandhub image delete docker-archive:image.tar; sandhub image list --json`, `{"images":[]}`+"\n")
}

func networkAndLimitsAreSet(u *user) {
	hubtest.Expect(u.t, u.sh(`sandhub workspace create w --json --network none --disk-mb 50`), hubtest.Object{"json.network": "none", "json.limits.disk_mb": 50})
	u.prints(`sandhub workspace info w`, hubtest.Part("at most 50 MiB"))
	if u.sh(`sandhub workspace info w --json`).Text("json.sandbox") != "bwrap" {
		hubtest.Missing(u.t, "a working bwrap, for a list of hosts")
	}
	u.prints(`sandhub workspace update w --network 'a.example.com,*.example.org'`, hubtest.Part("a.example.com,*.example.org\n"))
}

func tokensAreManaged(u *user) {
	u.prints(`sandhub workspace create w && echo mine | sandhub exec -w w tee file`, "w\nmine\n")
	reader := u.sh(`sandhub token create --name viewer -w w --read-only --ttl 1h --json`)
	asReader := "SANDHUB_TOKEN=" + reader.Text("json.token")
	u.prints(asReader+` sandhub cp :file . && cat file`, "mine\n")
	u.fails(asReader+` sandhub exec true`, 125, "read-only")
	u.prints(`sandhub token | grep viewer`, hubtest.Part("read-only"))
	hubtest.Expect(u.t, u.sh(`sandhub token list --json -w default`), hubtest.Object{"code": 0, "json.tokens.0": nil})
	u.prints(`sandhub token revoke `+reader.Text("json.id"), "")
	u.fails(asReader+` sandhub ps`, 1, "revoked")

	u.env = append(u.env, "SANDHUB_TOKEN="+strings.TrimSpace(u.sh(`sandhub token create -w w`).Text("stdout")))
	u.prints(`sandhub exec cat file`, "mine\n")
	u.fails(`sandhub ps -w default`, 1, "alone")
	if session := u.agent(u.dir); session != nil {
		u.agentRuns(session, "cat file", "mine")
	}
}

func callAndHistory(u *user) {
	hubtest.Expect(u.t, u.sh(`echo '{"cmd": "exit 3"}' | sandhub call exec -`), hubtest.Object{"code": 0, "json.exit_code": 3})
	u.prints(`sandhub call exec '{"cmd": "echo hi", "stream": true}'`, hubtest.Part(`{"event":"output","stream":"stdout","offset":0,"next":3,"data":"hi\n"}`+"\n{"))
	u.fails(`sandhub call exec '{cmd}'`, 1, "one JSON object")
	u.fails(`sandhub call exce`, 1, "did you mean")
	u.prints(`sandhub history exit`, hubtest.Part("exit 3   exit 3\n"))
	hubtest.Expect(u.t, u.sh(`sandhub history --json -n 1 --tool exec`), hubtest.Object{"json.calls.0.summary": "echo hi", "json.calls.1": nil})
	u.prints(`sandhub version`, hubtest.Part("sandhub "))
}

func eachCommandSaysWhatToDo(u *user) {
	inWorkspace := []string{
		"exec true", "exec -d true", "shell", "run 1", "ps", "logs p1", "logs -f p1", "kill p1", "cp . :", "cp :a .", "history", "call list",
		"workspace info", "workspace update", "workspace stop", "token list", "token create", "mcp",
	}
	all := append([]string{"workspace list", "workspace create", "workspace delete w", "token revoke t"}, inWorkspace...)
	each := func(commands []string, setting string, words ...hubtest.Part) {
		for _, command := range commands {
			result := u.sh(fmt.Sprint(setting, " sandhub ", command))
			for _, part := range words {
				hubtest.Expect(u.t, result, hubtest.Object{"stderr": part, "stdout": ""})
			}
			if result["code"] == 0 {
				u.t.Errorf("%s succeeded", result["line"])
			}
		}
	}
	each(all, "SANDHUB_TOKEN=wrong", "refuses the token", "--token")
	each(inWorkspace, "SANDHUB_WORKSPACE=nope", `no workspace "nope"`, "sandhub workspace list")
	u.hub.Stop(os.Kill) // which leaves its address behind
	each(all[:len(all)-1], "", "no hub is running", "sandhub serve")
	each(all, "SANDHUB_URL="+u.hub.URL, "cannot reach the hub", "sandhub serve")
}

func theLocalTokenGoesToNoOtherServer(u *user) {
	other := hubtest.Serve(u.t, u.binary, hubtest.Dir(u.t)) // it would accept the same token
	u.fails("sandhub ps --url "+other.URL, 1, "needs a token")
	u.prints("sandhub ps --url "+other.URL+" --token "+hubtest.Token, hubtest.Part("ID"))
	u.prints("sandhub ps --url "+u.hub.URL+"/", hubtest.Part("ID"))
}

func httpsNeedsATrustedCertificate(u *user) {
	lender := httptest.NewTLSServer(nil) // its certificate is for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	u.must(err)
	certPath := filepath.Join(u.dir, "cert.pem")
	keyPath := filepath.Join(hubtest.Dir(u.t), "key.pem")
	u.must(os.WriteFile(certPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	u.must(os.WriteFile(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	hubtest.Serve(u.t, u.binary, u.dataDir, "--tls-cert", certPath, "--tls-key", keyPath)
	u.env = append(u.env, "SANDHUB_TOKEN="+hubtest.Token)
	u.fails(`sandhub ps`, 1, "SSL_CERT_FILE")
	u.prints(`export SSL_CERT_FILE=cert.pem; echo safe > file; sandhub cp file : && sandhub exec cat file`, "safe\n")
}

func TestMain(m *testing.M) { hubtest.Main(m) }
