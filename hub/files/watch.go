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
	dirs   map[string]bool // the watched directories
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
		return none, watchError(err)
	}
	defer notify.Close()
	w := watcher{ctx: x.untilClosed(), tree: t, x: x, notify: notify, top: top, dirs: map[string]bool{}}
	w.scopes = map[string]ignoreScope{}
	w.indexes = map[string]func() []string{}
	err = w.watchTop(false)
	if err == nil {
		err = json.NewEncoder(x.out).Encode(response{Ready: true})
	}
	for err == nil {
		select {
		case event := <-notify.Events:
			err = w.report(event)
		case <-notify.Errors:
			err = w.emit(top, "overflow")
		case <-w.ctx.Done():
			err = w.ctx.Err()
		}
	}
	return none, watchError(err)
}

func (w watcher) emit(name, op string) error {
	return w.x.emit(wire.Change{Path: w.tree.shown(name), Op: op})
}

func watchError(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EMFILE) {
		return wire.Limit.Errorf("the host's limit on inotify watches is reached; watch a smaller directory, or cancel another watch")
	}
	return err
}

// watchTop watches the requested path. It also watches the parents, because editors replace files and
// builds replace directories.
func (w watcher) watchTop(isNew bool) error {
	dir := "."
	for element := range strings.SplitSeq(w.top, "/") {
		if err := w.watchDir(dir); err != nil {
			return err
		}
		dir = path.Join(dir, element)
	}
	info, err := os.Lstat(filepath.Join(w.tree.dir, w.top))
	if err == nil && isNew {
		if err := w.emit(w.top, "create"); err != nil {
			return err
		}
	}
	if err == nil && info.IsDir() {
		return w.watchRecursively(w.top, isNew)
	}
	return nil
}

// watchDir watches a single directory, if it still exists.
func (w watcher) watchDir(dir string) error {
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

// dirOfIgnoreFile reports whether a path affects what git ignores, and if so, in which directory.
func dirOfIgnoreFile(name string) (string, bool) {
	for _, file := range []string{".gitignore", ".git", ".git/index", ".git/info", ".git/info/exclude"} {
		if dir, ok := strings.CutSuffix("./"+name, "/"+file); ok {
			return path.Clean(dir), true
		}
	}
	return "", false
}

// watchRecursively watches a directory and its subdirectories. If the directory is new, add reports its content as
// created, because that content may be older than the watch.
func (w watcher) watchRecursively(dir string, isNew bool) error {
	failure := w.watchDir(dir)
	err := w.walker(func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() && failure == nil {
			failure = w.watchDir(name)
		}
		if isNew && failure == nil {
			failure = w.emit(name, "create")
		}
		return failure == nil
	}).from(w.ctx, dir)
	return errors.Join(failure, err)
}

// unwatchRecursively removes the watches of a moved directory, which would otherwise keep reporting its old paths.
func (w watcher) unwatchRecursively(moved string) {
	if !w.dirs[moved] {
		return
	}
	for dir := range w.dirs {
		if dir == moved || beneath(moved, dir) {
			w.unwatchDir(dir)
		}
	}
}

func (w watcher) unwatchDir(dir string) {
	_ = w.notify.Remove(filepath.Join(w.tree.dir, dir))
	delete(w.dirs, dir)
}

// refreshWatches updates the watches after a change to what git ignores in dir. Watches that remain miss no events.
func (w watcher) refreshWatches(dir string) error {
	clear(w.scopes)
	clear(w.indexes)
	if beneath(dir, w.top) {
		dir = w.top
	}
	listed := map[string]bool{}
	failure := w.watchDir(dir)
	err := w.walker(func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			listed[name] = true
			failure = w.watchDir(name)
		}
		return failure == nil
	}).from(w.ctx, dir)
	for name := range w.dirs {
		if beneath(dir, name) && !listed[name] {
			w.unwatchDir(name)
		}
	}
	return errors.Join(failure, err)
}

func (w watcher) report(event fsnotify.Event) error {
	name, _ := filepath.Rel(w.tree.dir, event.Name)
	info, err := os.Lstat(event.Name)
	isDir := err == nil && info.IsDir()
	if event.Has(fsnotify.Rename) {
		w.unwatchRecursively(name)
	}
	if isDir && event.Has(fsnotify.Create) && beneath(name, w.top) {
		return w.watchTop(true)
	}
	if isDir { // a cached scope may be that of an earlier directory at this path
		clear(w.scopes)
	}
	if dir, changesRules := dirOfIgnoreFile(name); changesRules {
		if err := w.refreshWatches(dir); err != nil {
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
	if err := w.emit(name, op); err != nil || !isDir || op != "create" {
		return err
	}
	return w.watchRecursively(name, true)
}
