package layer

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Changes turn a directory into another by renames alone, so they need no room on the disk. After an
// interruption they can be applied again. They are stored with encoding/gob.
type Changes struct {
	Dir
	// Staging has the new entries, and gets the old ones.
	Staging string
	Steps   []Step
	// Dirs has the directories whose mode, time or attributes change, parents first.
	Dirs []dirState
}

// Step replaces or removes one entry.
type Step struct {
	Path string
	// Staged is the new entry's path in the staging directory, or "".
	Staged string
	// Was is the file that the step replaces. It is zero for a directory, and for nothing.
	Was identity
}

// identity changes when a file is written or replaced. Unlike a stamp, it stays when another name of the file is moved.
type identity struct {
	Inode          uint64
	Size, Modified int64
}

type dirState struct {
	Path     string
	Mode     uint32
	Modified int64
	// Attributes are set only if NewAttributes is true.
	Attributes    map[string]string
	NewAttributes bool
}

func (d dirState) apply(top *place) error {
	if d.NewAttributes {
		if err := top.setAttributes(d.Path, d.Attributes); err != nil {
			return err
		}
	}
	return top.setDir(d.Path, d.Mode, &d.Modified)
}

func (c Changes) perform(r *run) error {
	if len(c.Steps)+len(c.Dirs) == 0 {
		return nil
	}
	top, err := r.open(c.Dir)
	if err != nil {
		return err
	}
	dir := c.Dir
	dir.Path = c.Staging
	staging, err := r.open(dir)
	if err != nil {
		return err
	}
	for _, dir := range c.Dirs {
		if stat, err := top.stat(dir.Path); err == nil && stat.Mode&0o700 != 0o700 {
			_ = top.setDir(dir.Path, stat.Mode|0o700, nil) // a step reports what matters
		}
	}
	for i, step := range c.Steps {
		if err := step.apply(top, staging, "old-"+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	for _, dir := range slices.Backward(c.Dirs) {
		// In a host's directory, another user may own it, or may have removed it since.
		if err := dir.apply(top); err != nil && !c.Borrowed {
			return err
		}
	}
	return nil
}

func (s Step) apply(top, staging *place, old string) error {
	if s.isDone(staging, old) {
		return nil
	}
	stat, err := top.stat(s.Path)
	isFile := err == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG
	if top.Borrowed && isFile && s.Was != (identity{stat.Ino, stat.Size, stat.Mtim.Nano()}) { // the host has written it since, and no snapshot has that
		return nil
	}
	if err == nil {
		err = move(top, s.Path, staging, old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if s.Staged == "" {
		return nil
	}
	err = move(staging, s.Staged, top, s.Path)
	if top.Borrowed && errors.Is(err, fs.ErrNotExist) { // the host has removed its directory since
		return nil
	}
	return err
}

func (s Step) isDone(staging *place, old string) bool {
	if s.Staged == "" {
		_, err := staging.stat(old)
		return err == nil
	}
	_, err := staging.stat(s.Staged)
	return errors.Is(err, fs.ErrNotExist)
}

// move renames between two places of the same user.
func move(from *place, source string, to *place, target string) error {
	rename := func(parent int, name string) error {
		newParent, err := openat2(to.fd, path.Dir(target), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(newParent)
		return unix.Renameat(parent, name, newParent, path.Base(target))
	}
	err := from.inParent(source, rename)
	if errors.Is(err, unix.EACCES) && from.setDir(source, 0o700, nil) == nil { // a directory must be writable to get another parent
		err = from.inParent(source, rename)
	}
	return err
}
