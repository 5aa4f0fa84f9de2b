package git

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed=0 tries others
	os.Exit(m.Run())
}

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	command := exec.Command("bash", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

// configByGit returns what git reads in a text.
func configByGit(text string) (config Config, ok bool) {
	command := exec.Command("git", "config", "--file=-", "--list", "--null", "--no-includes")
	command.Stdin = strings.NewReader(text)
	out, err := command.Output()
	for record := range strings.SplitSeq(string(out), "\x00") {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		if record != "" {
			config = append(config, Setting{key, value})
		}
	}
	return config, err == nil
}

// Before version 2.45, git reads a tab or a carriage return inside a value as a space.
func sameSetting(a, b Setting) bool {
	spaces := strings.NewReplacer("\t", " ", "\r", " ")
	return a.Key == b.Key && spaces.Replace(a.Value) == spaces.Replace(b.Value)
}

func configAgreesWithGit(t interface{ Fatalf(string, ...any) }, text string) {
	got, err := ParseConfig(text)
	want, ok := configByGit(text)
	if slices.ContainsFunc(want, func(s Setting) bool { return !strings.Contains(s.Key, ".") }) {
		ok = false // git lists a name outside any section, but nothing can use it
	}
	if (err == nil) != ok || ok && !slices.EqualFunc(got, want, sameSetting) {
		t.Fatalf("%q gave %q, %v; git gave %q, %v", text, got, err, want, ok)
	}
	if again, ok := configByGit(got.String()); !ok || !slices.Equal(again, got) {
		t.Fatalf("%q was written as %q, which git reads as %q", got, got.String(), again)
	}
}

func TestConfigurationIsReadAndWrittenAsGitDoes(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"\n[Core]", "\n[a.B]\n", "\n[remote \"x.Y \\\"z\"]\r\n", "\nName = ", "\nk=", "\n\tflag\n", "value", " two  words ", `"quoted # ;"`, `\n\t\\\"`,
		"\\\n", " # comment", "; comment \\", `""`, "é", `"`, `\q`, "[",
	})
	rapid.Check(t, func(t *rapid.T) {
		configAgreesWithGit(t, "\uFEFF[a]\nb="+strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces"), ""))
	})
}

func FuzzConfig(f *testing.F) {
	f.Add("[a \"b\"] c = \"d\" e\\\n f ; g\r\n")
	f.Add("[a]\n" + strings.Repeat("b=\\\n\"\"\n", 5000))
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "\x00") { // git ends a value there
			configAgreesWithGit(t, text)
		}
	})
}

func TestALongHeaderOverManyNamesIsRefused(t *testing.T) {
	if _, err := ParseConfig("[" + strings.Repeat("a", 1<<20) + "]\n" + strings.Repeat("b\n", 1<<20)); err == nil {
		t.Error("a terabyte of keys was read")
	}
}

const fillRepository = `mkdir -p a/b; touch a/b/one a/b/two 'é x' later; ln -s a link; git add a 'é x' link; git add -N later
	git update-index --add --cacheinfo "160000,$(git hash-object later),a/module"`

func TestEveryFormOfIndexIsRead(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		for _, change := range []string{"git rm -q --cached later", "true", "git update-index --index-version 4", "git update-index --split-index; touch z; git add z"} {
			dir := t.TempDir()
			shell(t, dir, fmt.Sprintf("git init -q --object-format=%s; %s; %s", format, fillRepository, change))
			repository, _ := RepositoryAt(dir)
			var got []string
			err := repository.Tracked(func(path []byte, kind Kind) { got = append(got, fmt.Sprintf("%s %o\n", path, kind)) })
			slices.Sort(got)
			want := shell(t, dir, `git ls-files -sz | tr '\0' '\n' | sed -E 's/^(...)[^\t]*\t(.*)/\2 \1000/'`)
			if err != nil || strings.Join(got, "") != want {
				t.Errorf("%s after %s: %q, %v; want %q", format, change, got, err, want)
			}
		}
	}
}

func FuzzIndex(f *testing.F) {
	dir := f.TempDir()
	f.Add([]byte(shell(f, dir, "git init -q; "+fillRepository+"; cat .git/index")))
	f.Add([]byte(shell(f, dir, "git update-index --index-version 4; cat .git/index")))
	f.Add([]byte("DIRC\x00\x00\x00\x04\xff\xff\xff\xff" + strings.Repeat("\x00", 10_000)))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries := 0
		_, _ = ReadIndex(data, 20, func(path []byte, _ Kind) {
			entries++
			if len(path) > maxPath || slices.Contains(path, 0) || entries > len(data)/statSize {
				t.Fatalf("entry %d is %q", entries, path)
			}
		})
	})
}

func TestValidPathAgreesWithGit(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "git init -q")
	for _, path := range []string{"a/b", ".gitignore", "a.git", "...", "a:b", "../a", "a/./b", "/a", "a//b", ".git/x", "a/.GIT/x", "git~1/x", ".git ./x", `a\.git\x`, ".git::$INDEX_ALLOCATION/x"} {
		add := exec.Command("git", "-C", dir, "update-index", "--add", "--cacheinfo", "100644", strings.Repeat("1", 40), path)
		if want := add.Run() == nil; ValidPath(path) != want {
			t.Errorf("git takes %q: %v", path, want)
		}
	}
}
