package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sandhub/server/hubtest"
)

// peakMemory returns the most that a process has held, in MiB.
func peakMemory(pid int) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	var kib float64
	must(fmt.Sscan(rest, &kib))
	return kib / 1024
}

// BenchmarkParsers gives each parser a dense or repetitive input, at one size and at ten times that.
func BenchmarkParsers(b *testing.B) {
	policy := filepath.Join(hubtest.Dir(b), "policy.yaml")
	must(0, os.WriteFile(policy, []byte("deny: [rm]\ndeny_paths: [.env, a/b]\n"), 0o644))
	h := startHub(b, "--policy", policy)
	c := h.dial("")
	calling := func(tool string, arguments hubtest.Object, want string) func() time.Duration {
		message := fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, must(json.Marshal(arguments)))
		return timed(func() {
			c.send(message)
			if answer := string(c.read()); !strings.Contains(answer, want) {
				panic(fmt.Sprintf("%.200s gave %.500s", message, answer))
			}
		})
	}
	printing := func(format, parse, want string) func(int) func() time.Duration {
		return func(n int) func() time.Duration {
			return calling("exec", hubtest.Object{"cmd": fmt.Sprintf(format, n), "parse": parse, "clean": true, "max_bytes": 100}, want)
		}
	}
	checking := func(piece, want string) func(int) func() time.Duration {
		return func(n int) func() time.Duration {
			return calling("exec", hubtest.Object{"cmd": strings.Repeat(piece, n) + "rm"}, want)
		}
	}
	for _, input := range []struct {
		name string
		size int
		work func(int) func() time.Duration
	}{
		{"a script of %d commands, under a policy", 100_000, checking("a;", "denied")},
		{"`if ` %d times", 1_000_000, checking("if ", "nests")},
		{"a YAML map of %d keys", 50_000, printing("seq -f 'k%%.0f: 1' %d", "yaml", `"parsed"`)},
		{"YAML with one key %d times", 20_000, printing("yes 'a: 1' | head -n %d", "yaml", "already defined")},
		{"%d lines of JSON, cleaned", 400_000, printing(`yes $'\e[200C0' | head -n %d`, "jsonl", `"parsed"`)},
		{"a call with %d values", 240_000, func(n int) func() time.Duration {
			return calling("exec", hubtest.Object{"cmd": make([][]int, n)}, "must be a string")
		}},
	} {
		r := race(5, 1, input.work(input.size), input.work(input.size/10))
		row(fmt.Sprintf(input.name, input.size), r[0], "a tenth of it", r[1], r[0].median()/r[1].median(), "≤ 15")
	}
	peak := peakMemory(h.Cmd.Process.Pid)
	row("the hub's peak over those six (RSS; MiB)", mib(peak), "", "", peak, "≤ 150")
}

// BenchmarkGit runs git under the guard, in a repository of Go's source.
func BenchmarkGit(b *testing.B) {
	dir := hubtest.Dir(b)
	source := filepath.Join(strings.TrimSpace(string(run(nil, "go", "env", "GOROOT"))), "src")
	h := startHub(b, "--dir", dir)
	env := append(h.environment(b), "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.invalid")
	outside := func(script string) {
		command := exec.Command("bash", "-ec", script)
		command.Dir, command.Env = dir, env
		must(command.Output())
	}
	outside("cp -r " + source + "/. .; git init -q; git config gc.auto 0; git add -A; git commit -qm one; sleep 1; git status")
	c := h.dial("")
	for name, script := range map[string]string{"`git status`": "git status", "a commit": "echo >>go.mod; git commit -qam more"} {
		inside := func() { c.call("exec", fmt.Sprintf(`{"cmd":%q}`, script), `"success":true`) }
		r := race(10, 2, timed(inside), timed(func() { outside(script) }))
		row(name+" on a `dir` with Go's source", r[0], "the same on the host", r[1], r[0].median()/r[1].median(), "")
	}
}
