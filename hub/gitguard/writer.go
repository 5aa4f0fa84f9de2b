package gitguard

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"sandhub/hub/git"
	"sandhub/hub/intercept"
	"sandhub/hub/sandbox"
)

// maxTemporaries bounds the lock files that a sandbox holds at once. A fetch takes one for each ref.
const maxTemporaries = 200_000

// writer performs, in the host's git directories, the requests that the rules allow.
type writer struct {
	user sandbox.User

	// mu is held for a whole request, so no other can come between a check and its operation.
	mu sync.Mutex
	// These are keyed by absolute path.
	temporaries map[string]madeFile
	drafts      map[string]*draft
	originals   map[string]original
	settings    *settings
}

// madeFile is a temporary file that the sandbox has made.
type madeFile struct {
	target target
	id     fileID
	by     *command
}

func newWriter(user sandbox.User, settings *settings) *writer {
	return &writer{user: user, settings: settings, temporaries: map[string]madeFile{}, drafts: map[string]*draft{}, originals: map[string]original{}}
}

func (w *writer) locate(l *layout, path string) (target, bool) {
	dir, name, ok := l.locate(path)
	if !ok {
		return target{}, false
	}
	return target{dir: dir, name: name, rule: dir.ruleOf(name), user: w.user}, true
}

// perform returns the file that an open gives. Its error is intercept.ErrPass, a *refusal, or holds an errno.
func (w *writer) perform(by *command, l *layout, r request) (*os.File, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.publishDrafts(); err != nil {
		return nil, err
	}
	if r.verb == opening && r.flags&unix.O_TRUNC != 0 && l.isPointer(r.path) {
		// A checkout that enters a submodule writes its .git file again, with what it already says.
		return sandbox.MemoryFile("git", nil)
	}
	t, ok := w.locate(l, r.path)
	if !ok {
		return nil, intercept.ErrPass
	}
	switch r.verb {
	case opening:
		return w.open(by, t, r.flags, r.mode)
	case checkingAccess:
		if r.mode&unix.W_OK == 0 || t.rule == refused || !t.exists() {
			return nil, intercept.ErrPass
		}
		return nil, nil
	case makingDirectory:
		return nil, w.makeDirectory(t, r.mode)
	case removing:
		return nil, w.remove(t, r.flags)
	case renaming:
		to, ok := w.locate(l, r.other)
		if !ok {
			return nil, intercept.ErrPass
		}
		if r.flags != 0 { // as on a file system without them, the caller falls back on a plain rename
			return nil, unix.EINVAL
		}
		return nil, w.rename(by, t, to)
	}
	return nil, w.changeMetadata(t, r)
}

// requireChangeable refuses a file that the sandbox may not open, rename or remove as it is.
func (w *writer) requireChangeable(t target) error {
	switch t.rule {
	case data:
		return nil
	case temporary:
		if id := t.id(); id != (fileID{}) && id != w.temporaries[t.path()].id {
			return t.refuse("it is not this sandbox's file; if no git command is running on the host, remove it there")
		}
		return nil
	case validated, looseRef, private:
		return t.refuse("it can only be replaced whole, as git itself does it")
	}
	return t.refuse(t.dir.whyRefused(t.name))
}

func (w *writer) open(by *command, t target, flags, mode uint32) (*os.File, error) {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	switch {
	case flags&writeFlags == 0:
		return w.openToRead(t)
	case t.rule == privateLock:
		return w.lockSettings(by, t)
	case flags&exclusive == exclusive && t.exists():
		return nil, unix.EEXIST
	case flags&unix.O_CREAT == 0 && !t.exists():
		return nil, unix.ENOENT
	case t.rule == filtered:
		return w.openDraft(by, t, flags)
	case t.rule == temporary && len(w.temporaries) >= maxTemporaries:
		return nil, unix.ENOSPC
	}
	if err := w.requireChangeable(t); err != nil && (t.rule != neighbours || t.exists()) {
		return nil, err
	}
	if t.rule == temporary && !t.exists() { // the host's git may be about to make it
		flags |= unix.O_EXCL
	}
	file, err := t.open(flags, mode)
	if err != nil || t.rule != temporary {
		return file, err
	}
	w.temporaries[t.path()] = madeFile{t, idOfOpen(file), by}
	return file, nil
}

func (w *writer) makeDirectory(t target, mode uint32) error {
	if t.exists() {
		return unix.EEXIST
	}
	if !t.dir.allowsDirectory(t.name) {
		return t.refuse(t.dir.whyRefused(t.name))
	}
	return t.inParent(func(parent int, base string) error { return unix.Mkdirat(parent, base, mode&0o755) })
}

