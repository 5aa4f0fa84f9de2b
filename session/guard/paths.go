package guard

import (
	"path"
	"strings"

	"sandhub/hub/pattern"
)

// DeniedPaths is a policy's deny_paths, resolved for one tree. Use it for one call only. A nil
// DeniedPaths denies nothing.
type DeniedPaths struct {
	top, home string
	rules     []deniedPath
	// globs caches the compiled globs of a script, because each is checked from several directories.
	globs map[string]*pattern.Glob
}

type deniedPath struct {
	pattern.PathRule
	// written is the rule as the operator wrote it.
	written string
}

// PathsIn returns the denied paths of a tree. top and home are the working and home directories as its
// commands see them.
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
		if err != nil { // the tree's path made the glob too long; fail closed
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

// isBareStar reports whether an element is only asterisks. Such a glob is assumed to mean other files.
// Otherwise * would be refused in every directory that has a denied file.
func isBareStar(element string) bool { return strings.Trim(element, "*") == "" }

func (d *DeniedPaths) matches(glob, text string) bool {
	const maxKept = 64
	compiled, known := d.globs[glob]
	if !known {
		compiled, _ = pattern.CompileGlob(glob) // an invalid glob does not expand
		if len(d.globs) == maxKept {
			clear(d.globs)
		}
		d.globs[glob] = compiled
	}
	return compiled != nil && compiled.Match(text)
}
