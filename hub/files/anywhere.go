package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"sandhub/session/wire"
)

// reaching returns a view of the tree for an operation with wire.Reach.Anywhere. If one of its paths is outside
// the working directory, the view's top is the deepest directory that holds them all.
func (t *Tree) reaching(operation Operation, arguments any, paths []string) (*Tree, error) {
	view := *t
	view.anywhere = true
	follow := operation != Move && operation != Remove
	if stat, ok := arguments.(wire.Stat); ok {
		follow = stat.Follow
	}
	searches := operation == Grep || operation == List || operation == Watch
	top := ""
	inside := true
	for _, path := range paths {
		absolute, err := view.absolute(path, follow)
		if absolute == "" { // the operation reports it
			continue
		}
		inside = inside && contains(t.dir, absolute)
		if !searches || err != nil {
			absolute = filepath.Dir(absolute)
		}
		for top != "" && !contains(top, absolute) {
			top = filepath.Dir(top)
		}
		if top == "" {
			top = absolute
		}
	}
	if inside {
		return &view, nil
	}
	for info, err := os.Stat(top); top != "/" && (err != nil || !info.IsDir()); info, err = os.Stat(top) {
		top = filepath.Dir(top)
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, explain(top, err)
	}
	view.dir = top
	view.root = root
	return &view, nil
}

func contains(dir, path string) bool {
	name, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(name)
}

// isOutside reports whether the tree is a view whose top is not the working directory.
func (t *Tree) isOutside() bool { return t.root != t.workRoot }

func (t *Tree) closeView() {
	if t.isOutside() {
		t.root.Close()
	}
}

// shown returns a name as answers and the journal give it: absolute, unless it is relative to the working directory.
func (t *Tree) shown(name string) string {
	if t.isOutside() {
		return filepath.Join(t.dir, name)
	}
	return name
}

func (t *Tree) showSkips(skips wire.Skips) wire.Skips {
	for i, skip := range skips.Skipped {
		skips.Skipped[i].Path = t.shown(skip.Path)
	}
	return skips
}

// isSupervisors reports whether a path is in this process's own part of /proc, which commands cannot read.
func isSupervisors(absolute string) bool {
	return contains("/proc/"+strconv.Itoa(os.Getpid()), absolute)
}

// fileSystem is what recovery needs for the names that shown returns.
type fileSystem interface {
	Lstat(name string) (fs.FileInfo, error)
	Rename(from, to string) error
	RemoveAll(name string) error
}

type wholeSystem struct{}

func (wholeSystem) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }
func (wholeSystem) Rename(from, to string) error           { return os.Rename(from, to) }
func (wholeSystem) RemoveAll(name string) error            { return RemoveAll(name) }

func (t *Tree) systemOf(shown string) fileSystem {
	if filepath.IsAbs(shown) {
		return wholeSystem{}
	}
	return t.workRoot
}
