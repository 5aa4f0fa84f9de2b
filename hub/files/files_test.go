package files

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sandhub/session/wire"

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

func plant(t testing.TB, contents map[string]string) *Tree {
	tree := must(Open(t.TempDir(), t.TempDir(), t.TempDir()))
	t.Cleanup(func() { tree.root.Close() })
	for name, content := range contents {
		must(tree.write(t.Context(), wire.Write{Path: name, Content: content}))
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
		before := map[string]string{"bystander": "old"}
		after := map[string]string{"bystander": "old"}
		var args wire.Edit
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "d/a", "d/e/f", "é x"}), 1, 5, rapid.ID).Draw(t, "files") {
			text := rapid.StringMatching(`[a-c\n]{0,9}`).Draw(t, "new")
			before[name] = "<old>"
			after[name] = "<" + text + ">"
			args.Files = append(args.Files, wire.FileEdit{Path: name, Edits: []wire.Replacement{{Old: "old", New: text}}})
		}
		tree := plant(outer, before)
		killed := rapid.Bool().Draw(t, "killed")
		left := rapid.IntRange(0, 3*len(args.Files)+2).Draw(t, "steps")
		tree.step = func() error {
			if left--; left >= 0 {
				return nil
			} else if killed {
				runtime.Goexit()
			}
			return errors.New("no space")
		}
		want := before
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			if _, err := tree.edit(t.Context(), args); err == nil {
				want = after
			}
		}()
		if <-ended; killed {
			next := must(Open(tree.dir, tree.state, tree.home))
			next.Recover()
			next.root.Close()
		}
		if got := snapshot(tree); !maps.Equal(got, want) || (left >= 0) != maps.Equal(want, after) || len(must(os.ReadDir(tree.state))) > 0 {
			t.Fatalf("the tree is %q, want %q", got, want)
		}
	})
}

func TestAReplacementKeepsTheFilesLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`\n[ab\n]{0,20}`).Draw(t, "text")
		r := wire.Replacement{Old: rapid.StringMatching(`[ab\n]{1,3}`).Draw(t, "old"), New: rapid.StringMatching(`[c\n]{0,3}`).Draw(t, "new"), ReplaceAll: true}
		for _, end := range []string{"\n", "\r\n"} {
			got, err := applyReplacement(r, "f", strings.ReplaceAll(text, "\n", end), maxEditSize)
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
	m.eachMatch(context.Background(), []byte(text), new([]byte), func(start, end int) bool {
		got = append(got, text[start:end])
		return true
	})
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); m.pattern.Match(context.Background(), []byte(line)) {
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
	f.Add(strings.Repeat("(a|", 400)+strings.Repeat(")*", 400), strings.Repeat("a", 4000), false)
	f.Fuzz(func(t *testing.T, pattern, text string, fold bool) { agreesWithRegexp(t, pattern, text, fold) })
}

func TestGrepKeepsNumbersAndContextAcrossBlocks(t *testing.T) {
	var text strings.Builder
	for n := range 200_000 {
		fmt.Fprintln(&text, n+1)
	}
	tree := plant(t, map[string]string{"f": text.String()})
	found := must(tree.grep(t.Context(), wire.Grep{Pattern: `[0-9]00$`, Context: 60, Limit: 5000})).Matches
	for i, m := range found {
		if n := 100 * (i + 1); m.Line != n || m.Text != fmt.Sprint(n) || m.Before[0] != fmt.Sprint(n-60) || len(m.After) != min(60, 200_000-n) {
			t.Fatalf("match %d is %+v", i, m)
		}
	}
	if len(found) != 2000 {
		t.Fatal(len(found), "matches")
	}
}

