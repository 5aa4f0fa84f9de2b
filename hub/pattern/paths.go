package pattern

import (
	"path"
	"strings"
)

// PathRule matches the paths of a glob, and everything under them.
type PathRule struct {
	glob string
	// covers matches the glob's paths and everything under them.
	covers *Glob
}

// NewPathRule compiles a rule. A glob that is not absolute matches at any depth.
func NewPathRule(glob string) (PathRule, error) {
	whole := glob
	if !path.IsAbs(glob) {
		whole = "**/" + glob
	}
	covers, err := CompileGlob(strings.TrimSuffix(whole, "/") + "/**")
	return PathRule{glob, covers}, err
}

// Covers reports whether the rule matches a clean absolute path, or one of its parents.
func (r PathRule) Covers(absolute string) bool { return r.covers.Match(absolute) }

// String returns the rule's glob.
func (r PathRule) String() string { return r.glob }

// Escape returns a glob that matches only the text.
func Escape(text string) string { return escaper.Replace(text) }

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)
