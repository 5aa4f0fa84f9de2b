package files

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sandhub/session/wire"
)

type failer interface{ Fatalf(string, ...any) }

func shell(t failer, dir, input, script string) string {
	command := exec.Command("bash", "-ec", script)
	command.Dir = dir
	command.Stdin = strings.NewReader(input)
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "HOME=/nonexistent")
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s\n%.3000s", script, err, out, input)
	}
	return string(out)
}

// branch returns a copy of a tree that has a base, as tree_create makes it.
func branch(t *testing.T, source *Tree) *Tree {
	must(source.copy(t.Context(), CopyArguments{Base: true}))
	tree := must(Open(filepath.Join(source.state, CopyName), source.state, source.home))
	t.Cleanup(func() { tree.root.Close() })
	return tree
}

// describe returns each file as git would record it.
func describe(tree *Tree) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(tree.dir, func(path string, entry fs.DirEntry, _ error) error {
		name := must(filepath.Rel(tree.dir, path))
		switch {
		case name == ".git":
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			files[name] = "link to " + must(os.Readlink(path))
		case !entry.IsDir():
			files[name] = fmt.Sprint(must(entry.Info()).Mode()&0o100, string(must(os.ReadFile(path))))
		}
		return nil
	})
	return files
}

// put replaces whatever is at a path, or in the way of it.
func put(tree *Tree, name, kind, content string) {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := tree.root.Lstat(dir); err == nil && !info.IsDir() {
			must(0, tree.root.Remove(dir))
		}
	}
	must(0, errors.Join(tree.root.MkdirAll(filepath.Dir(name), 0o755), tree.root.RemoveAll(name)))
	switch kind {
	case "file":
		must(0, tree.root.WriteFile(name, []byte(content), 0o644))
	case "program":
		must(0, tree.root.WriteFile(name, []byte(content), 0o755))
	case "link":
		must(0, tree.root.Symlink("/nowhere/"+strings.ReplaceAll(content, "\x00", ""), name))
	}
}

