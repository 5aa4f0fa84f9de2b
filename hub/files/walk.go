package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sandhub/hub/pattern"
	"sandhub/session/wire"
)

// walk lists everything under a directory, sorted bytewise by path. It does not follow symbolic links.
type walk struct {
	// root and home are absolute. All other paths are relative to root.
	root, home string
	// top is the path that the client asked for.
	top string
	// depth is how many levels to list; 0 is all.
	depth int
	// ignored also lists what git ignores.
	ignored bool
	// git also lists .git.
	git bool
	// after leaves out the paths up to and including this one.
	after string
	// denied, if set, reports whether a directory must not be entered.
	denied func(name string) bool
	// indexes, if set, caches each repository's tracked files between walks.
	indexes map[string]func() []string
	// visit returns false to end the walk.
	visit func(name string, entry fs.DirEntry) bool
	// skip is called for each directory that is not entered, and for ignore rules that cannot be read.
	skip func(name string, why error)
}

// walkFrom returns a walk of the tree that leaves out the contents of denied directories.
func (t *Tree) walkFrom(top string) walk {
	return walk{root: t.dir, home: t.home, top: top, denied: t.denied, skip: func(string, error) {}}
}

// from walks a directory, which is top or lies beneath it.
func (w walk) from(ctx context.Context, dir string) error {
	var scope ignoreScope
	if !w.ignored {
		scope = w.scopeOf(dir)
	}
	w.dir(ctx, dir, scope, 1)
	return ctx.Err()
}

// isUnlisted reports whether a name is one of the hub's scratch files, or unless git is set, .git.
func isUnlisted(base string, git bool) bool {
	return base == ".git" && !git || strings.HasPrefix(base, ScratchPrefix)
}

func beneath(dir, name string) bool {
	return dir == "." && name != "." || strings.HasPrefix(name, dir+"/")
}

func (w walk) dir(ctx context.Context, name string, scope ignoreScope, level int) bool {
	entries, err := os.ReadDir(filepath.Join(w.root, name))
	if err != nil && !isNotExist(err) {
		w.skip(name, err)
	}
	// A directory's content sorts at "name/", which is after "name.txt".
	type item struct {
		key   string
		entry fs.DirEntry // nil for the content of a directory
	}
	var items []item
	for _, entry := range entries {
		child := path.Join(name, entry.Name())
		if isUnlisted(entry.Name(), w.git) || scope.ignores(child, entry.IsDir()) {
			continue
		}
		if child > w.after {
			items = append(items, item{child, entry})
		}
		if entry.IsDir() && level != w.depth && (child+"/" > w.after || beneath(child, w.after)) {
			items = append(items, item{key: child + "/"})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.key, b.key) })
	for _, item := range items {
		more := ctx.Err() == nil
		if more && item.entry != nil {
			more = w.visit(item.key, item.entry)
		} else if more {
			more = w.descend(ctx, strings.TrimSuffix(item.key, "/"), scope, level+1)
		}
		if !more {
			return false
		}
	}
	return true
}

func (w walk) descend(ctx context.Context, dir string, scope ignoreScope, level int) bool {
	if w.denied != nil && w.denied(dir) {
		w.skip(dir, errDenied)
		return true
	}
	if !w.ignored {
		scope = w.enter(scope, dir)
	}
	return w.dir(ctx, dir, scope, level)
}

// isNotExist reports whether an error says that a path does not exist.
func isNotExist(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// globFilter returns a filter for paths under dir. A glob with a slash may be relative to the tree's top
// or to dir. A leading ! negates the glob.
func globFilter(text, dir string) (func(name string) bool, error) {
	if rest, negated := strings.CutPrefix(text, "!"); negated {
		matches, err := globFilter(strings.TrimLeft(rest, "!"), dir)
		return func(name string) bool { return !matches(name) }, err
	}
	glob, err := pattern.CompileGlob(strings.TrimPrefix(text, "./"))
	if err != nil {
		return nil, wire.Invalid.Errorf("glob %.100q cannot be used: %v", text, err)
	}
	if !strings.Contains(text, "/") {
		return func(name string) bool { return text == "" || glob.Match(path.Base(name)) }, nil
	}
	return func(name string) bool { return glob.Match(name) || glob.Match(strings.TrimPrefix(name, dir+"/")) }, nil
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
