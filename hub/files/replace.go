package files

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sandhub/session/wire"
)

// applyReplacement returns text with the replacement made. A line ending in Old matches both LF and
// CRLF. Line endings in New take the style of the replaced line, so a file with mixed endings keeps
// them.
func applyReplacement(r wire.Replacement, path, text string, room int) (string, error) {
	if r.Old == "" {
		return "", wire.Invalid.Errorf("%s: old is empty; give the text to replace, or use write for a whole file", path)
	}
	plain := text
	old := r.Old
	if !strings.Contains(old, "\r") { // a caller that spells out \r means the exact bytes
		plain = strings.ReplaceAll(text, "\r\n", "\n")
	}
	first := strings.Index(plain, old)
	if first < 0 {
		return "", wire.Conflict.Errorf("%s: %s does not occur; %s", path, quote(old), closestMatch(plain, old))
	}
	if !r.ReplaceAll && strings.Contains(plain[first+1:], old) {
		return "", wire.Conflict.Errorf(`%s: %s occurs on %s; add surrounding text, or set "replace_all": true`, path, quote(old), linesOf(plain, old))
	}

	withCRLF := strings.ReplaceAll(strings.ReplaceAll(r.New, "\r\n", "\n"), "\n", "\r\n")
	exact := len(plain) == len(text)
	// advance returns how many bytes of text correspond to the next n bytes of plain.
	advance := func(n int) (size int) {
		if exact {
			return n
		}
		for ; n > 0; n-- {
			if strings.HasPrefix(text[size:], "\r\n") {
				size++
			}
			size++
		}
		return size
	}
	var out strings.Builder
	out.Grow(len(text) + len(withCRLF))
	ends := lineEnds{text: text}
	for at := first; at >= 0; at = strings.Index(plain, old) {
		kept := advance(at)
		out.WriteString(text[:kept])
		text = text[kept:]
		if ends.crlfAt(len(ends.text)-len(text)) && !strings.Contains(old, "\r") {
			out.WriteString(withCRLF)
		} else {
			out.WriteString(r.New)
		}
		text = text[advance(len(old)):]
		plain = plain[at+len(old):]
		if out.Len()+len(text) > room {
			return "", errEditTooLarge(path)
		}
	}
	out.WriteString(text)
	return out.String(), nil
}

// lineEnds reports how the line at an offset ends. Offsets must not decrease between calls. A last line
// without an ending takes that of the previous line.
type lineEnds struct {
	text    string
	checked int
	crlf    bool
}

func (l *lineEnds) crlfAt(offset int) bool {
	if offset >= l.checked {
		end := offset + strings.IndexByte(l.text[offset:], '\n')
		l.checked = end + 1
		if end < offset {
			end = strings.LastIndexByte(l.text, '\n')
			l.checked = len(l.text) + 1
		}
		l.crlf = end > 0 && l.text[end-1] == '\r'
	}
	return l.crlf
}

func quote(text string) string {
	if quoted := fmt.Sprintf("%.120q", text); quoted != strconv.Quote(text[:min(len(text), 500)]) {
		return quoted + "…"
	}
	return strconv.Quote(text)
}

// linesOf lists the first few lines on which old starts.
func linesOf(text, old string) string {
	var numbers []string
	for line := 1; ; {
		at := strings.Index(text, old)
		if at < 0 {
			break
		}
		if len(numbers) == 10 {
			numbers = append(numbers, "more")
			break
		}
		line += strings.Count(text[:at], "\n")
		numbers = append(numbers, strconv.Itoa(line))
		line += strings.Count(text[at:at+1], "\n")
		text = text[at+1:]
	}
	if len(slices.Compact(slices.Clone(numbers))) == 1 {
		return "line " + numbers[0] + " more than once"
	}
	return "lines " + strings.Join(numbers[:len(numbers)-1], ", ") + " and " + numbers[len(numbers)-1]
}

// closestMatch describes the run of lines that is most similar to old. Similarity is the share of byte pairs
// (bigrams) in common, ignoring white space. A sliding window computes it in one pass.
func closestMatch(text, old string) string {
	lines := slices.Collect(strings.Lines(text))
	span := strings.Count(strings.TrimSuffix(old, "\n"), "\n") + 1
	var wanted, window [1 << 16]int32
	var wantedSize, windowSize, common int
	for line := range strings.Lines(old) {
		eachBigram(line, func(pair uint16) {
			wanted[pair]++
			wantedSize++
		})
	}
	best := 0
	bestScore := 0.0
	for i, line := range lines {
		eachBigram(line, func(pair uint16) {
			windowSize++
			window[pair]++
			if window[pair] <= wanted[pair] {
				common++
			}
		})
		if i >= span {
			eachBigram(lines[i-span], func(pair uint16) {
				windowSize--
				window[pair]--
				if window[pair] < wanted[pair] {
					common--
				}
			})
		}
		// old may be only part of a line, so extra text in the window costs less than missing text.
		if score := float64(common) / (float64(wantedSize) + float64(windowSize-common)/4 + 0.01); score > bestScore {
			best = max(0, i-span+1)
			bestScore = score
		}
	}
	if bestScore < 0.25 {
		return "nothing like it is there, so read the file again"
	}
	found := strings.TrimSuffix(strings.Join(lines[best:min(len(lines), best+span)], ""), "\n")
	return fmt.Sprintf("the nearest text is at line %d: %.600q", best+1, found)
}

func eachBigram(line string, visit func(pair uint16)) {
	var pair uint16
	for i := range len(line) {
		if line[i] > ' ' {
			pair = pair<<8 | uint16(line[i])
			if pair > 0xFF {
				visit(pair)
			}
		}
	}
}
