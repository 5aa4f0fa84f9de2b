package files

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGitAppliesEveryDiff(t *testing.T) {
	dir := t.TempDir()
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "a\n", "a\n", "b\n", "\n", "a", "@@ -1,1 +1,1 @@\n", "c\r\n"}), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		part := func() (text string) {
			for n := range rapid.SampledFrom([]int{0, 0, 70}).Draw(t, "unique lines") {
				text += fmt.Sprintln(n * rapid.IntRange(1, 3).Draw(t, "step"))
			}
			return text + strings.Join(lines.Draw(t, "lines"), "")
		}
		head := part()
		middle := part()
		tail := part()
		before := head + part() + middle + tail
		after := head + middle + part() + tail
		patch := unifiedDiff("a/f", "b/f", before, after)
		if err := os.WriteFile(filepath.Join(dir, "f"), []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		git := exec.Command("git", "apply", "--allow-empty")
		git.Dir = dir
		git.Stdin = strings.NewReader(patch)
		words, err := git.CombinedOutput()
		if got, _ := os.ReadFile(filepath.Join(dir, "f")); err != nil || string(got) != after {
			t.Fatalf("%s gave %q, not %q: %s", patch, got, after, words)
		}
	})
}

func TestADiffIsAsSmallAsTheChange(t *testing.T) {
	var before, after strings.Builder
	for n := range 20_000 {
		fmt.Fprintln(&before, "line", n)
		fmt.Fprintln(&after, "line", n+100_000*min(1, n%100/99))
	}
	if patch := unifiedDiff("a", "b", before.String(), after.String()); strings.Count(patch, "\n-") != 200 {
		t.Errorf("200 changes remove %d lines", strings.Count(patch, "\n-"))
	}
	many := strings.Repeat("0\n", 8*maxComparedLines)
	if patch := unifiedDiff("a", "b", "x\n"+many+"x\n", "y\n"+many+"y\n"); len(patch) > 200 || !strings.Contains(patch, fmt.Sprintf("@@ -%d,4 ", 8*maxComparedLines-1)) {
		t.Errorf("two changes in a long file: %.200s", patch)
	}
}
