// Package pattern compiles the regular expressions and globs that clients and sandboxes supply.
// Each has a limit on its size, and matches in time proportional to the length of the text.
package pattern

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"unicode/utf8"

	"sandhub/session/wire"
)

const (
	// MaxRegexp is the longest regular expression, in bytes.
	MaxRegexp = 16 << 10
	// maxTerms limits the size of a regular expression after its repetitions are expanded.
	maxTerms = 20_000
	// maxFolded limits the characters in case-insensitive ranges. The parser visits each of them.
	maxFolded = 2_000_000
	// uninterruptedWork is the largest match, in terms times bytes, that runs without checking for cancellation.
	uninterruptedWork = 1 << 22
)

// Regexp is a regular expression whose matching can be cancelled.
type Regexp struct {
	// Syntax is the parsed expression. It must not be changed.
	Syntax *syntax.Regexp

	compiled *regexp.Regexp
	terms    int
}

// CompileRegexp compiles an expression in RE2's syntax. flags are letters such as "i" or "m".
func CompileRegexp(expression, flags string) (*Regexp, error) {
	if len(expression) > MaxRegexp {
		return nil, wire.Limit.Errorf("pattern has %d bytes, above the limit of %d; search for a part of it", len(expression), MaxRegexp)
	}
	if flags != "" {
		expression = "(?" + flags + ")" + expression
	}
	if foldedCharacters(expression) > maxFolded {
		return nil, wire.Limit.Errorf("pattern ignores case in too many wide ranges of characters; use fewer ranges, or a class such as \\pL")
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, explainSyntax(err)
	}
	terms := countTerms(tree)
	if terms > maxTerms {
		return nil, wire.Limit.Errorf("pattern has more than %d terms once its repetitions are written out; use * or + in place of large counts", maxTerms)
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, explainSyntax(err)
	}
	return &Regexp{Syntax: tree, compiled: compiled, terms: terms}, nil
}

var (
	foldingFlag = regexp.MustCompile(`\(\?[msU]*i`)
	// wideRange matches a range whose last character is not ASCII, and captures that character.
	wideRange = regexp.MustCompile(`-(?:([^\x00-\x7F])|\\x\{0*([[:xdigit:]]{1,6})\})`)
)

// foldedCharacters returns an upper bound on the characters in the expression's ranges, if it may ignore case.
func foldedCharacters(expression string) (count int) {
	if !foldingFlag.MatchString(expression) {
		return 0
	}
	const lastWithCase = 0x1FFFF
	for _, match := range wideRange.FindAllStringSubmatch(expression, -1) {
		end, _ := utf8.DecodeRuneInString(match[1])
		if number, err := strconv.ParseInt(match[2], 16, 32); err == nil {
			end = rune(number)
		}
		count += int(min(end, lastWithCase))
	}
	return count
}

func explainSyntax(err error) error {
	problem := err.Error()
	if known, ok := errors.AsType[*syntax.Error](err); ok {
		problem = fmt.Sprintf("%s: `%.100s`", known.Code, known.Expr)
	}
	return wire.Invalid.Errorf("pattern: %s; the syntax is RE2", problem)
}

func countTerms(tree *syntax.Regexp) int {
	terms := 1
	if tree.Op == syntax.OpLiteral {
		terms = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		terms += countTerms(sub)
	}
	if tree.Op == syntax.OpRepeat {
		terms *= max(tree.Min, tree.Max, 1)
	}
	return terms
}

// Match reports whether the text contains a match. Once ctx has ended, it may give up and report false.
func (r *Regexp) Match(ctx context.Context, text []byte) bool {
	if r.terms*len(text) <= uninterruptedWork {
		return r.compiled.Match(text)
	}
	return r.Index(ctx, text) >= 0
}

// Index returns the offset of the first match, or -1. Once ctx has ended, it may give up and return -1.
func (r *Regexp) Index(ctx context.Context, text []byte) int {
	var span []int
	if r.terms*len(text) <= uninterruptedWork {
		span = r.compiled.FindIndex(text)
	} else {
		span = r.compiled.FindReaderIndex(cancellableRunes{ctx, bytes.NewReader(text)})
	}
	if span == nil || ctx.Err() != nil {
		return -1
	}
	return span[0]
}

// cancellableRunes ends a text early when its context ends.
type cancellableRunes struct {
	ctx  context.Context
	text *bytes.Reader
}

func (c cancellableRunes) ReadRune() (rune, int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return c.text.ReadRune()
}