func TestApplyingADiffReproducesTheTree(outer *testing.T) {
	names := rapid.SampledFrom([]string{"a", "a/b", "a/b/c", "a.o", "out", "out/x", "out/y z", "é ü", "caf\xe9", "q\"\\\t\n\x01", "end ", "secret", "a/secret"})
	kinds := rapid.SampledFrom([]string{"file", "file", "file", "program", "link", "nothing"})
	lines := rapid.SampledFrom([]string{"one\n", "one\n", "two\r\n", "\n", "no end", "caf\xe9\n", "\x00\x01", "-- \n", "diff --git a/a b/a\n"})
	ignores := rapid.SampledFrom([]string{"", "*.o\n", "out/\n", "out\na/\n", "b\n"})
	change := func(t *rapid.T, tree *Tree) {
		for range rapid.IntRange(0, 7).Draw(t, "changes") {
			put(tree, names.Draw(t, "name"), kinds.Draw(t, "kind"), strings.Join(rapid.SliceOfN(lines, 0, 5).Draw(t, "lines"), ""))
		}
		put(tree, ".gitignore", "file", ignores.Draw(t, "ignores"))
	}
	rapid.Check(outer, func(t *rapid.T) {
		source := plant(outer, nil)
		change(t, source)
		shell(t, source.dir, "", "git init -q --template= --object-format="+rapid.SampledFrom([]string{"sha1", "sha256"}).Draw(t, "hash")+
			"; git add "+rapid.SampledFrom([]string{".", "-f .", ".gitignore"}).Draw(t, "tracked"))
		tree := branch(outer, source)
		change(t, tree)
		deny := rapid.SampledFrom([][]string{nil, nil, {"secret"}}).Draw(t, "deny")
		diff := must(must(tree.withDenyRules(deny)).diff(t.Context(), struct{}{}))

		// What git ignores both before and after is outside the diff.
		const visible = "git ls-files -z --cached --others --exclude-standard"
		covered := shell(t, source.dir, "", visible) + shell(t, tree.dir, "", visible)
		before := describe(source)
		shell(t, source.dir, diff.Diff, "git apply --allow-empty")
		got := describe(source)
		want := describe(tree)
		for _, skip := range diff.Skipped {
			if deny == nil && skip.Reason != errBlocked.Error() || got[skip.Path] != before[skip.Path] || !diff.Truncated {
				t.Fatalf("it skipped %q", skip)
			}
			covered = strings.ReplaceAll("\x00"+covered, "\x00"+skip.Path+"\x00", "\x00")
			covered = strings.ReplaceAll(covered, "\x00"+skip.Path+"\x00", "\x00")
		}
		for name := range strings.SplitSeq(covered, "\x00") {
			if got[name] != want[name] {
				t.Fatalf("%q is %q, want %q, after:\n%s", name, got[name], want[name], diff.Diff)
			}
		}
		if deny != nil && strings.Contains(diff.Diff, "secret") {
			t.Fatalf("a denied file is in:\n%s", diff.Diff)
		}
	})
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestLargeFilesAreWholeInADiffOrNamed(t *testing.T) {
	long := strings.Repeat("a line of text\n", maxDiffFile/10)
	source := plant(t, map[string]string{"long": long, "picture": noise(3 << 20), "removed": long[:3<<20], "z": "one\n"})
	tree := branch(t, source)
	put(tree, "long", "file", long[:20<<20]+"changed"+long[20<<20:])
	put(tree, "picture", "file", noise(3<<20)+"more")
	put(tree, "removed", "nothing", "")
	put(tree, "new picture", "file", noise(1<<20))
	put(tree, "too much noise", "file", noise(1<<20))
	put(tree, "too much text", "file", long[:3<<20])
	put(tree, "z", "file", "two\n")
	diff := must(tree.diff(t.Context(), struct{}{}))
	shell(t, source.dir, diff.Diff, "git apply")
	want := describe(tree)
	for _, skip := range diff.Skipped {
		delete(want, skip.Path)
	}
	if len(diff.Diff) > maxTreeDiff || !diff.Truncated || len(want) != 4 || !maps.Equal(describe(source), want) {
		t.Errorf("a diff of %d bytes skipped %q", len(diff.Diff), diff.Skipped)
	}
}

func TestNamesAreQuotedAsGitQuotesThem(t *testing.T) {
	source := plant(t, nil)
	shell(t, source.dir, "", "git init -q")
	tree := branch(t, source)
	for _, name := range []string{"a b", "é", "é b", "\x1b\x7f\a", `"\`} {
		put(tree, name, "file", "text\n")
	}
	got := must(tree.diff(t.Context(), struct{}{})).Diff
	const headers = `grep -E '^(diff|\+\+\+)'`
	if got, want := shell(t, tree.dir, got, headers), shell(t, tree.dir, "", "git add .; git diff --cached | "+headers); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// The first release kept no list of the files that were ignored.
func TestATreeWithoutAListOfIgnoredFilesNamesWhatItCannotCompare(t *testing.T) {
	source := plant(t, map[string]string{".gitignore": "*.o\n", "old.o": "one\n", "a": "one\n"})
	tree := branch(t, source)
	must(0, os.Remove(filepath.Join(tree.state, ignoredName)))
	for _, name := range []string{".gitignore", "a", "new"} {
		put(tree, name, "file", "two\n")
	}
	diff := must(tree.diff(t.Context(), struct{}{}))
	shell(t, source.dir, diff.Diff, "git apply")
	if want := (wire.Skip{Path: "old.o", Reason: errNoBase.Error()}); len(diff.Skipped) != 1 || diff.Skipped[0] != want || !maps.Equal(describe(source), describe(tree)) {
		t.Errorf("it skipped %q, and gave:\n%s", diff.Skipped, diff.Diff)
	}
}

func TestADiffAppliesWhereGitConvertsFiles(t *testing.T) {
	const latin = "caf\xe9\r\nline\r\n"
	source := plant(t, map[string]string{
		".gitattributes": "*.auto text=auto\r\n\"a b\" text\n*.bat eol=crlf\n*.lfs filter=x\n*.16 working-tree-encoding=UTF-16\n", "d/.gitattributes": "*.bat binary\n",
		"a.auto": latin, "binary.auto": latin + "\x00", "a b": latin, "a.bat": latin, "d/a.bat": latin, "plain": latin, "a.lfs": "old\n",
	})
	shell(t, source.dir, "", "git init -q; git config filter.x.clean 'echo pointer'; git config core.autocrlf input; git init -q nested")
	tree := branch(t, source)
	for _, name := range []string{"a.auto", "binary.auto", "a b", "a.bat", "d/a.bat", "plain", "a.lfs", "new.lfs", "new.16", "nested"} {
		put(tree, name, "file", latin+"more\r\n")
	}
	diff := must(tree.diff(t.Context(), struct{}{}))
	shell(t, source.dir, diff.Diff, "git apply; rm -r a.lfs nested")
	want := describe(tree)
	maps.DeleteFunc(want, func(name, _ string) bool { return name == "a.lfs" || name == "new.16" || name == "nested" })
	if len(diff.Skipped) != 4 || !maps.Equal(describe(source), want) {
		t.Errorf("it skipped %q, and gave %q", diff.Skipped, describe(source))
	}
}

func FuzzAttributes(f *testing.F) {
	f.Add("\uFEFF* text=auto\r\n\"a b\" -text\n*.o binary !eol\n\"")
	f.Add(strings.Repeat("**/", 500) + "a text\n" + strings.Repeat("* a b=c\n", 2000))
	f.Fuzz(func(t *testing.T, content string) {
		c := converter{inDir: map[string][]attributeRule{"d": parseAttributes("d/", content+"\n* text=last")}}
		if got := c.attributesOf("d/a b")["text"]; got != "last" {
			t.Fatalf("the last line lost to %q", got)
		}
	})
}
