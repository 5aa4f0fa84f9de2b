package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"sandhub/hub/pattern"
	"sandhub/session/wire"
)

// matcher finds the lines that match a pattern. Go's regexp is slow over whole files, so matcher first
// searches for needles: literals of which every match contains at least one. Only lines with a needle go
// to the regexp.
type matcher struct {
	pattern *pattern.Regexp
	needles []needle // none if the pattern has no required text
	folded  bool     // search for the needles in text whose ASCII is lower-cased
}

// needle is a literal to search for. rare is the index of its least common byte.
type needle struct {
	text []byte
	rare int
}

const maxNeedles = 16

func newMatcher(expression string, literal, ignoreCase bool) (*matcher, error) {
	if literal {
		expression = regexp.QuoteMeta(expression)
	}
	flags := ""
	if ignoreCase {
		flags = "i"
	}
	compiled, err := pattern.CompileRegexp(expression, flags)
	if err != nil && wire.ErrorOf(err).Code == wire.Invalid {
		return nil, fmt.Errorf(`%w, and "literal": true searches for plain text`, err)
	} else if err != nil {
		return nil, err
	}
	m := &matcher{pattern: compiled}
	for _, text := range m.requiredLiterals(compiled.Syntax) {
		m.needles = append(m.needles, needle{text: []byte(text)})
	}
	for i := range m.needles {
		n := &m.needles[i]
		if m.folded {
			n.text = lowerASCII(nil, n.text)
		}
		for j, b := range n.text {
			if bytes.IndexByte(commonBytes, b) < bytes.IndexByte(commonBytes, n.text[n.rare]) {
				n.rare = j
			}
		}
	}
	return m, nil
}

// commonBytes are the bytes that source code and prose are mostly made of, the most common last.
var commonBytes = []byte("ZQJjzqKYWHGXVUBFkw_NDLMPOCIRTEAS{}\"*:=/yvb21hgx0.()mpf,udlcsoianrt\te ")

// requiredLiterals returns literals of which every match contains at least one, or nil if it finds none.
func (m *matcher) requiredLiterals(re *syntax.Regexp) []string {
	switch re.Op {
	case syntax.OpLiteral:
		return m.literal(re)
	case syntax.OpCapture, syntax.OpPlus:
		return m.requiredLiterals(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return m.requiredLiterals(re.Sub[0])
		}
	case syntax.OpCharClass:
		var texts []string
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1]; r++ {
				texts = append(texts, string(r))
				if len(texts) > 10 || !utf8.ValidRune(r) || r == utf8.RuneError {
					return nil
				}
			}
		}
		return texts
	case syntax.OpConcat:
		var best []string
		for _, sub := range re.Sub {
			if texts := m.requiredLiterals(sub); shortest(texts) > shortest(best) {
				best = texts
			}
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, sub := range re.Sub {
			texts := m.requiredLiterals(sub)
			all = append(all, texts...)
			if texts == nil || len(all) > maxNeedles {
				return nil
			}
		}
		return all
	}
	return nil
}

// literal returns the longest part of a literal that a search can find by lower-casing only ASCII.
func (m *matcher) literal(re *syntax.Regexp) []string {
	fold := re.Flags&syntax.FoldCase != 0
	m.folded = m.folded || fold
	var run, best []rune
	var others []string // the Kelvin sign and the long s, which fold to k and s
	for _, r := range re.Rune {
		if r == utf8.RuneError || fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r {
			run = nil
			continue
		}
		run = append(run, r)
		if len(run) > len(best) {
			best = run
		}
		for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
			if other >= utf8.RuneSelf && !slices.Contains(others, string(other)) {
				others = append(others, string(other))
			}
		}
	}
	if best == nil {
		return nil
	}
	return append(others, string(best))
}

// shortest returns the length of the shortest text. Non-ASCII text is rare, so it counts as longer.
func shortest(texts []string) int {
	size := 0
	for _, text := range texts {
		n := len(text)
		if !isASCII(text) {
			n += 8
		}
		if size == 0 || n < size {
			size = n
		}
	}
	return size
}

// lowerASCII lower-cases ASCII letters, eight bytes at a time. Every byte keeps its offset.
func lowerASCII(dst, text []byte) []byte {
	dst = append(dst[:0], text...)
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	rest := dst
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		low := word &^ highs
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7F-'Z')*ones) &^ word & highs
		binary.LittleEndian.PutUint64(rest, word|upper>>2)
	}
	for i, b := range rest {
		if 'A' <= b && b <= 'Z' {
			rest[i] = b | 0x20
		}
	}
	return dst
}

// index returns the offset of the needle's first occurrence at or after from, or len(text).
func (n needle) index(text []byte, from int) int {
	for from+len(n.text) <= len(text) {
		at := bytes.Index(text[from+n.rare:], n.text[n.rare:])
		if at < 0 {
			break
		}
		from += at
		if bytes.HasPrefix(text[from:], n.text) {
			return from
		}
		from++
	}
	return len(text)
}

// eachMatch calls found with the bounds of each matching line of text, excluding the line ending. It stops
// when found returns false. scratch is a buffer to reuse.
func (m *matcher) eachMatch(ctx context.Context, text []byte, scratch *[]byte, found func(start, end int) bool) {
	haystack := text
	if m.folded && m.needles != nil {
		*scratch = lowerASCII(*scratch, text)
		haystack = *scratch
	}
	next := slices.Repeat([]int{-1}, len(m.needles))
	for start := 0; start < len(text) && ctx.Err() == nil; {
		if m.needles != nil {
			for i, n := range m.needles {
				if next[i] < start {
					next[i] = n.index(haystack, start)
				}
			}
			hit := slices.Min(next)
			if hit == len(text) {
				return
			}
			start += bytes.LastIndexByte(text[start:hit], '\n') + 1
		}
		line, _, _ := bytes.Cut(text[start:], []byte("\n"))
		content := bytes.TrimSuffix(line, []byte("\r"))
		if m.pattern.Match(ctx, content) && !found(start, start+len(content)) {
			return
		}
		start += len(line) + 1
	}
}
