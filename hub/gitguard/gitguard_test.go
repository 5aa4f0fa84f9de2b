package gitguard

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sandhub/hub/git"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed=0 tries others
	os.Exit(m.Run())
}

// Some file systems ignore case or a closing dot, and give a file a second, short name.
func TestNoSpellingOfADangerousNameIsWritable(t *testing.T) {
	dangerous := append(strings.Fields(`HEAD index config config.worktree commondir gitdir hooks/pre-commit remotes/origin branches/origin
		objects/info/alternates objects/info/http-alternates modules/a/config worktrees/a/commondir sharedindex.0`), slices.Sorted(maps.Keys(filters))...)
	dirs := []gitDir{{path: "a", common: "a"}, {path: "a", common: "a", foreign: true}, {path: "b", common: "a"}, {path: "b", common: "a", foreign: true}}
	for _, name := range dangerous {
		dir, base := filepath.Split(name)
		for _, spelling := range []string{
			base, strings.ToUpper(base), strings.ToLower(base), strings.ToUpper(base[:1]) + base[1:], base + ".", base + " ",
			strings.ToUpper(base[:min(len(base), 6)]) + "~1", strings.ReplaceAll(base, "s", "ſ"),
		} {
			for _, d := range dirs {
				if rule := d.ruleOf(dir + spelling); rule == data || rule == temporary || rule == neighbours {
					t.Errorf("%s has the rule %d in %+v", dir+spelling, rule, d)
				}
			}
		}
	}
}

func TestTheSandboxReadsTheSettingsThatItWrote(outer *testing.T) {
	setting := rapid.Custom(func(t *rapid.T) git.Setting {
		return git.Setting{Key: rapid.SampledFrom([]string{"a.b", "a.c", "remote.x.y.url"}).Draw(t, "key"), Value: rapid.StringMatching("[ab\"\n]{0,2}").Draw(t, "value")}
	})
	file := filepath.Join(outer.TempDir(), "settings")
	rapid.Check(outer, func(t *rapid.T) {
		draw := func(name string) git.Config { return rapid.SliceOfN(setting, 0, 5).Draw(t, name) }
		host, own, later := draw("host"), draw("own"), draw("later")
		s, err := loadSettings(file)
		if err == nil {
			err = s.keep("config", host, own.String())
		}
		if err == nil {
			s, err = loadSettings(file)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, setting := range slices.Concat(host, own, later) {
			key, want := setting.Key, own
			if !slices.Equal(later.Values(key), host.Values(key)) {
				want = later
			}
			if !slices.Equal(s.view("config", host).Values(key), own.Values(key)) || !slices.Equal(s.view("config", later).Values(key), want.Values(key)) {
				t.Fatalf("%s is wrong with the changes %+v", key, s.changes)
			}
		}
	})
}

func FuzzTodo(f *testing.F) {
	f.Add("pick a\n \tx\ta\r\nexec b\n# exec\nedit c")
	f.Add(strings.Repeat("x\n", 10_000))
	runs := regexp.MustCompile(`(?m)^[ \t]*(exec|x)`)
	f.Fuzz(func(t *testing.T, todo string) {
		if safe := withoutExec([]byte(todo)); runs.Match(safe) || strings.Count(string(safe), "\n") < strings.Count(todo, "\n") {
			t.Fatalf("%q became %q", todo, safe)
		}
	})
}
