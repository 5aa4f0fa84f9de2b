package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxGlob is the longest glob, in bytes. It is Linux's limit on a path.
	MaxGlob = 4096
	// maxBraces is how deep the braces of a glob can nest.
	maxBraces = 16
)

var errUnclosed = errors.New("it is malformed; close each [ and {, or escape it with a backslash")

// Glob matches whole paths. It runs as a regular expression, since a matcher that backtracks takes
// exponential time on a glob such as {a,a}{a,a}{a,a}.
type Glob struct {
	// Every match starts with prefix and ends with suffix, which rules out most paths quickly.
	prefix, suffix string
	// compiled is nil if the glob is only its prefix.
	compiled *regexp.Regexp
	bytewise bool
}

// CompileGlob compiles a glob with *, ?, [classes], {alternatives}, and ** for any number of directories.
func CompileGlob(glob string) (*Glob, error) { return compileGlob(glob, false) }

// CompileGitGlob compiles a pattern of gitignore(5). There, braces are plain characters, ? matches
// one byte, and dir/** does not match dir itself.
func CompileGitGlob(glob string) (*Glob, error) { return compileGlob(glob, true) }

func compileGlob(glob string, git bool) (*Glob, error) {
	if len(glob) > MaxGlob {
		return nil, fmt.Errorf("it has %d bytes, above the limit of %d", len(glob), MaxGlob)
	}
	const special = `*?[]{}\`
	first := strings.IndexAny(glob, special)
	if first < 0 {
		return &Glob{prefix: glob}, nil
	}
	// A slash next to ** may match nothing.
	g := &Glob{
		prefix:   strings.TrimSuffix(glob[:first], "/"),
		suffix:   strings.TrimPrefix(glob[strings.LastIndexAny(glob, special)+1:], "/"),
		bytewise: git,
	}
	if git {
		glob = runePerByte(glob)
	}
	expression, err := translate([]rune(glob), git)
	if err != nil {
		return nil, err
	}
	if g.compiled, err = regexp.Compile(`(?s)^` + expression + `$`); err != nil {
		return nil, err
	}
	return g, nil
}

// Match reports whether the glob matches the whole path.
func (g *Glob) Match(path string) bool {
	if g.compiled == nil {
		return path == g.prefix
	}
	if !strings.HasPrefix(path, g.prefix) || !strings.HasSuffix(path, g.suffix) {
		return false
	}
	if g.bytewise {
		path = runePerByte(path)
	}
	return g.compiled.MatchString(path)
}

// runePerByte turns each byte into one rune, so that a regular expression matches bytes.
func runePerByte(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// translate returns the regular expression of a glob.
func translate(glob []rune, git bool) (string, error) {
	var out []byte
	braces := 0
	// separates reports whether a path's element can start after, or end before, the character at i.
	separates := func(i int) bool {
		return i < 0 || i >= len(glob) || glob[i] == '/' || braces > 0 && strings.ContainsRune("{,}", glob[i])
	}
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '*':
			start := i
			for i+1 < len(glob) && glob[i+1] == '*' {
				i++
			}
			switch {
			case start == i || !separates(start-1) || !separates(i+1):
				out = append(out, `[^/]*`...)
			case i+1 < len(glob) && glob[i+1] == '/':
				out = append(out, `(?:.*/)?`...)
				i++
			case !git && len(out) > 0 && out[len(out)-1] == '/':
				out = append(out[:len(out)-1], `(?:/.*)?`...)
			default:
				out = append(out, `.*`...)
			}
		case c == '?':
			out = append(out, `[^/]`...)
		case c == '[':
			class, length, err := translateClass(glob[i:])
			if err != nil {
				return "", err
			}
			out = append(out, class...)
			i += length - 1
		case c == '{' && !git:
			braces++
			if braces > maxBraces {
				return "", fmt.Errorf("its braces nest more than %d deep", maxBraces)
			}
			out = append(out, `(?:`...)
		case c == ',' && braces > 0:
			out = append(out, '|')
		case c == '}' && braces > 0:
			braces--
			out = append(out, ')')
		case c == '\\':
			i++
			if i == len(glob) {
				return "", errUnclosed
			}
			out = append(out, regexp.QuoteMeta(string(glob[i]))...)
		default:
			out = append(out, regexp.QuoteMeta(string(c))...)
		}
	}
	if braces > 0 {
		return "", errUnclosed
	}
	return string(out), nil
}

// namedClasses maps a POSIX class to its ranges. Each range is two characters: its first and its last.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
}

// translateClass translates the class at the start of glob, and returns its length there. No class matches a slash.
func translateClass(glob []rune) (expression string, length int, err error) {
	i := 1
	negated := i < len(glob) && (glob[i] == '!' || glob[i] == '^')
	if negated {
		i++
	}
	var ranges []rune
	canStartRange := false
	for first := i; i < len(glob); i++ {
		c := glob[i]
		if c == ']' && i > first {
			return classOf(ranges, negated), i + 1, nil
		}
		if name, ok := classNameAt(glob[i:]); ok {
			if namedClasses[name] == "" {
				return "", 0, fmt.Errorf("there is no class [:%.20s:]", name)
			}
			ranges = append(ranges, []rune(namedClasses[name])...)
			i += len("[::]") + len(name) - 1
			canStartRange = false
			continue
		}
		endsRange := c == '-' && canStartRange && i+1 < len(glob) && glob[i+1] != ']'
		if endsRange {
			i++
		}
		if glob[i] == '\\' && i+1 < len(glob) {
			i++
		}
		if endsRange {
			ranges[len(ranges)-1] = max(ranges[len(ranges)-1], glob[i])
		} else {
			ranges = append(ranges, glob[i], glob[i])
		}
		canStartRange = !endsRange
	}
	return "", 0, errUnclosed
}

// classNameAt returns the name in a leading [:name:].
func classNameAt(glob []rune) (string, bool) {
	if len(glob) < 2 || glob[0] != '[' || glob[1] != ':' {
		return "", false
	}
	end := slices.Index(glob, ']')
	if end < 3 || glob[end-1] != ':' {
		return "", false
	}
	return string(glob[2 : end-1]), true
}

func classOf(ranges []rune, negated bool) string {
	var members strings.Builder
	add := func(low, high rune) {
		if low <= high {
			fmt.Fprintf(&members, `\x{%x}-\x{%x}`, low, high)
		}
	}
	for pair := range slices.Chunk(ranges, 2) {
		add(pair[0], min(pair[1], '/'-1))
		add(max(pair[0], '/'+1), pair[1])
	}
	switch {
	case negated:
		return "[^/" + members.String() + "]"
	case members.Len() == 0:
		return `[^\x00-\x{10FFFF}]`
	}
	return "[" + members.String() + "]"
}
