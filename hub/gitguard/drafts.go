package gitguard

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/git"
	"sandhub/hub/intercept"
	"sandhub/hub/sandbox"
)

// draft is a file in memory that the sandbox writes in place of one of the host's.
type draft struct {
	target target
	file   *os.File
	by     *command
	// published is the content that a filtered file last had, or nil.
	published []byte
	// host is what the host's configuration said when the sandbox locked it.
	host git.Config
}

// original is what the sandbox wrote to a filtered file, and what the host got instead.
type original struct{ written, public []byte }

// reopen returns a descriptor of a file in memory, with flags and a position of its own.
func reopen(file *os.File, flags uint32) (*os.File, error) {
	return os.OpenFile(fmt.Sprint("/proc/self/fd/", file.Fd()), int(flags&(unix.O_ACCMODE|unix.O_TRUNC|unix.O_APPEND)), 0)
}

func (w *writer) openToRead(t target) (*os.File, error) {
	content, own := w.ownContent(t)
	if !own {
		return nil, intercept.ErrPass
	}
	return sandbox.MemoryFile("git", content)
}

// ownContent returns what the sandbox reads in a file, if that is not what the host has.
func (w *writer) ownContent(t target) (content []byte, own bool) {
	switch t.rule {
	case private:
		// The hub reads it as the user, and by no link, so it shows nothing that the sandbox could not read.
		host, err := hostSettings(t)
		return []byte(w.settings.view(t.path(), host).String()), err == nil
	case filtered:
		kept, known := w.originals[t.path()]
		public, _, err := t.read(2 * maxFiltered)
		return kept.written, known && err == nil && bytes.Equal(public, kept.public)
	}
	return nil, false
}

// filter returns what the host gets of a file, and keeps the rest for the sandbox.
func (w *writer) filter(t target, written []byte) (public []byte) {
	public = filterOf(t.name)(written)
	if bytes.Equal(public, written) {
		delete(w.originals, t.path())
	} else {
		w.originals[t.path()] = original{written, public}
	}
	return public
}

func (w *writer) forgetFiltered(t target) {
	_ = w.dropDraft(t) // there may be none
	delete(w.originals, t.path())
}

// openDraft serves a filtered file that is written in place, as by an editor.
func (w *writer) openDraft(by *command, t target, flags uint32) (*os.File, error) {
	content, own := w.ownContent(t)
	if !own {
		var err error
		content, _, err = t.read(maxFiltered)
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || flags&unix.O_CREAT == 0) {
			return nil, err
		}
	}
	file, err := sandbox.MemoryFile("git", content)
	if err != nil {
		return nil, err
	}
	_ = w.dropDraft(t) // there may be none
	w.drafts[t.path()] = &draft{target: t, file: file, by: by}
	if err := w.publishDrafts(); err != nil {
		return nil, err
	}
	return reopen(file, flags)
}

// publishDrafts brings the host's filtered files up to date. The hub does not see a file being closed,
// so it does this before each request, and at the end of a command.
func (w *writer) publishDrafts() error {
	for _, d := range w.drafts {
		if d.target.rule != filtered {
			continue
		}
		content, err := git.ReadOpenFile(d.file, maxFiltered)
		if err == nil && (d.published == nil || !bytes.Equal(content, d.published)) {
			d.published = content
			err = d.target.replace(w.filter(d.target, content), 0o644, time.Now())
		}
		if err != nil {
			_ = w.dropDraft(d.target)
			return err
		}
	}
	return nil
}

func (w *writer) dropDraft(t target) error {
	d := w.drafts[t.path()]
	if d == nil {
		return unix.ENOENT
	}
	delete(w.drafts, t.path())
	return d.file.Close()
}

// lockSettings stands in for config.lock, in which git prepares the new configuration.
func (w *writer) lockSettings(by *command, lock target) (*os.File, error) {
	if w.drafts[lock.path()] != nil {
		return nil, unix.EEXIST
	}
	locked := lock
	locked.name = strings.TrimSuffix(lock.name, ".lock")
	host, err := hostSettings(locked)
	if err != nil {
		return nil, locked.refuse(fmt.Sprintf("the hub cannot read the host's version (%v); change it on the host", err))
	}
	file, err := sandbox.MemoryFile("git", nil)
	if err != nil {
		return nil, err
	}
	w.drafts[lock.path()] = &draft{target: lock, file: file, by: by, host: host}
	return reopen(file, unix.O_RDWR)
}

func (w *writer) commitSettings(lock, to target) error {
	d := w.drafts[lock.path()]
	if d == nil {
		return unix.ENOENT
	}
	text, err := git.ReadOpenFile(d.file, git.MaxConfig)
	if err == nil && to.dir.hooksInWorkTree && setsHooksPath(w.settings.view(to.path(), d.host), string(text)) {
		err = errors.New("the directory in core.hooksPath is read-only here, since the host's git runs its hooks; install hooks on the host")
	}
	if err == nil {
		err = w.settings.keep(to.path(), d.host, string(text))
	}
	if err != nil {
		return to.refuse(err.Error())
	}
	return w.dropDraft(lock)
}

// setsHooksPath reports whether git has rewritten the line of core.hooksPath, even to the same value.
// An installer such as husky does that first, and if it is refused, gives up without failing npm install.
func setsHooksPath(before git.Config, after string) bool {
	const line = "\thookspath = \""
	return strings.Count(after, line) < strings.Count(before.String(), line)
}
