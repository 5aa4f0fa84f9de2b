package layer

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// Stage prepares the changes that make a plain directory equal a stored one. It writes only in Staging.
type Stage struct {
	Dir
	Want Stored
	// Staging is a new directory on the same file system.
	Staging string
	// Keep lists paths to leave as they are. In a borrowed directory, so is everything named .git.
	Keep []string
}

// stager compares the two directories.
type stager struct {
	Stage
	*run
	top     *place
	changes Changes
	items   []item
}

func (stage Stage) perform(r *run) (Changes, error) {
	s := &stager{Stage: stage, run: r, changes: Changes{Dir: stage.Dir, Staging: stage.Staging}}
	want, err := r.loadWhole(stage.Want)
	if err != nil {
		return Changes{}, err
	}
	s.top, err = r.open(stage.Dir)
	if err != nil {
		return Changes{}, err
	}
	present, err := (&scanner{run: r}).scan(s.top)
	if err != nil {
		return Changes{}, err
	}
	if want.Root == nil || stage.Borrowed {
		want.Root = withContentOf(present, want.Root)
	}
	if stage.Borrowed { // like its mode, these are the host's
		want.Root.Attributes = present.Attributes
	}
	if err := s.compareDirs(present, want.Root, "."); err != nil || len(s.changes.Steps)+len(s.changes.Dirs) == 0 {
		return s.changes, err
	}
	staging, err := s.makeStaging()
	if err != nil {
		return Changes{}, err
	}
	return s.changes, r.write(staging, s.items)
}

// withContentOf returns a directory like dir, with the entries and the attributes of another, which may be nil.
func withContentOf(dir, other *node) *node {
	result := &node{Mode: dir.Mode, Modified: dir.Modified}
	if other != nil {
		result.Children = other.Children
		result.Attributes = other.Attributes
	}
	return result
}

func (s *stager) makeStaging() (*place, error) {
	staging := s.Dir
	staging.Path = s.Staging
	if !s.Borrowed {
		return s.makeDir(staging)
	}
	if err := s.top.inParent(path.Base(s.Staging), func(parent int, name string) error { return unix.Mkdirat(parent, name, 0o700) }); err != nil {
		return nil, err
	}
	return s.open(staging)
}

func (s *stager) isKept(at string) bool {
	return s.Borrowed && strings.EqualFold(path.Base(at), ".git") || slices.Contains(s.Keep, at)
}

// holdsKept reports whether anything beneath a directory must stay.
func (s *stager) holdsKept(dir *node, at string) bool {
	return s.Borrowed && slices.ContainsFunc(dir.Children, func(child *node) bool {
		return s.isKept(join(at, child.Name)) || s.holdsKept(child, join(at, child.Name))
	})
}

func (s *stager) compareDirs(present, want *node, at string) error {
	stepsBefore := len(s.changes.Steps)
	dirsBefore := len(s.changes.Dirs)
	for _, child := range present.Children {
		if err := s.compare(child, want.child(child.Name), join(at, child.Name)); err != nil {
			return err
		}
	}
	for _, child := range want.Children {
		if present.child(child.Name) == nil && !s.isKept(join(at, child.Name)) {
			s.replace(nil, child, join(at, child.Name))
		}
	}
	hasSteps := slices.ContainsFunc(s.changes.Steps[stepsBefore:], func(step Step) bool { return path.Dir(step.Path) == at })
	newAttributes := !maps.Equal(present.Attributes, want.Attributes)
	if hasSteps || newAttributes || present.Mode != want.Mode || present.Modified != want.Modified {
		s.changes.Dirs = slices.Insert(s.changes.Dirs, dirsBefore, dirState{at, want.Mode, want.Modified, want.Attributes, newAttributes})
	}
	if hasSteps && s.Borrowed {
		return s.checkChangeable(at)
	}
	return s.ctx.Err()
}

// compare takes a want that may be nil.
func (s *stager) compare(present, want *node, at string) error {
	switch {
	case s.isKept(at):
		return nil
	case present.isDir() && want.isDir():
		return s.compareDirs(present, want, at)
	case present.isDir() && s.holdsKept(present, at) && want == nil:
		return s.compareDirs(present, withContentOf(present, nil), at)
	case present.isDir() && s.holdsKept(present, at):
		return wire.Conflict.Errorf("%s is a file in the snapshot, and now a directory with a repository or git's settings; move it away first", at)
	case present.isDir() && s.Borrowed:
		s.replace(present, want, at)
		return s.checkChangeable(at)
	case present.isDir() || want == nil || want.Linked && present.Stamp != want.Stamp: // all names of a file are staged together
		s.replace(present, want, at)
		return nil
	}
	unchanged, err := isUnchanged(present, want)
	if !unchanged {
		s.replace(present, want, at)
	}
	return err
}

// replace adds a step. Either node may be nil.
func (s *stager) replace(present, want *node, at string) {
	step := Step{Path: at}
	if present != nil && !present.isDir() {
		step.Was = identity{present.Stamp.Inode, present.Size, present.Modified}
	}
	if want != nil {
		step.Staged = strconv.Itoa(len(s.changes.Steps))
		s.dropKept(want, at)
		s.items = append(s.items, itemsOf(want, step.Staged)...)
	}
	if want.isDir() {
		s.changes.Dirs = append(s.changes.Dirs, dirState{Path: at, Mode: want.Mode, Modified: want.Modified})
	}
	s.changes.Steps = append(s.changes.Steps, step)
}

func (s *stager) dropKept(dir *node, at string) {
	dir.Children = slices.DeleteFunc(dir.Children, func(child *node) bool { return s.isKept(join(at, child.Name)) })
	for _, child := range dir.Children {
		s.dropKept(child, join(at, child.Name))
	}
}

// checkChangeable refuses a directory of the host in which a rename would fail.
func (s *stager) checkChangeable(at string) error {
	return s.top.inParent(at, func(parent int, name string) error {
		var top, dir unix.Statx_t
		const wanted = unix.STATX_UID | unix.STATX_MNT_ID
		if err := errors.Join(unix.Statx(s.top.fd, ".", 0, wanted, &top), unix.Statx(parent, name, unix.AT_SYMLINK_NOFOLLOW, wanted, &dir)); err != nil {
			return err
		}
		if dir.Mnt_id != top.Mnt_id {
			return wire.Conflict.Errorf("%s would change, and is on another mount than the dir; nothing was restored", at)
		}
		user, _ := unix.SetfsuidRetUid(-1) // that changes nothing
		if int(dir.Uid) == user {
			return nil
		}
		return unix.Faccessat2(parent, name, unix.W_OK, unix.AT_EACCESS)
	})
}
