package files

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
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
	// shallow and all are as in wire.Watch. Only all fills known, with the paths that exist.
	shallow, all bool
	known        map[string]bool
	// staged says that the last event has moved a scratch file, so the next one is a write.
	staged *bool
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
	w.shallow = args.Shallow
	w.all = args.All
	w.known = map[string]bool{}
	w.staged = new(false)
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
	walker.ignored = w.all
	walker.git = w.all
	if w.shallow {
		walker.depth = 1
	}
	return walker
}

// hides reports whether list would leave a path out.
func (w watcher) hides(name string, isDir bool) bool {
	dir := path.Dir(name)
	switch {
	case !beneath(w.top, name) || w.shallow && dir != w.top || isUnlisted(path.Base(name), w.all) || w.tree.denied(dir):
		return true
	case w.all:
		return false
	case strings.Contains("/"+name, "/.git/"):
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
	if w.shallow && dir != w.top {
		return nil
	}
	failure := w.watchDir(dir)
	err := w.walker(func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() && !w.shallow && failure == nil {
			failure = w.watchDir(name)
		}
		if isNew && failure == nil {
			failure = w.emitCreated(name, hasContent(entry))
		} else if w.all {
			w.known[name] = true
		}
		return failure == nil
	}).from(w.ctx, dir)
	return errors.Join(failure, err)
}

func hasContent(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// emitCreated reports a path that has appeared. written says that no event will report its content.
func (w watcher) emitCreated(name string, written bool) error {
	if !w.all {
		return w.emit(name, "create")
	}
	replaced := w.known[name]
	w.known[name] = true
	if !replaced {
		if err := w.emit(name, "create"); err != nil || !written {
			return err
		}
	}
	return w.emit(name, "write")
}

// forget is for a path that has gone.
func (w watcher) forget(gone string) {
	delete(w.known, gone)
	if w.dirs[gone] {
		maps.DeleteFunc(w.known, func(name string, _ bool) bool { return beneath(gone, name) })
	}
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
	if beneath(dir, w.top) || w.shallow {
		dir = w.top
	}
	listed := map[string]bool{}
	failure := w.watchDir(dir)
	err := w.walker(func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() && !w.shallow {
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
	written := *w.staged
	*w.staged = event.Has(fsnotify.Rename) && strings.HasPrefix(path.Base(name), ScratchPrefix)
	if event.Has(fsnotify.Remove) {
		delete(w.known, name)
	}
	if event.Has(fsnotify.Rename) {
		w.forget(name)
		w.unwatchRecursively(name)
	}
	if isDir && event.Has(fsnotify.Create) && beneath(name, w.top) {
		return w.watchTop(true)
	}
	if isDir { // a cached scope may be that of an earlier directory at this path
		clear(w.scopes)
	}
	if dir, changesRules := dirOfIgnoreFile(name); changesRules && !w.all {
		if err := w.refreshWatches(dir); err != nil {
			return err
		}
	}
	if name != w.top && w.hides(name, isDir) {
		return nil
	}
	switch {
	case event.Has(fsnotify.Create):
		if err := w.emitCreated(name, written); err != nil || !isDir {
			return err
		}
		return w.watchRecursively(name, true)
	case event.Has(fsnotify.Write):
		return w.emit(name, "write")
	case event.Has(fsnotify.Rename) && w.all:
		return w.emit(name, "rename")
	case event.Has(fsnotify.Remove), event.Has(fsnotify.Rename):
		delete(w.dirs, name)
		return w.emit(name, "remove")
	case w.all:
		return w.emit(name, "chmod")
	}
	return nil
}
