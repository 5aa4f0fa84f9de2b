package files

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed=0 tries others
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func plant(t *testing.T, contents map[string]string) *Tree {
	tree := must(Open(t.TempDir(), t.TempDir()))
	t.Cleanup(func() { tree.root.Close() })
	for name, content := range contents {
		must(tree.write(t.Context(), writeArguments{Path: name, Content: content}))
	}
	return tree
}

func snapshot(tree *Tree) map[string]string {
	contents := map[string]string{}
	_ = fs.WalkDir(tree.root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			contents[name] = string(must(tree.root.ReadFile(name)))
		}
		return nil
	})
	return contents
}

// Each step either fails, as on a full disk, or is the last before the supervisor is killed.
func TestAnEditIsWhollyOldOrWhollyNew(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		before, after := map[string]string{"bystander": "old"}, map[string]string{"bystander": "old"}
		var args editArguments
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "d/a", "d/e/f", "é x"}), 1, 5, rapid.ID).Draw(t, "files") {
			text := rapid.StringMatching(`[a-c\n]{0,9}`).Draw(t, "new")
			before[name], after[name] = "<old>", "<"+text+">"
			args.Files = append(args.Files, fileEdit{Path: name, Edits: []replacement{{Old: "old", New: text}}})
		}
		tree, killed := plant(outer, before), rapid.Bool().Draw(t, "killed")
		left := rapid.IntRange(0, 3*len(args.Files)+2).Draw(t, "steps")
		tree.step = func() error {
			if left--; left >= 0 {
				return nil
			} else if killed {
				runtime.Goexit()
			}
			return errors.New("no space")
		}
		want, ended := before, make(chan struct{})
		go func() {
			defer close(ended)
			if _, err := tree.edit(t.Context(), args); err == nil {
				want = after
			}
		}()
		if <-ended; killed {
			must(Open(tree.dir, tree.state)).root.Close()
		}
		if got := snapshot(tree); !maps.Equal(got, want) || (left >= 0) != maps.Equal(want, after) || len(must(os.ReadDir(tree.state))) > 0 {
			t.Fatalf("the tree is %q, want %q", got, want)
		}
	})
}

func TestAReplacementKeepsTheFilesLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`\n[ab\n]{0,20}`).Draw(t, "text")
		r := replacement{rapid.StringMatching(`[ab\n]{1,3}`).Draw(t, "old"), rapid.StringMatching(`[c\n]{0,3}`).Draw(t, "new"), true}
		for _, end := range []string{"\n", "\r\n"} {
			got, err := r.apply("f", strings.ReplaceAll(text, "\n", end), maxEditSize)
			if want := strings.ReplaceAll(strings.ReplaceAll(text, r.Old, r.New), "\n", end); (err == nil) != strings.Contains(text, r.Old) || err == nil && got != want {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
	})
}

func agreesWithRegexp(t interface{ Fatalf(string, ...any) }, pattern, text string, fold bool) {
	m, err := newMatcher(pattern, false, fold)
	if err != nil {
		return
	}
	var got, want []string
	m.each([]byte(text), new([]byte), func(start, end int) bool {
		got = append(got, text[start:end])
		return true
	})
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); m.pattern.MatchString(line) {
			want = append(want, line)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q found %q, want %q", pattern, text, got, want)
	}
}

func TestTheNeedlesMissNoLine(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "k", "S", "é", "ab", "|", "a?", "b+", "(a|Kk)", "[a-b]", ".", "^", "$", "(?i:sa)", "b{0,2}", `\b`})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(t, "pattern"), "")
		agreesWithRegexp(t, pattern, rapid.StringMatching("[abABkKsSéÉſ\u212a \n\r]{0,80}").Draw(t, "text"), rapid.Bool().Draw(t, "fold"))
	})
}

func FuzzMatcher(f *testing.F) {
	f.Add(`func \w+\(|\x{FFFD}`, "func a(\n\xff\r\n", true)
	f.Fuzz(func(t *testing.T, pattern, text string, fold bool) { agreesWithRegexp(t, pattern, text, fold) })
}

func TestGrepKeepsNumbersAndContextAcrossBlocks(t *testing.T) {
	var text strings.Builder
	for n := range 200_000 {
		fmt.Fprintln(&text, n+1)
	}
	tree := plant(t, map[string]string{"f": text.String()})
	found := must(tree.grep(t.Context(), grepArguments{Pattern: `[0-9]00$`, Context: 60, Limit: 5000})).Matches
	for i, m := range found {
		if n := 100 * (i + 1); m.Line != n || m.Text != fmt.Sprint(n) || m.Before[0] != fmt.Sprint(n-60) || len(m.After) != min(60, 200_000-n) {
			t.Fatalf("match %d is %+v", i, m)
		}
	}
	if len(found) != 2000 {
		t.Fatal(len(found), "matches")
	}
}

func TestIgnoringAgreesWithGit(outer *testing.T) {
	contents := map[string]string{}
	for name := range strings.FieldsSeq("a.o b.c {x} #h d/a.o d/b.c d/e/a.o d/e/keep e/d/b.c e/e") {
		contents[name] = ""
	}
	tree := plant(outer, contents)
	git := func(args ...string) string {
		return string(must(exec.Command("git", append([]string{"-C", tree.dir, "-c", "core.excludesFile="}, args...)...).Output()))
	}
	git("init", "-q")
	rule := rapid.SampledFrom([]string{"*.o", "!a.o", "/a.o", "d/", "e/", "e", "d/*", "!d/e", "d/**", "**/d/b.c", "!keep", "{x}", "#h", `\#h`, "[ab].?", "b.c  ", "*", "!*/", "e/**/b.c"})
	rapid.Check(outer, func(t *rapid.T) {
		for _, name := range []string{".gitignore", "d/.gitignore"} {
			must(0, tree.root.WriteFile(name, []byte(strings.Join(rapid.SliceOfN(rule, 0, 4).Draw(t, name), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))), 0o644))
		}
		got := ""
		for _, e := range must(tree.list(t.Context(), listArguments{Limit: 100})).Entries {
			if e.Type == "file" {
				got += e.Path + "\n"
			}
		}
		if want := git("ls-files", "--others", "--exclude-standard"); got != want {
			t.Fatalf("listed %q, and git %q", got, want)
		}
	})
}

func FuzzIgnore(f *testing.F) {
	f.Add("\uFEFF*.o\r\n!/a\\ \n[\n", "a ")
	blank := regexp.MustCompile(`^(#.*\n| *\n)*$`)
	f.Fuzz(func(t *testing.T, content, name string) {
		if parseIgnore("", content).ignore(filepath.Clean(name), true) && blank.MatchString(content) {
			t.Fatalf("%q ignores %q", content, name)
		}
	})
}
