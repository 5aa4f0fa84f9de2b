package pattern

import (
	"path"
	"strings"
)

// PathRule names some paths, and all that lies beneath them.
type PathRule struct {
	glob string
	// covers matches the named paths and those beneath them.
	covers *Glob
}

// NewPathRule compiles a rule. The glob is absolute, or else it is a name at any depth.
func NewPathRule(glob string) (PathRule, error) {
	whole := glob
	if !path.IsAbs(glob) {
		whole = "**/" + glob
	}
	covers, err := CompileGlob(strings.TrimSuffix(whole, "/") + "/**")
	return PathRule{glob, covers}, err
}

// Covers reports whether the rule names a clean absolute path, or one of its parents.
func (r PathRule) Covers(absolute string) bool { return r.covers.Match(absolute) }

// String returns the rule's glob.
func (r PathRule) String() string { return r.glob }

// Escape returns a glob that matches only the text.
func Escape(text string) string { return escaper.Replace(text) }

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)
