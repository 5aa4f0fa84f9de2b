package files

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	// exactLines is how many lines the diff library compares exactly. With more changes than that, it gives
	// up on the middle part.
	exactLines = 100
	// maxComparedLines bounds the lines that the library is given at once, since each takes memory.
	maxComparedLines = 100_000
)

// change says that before[oldFrom:oldTo] becomes after[newFrom:newTo]. Both are whole lines.
type change struct{ oldFrom, oldTo, newFrom, newTo int }

// comparison finds the changes between two texts, in order.
type comparison struct {
	before, after string
	changes       []change
}

func changesBetween(before, after string) []change {
	c := &comparison{before: before, after: after}
	c.compare(change{oldTo: len(before), newTo: len(after)})
	return c.changes
}

// compare splits a long span until its parts are small enough for the library. Any split gives a correct
// diff. A split at a line that both sides share also gives a small one.
func (c *comparison) compare(span change) {
	head, tail := sharedLines(c.before[span.oldFrom:span.oldTo], c.after[span.newFrom:span.newTo])
	span = change{span.oldFrom + head, span.oldTo - tail, span.newFrom + head, span.newTo - tail}
	before := c.before[span.oldFrom:span.oldTo]
	after := c.after[span.newFrom:span.newTo]
	if before == "" || after == "" {
		if before != after {
			c.changes = append(c.changes, span)
		}
		return
	}
	lines := strings.Count(before, "\n") + strings.Count(after, "\n")
	var oldSplit, newSplit int
	split := false
	if lines > exactLines {
		oldSplit, newSplit, split = findUniqueLine(before, after)
	}
	if !split && lines <= maxComparedLines {
		c.compareLines(span)
		return
	}
	if !split {
		oldSplit = middleLine(before)
		newSplit = middleLine(after)
	}
	c.compare(change{span.oldFrom, span.oldFrom + oldSplit, span.newFrom, span.newFrom + newSplit})
	c.compare(change{span.oldFrom + oldSplit, span.oldTo, span.newFrom + newSplit, span.newTo})
}

func (c *comparison) compareLines(span change) {
	oldLines := slices.Collect(strings.Lines(c.before[span.oldFrom:span.oldTo]))
	newLines := slices.Collect(strings.Lines(c.after[span.newFrom:span.newTo]))
	oldStarts := lineStarts(oldLines, span.oldFrom)
	newStarts := lineStarts(newLines, span.newFrom)
	for _, d := range lcs.DiffLines(oldLines, newLines) {
		c.changes = append(c.changes, change{oldStarts[d.Start], oldStarts[d.End], newStarts[d.ReplStart], newStarts[d.ReplEnd]})
	}
}

// lineStarts returns the offset of each line, and of the end of the last.
func lineStarts(lines []string, offset int) []int {
	starts := []int{offset}
	for _, line := range lines {
		offset += len(line)
		starts = append(starts, offset)
	}
	return starts
}

// findUniqueLine samples the lines of before, from the middle outwards, for one that occurs exactly
// once in each text. It returns where that line starts in both.
func findUniqueLine(before, after string) (oldStart, newStart int, found bool) {
	for _, percent := range []int{50, 47, 53, 43, 57, 37, 61, 31, 67, 23, 73, 13, 83} {
		from := strings.LastIndexByte(before[:len(before)*percent/100], '\n')
		length := strings.IndexByte(before[from+1:], '\n')
		if from < 0 || length < 0 {
			continue
		}
		line := before[from : from+length+2] // with the newlines on both sides
		at := strings.Index(after, line)
		if at >= 0 && !strings.Contains(after[at+1:], line) && strings.Count(before, line) == 1 {
			return from + 1, at + 1, true
		}
	}
	return 0, 0, false
}

// middleLine returns the offset that has half of the lines before it.
func middleLine(text string) (offset int) {
	for range strings.Count(text, "\n") / 2 {
		offset += strings.IndexByte(text[offset:], '\n') + 1
	}
	return offset
}

// sharedLines returns the lengths, in bytes, of the common prefix and suffix of two texts. Both are
// whole lines.
func sharedLines(a, b string) (head, tail int) {
	if a == b {
		return len(a), 0
	}
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	head = strings.LastIndexByte(a[:head], '\n') + 1
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	if startsLine(a, len(a)-tail) && startsLine(b, len(b)-tail) {
		return head, tail
	}
	_, wholeLines, _ := strings.Cut(a[len(a)-tail:], "\n")
	return head, len(wholeLines)
}

func startsLine(text string, offset int) bool { return offset == 0 || text[offset-1] == '\n' }
