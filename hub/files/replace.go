package files

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sandhub/session/wire"
)

// applyReplacement returns text with the replacement made. A line end in Old matches one of either kind, and
// those in New become the kind found at that place, so a file with mixed ends keeps its mix.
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
		return "", wire.Conflict.Errorf("%s: %s does not occur; %s", path, quote(old), nearest(plain, old))
	}
	if !r.ReplaceAll && strings.Contains(plain[first+1:], old) {
		return "", wire.Conflict.Errorf(`%s: %s occurs on %s; add surrounding text, or set "replace_all": true`, path, quote(old), linesOf(plain, old))
	}

	withCRLF := strings.ReplaceAll(strings.ReplaceAll(r.New, "\r\n", "\n"), "\n", "\r\n")
	// advance returns the length of the start of text that n bytes of plain stand for.
	exact := len(plain) == len(text)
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

// lineEnds tells how the line at an offset ends, for offsets that only grow. A last line with no
// end counts as the one before it.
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
		line = line + strings.Count(text[at:at+1], "\n")
		text = text[at+1:]
	}
	if len(slices.Compact(slices.Clone(numbers))) == 1 {
		return "line " + numbers[0] + " more than once"
	}
	return "lines " + strings.Join(numbers[:len(numbers)-1], ", ") + " and " + numbers[len(numbers)-1]
}

// nearest describes the run of lines that is most like old. Likeness is the share of pairs of
// adjacent bytes in common, white space aside, which a sliding window finds in one pass.
func nearest(text, old string) string {
	lines := slices.Collect(strings.Lines(text))
	span := strings.Count(strings.TrimSuffix(old, "\n"), "\n") + 1
	var wanted, held [1 << 16]int32
	var wantedSize, heldSize, common int
	for line := range strings.Lines(old) {
		pairs(line, func(pair uint16) { wanted[pair]++; wantedSize++ })
	}
	best, bestScore := 0, 0.0
	for i, line := range lines {
		pairs(line, func(pair uint16) {
			heldSize++
			held[pair]++
			if held[pair] <= wanted[pair] {
				common++
			}
		})
		if i >= span {
			pairs(lines[i-span], func(pair uint16) {
				heldSize--
				held[pair]--
				if held[pair] < wanted[pair] {
					common--
				}
			})
		}
		// old may be part of a line, so what the window has too much weighs less than what it lacks.
		if score := float64(common) / (float64(wantedSize) + float64(heldSize-common)/4 + 0.01); score > bestScore {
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

func pairs(line string, visit func(pair uint16)) {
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
