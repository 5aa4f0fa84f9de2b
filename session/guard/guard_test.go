package guard

import (
	"strings"
	"testing"

	"sandhub/kernel"
)

func checker(t testing.TB, policy string) *Check {
	p, err := ReadPolicy(strings.NewReader(policy))
	if err != nil {
		t.Fatal(err)
	}
	return &Check{Policy: p, Place: Place{Top: "/workspace", Home: "/home/sandbox"}, Survey: func(kernel.SurveyRequest) (kernel.Survey, error) { return kernel.Survey{}, nil }}
}

func judge(t *testing.T, policy string, allowed, refused []string) {
	t.Helper()
	for i, script := range append(allowed, refused...) {
		if err := checker(t, policy).Script(script); (err == nil) != (i < len(allowed)) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestAnAllowList(t *testing.T) {
	judge(t, "allow: [cat, env, bash, find, xargs, eval, ./build.sh, python3*]",
		[]string{"echo rm | /bin/cat", `cd "$D" && [ -e a ] && A=1 env B=2 cat "$(cat a)"`, "f() { cat; }; f", "bash -ec 'cat a'", "./build.sh", "python3.12 a.py", `find . -exec cat {} \;`},
		[]string{
			"rm a", "echo $(rm a)", "cat <(rm a)", "echo `rm a`", "cat <<E\n$(rm a)\nE", "echo ${a:-$(rm a)}", "f() { rm a; }", "$X a", "r? a", "{rm,a}", "./cat", "/bin/../tmp/cat",
			"env -u X rm a", "env -S 'rm a'", "bash -c 'rm a'", `bash -c "$X"`, "echo rm | bash", "bash a.sh", "eval 'rm a'", "find . -exec rm {} +", "xargs -n 1 rm", "false && rm() { :; }; rm a",
			"PATH=. cat", "export LD_PRELOAD=./a.so", "for PATH in .; do cat; done", "env PATH=. cat", "source a", "trap 'rm a' EXIT", "if",
		})
}

func TestDenyLists(t *testing.T) {
	judge(t, "deny: [rm, /usr/bin/curl]\ndeny_paths: [/etc/secret, '*.pem', private/keys, ~/.ssh]",
		[]string{"echo rm; command -v rm", "$X", "cat /etc/secrets keys ./*", "ls private"},
		[]string{
			"rm", `\r"m" a`, "$'\\x72m'", "/bin/rm", "curl", "sudo -u a timeout 5 rm", "sh -c 'rm a'", "time rm", "cat /etc/../etc/secret/a", "cat /etc/sec*", "echo >/etc/secret",
			"cat a/b.pem", "x --key=b.pem", "cd private; cat keys/a", "cat ~/.ssh/id", `cat "$HOME/.ssh/id"`,
		})
}

func TestAMistakeInAPolicyHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"allow: [a]\ndenny: [b]": "line 2", "\nallow: a": "line 2", "deny:\n- a\n- rm -rf": "line 3", "allow:\n": "line 1", "deny: [a]\ndeny: [b]": "line 2",
		"deny: [a]\n\tb": "line", "- a": "line 1", "```yaml": "line 1", "deny: [a]\n---\nallow: [b]": "line 2", "deny_paths:\n  - '['": "line 2",
	} {
		if _, err := ReadPolicy(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
	judge(t, "\uFEFF# saved on Windows\r\ndeny:\r\n  - rm\r\n", []string{"ls"}, []string{"rm"})
}

func TestDroppingALeadingCd(t *testing.T) {
	for command, want := range map[string]string{
		"cd /sandbox && a && b | c": "a && b | c", " cd '/home/user/'; a": "a", "cd /sandbox\na": "a", "cd /sandbox": "", "cd /sandbox && a || b": "a || b",
	} {
		if got := DropLeadingCd(command); got != want {
			t.Errorf("%q gave %q", command, got)
		}
	}
	for _, command := range []string{"cd /sandbox/a && b", "cd /sandboxes; a", "a && cd /sandbox", "cd /sandbox || a", "echo cd /sandbox"} {
		if got := DropLeadingCd(command); got != command {
			t.Errorf("%q gave %q", command, got)
		}
	}
}

func FuzzScripts(f *testing.F) {
	f.Add("cd /sandbox && env -u python3 -Xc -c \"$(a)\" <<E 2>&1\nE\nexport a b=(1) \"$c\"")
	f.Add("```sh\nfind -exec\n```")
	f.Fuzz(func(t *testing.T, script string) {
		c := checker(t, "allow: [env, find, bash]\ndeny_paths: [a/b]")
		if c.Script("rm\n"+script) == nil || !strings.HasSuffix(script, DropLeadingCd(script)) || !strings.Contains(script, Unfence(script)) {
			t.Fatalf("%q", script)
		}
		_, _, _ = c.Script(script), Guards{Survey: c.Survey}.Command(script), UnfinishedShell(script)
	})
}

func FuzzPolicy(f *testing.F) {
	f.Add("allow: &a [b]\ndeny: *a\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ReadPolicy(strings.NewReader(text)); (p == nil) == (err == nil) {
			t.Fatalf("%q gave %v, %v", text, p, err)
		}
	})
}
