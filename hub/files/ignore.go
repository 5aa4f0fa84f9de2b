package files

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is a line of a .gitignore, as gitignore(5) describes it.
type ignoreRule struct {
	dir                        string // with a closing slash, or empty at the top
	glob                       string
	negated, anchored, dirOnly bool
}

// ignoreRules are in order of growing precedence.
type ignoreRules []ignoreRule

// with returns the rules with those of a directory added.
func (r ignoreRules) with(root, dir string) ignoreRules {
	file := filepath.Join(root, dir, ".gitignore")
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return r
	}
	content, _ := os.ReadFile(file)
	return slices.Concat(r, parseIgnore(strings.TrimPrefix(dir+"/", "./"), string(content)))
}

func parseIgnore(dir, content string) (rules ignoreRules) {
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); trimmed != line && strings.HasSuffix(trimmed, `\`) {
			line = trimmed + " "
		} else {
			line = trimmed
		}
		if strings.HasPrefix(line, "#") {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") { // to git, that is what is inside, and not the directory
			line += "/*"
		}
		rule.glob = gitGlob.Replace(strings.TrimPrefix(line, "/"))
		if rule.glob != "" && doublestar.ValidatePattern(rule.glob) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// gitGlob bridges the differences from doublestar: braces are plain, and classes have names.
var gitGlob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:digit:]", "0-9", "[:xdigit:]", "0-9A-Fa-f", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "A-Za-z", "[:alnum:]", "0-9A-Za-z",
	"[:blank:]", " \t", "[:space:]", " \t-\r")

// ignore reports whether the rules name this path. It must lie beneath the directory of each.
func (r ignoreRules) ignore(name string, isDir bool) bool {
	for _, rule := range slices.Backward(r) {
		subject := path.Base(name)
		if rule.anchored {
			subject = name[len(rule.dir):]
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.glob, subject) {
			return !rule.negated
		}
	}
	return false
}
