package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// CopyName is the directory, in the state directory, that Copy fills.
const CopyName = "copy"

// CopyArguments are the arguments of Copy.
type CopyArguments struct {
	// Path is the directory to copy; by default the whole tree.
	Path string
	// Base also saves the snapshot that Diff compares the copy with.
	Base bool
}

func (t *Tree) copy(ctx context.Context, args CopyArguments) (none struct{}, err error) {
	copied := filepath.Join(t.state, CopyName)
	source, err := t.Directory(args.Path)
	if err != nil {
		return none, err
	}
	if err := copyAll(ctx, source, copied); err != nil || !args.Base {
		return none, err
	}
	return none, t.saveBase(ctx, copied)
}

// copyAll copies recursively, and preserves modes, times and symbolic links. It skips sockets, devices,
// and files that are removed during the copy.
func copyAll(ctx context.Context, from, to string) error {
	info, err := os.Lstat(from)
	if err != nil || ctx.Err() != nil {
		return errors.Join(ctx.Err(), copyError(from, err))
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		err = copyDir(ctx, from, to)
	case 0:
		err = copyFile(from, to, info.Size())
	case fs.ModeNamedPipe:
		err = unix.Mkfifo(to, 0o600)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err == nil {
			err = os.Symlink(target, to)
		}
		return copyError(from, err)
	default:
		return nil
	}
	if err == nil {
		err = errors.Join(os.Chmod(to, info.Mode().Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
	}
	return copyError(from, err)
}

func copyError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return explain(path, err)
}

func copyDir(ctx context.Context, from, to string) error {
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.Mkdir(to, 0o700)
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = copyAll(ctx, filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name()))
	}
	return err
}

// copyFile makes a reflink if the file system supports it. Otherwise it copies the data and preserves holes.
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
	if unix.IoctlFileClone(int(out.Fd()), int(in.Fd())) == nil {
		return nil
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
