package files

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// watcher reports changes to a file, or to what list would show beneath a directory.
type watcher struct {
	ctx    context.Context
	tree   *Tree
	x      *exchange
	notify *fsnotify.Watcher
	top    string
	dirs   map[string]bool // those that are watched
	// scopes and indexes cache what git ignores, until that changes.
	scopes  map[string]ignoreScope
	indexes map[string]func() []string
}

func (t *Tree) watch(x *exchange, args wire.Watch) (none struct{}, err error) {
	top, _, err := t.searchRoot(args.Path)
	if err != nil {
		return none, err
	}
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return none, watchFault(err)
	}
	defer notify.Close()
	w := watcher{ctx: x.untilClosed(), tree: t, x: x, notify: notify, top: top, dirs: map[string]bool{}}
	w.scopes = map[string]ignoreScope{}
	w.indexes = map[string]func() []string{}
	err = w.attach(false)
	if err == nil {
		err = json.NewEncoder(x.out).Encode(response{Ready: true})
	}
	for err == nil {
		select {
		case event := <-notify.Events:
			err = w.report(event)
		case <-notify.Errors:
			err = x.emit(wire.Change{Path: top, Op: "overflow"})
		case <-w.ctx.Done():
			err = w.ctx.Err()
		}
	}
	return none, watchFault(err)
}

func watchFault(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EMFILE) {
		return wire.Limit.Errorf("the host's limit on inotify watches is reached; watch a smaller directory, or cancel another watch")
	}
	return err
}

// attach watches what was asked for, and its parents: editors replace a file, and builds a directory.
func (w watcher) attach(fresh bool) error {
	dir := "."
	for element := range strings.SplitSeq(w.top, "/") {
		if err := w.one(dir); err != nil {
			return err
		}
		dir = path.Join(dir, element)
	}
	info, err := os.Lstat(filepath.Join(w.tree.dir, w.top))
	if err == nil && fresh {
		if err := w.x.emit(wire.Change{Path: w.top, Op: "create"}); err != nil {
			return err
		}
	}
	if err == nil && info.IsDir() {
		return w.add(w.top, fresh)
	}
	return nil
}

// one watches a single directory, unless it has gone.
func (w watcher) one(dir string) error {
	err := w.notify.Add(filepath.Join(w.tree.dir, dir))
	w.dirs[dir] = true
	if errors.Is(err, unix.ENOSPC) {
		return err
	}
	for _, inner := range []string{".git", ".git/info"} { // the index and info/exclude decide what is ignored
		_ = w.notify.Add(filepath.Join(w.tree.dir, dir, inner))
	}
	return nil
}

func (w watcher) walker(visit func(name string, entry fs.DirEntry) bool) walk {
	walker := w.tree.walkFrom(w.top)
	walker.visit = visit
	walker.indexes = w.indexes
	return walker
}

// hides reports whether list would leave a path out.
func (w watcher) hides(name string, isDir bool) bool {
	dir := path.Dir(name)
	if !beneath(w.top, name) || neverListed(path.Base(name)) || strings.Contains("/"+name, "/.git/") || w.tree.denied(dir) {
		return true
	}
	scope, known := w.scopes[dir]
	if !known {
		scope = w.walker(nil).scopeOf(dir)
		w.scopes[dir] = scope
	}
	return scope.ignores(name, isDir)
}

// ruledDir returns the directory in which a change to this path can change what git ignores.
func ruledDir(name string) (string, bool) {
	for _, file := range []string{".gitignore", ".git", ".git/index", ".git/info", ".git/info/exclude"} {
		if dir, ok := strings.CutSuffix("./"+name, "/"+file); ok {
			return path.Clean(dir), true
		}
	}
	return "", false
}

// add watches a directory and those beneath it. If it is new, what it holds is announced, since
// that may have come before the watch did.
func (w watcher) add(dir string, fresh bool) error {
	failure := w.one(dir)
	err := w.walker(func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() && failure == nil {
			failure = w.one(name)
		}
		if fresh && failure == nil {
			failure = w.x.emit(wire.Change{Path: name, Op: "create"})
		}
		return failure == nil
	}).from(w.ctx, dir)
	return errors.Join(failure, err)
}

// drop ends the watches of a directory that has moved, which would go on reporting its old paths.
func (w watcher) drop(moved string) {
	if !w.dirs[moved] {
		return
	}
	for dir := range w.dirs {
		if dir == moved || beneath(moved, dir) {
			w.forget(dir)
		}
	}
}

func (w watcher) forget(dir string) {
	_ = w.notify.Remove(filepath.Join(w.tree.dir, dir))
	delete(w.dirs, dir)
}

// reconsider makes the watches follow a change to what git ignores in a directory. Those that stay miss nothing meanwhile.
func (w watcher) reconsider(dir string) error {
	clear(w.scopes)
	clear(w.indexes)
	if beneath(dir, w.top) {
		dir = w.top
	}
	listed := map[string]bool{}
	failure := w.one(dir)
	err := w.walker(func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			listed[name] = true
			failure = w.one(name)
		}
		return failure == nil
	}).from(w.ctx, dir)
	for name := range w.dirs {
		if beneath(dir, name) && !listed[name] {
			w.forget(name)
		}
	}
	return errors.Join(failure, err)
}

func (w watcher) report(event fsnotify.Event) error {
	name, _ := filepath.Rel(w.tree.dir, event.Name)
	info, err := os.Lstat(event.Name)
	isDir := err == nil && info.IsDir()
	if event.Has(fsnotify.Rename) {
		w.drop(name)
	}
	if isDir && event.Has(fsnotify.Create) && beneath(name, w.top) {
		return w.attach(true)
	}
	if isDir { // a cached scope may be that of an earlier directory at this path
		clear(w.scopes)
	}
	if dir, changesRules := ruledDir(name); changesRules {
		if err := w.reconsider(dir); err != nil {
			return err
		}
	}
	if name != w.top && w.hides(name, isDir) {
		return nil
	}
	var op string
	switch {
	case event.Has(fsnotify.Create):
		op = "create"
	case event.Has(fsnotify.Write):
		op = "write"
	case event.Has(fsnotify.Remove), event.Has(fsnotify.Rename):
		op = "remove"
		delete(w.dirs, name)
	default:
		return nil
	}
	if err := w.x.emit(wire.Change{Path: name, Op: op}); err != nil || !isDir || op != "create" {
		return err
	}
	return w.add(name, true)
}