func (w *writer) remove(t target, flags uint32) error {
	directory := flags&unix.AT_REMOVEDIR != 0
	if t.rule == privateLock {
		return w.dropDraft(t)
	}
	// git tries to remove much that is not there, or is of another kind. It goes by the error.
	var kind uint32
	err := t.inParent(func(parent int, base string) (err error) {
		kind, err = kindAt(parent, base)
		return err
	})
	switch {
	case err != nil:
		return err
	case directory && kind != unix.S_IFDIR:
		return unix.ENOTDIR
	case !directory && kind == unix.S_IFDIR:
		return unix.EISDIR
	case directory && len(entriesOf(t.path())) > 0:
		return unix.ENOTEMPTY
	case directory && !t.dir.allowsDirectory(t.name):
		return t.refuse(t.dir.whyRefused(t.name))
	case directory:
		return t.unlink(unix.AT_REMOVEDIR)
	case t.rule == looseRef:
		return t.unlink(0)
	case t.rule == filtered:
		w.forgetFiltered(t)
		return t.unlink(0)
	}
	if err := w.requireChangeable(t); err != nil {
		return err
	}
	delete(w.temporaries, t.path())
	return t.unlink(0)
}

func (w *writer) rename(by *command, from, to target) error {
	if from.rule == privateLock && to.path()+".lock" == from.path() {
		return w.commitSettings(from, to)
	}
	if from.rule == filtered { // an editor that makes a backup this way falls back on a copy
		return unix.EXDEV
	}
	if err := w.requireChangeable(from); err != nil {
		return err
	}
	var err error
	switch to.rule {
	case validated, looseRef, filtered:
		err = w.publishFrom(from, to)
	case neighbours:
		err = from.renameTo(to, 0)
	default:
		err = w.renamePlain(by, from, to)
	}
	if err == nil && from.path() != to.path() {
		delete(w.temporaries, from.path())
	}
	return err
}

func (w *writer) renamePlain(by *command, from, to target) error {
	if err := w.requireChangeable(to); err != nil {
		return err
	}
	if to.rule != temporary {
		return from.renameTo(to, 0)
	}
	flags := uint(0)
	if !to.exists() { // the host's git may be about to make it
		flags = unix.RENAME_NOREPLACE
	}
	id := from.id()
	holder := w.temporaries[to.path()].by
	err := from.renameTo(to, flags)
	if err == nil {
		w.temporaries[to.path()] = madeFile{to, id, cmp.Or(holder, by)}
	}
	return err
}

// publishFrom is a rename onto a file whose content matters. It copies, since the sandbox may still have the source open.
func (w *writer) publishFrom(from, to target) error {
	limit := int64(maxFiltered)
	if to.name == "index" {
		limit = git.MaxIndex
	}
	content, info, err := from.read(limit)
	if _, fromKernel := errors.AsType[unix.Errno](err); fromKernel {
		return err
	}
	if err == nil && to.rule != filtered {
		err = to.dir.validate(to.name, content)
	}
	if err != nil {
		return to.refuse(err.Error())
	}
	if to.rule == filtered {
		w.forgetFiltered(to)
		content = w.filter(to, content)
	}
	// git compares the time of its index with those of the files.
	if err := to.replace(content, info.Mode(), info.ModTime()); err != nil {
		return err
	}
	return from.unlink(0)
}

func (w *writer) changeMetadata(t target, r request) error {
	if t.rule == privateLock {
		return nil
	}
	if err := w.requireChangeable(t); err != nil && !t.dir.allowsDirectory(t.name) {
		return intercept.ErrPass
	}
	return t.inParent(func(parent int, base string) error {
		if r.verb == touching {
			return unix.UtimesNanoAt(parent, base, r.times[:], unix.AT_SYMLINK_NOFOLLOW)
		}
		kind, err := kindAt(parent, base)
		if err != nil || kind == unix.S_IFLNK {
			return cmp.Or(err, intercept.ErrPass)
		}
		if kind == unix.S_IFDIR { // a shared repository's directories are setgid
			return chmodDirectory(parent, base, r.mode&(unix.S_ISGID|0o777))
		}
		return unix.Fchmodat(parent, base, r.mode&0o777, 0)
	})
}

// chmodDirectory fails if a file has taken the directory's place.
func chmodDirectory(parent int, base string, mode uint32) error {
	dir, err := openDirectory(parent, base)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Fchmodat(dir, ".", mode, 0)
}

// forget clears up after a command whose last process has ended. A git that was killed leaves its locks.
func (w *writer) forget(by *command) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.publishDrafts() // nobody is left to hear of a failure
	for _, d := range w.drafts {
		if d.by == by {
			_ = w.dropDraft(d.target)
		}
	}
	for path, made := range w.temporaries {
		if made.by != by || !strings.HasSuffix(path, ".lock") {
			continue
		}
		if made.target.id() == made.id {
			_ = made.target.unlink(0)
		}
		delete(w.temporaries, path)
	}
}
