package guard

import (
	"context"
	"errors"
	"strings"
	"testing"

	"sandhub/kernel"
)

func checker(t testing.TB, policy string) *Check {
	p, err := ReadPolicy(strings.NewReader(policy))
	if err != nil {
		t.Fatal(err)
	}
	return &Check{Policy: p, Paths: p.PathsIn("/workspace", "/home/sandbox"), Survey: func(kernel.SurveyRequest) (kernel.Survey, error) { return kernel.Survey{}, nil }}
}

func judge(t *testing.T, policy string, allowed, refused []string) {
	t.Helper()
	for i, script := range append(allowed, refused...) {
		if err := checker(t, policy).Script(t.Context(), script); (err == nil) != (i < len(allowed)) {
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
			"cat /etc/secret/" + strings.Repeat("a/", 5000), "cat /etc/" + strings.Repeat("{,}", 100) + "secret",
		})
}

func TestAMistakeInAPolicyHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"allow: [a]\ndenny: [b]": "line 2", "\nallow: a": "line 2", "deny:\n- a\n- rm -rf": "line 3", "allow:\n": "line 1", "deny: [a]\ndeny: [b]": "line 2",
		"deny: [a]\n\tb": "line", "- a": "line 1", "```yaml": "line 1", "deny: [a]\n---\nallow: [b]": "line 2", "deny_paths:\n  - '['": "line 2",
		"": "allow everything", "# deny: [a]\n": "allow everything", "\uFEFF\r\n": "allow everything", "---\n": "allow everything", "{}": "allow everything",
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
		"# go there\ncd /sandbox 2>/dev/null && a": "a", "cd /sandbox # there\na": "a", "cd /sandbox/a && b": "cd ./a && b",
	} {
		if got := MendLeadingCd(command); got != want {
			t.Errorf("%q gave %q", command, got)
		}
	}
	for _, command := range []string{"cd /sandboxes; a", "a && cd /sandbox", "cd /sandbox || a", "echo cd /sandbox"} {
		if got := MendLeadingCd(command); got != command {
			t.Errorf("%q gave %q", command, got)
		}
	}
}

// openings each make the parser recurse, or its tree grow deep, when they are repeated.
var openings = []string{
	"if ", "while ", "echo $(", "( ", "{ ", "! ", "time ", "a && ", "a | ", "f() ", "echo ${a:-", "echo \"$(", "cat <(", "case a in a) ", "coproc ",
	"echo $((1+(", "[[ ! ( ", "if a; then b; elif ",
}

func TestScriptsPastTheLimitsAreRefused(t *testing.T) {
	for _, opening := range openings {
		for _, n := range []int{20_000, 200_000} {
			script := strings.Repeat(opening, n) + "a"
			if err := checker(t, "deny: [rm]").Script(t.Context(), script); err == nil {
				t.Errorf("%d times %q passed", n, opening)
			}
		}
	}
	nested := func(n int) string { return strings.Repeat("echo $(", n) + "a" + strings.Repeat(")", n) }
	heredoc := func(size int) string { return "cat <<'E'\n" + strings.Repeat("x", size-12) + "\nE" }
	for script, want := range map[string]error{
		nested(240): nil, nested(260): errTooDeep, nested(10_000): errTooDeep,
		strings.Repeat("a && ", 490) + "a": nil, strings.Repeat("a && ", 4900) + "a": errTooDeep,
		"echo $((" + strings.Repeat("(", 900) + "1" + strings.Repeat(")", 900) + "))": errTooDeep,
		strings.Repeat("a b; ", 50_000):                                               nil, heredoc(MaxScript): nil, heredoc(MaxScript + 1): errTooLong,
		strings.Repeat("env ", 60_000): errTooComplex,
		strings.Repeat(`eval "$(`, 7) + strings.Repeat("a ", 50_000) + strings.Repeat(`)"`, 7): errTooComplex,
	} {
		if err := checker(t, "deny: [rm]\ndeny_paths: [.env, a/b/c]").Script(t.Context(), script); !errors.Is(err, want) {
			t.Errorf("%.30q of %d bytes: %v", script, len(script), err)
		}
	}
}

func TestACheckEndsAtACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := checker(t, "deny: [rm]").Script(ctx, "a; rm"); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzScripts(f *testing.F) {
	f.Add("cd /sandbox && env -u python3 -Xc -c \"$(a)\" <<E 2>&1\nE\nexport a b=(1) \"$c\"")
	f.Add("```sh\nfind -exec\n```")
	for _, opening := range openings {
		f.Add(strings.Repeat(opening, 3000))
	}
	f.Fuzz(func(t *testing.T, script string) {
		c := checker(t, "allow: [env, find, bash]\ndeny_paths: [a/b]")
		if c.Script(t.Context(), "rm\n"+script) == nil || !strings.HasSuffix(script, MendLeadingCd(script)) || !strings.Contains(script, Unfence(script)) {
			t.Fatalf("%q", script)
		}
		_ = c.Script(t.Context(), script)
		_ = Guards{Survey: c.Survey}.Command(t.Context(), script)
		_, _ = UnfinishedShell(t.Context(), script)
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