// plantForIgnoring returns a repository with names that rules can tell apart.
func plantForIgnoring(t testing.TB) *Tree {
	contents := map[string]string{}
	for _, name := range append(strings.Fields("a.o b.c {x} #h é ] d/a.o d/b.c d/e/a.o d/e/keep e/d/b.c e/e"), "a ") {
		contents[name] = ""
	}
	tree := plant(t, contents)
	shell(t, tree.dir, "", "git init -q; git config core.excludesFile "+tree.home+"/ignore")
	return tree
}

func listAgreesWithGit(t failer, tree *Tree) {
	got := ""
	for _, e := range must(tree.list(context.Background(), wire.List{Limit: 100})).Entries {
		if e.Type == "file" {
			got += e.Path + "\x00"
		}
	}
	if want := shell(t, tree.dir, "", "git ls-files -z --cached --others --exclude-standard | LC_ALL=C sort -z"); got != want {
		t.Fatalf("listed %q, and git %q", got, want)
	}
}

func TestIgnoringAgreesWithGit(outer *testing.T) {
	tree := plantForIgnoring(outer)
	rule := rapid.SampledFrom([]string{
		"*.o", "!a.o", "/a.o", "d/", "e/", "e", "d/*", "!d/e", "d/**", "**/d/b.c", "!keep", "{x}", "#h", `\#h`, "[ab].?", "b.c  ", "*", "!*/", "e/**/b.c",
		"?", "??", "[]]", "[!a-c]", "[[:punct:]]*", `a\ `, "d/**/", "***/e", "d[/]a.o", "[", "*.O", "D/",
	})
	rapid.Check(outer, func(t *rapid.T) {
		for _, file := range []string{tree.dir + "/.gitignore", tree.dir + "/d/.gitignore", tree.dir + "/.git/info/exclude", tree.home + "/ignore"} {
			rules := strings.Join(rapid.SliceOfN(rule, 0, 3).Draw(t, filepath.Base(file)), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))
			must(0, os.WriteFile(file, []byte(rules), 0o644))
		}
		shell(t, tree.dir, "", "git config include.path more; git config -f .git/more core.ignoreCase "+fmt.Sprint(rapid.Bool().Draw(t, "ignore case")))
		shell(t, tree.dir, "", "rm -f .git/index; git add -f -- "+rapid.SampledFrom([]string{"b.c", "a.o", "d/e/a.o", "d/b.c e/e"}).Draw(t, "tracked"))
		listAgreesWithGit(t, tree)
	})
}

func FuzzIgnore(f *testing.F) {
	f.Add("\uFEFF*.o\r\n!/a\\ \n[\n")
	f.Add(strings.Repeat("**/", 5) + "a.o\n" + strings.Repeat("*a", 500) + "\n" + strings.Repeat("!d\nd\n", 2000))
	tree := plantForIgnoring(f)
	// git's own reading of a** differs between its versions, and it ends a line at a NUL byte.
	unsettled := regexp.MustCompile(`[^/*\n]\*\*|\*\*\\|\x00`)
	f.Fuzz(func(t *testing.T, content string) {
		if !unsettled.MatchString(content) {
			must(0, tree.root.WriteFile(".gitignore", []byte(content), 0o644))
			listAgreesWithGit(t, tree)
		}
	})
}

func TestPagesOfAListMissNothing(outer *testing.T) {
	contents := map[string]string{}
	for name := range strings.FieldsSeq("a/b a/c/d a.txt a0 b/\xff b/\xfe/c b/\uFFFD é") {
		contents[name] = ""
	}
	tree := plant(outer, contents)
	whole := must(tree.list(outer.Context(), wire.List{Limit: 100})).Entries
	for limit := 1; limit <= len(whole); limit++ {
		var pages []wire.Entry
		for page := (wire.Entries{Truncated: true}); page.Truncated; pages = append(pages, page.Entries...) {
			page = must(tree.list(outer.Context(), wire.List{Limit: limit, After: strings.ToValidUTF8(page.Next, "\uFFFD")}))
		}
		if !slices.Equal(pages, whole) {
			outer.Errorf("pages of %d gave %v", limit, pages)
		}
	}
}
