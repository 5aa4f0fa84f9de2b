package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

func (t *Tree) move(ctx context.Context, args wire.Move) (none wire.None, err error) {
	from, moved, err := t.resolveEntry(args.From)
	if err != nil {
		return none, err
	}
	to, err := t.resolve(args.To, false)
	if err != nil || to == from {
		return none, err
	}
	if beneath(from, to) {
		return none, wire.Invalid.Errorf("%s cannot move into itself", args.From)
	}
	if namesDirectory(args.To) && !moved.IsDir() {
		return none, wire.Invalid.Errorf("%s names a directory; give the whole new path, with the file's name", args.To)
	}
	stillDenied := func(name string) bool { return t.denied(to + strings.TrimPrefix(name, from)) }
	if err := t.requireNoneDenied(ctx, from, stillDenied); err != nil {
		return none, err
	}
	if err := t.HoldChanges(ctx); err != nil {
		return none, err
	}
	defer t.AllowChanges()
	errExists := wire.Conflict.Errorf(`%s exists; give the whole new path, and set "overwrite": true to replace a file`, args.To)
	if replaced, err := t.root.Lstat(to); err == nil && (replaced.IsDir() || !args.Overwrite) {
		return none, errExists
	}
	if t.leadsThrough(from, to) {
		return none, wire.Conflict.Errorf("%s is a link to %s, which the move would destroy; remove the link instead", args.From, args.To)
	}
	if err := t.makeParents(args.To, to); err != nil {
		return none, err
	}
	err = t.rename(from, to, args.Overwrite)
	if errors.Is(err, unix.EXDEV) && t.isOutside() {
		err = t.moveByCopying(ctx, from, to, args.Overwrite)
	}
	if errors.Is(err, unix.EEXIST) {
		return none, errExists
	}
	return none, explain(args.To, err)
}

// moveByCopying moves between mounts. The source is removed only once the whole copy is in its place.
func (t *Tree) moveByCopying(ctx context.Context, from, to string, overwrite bool) error {
	source := filepath.Join(t.dir, from)
	if err := unix.Faccessat(unix.AT_FDCWD, filepath.Dir(source), unix.W_OK, unix.AT_EACCESS); err != nil {
		return explain(source, err)
	}
	staged := scratchBeside(to)
	defer t.trackScratch(staged)()
	if err := copyVerified(ctx, source, filepath.Join(t.dir, staged)); err != nil {
		return err
	}
	if err := t.rename(staged, to, overwrite); err != nil {
		return err
	}
	return removeAll(t.root, from)
}

// leadsThrough reports whether from is a hard link to to, or a chain of symbolic links that passes through to.
func (t *Tree) leadsThrough(from, to string) bool {
	replaced, err := t.root.Lstat(to)
	if err != nil {
		return false
	}
	at := filepath.Join(t.dir, from)
	for range maxLinks {
		if info, err := os.Lstat(at); err != nil || os.SameFile(info, replaced) {
			return err == nil
		}
		target, err := os.Readlink(at)
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) { // Join would drop a .. that the kernel must resolve
			dir, _ := filepath.Split(at)
			target = dir + target
		}
		at = strings.TrimRight(target, "/")
	}
	return false
}

// rename replaces an existing file only if overwrite is set, even if a command has just created that file.
func (t *Tree) rename(from, to string, overwrite bool) error {
	if !overwrite {
		err := unix.Renameat2(unix.AT_FDCWD, filepath.Join(t.dir, from), unix.AT_FDCWD, filepath.Join(t.dir, to), unix.RENAME_NOREPLACE)
		if !errors.Is(err, unix.EINVAL) { // EINVAL means that the file system lacks the flag, as NFS does
			return err
		}
	}
	return t.root.Rename(from, to)
}

// requireNoneDenied returns an error if a directory contains a denied path that is not exempt.
func (t *Tree) requireNoneDenied(ctx context.Context, from string, exempt func(name string) bool) error {
	if t.deny == nil {
		return nil
	}
	var refusal error
	w := t.walkFrom(from)
	w.ignored = true
	w.visit = func(name string, _ fs.DirEntry) bool {
		if t.denied(name) && !exempt(name) {
			refusal = errDeniedPath(name)
		}
		return refusal == nil
	}
	return errors.Join(w.from(ctx, from), refusal)
}

func (t *Tree) remove(ctx context.Context, args wire.Remove) (none wire.None, err error) {
	name, _, err := t.resolveEntry(args.Path)
	if err != nil {
		return none, err
	}
	if err := requireNoMount(args.Path, filepath.Join(t.dir, name)); err != nil {
		return none, err
	}
	if err := t.HoldChanges(ctx); err != nil {
		return none, err
	}
	defer t.AllowChanges()
	if args.Recursive {
		if err := t.requireNoneDenied(ctx, name, func(string) bool { return false }); err != nil {
			return none, err
		}
		return none, explain(args.Path+", of which a part may be gone", removeAll(t.root, name))
	}
	err = t.root.Remove(name)
	if errors.Is(err, unix.ENOTEMPTY) {
		return none, wire.Conflict.Errorf(`%s is not empty; set "recursive": true to remove all that it holds`, args.Path)
	}
	return none, explain(args.Path, err)
}

func requireNoMount(given, absolute string) error {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, absolute, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	if err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return wire.Forbidden.Errorf("%s is a mount point, as a host's repository is in a sandbox; remove it on the host", given)
	}
	return nil
}

// resolveEntry resolves the path of an existing entry that is to be moved or removed. It does not follow
// a final symbolic link.
func (t *Tree) resolveEntry(given string) (string, fs.FileInfo, error) {
	name, err := t.resolve(given, false)
	if err != nil {
		return "", nil, err
	}
	if name == "." {
		return "", nil, wire.Invalid.Errorf("%q is the working directory itself; name something inside it", given)
	}
	if last := path.Base(given); last == "." || last == ".." {
		return "", nil, wire.Invalid.Errorf("%s ends in %q; give the directory's own path", given, last)
	}
	info, err := t.root.Lstat(name)
	if err == nil && namesDirectory(given) && info.Mode().IsRegular() {
		err = unix.ENOTDIR
	}
	return name, info, explain(given, err)
}

// namesDirectory reports whether a path can only be that of a directory.
func namesDirectory(given string) bool {
	return strings.HasSuffix(given, "/") || strings.HasSuffix(given, "/.")
}
