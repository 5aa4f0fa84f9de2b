package files

import (
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

const (
	diffContext = 3
	// maxDiffLines bounds the lines from the first change to the last, since comparing takes memory for each.
	maxDiffLines = 400_000
	// anchor makes the closing context unique, so that no change slides into it. Git takes a hunk with none for the file's end.
	anchor = "\x00anchor\x00"
)

// unifiedDiff compares two texts. If their changes lie too far apart, it only says so, and reports that it has cut them.
func unifiedDiff(oldLabel, newLabel, before, after string) (_ string, cut bool) {
	if before == after {
		return "", false
	}
	head, tail := sharedEnds(before, after)
	skipped := strings.Count(before[:head], "\n")
	closing := ""
	if lines := strings.SplitAfterN(before[len(before)-tail:], "\n", diffContext+1); tail > 0 {
		closing = anchor + strings.Join(lines[:min(len(lines), diffContext)], "")
	}
	before = before[head : len(before)-tail]
	after = after[head : len(after)-tail]
	header := fmt.Sprintf("--- %s\n+++ %s\n", oldLabel, newLabel)
	if strings.Count(before, "\n")+strings.Count(after, "\n") > 2*maxDiffLines || len(before)+len(after) > 2*maxDiffFile {
		return fmt.Sprintf("%s[... %d bytes cut ...]\n", header, len(before)+len(after)), true
	}
	hunks := strings.Replace(string(diff.Diff("", []byte(before+closing), "", []byte(after+closing))), anchor, "", 1)
	var out strings.Builder
	out.WriteString(header)
	for line := range strings.Lines(hunks[strings.Index(hunks, "@@"):]) {
		if !strings.HasPrefix(line, "@@") {
			out.WriteString(line)
			continue
		}
		var from, removed, to, added int
		_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d,%d @@", &from, &removed, &to, &added)
		fmt.Fprintf(&out, "@@ -%d,%d +%d,%d @@\n", from+skipped, removed, to+skipped, added)
	}
	return out.String(), false
}

// sharedEnds returns the lengths of the whole lines that both texts start and end with. The first leaves out the context of a change.
func sharedEnds(a, b string) (head, tail int) {
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	head = strings.LastIndexByte(a[:head], '\n') + 1
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	for n := 0; n < diffContext && head > 0; n++ {
		head = strings.LastIndexByte(a[:head-1], '\n') + 1
	}
	_, rest, _ := strings.Cut(a[len(a)-tail:], "\n")
	return head, len(rest)
}

func clipDiff(diff string, limit int) string {
	if len(diff) <= limit {
		return diff
	}
	kept := diff[:strings.LastIndexByte(diff[:limit], '\n')+1]
	return fmt.Sprintf("%s[... %d bytes cut ...]\n", kept, len(diff)-len(kept))
}
