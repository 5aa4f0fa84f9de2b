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

	"sandhub/hub/fault"
)

type change struct {
	Path string `json:"path"`
	Op   string `json:"op"`
}

// watcher reports changes to a file, or to what list would show beneath a directory.
type watcher struct {
	ctx    context.Context
	tree   *Tree
	x      *exchange
	notify *fsnotify.Watcher
	top    string
	dirs   map[string]bool // those that are watched
}

func (t *Tree) watch(x *exchange, args pathArguments) (none struct{}, err error) {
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
	err = w.attach(false)
	if err == nil {
		err = json.NewEncoder(x.out).Encode(response{Ready: true})
	}
	for err == nil {
		select {
		case event := <-notify.Events:
			err = w.report(event)
		case <-notify.Errors:
			err = x.emit(change{top, "overflow"})
		case <-w.ctx.Done():
			err = w.ctx.Err()
		}
	}
	return none, watchFault(err)
}

func watchFault(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EMFILE) {
		return fault.Limit.Errorf("the host's limit on inotify watches is reached; watch a smaller directory, or cancel another watch")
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
		if err := w.x.emit(change{w.top, "create"}); err != nil {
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
	if w.dirs[dir] = true; errors.Is(err, unix.ENOSPC) {
		return err
	}
	return nil
}

// add watches a directory and those beneath it. If it is new, what it holds is announced, since
// that may have come before the watch did.
func (w watcher) add(dir string, fresh bool) error {
	failure := w.one(dir)
	err := walk{root: w.tree.dir, visit: func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() && failure == nil {
			failure = w.one(name)
		}
		if fresh && failure == nil {
			failure = w.x.emit(change{name, "create"})
		}
		return failure == nil
	}}.from(w.ctx, dir)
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

func beneath(dir, name string) bool {
	return dir == "." && name != "." || strings.HasPrefix(name, dir+"/")
}

// reconsider makes the watches follow a directory's changed .gitignore. Those that stay miss nothing meanwhile.
func (w watcher) reconsider(dir string) error {
	if beneath(dir, w.top) {
		dir = w.top
	}
	listed := map[string]bool{}
	var failure error
	err := walk{root: w.tree.dir, visit: func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			listed[name], failure = true, w.one(name)
		}
		return failure == nil
	}}.from(w.ctx, dir)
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
	if path.Base(name) == ".gitignore" {
		if err := w.reconsider(path.Dir(name)); err != nil {
			return err
		}
	}
	if name != w.top && (!beneath(w.top, name) || skipped(path.Base(name)) || rulesAbove(w.tree.dir, name).ignore(name, isDir)) {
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
	if err := w.x.emit(change{name, op}); err != nil || !isDir || op != "create" {
		return err
	}
	return w.add(name, true)
}
