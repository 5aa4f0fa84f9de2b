package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// PrintableName reports whether a workspace, a kernel or a token may have a name: it must have 1 to 64 printable characters.
func PrintableName(name string) bool {
	unprintable := func(r rune) bool { return !unicode.IsGraphic(r) }
	return name != "" && utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, unprintable)
}
