package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
)

// Linux marks a directory that has been replaced or renamed in an overlay with an extended attribute. Most backups
// leave those out, which would bring deleted files back. So a stop writes the marks to a file, and a start
// puts them back if an attribute of the hub's own has gone.

// mark is an extended attribute of a directory in an overlay's upper directory.
type mark struct{ Dir, Name, Value string }

// Mark returns the value of the mark "opaque" or "redirect" on an open directory, or "".
func (o Overlay) Mark(dir int, name string) string {
	var value [unix.PathMax]byte
	size, err := unix.Fgetxattr(dir, o.attributePrefix()+name, value[:])
	if err != nil {
		return ""
	}
	return string(value[:size])
}

func (o Overlay) marksFile() string { return filepath.Join(OverlayRecords(o.Dir), "marks") }

// SaveMarks is for an overlay that nothing changes any more.
func (o Overlay) SaveMarks() error {
	marks := []mark{}
	err := filepath.WalkDir(o.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		dir, err := unix.Open(path, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return fs.SkipDir // no backup that this user makes has it either
		}
		defer unix.Close(dir)
		for _, name := range []string{"opaque", "redirect"} {
			if value := o.Mark(dir, name); value != "" {
				marks = append(marks, mark{"." + path[len(o.Dir):], name, value})
			}
		}
		return nil
	})
	var encoded bytes.Buffer
	if err := errors.Join(err, gob.NewEncoder(&encoded).Encode(marks)); err != nil {
		return err
	}
	if err := os.WriteFile(o.marksFile()+".new", encoded.Bytes(), 0o600); err != nil {
		return err
	}
	// Linux leaves a directory there that even its owner cannot read, and on which a backup would fail.
	return errors.Join(os.Rename(o.marksFile()+".new", o.marksFile()), files.RemoveAll(filepath.Join(OverlayRecords(o.Dir), "work")))
}

// witness is an attribute that is missing if a copy has dropped them all.
func (o Overlay) witness() string { return o.attributePrefix() + "sandhub" }

// EnsureMarks gives the upper directory its marks again, if a copy has dropped them.
func (o Overlay) EnsureMarks() error {
	records := OverlayRecords(o.Dir)
	if _, err := unix.Getxattr(records, o.witness(), nil); err == nil || !exists(filepath.Join(records, "work")) && !exists(o.marksFile()) {
		return nil
	}
	if err := o.restoreMarks(); err != nil {
		return fmt.Errorf("the data directory was copied without extended attributes while the workspace ran; "+
			"restore a backup that has them, or call snapshot_restore: %w", err)
	}
	return nil
}

// prepare makes sure that the upper directory has its marks, and makes the directories that a mount needs.
func (o Overlay) prepare() error {
	if !o.IsSystem && Self().UID != 0 {
		return errors.New("a hub that was root has made this branch, and only such a hub can mount it; there, copy it with workspace_create and from")
	}
	if err := o.EnsureMarks(); err != nil {
		return err
	}
	records := OverlayRecords(o.Dir)
	err := os.MkdirAll(filepath.Join(records, "lower"), 0o700)
	if err == nil {
		err = unix.Setxattr(records, o.witness(), []byte("y"), 0)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Join(records, "work"), 0o700)
	}
	if err == nil {
		err = os.RemoveAll(o.marksFile())
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (o Overlay) restoreMarks() error {
	encoded, err := os.ReadFile(o.marksFile())
	if err != nil {
		return err
	}
	var marks []mark
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&marks); err != nil {
		return err
	}
	for _, m := range marks {
		if err := restoreMark(filepath.Join(o.Dir, m.Dir), o.attributePrefix()+m.Name, m.Value); err != nil {
			return err
		}
	}
	return nil
}

// restoreMark opens a read-only directory for a moment.
func restoreMark(dir, name, value string) error {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return err
	}
	return errors.Join(os.Chmod(dir, 0o700), unix.Setxattr(dir, name, []byte(value), 0), os.Chmod(dir, info.Mode()))
}
