package guard

import (
	"path"
	"strings"

	"sandhub/hub/pattern"
)

// DeniedPaths is a policy's deny_paths in one tree. A nil one denies nothing. It serves one call.
type DeniedPaths struct {
	top, home string
	rules     []deniedPath
	// globs keeps the globs that a script has named, since it is checked from several directories.
	globs map[string]*pattern.Glob
}

type deniedPath struct {
	pattern.PathRule
	// written is the rule as the operator wrote it.
	written string
}

// PathsIn returns the denied paths of a tree, given where its commands see the files and the home.
func (p *Policy) PathsIn(top, home string) *DeniedPaths {
	if p == nil || len(p.denyPaths) == 0 {
		return nil
	}
	d := &DeniedPaths{top: top, home: home, globs: map[string]*pattern.Glob{}}
	for _, written := range p.denyPaths {
		glob := path.Clean(written)
		if written == "~" || strings.Contains(strings.TrimSuffix(written, "/"), "/") {
			glob = absolute(written, pattern.Escape(top), pattern.Escape(home))
		}
		rule, err := pattern.NewPathRule(glob)
		if err != nil { // with the tree's own path, it is too long for a glob; it must not deny less
			rule, _ = pattern.NewPathRule("/")
		}
		d.rules = append(d.rules, deniedPath{rule, written})
	}
	return d
}

func absolute(name, dir, home string) string {
	if rest, ok := strings.CutPrefix(name+"/", "~/"); ok {
		return path.Join(home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// Globs returns the rules in the form that pattern.NewPathRule takes.
func (d *DeniedPaths) Globs() (globs []string) {
	if d == nil {
		return nil
	}
	for _, rule := range d.rules {
		globs = append(globs, rule.String())
	}
	return globs
}

// Check checks a path that a command or a tool names from a directory. The path may be a glob.
func (d *DeniedPaths) Check(name, dir string) error {
	if d == nil || name == "" {
		return nil
	}
	named := absolute(name, absolute(dir, d.top, d.home), d.home)
	named = named[:min(len(named), pattern.MaxGlob)] // a longer path can only be reached through its parents
	for _, rule := range d.rules {
		if rule.Covers(named) || d.couldExpandTo(named, rule.String()) {
			return refuse("the path %.200s is denied (%s); work with other files, or ask the hub's operator", name, rule.written)
		}
	}
	return nil
}

// couldExpandTo reports whether the shell could expand a path, or a parent of it, to what a rule names.
func (d *DeniedPaths) couldExpandTo(named, rule string) bool {
	if !strings.ContainsAny(named, "*?[{") {
		return false
	}
	elements := strings.Split(named, "/")
	if path.IsAbs(rule) {
		depth := strings.Count(rule, "/") + 1
		return depth <= len(elements) && !isBareStar(elements[depth-1]) && d.matches(strings.Join(elements[:depth], "/"), rule)
	}
	for _, element := range elements {
		if !isBareStar(element) && d.matches(element, rule) {
			return true
		}
	}
	return false
}

// A bare * is taken to mean other files, or nothing could be done in a directory.
func isBareStar(element string) bool { return strings.Trim(element, "*") == "" }

func (d *DeniedPaths) matches(glob, text string) bool {
	const maxKept = 64
	compiled, known := d.globs[glob]
	if !known {
		compiled, _ = pattern.CompileGlob(glob) // a word that is no glob expands to nothing else
		if len(d.globs) == maxKept {
			clear(d.globs)
		}
		d.globs[glob] = compiled
	}
	return compiled != nil && compiled.Match(text)
}
