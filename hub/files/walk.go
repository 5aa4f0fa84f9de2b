package files

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sandhub/hub/fault"
)

// walk lists what lies beneath a directory, in the order of the paths' bytes. It follows no
// symbolic link, and passes over what it cannot read.
type walk struct {
	root string // absolute
	// depth is how many levels to list; 0 is all.
	depth int
	// ignored also lists what .gitignore names.
	ignored bool
	// visit gets paths relative to root, and returns false to end the walk.
	visit func(name string, entry fs.DirEntry) bool
}

// from walks the directory name. It is walked even if it is itself ignored, since it was asked for.
func (w walk) from(ctx context.Context, name string) error {
	var rules ignoreRules
	if name != "." && !w.ignored {
		if rules = rulesAbove(w.root, name); rules.ignore(name, true) {
			rules = nil
		}
	}
	w.dir(ctx, name, rules, 1)
	return ctx.Err()
}

// rulesAbove collects the rules of a path's parents. They lapse inside a directory that they ignore.
func rulesAbove(root, name string) (rules ignoreRules) {
	dir := path.Dir(name)
	if dir != "." {
		if rules = rulesAbove(root, dir); rules.ignore(dir, true) {
			rules = nil
		}
	}
	return rules.with(root, dir)
}

// skipped reports whether a name is never listed.
func skipped(base string) bool { return base == ".git" || strings.HasPrefix(base, scratchPrefix) }

func (w walk) dir(ctx context.Context, name string, rules ignoreRules, level int) bool {
	entries, _ := os.ReadDir(filepath.Join(w.root, name))
	if !w.ignored && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
		rules = rules.with(w.root, name)
	}
	// A directory's content sorts at "name/", which is after "name.txt".
	type item struct {
		key   string
		entry fs.DirEntry
	}
	var items []item
	for _, entry := range entries {
		child := path.Join(name, entry.Name())
		if skipped(entry.Name()) || rules.ignore(child, entry.IsDir()) {
			continue
		}
		if items = append(items, item{child, entry}); entry.IsDir() && level != w.depth {
			items = append(items, item{key: child + "/"})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.key, b.key) })
	for _, item := range items {
		if item.entry == nil && !w.dir(ctx, strings.TrimSuffix(item.key, "/"), rules, level+1) {
			return false
		}
		if item.entry != nil && (ctx.Err() != nil || !w.visit(item.key, item.entry)) {
			return false
		}
	}
	return true
}

// globFilter returns a test of paths beneath dir. A glob with a slash may start at the tree's top
// or at dir. One that starts with ! stands for all that the rest does not match.
func globFilter(glob, dir string) (func(name string) bool, error) {
	if rest, negated := strings.CutPrefix(glob, "!"); negated {
		matches, err := globFilter(strings.TrimLeft(rest, "!"), dir)
		return func(name string) bool { return !matches(name) }, err
	}
	if !doublestar.ValidatePattern(glob) {
		return nil, fault.Invalid.Errorf("glob %q is malformed; close each [ and {, or escape it with a backslash", glob)
	}
	if !strings.Contains(glob, "/") {
		return func(name string) bool { return glob == "" || doublestar.MatchUnvalidated(glob, path.Base(name)) }, nil
	}
	glob = strings.TrimPrefix(glob, "./")
	return func(name string) bool {
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, dir+"/"))
	}, nil
}

// searchRoot resolves the path at which a list, a grep or a watch starts.
func (t *Tree) searchRoot(path string) (string, fs.FileInfo, error) {
	name, err := t.resolve(path, true)
	if err != nil {
		return "", nil, err
	}
	info, err := t.root.Stat(name)
	return name, info, explain(path, err)
}
