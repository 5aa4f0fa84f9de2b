package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// The directories, in the state directory, that Copy fills.
const (
	CopyName     = "copy"
	HomeCopyName = "home-copy"
)

const (
	copyAttempts = 3
	// clockTick is the longest time for which Linux gives all changes to files the same time.
	clockTick = 10 * time.Millisecond
)

// CopyArguments are the arguments of Copy.
type CopyArguments struct {
	// Path is the directory to copy; by default the whole tree.
	Path string
	// Base also saves the snapshot that Diff compares the copy with.
	Base bool
	// Home also copies the home.
	Home bool
	// Verify makes sure that nothing changed during the copy. It is for a directory whose writers cannot all be paused.
	Verify bool
}

func (t *Tree) copy(ctx context.Context, args CopyArguments) (none struct{}, err error) {
	copied := filepath.Join(t.state, CopyName)
	source, err := t.Directory(args.Path, false)
	if err != nil {
		return none, err
	}
	if args.Verify {
		err = copyVerified(ctx, source, copied)
	} else {
		err = copyAll(ctx, source, copied)
	}
	if err == nil && args.Home {
		err = copyAll(ctx, t.home, filepath.Join(t.state, HomeCopyName))
	}
	if err != nil || !args.Base {
		return none, err
	}
	return none, t.saveBase(ctx, copied)
}

// changedError says that a path was changed or removed during a copy.
type changedError struct{ path string }

func (e changedError) Error() string { return e.Unwrap().Error() }

func (e changedError) Unwrap() error {
	return wire.Conflict.Errorf("%s changed while it was being copied; stop what is writing there, and try again", e.path)
}

// copyAll copies recursively, and preserves modes, times, holes, links and UserAttributes. It skips sockets and devices.
func copyAll(ctx context.Context, from, to string) error {
	return (&copier{links: map[fileID]string{}}).copy(ctx, from, to)
}

// copyVerified is copyAll, but the copy is the source as it was at one moment.
func copyVerified(ctx context.Context, from, to string) (err error) {
	for range copyAttempts {
		c := &copier{links: map[fileID]string{}, stamps: map[string]stamp{}}
		err = c.copy(ctx, from, to)
		if err == nil {
			err = c.verify()
		}
		if !errors.As(err, new(changedError)) {
			return err
		}
		if err := RemoveAll(to); err != nil {
			return err
		}
	}
	return err
}

type fileID struct{ device, inode uint64 }

// stamp differs after any change to a file, or to the list of a directory's entries.
type stamp struct {
	fileID
	changed syscall.Timespec
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{fileID{stat.Dev, stat.Ino}, stat.Ctim}
}

type copier struct {
	// links maps each file with several names to its first copy.
	links map[fileID]string
	// stamps, unless nil, records each path as it was before it was read.
	stamps map[string]stamp
}

func (c *copier) verify() error {
	for path, before := range c.stamps {
		if info, err := os.Lstat(path); err != nil || stampOf(info) != before {
			return changedError{path}
		}
	}
	return nil
}

func (c *copier) record(path string, s stamp) {
	if c.stamps == nil {
		return
	}
	c.stamps[path] = s
	if age := time.Since(time.Unix(s.changed.Unix())); age.Abs() < clockTick { // another change could still get the same stamp
		time.Sleep(clockTick - age)
	}
}

func (c *copier) copy(ctx context.Context, from, to string) error {
	info, err := os.Lstat(from)
	if err != nil || ctx.Err() != nil {
		return errors.Join(ctx.Err(), copyError(from, err))
	}
	s := stampOf(info)
	c.record(from, s)
	if !info.IsDir() && info.Sys().(*syscall.Stat_t).Nlink > 1 && info.Mode()&(fs.ModeSocket|fs.ModeDevice) == 0 {
		if first, found := c.links[s.fileID]; found {
			return copyError(from, os.Link(first, to))
		}
		c.links[s.fileID] = to
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		if err := c.copyDir(ctx, from, to); err != nil {
			return err
		}
	case 0:
		err = copyFile(from, to, info.Size())
	case fs.ModeNamedPipe:
		err = unix.Mkfifo(to, 0o600)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err == nil {
			err = os.Symlink(target, to)
		}
		if err == nil {
			when := unix.NsecToTimeval(info.ModTime().UnixNano())
			err = unix.Lutimes(to, []unix.Timeval{when, when})
		}
		return copyError(from, err)
	default:
		return nil
	}
	mode := info.Mode().Perm()
	if info.IsDir() {
		mode |= info.Mode() & (fs.ModeSticky | fs.ModeSetgid)
	}
	if err == nil {
		err = errors.Join(os.Chmod(to, mode), os.Chtimes(to, info.ModTime(), info.ModTime()))
	}
	return copyError(from, err)
}

func copyError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return changedError{path}
	}
	return explain(path, err)
}

func (c *copier) copyDir(ctx context.Context, from, to string) error {
	entries, err := os.ReadDir(from)
	if err == nil {
		err = makeDirLike(from, to)
	}
	if err != nil {
		return copyError(from, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ScratchPrefix) { // an upload that has not finished
			continue
		}
		if err := c.copy(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// makeDirLike makes a directory with the UserAttributes of another.
func makeDirLike(from, to string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	in, err := os.OpenFile(from, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer out.Close()
	return CopyUserAttributes(out, in)
}

func copyFile(from, to string, size int64) (err error) {
	in, err := os.OpenFile(from, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if err := CopyContent(out, in, size, true); err != nil {
		return err
	}
	return CopyUserAttributes(out, in)
}

// NextData returns the first offset, from a given one on, that is not in a hole of both files, or else size.
func NextData(a, b *os.File, from, size int64) int64 {
	next := size
	for _, file := range []*os.File{a, b} {
		data, err := file.Seek(from, unix.SEEK_DATA)
		if err == nil {
			next = min(next, data)
		} else if !errors.Is(err, unix.ENXIO) { // that says that the rest is a hole
			return from
		}
	}
	return next
}

// CopyContent fills an empty file. It makes a reflink if the file system supports it, and otherwise copies the data.
func CopyContent(out, in *os.File, size int64, mayHaveHoles bool) error {
	if size == 0 || unix.IoctlFileClone(int(out.Fd()), int(in.Fd())) == nil {
		return nil
	}
	if !mayHaveHoles {
		_, err := io.Copy(out, io.LimitReader(in, size))
		return err
	}
	for end := int64(0); end < size; {
		start, err := in.Seek(end, unix.SEEK_DATA)
		if err == nil {
			end, err = in.Seek(start, unix.SEEK_HOLE)
		}
		if errors.Is(err, unix.ENXIO) { // the rest is a hole
			break
		}
		for _, file := range []*os.File{in, out} {
			if err == nil {
				_, err = file.Seek(start, io.SeekStart)
			}
		}
		if err == nil {
			_, err = io.Copy(out, io.LimitReader(in, end-start))
		}
		if err != nil {
			return err
		}
	}
	return out.Truncate(size)
}
