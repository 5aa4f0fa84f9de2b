package files

import (
	"fmt"
	"strings"
)

// diffContext is how many unchanged lines a hunk shows around a change.
const diffContext = 3

// unifiedDiff returns the changes between two texts in the format of diff -u, or "" if they are equal.
func unifiedDiff(oldLabel, newLabel, before, after string) string {
	changes := changesBetween(before, after)
	if len(changes) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", oldLabel, newLabel)
	// These count the bytes and the lines up to the end of the previous hunk.
	var passed, oldLine, newLine int
	for len(changes) > 0 {
		size := hunkSize(before, changes)
		hunk := changes[:size]
		changes = changes[size:]

		first := hunk[0]
		last := hunk[size-1]
		from := startOfContext(before, first.oldFrom)
		to := linesForward(before, last.oldTo, diffContext)
		unchanged := countLines(before[passed:from])
		oldCount := countLines(before[from:to])
		newCount := countLines(after[first.newFrom-(first.oldFrom-from) : last.newTo+(to-last.oldTo)])
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", lineRange(oldLine+unchanged, oldCount), lineRange(newLine+unchanged, newCount))
		for _, c := range hunk {
			writeLines(&out, ' ', before[from:c.oldFrom])
			writeLines(&out, '-', before[c.oldFrom:c.oldTo])
			writeLines(&out, '+', after[c.newFrom:c.newTo])
			from = c.oldTo
		}
		writeLines(&out, ' ', before[from:to])
		passed = to
		oldLine += unchanged + oldCount
		newLine += unchanged + newCount
	}
	return out.String()
}

// hunkSize returns how many of the first changes are close enough to share a hunk.
func hunkSize(before string, changes []change) int {
	size := 1
	for size < len(changes) && changes[size].oldFrom <= linesForward(before, changes[size-1].oldTo, 2*diffContext) {
		size++
	}
	return size
}

// startOfContext returns where the context before a line starts.
func startOfContext(text string, offset int) int {
	for lines := 0; lines < diffContext && offset > 0; lines++ {
		offset = strings.LastIndexByte(text[:offset-1], '\n') + 1
	}
	return offset
}

// linesForward returns the offset that lies a number of lines after the start of a line.
func linesForward(text string, offset, lines int) int {
	rest := text[offset:]
	for range lines {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return len(text) - len(rest)
}

func countLines(text string) int {
	if startsLine(text, len(text)) {
		return strings.Count(text, "\n")
	}
	return strings.Count(text, "\n") + 1
}

// lineRange is one half of a hunk's header. An empty range names the line before it.
func lineRange(linesBefore, count int) string {
	return fmt.Sprintf("%d,%d", linesBefore+min(count, 1), count)
}

func writeLines(out *strings.Builder, prefix byte, text string) {
	for line := range strings.Lines(text) {
		out.WriteByte(prefix)
		out.WriteString(line)
	}
	if !startsLine(text, len(text)) {
		out.WriteString("\n\\ No newline at end of file\n")
	}
}

func clipDiff(diff string, limit int) string {
	if len(diff) <= limit {
		return diff
	}
	kept := diff[:strings.LastIndexByte(diff[:limit], '\n')+1]
	return fmt.Sprintf("%s[... %d bytes cut ...]\n", kept, len(diff)-len(kept))
}
