package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The journal makes an edit of many files atomic. While the file "undo" exists, the edit is not
// committed, and recovery restores each target from its backup. Renaming "undo" to "done" commits the
// edit. Neither step needs free space, because a backup is a hard link.
const (
	undoJournal = "undo"
	doneJournal = "done"
)

// HasJournal reports whether a state directory has the journal of an edit that is yet to be undone.
func HasJournal(state string) bool {
	_, err := os.Lstat(filepath.Join(state, undoJournal))
	return err == nil
}

// swap is the journal's record of one file. Backup is empty if Target is new. On disk, a NUL byte follows each name.
type swap struct{ Target, Staged, Backup string }

// rewrite is the new content of one file.
type rewrite struct {
	path, name string
	mode       fs.FileMode
	content    []byte
}

// commit replaces all of the files, or none. The caller holds t.changing.
func (t *Tree) commit(rewrites []rewrite) error {
	swaps := make([]swap, len(rewrites))
	for i, r := range rewrites {
		swaps[i] = swap{Target: r.name, Staged: scratchBeside(r.name), Backup: scratchBeside(r.name)}
	}
	return t.swapAll(swaps, func(i int) error {
		r := rewrites[i]
		_, err := t.stage(swaps[i].Staged, r.name, r.mode, nil, func(out io.Writer) error {
			_, err := out.Write(r.content)
			return err
		})
		return explain(r.path, err)
	})
}

// swapAll makes all of the swaps, or none. stage, unless nil, creates each staged file. The caller holds t.changing.
func (t *Tree) swapAll(swaps []swap, stage func(i int) error) error {
	if err := t.finishJournal(); err != nil {
		return fmt.Errorf("an earlier edit could not be undone: %w", err)
	}
	undo := filepath.Join(t.state, undoJournal)
	var failure error
	do := func(path string, action func() error) {
		if failure == nil && t.step != nil {
			failure = t.step()
		}
		if failure == nil {
			failure = explain(path, action())
		}
	}
	do("the journal of edits", func() error {
		var record []byte
		for _, s := range swaps {
			if s.Backup != "" {
				s.Backup = t.shown(s.Backup)
			}
			record = fmt.Appendf(record, "%s\x00%s\x00%s\x00", t.shown(s.Target), t.shown(s.Staged), s.Backup)
		}
		return os.WriteFile(undo, record, 0o600)
	})
	for i, s := range swaps {
		if stage != nil {
			do(t.shown(s.Target), func() error { return stage(i) })
		}
		if s.Backup != "" {
			do(t.shown(s.Target), func() error { return t.root.Link(s.Target, s.Backup) })
		}
	}
	for _, s := range swaps {
		do(t.shown(s.Target), func() error { return t.root.Rename(s.Staged, s.Target) })
	}
	do("the journal of edits", func() error { return os.Rename(undo, filepath.Join(t.state, doneJournal)) })
	if err := t.finishJournal(); err != nil && failure != nil {
		return fmt.Errorf("%w; undoing the edit failed too, and is tried again before the next one: %w", failure, err)
	}
	return failure
}

// finishJournal undoes an uncommitted edit. It removes the edit's scratch files, whether or not it committed.
func (t *Tree) finishJournal() error {
	for _, kind := range []string{undoJournal, doneJournal} {
		path := filepath.Join(t.state, kind)
		record, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		// A partly written record is safe: no file changes until the record is complete.
		for names := strings.Split(string(record), "\x00"); len(names) > 3; names = names[3:] {
			s := swap{names[0], names[1], names[2]}
			system := t.systemOf(s.Target)
			if _, err := system.Lstat(s.Staged); err != nil && kind == undoJournal {
				if err := s.undo(system); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			if s.Backup != "" { // otherwise Staged is in a scratch directory, and shows that Target is not the swap's
				_ = system.RemoveAll(s.Backup)
				_ = system.RemoveAll(s.Staged)
			}
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (s swap) undo(system fileSystem) error {
	if s.Backup == "" {
		return system.Rename(s.Target, s.Staged)
	}
	return system.Rename(s.Backup, s.Target)
}

// trackScratch records a scratch file, so that it is removed even if the supervisor is killed. The returned
// function removes the file and the record.
func (t *Tree) trackScratch(name string) (remove func()) {
	name = t.shown(name)
	note := filepath.Join(t.state, filepath.Base(name))
	_ = os.Symlink(name, note)
	return func() {
		_ = t.systemOf(name).RemoveAll(name)
		_ = os.Remove(note)
	}
}

// cleanUpAfterCrash removes the scratch files of a killed supervisor, and undoes its uncommitted edit.
func (t *Tree) cleanUpAfterCrash() error {
	if err := t.finishJournal(); err != nil { // it needs the scratch files
		return err
	}
	notes, _ := fs.Glob(os.DirFS(t.state), ScratchPrefix+"*")
	for _, note := range notes {
		if name, err := os.Readlink(filepath.Join(t.state, note)); err == nil {
			t.trackScratch(name)()
		}
	}
	return nil
}
