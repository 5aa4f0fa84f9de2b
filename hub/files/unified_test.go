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
		part := func() string { return strings.Join(lines.Draw(t, "lines"), "") }
		head, middle, tail := part(), part(), part()
		before, after := head+part()+middle+tail, head+middle+part()+tail
		patch, _ := unifiedDiff("a/f", "b/f", before, after)
		if err := os.WriteFile(filepath.Join(dir, "f"), []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		git := exec.Command("git", "apply", "--allow-empty")
		git.Dir, git.Stdin = dir, strings.NewReader(patch)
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
	if patch, _ := unifiedDiff("a", "b", before.String(), after.String()); strings.Count(patch, "\n-") != 200 {
		t.Errorf("200 changes remove %d lines", strings.Count(patch, "\n-"))
	}
	many := strings.Repeat("0\n", 2*maxDiffLines)
	if patch, cut := unifiedDiff("a", "b", many+"x\n"+many, many+"y\n"+many); cut || !strings.Contains(patch, fmt.Sprintf("@@ -%d,7 ", 2*maxDiffLines-2)) {
		t.Errorf("one change in a long file: %.200s", patch)
	}
	for lines, want := range map[int]bool{maxDiffLines: false, maxDiffLines + 1: true} {
		between := many[:2*(lines-2)]
		if _, cut := unifiedDiff("a", "b", "x\n"+between+"x\n", "y\n"+between+"y\n"); cut != want {
			t.Errorf("changes that span %d lines: cut is %v", lines, cut)
		}
	}
}
