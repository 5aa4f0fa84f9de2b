package cli

import (
	"archive/tar"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

// walk visits everything under dir, with paths relative to dir. It does not follow links below dir.
func walk(dir string, visit func(name string, info fs.FileInfo) error) error {
	dir += string(filepath.Separator)
	return filepath.Walk(dir, func(found string, info fs.FileInfo, err error) error {
		if err != nil || found == dir {
			return err
		}
		name, err := filepath.Rel(dir, found)
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}

func treeSize(dir string) (size int64) {
	_ = walk(dir, func(_ string, info fs.FileInfo) error { // pack reports what cannot be read
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// pack writes a directory's content as a tar archive. It also writes the files' bytes to progress.
func pack(out io.Writer, dir string, progress io.Writer) error {
	archive := tar.NewWriter(out)
	err := walk(dir, func(name string, info fs.FileInfo) (err error) {
		header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
		switch info.Mode().Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
			return archive.WriteHeader(header)
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = os.Readlink(filepath.Join(dir, name)); err != nil {
				return err
			}
			return archive.WriteHeader(header)
		case 0:
		default:
			warnOfSpecial(name)
			return nil
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		header.Size = info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.CopyN(archive, io.TeeReader(file, progress), header.Size)
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s shrank while it was read; copy it again", file.Name())
		}
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

func warnOfSpecial(name string) { warn("skipped %s, which is not a file, directory or link", name) }

// unpack extracts an untrusted archive from a sandbox. It writes nothing outside root, whatever links
// the archive or root contain. It keeps only the permission bits of a mode, so no file becomes setuid.
func unpack(in io.Reader, root *os.Root, progress io.Writer) error {
	archive := tar.NewReader(in)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the sandbox sent a damaged archive: %w", err)
		}
		name := path.Clean(header.Name)
		mode := fs.FileMode(header.Mode).Perm()
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the sandbox sent %q, which is outside the destination; the copy has stopped", header.Name)
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = makeDirectory(root, name, mode|0o700)
		case tar.TypeReg, tar.TypeGNUSparse:
			if err = replaceFile(root, name, mode, io.TeeReader(archive, progress)); err == nil {
				err = root.Chtimes(name, time.Time{}, header.ModTime)
			}
		case tar.TypeSymlink:
			err = replace(root, name, func(temp string) error { return root.Symlink(header.Linkname, temp) })
		case tar.TypeLink:
			err = replace(root, name, func(temp string) error { return root.Link(header.Linkname, temp) })
		default:
			warnOfSpecial(name)
		}
		if err != nil {
			return fmt.Errorf("the copy has stopped at %s: %w", name, err)
		}
	}
}

// makeDirectory creates a directory unless it exists. It refuses a link to a directory, which an earlier
// copy may have left.
func makeDirectory(root *os.Root, name string, mode fs.FileMode) error {
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return root.Mkdir(name, mode)
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s is in the way of a directory; remove it, or choose another destination", filepath.Join(root.Name(), name))
	}
	return err
}

// replace creates an entry under a temporary name, and then renames it. So a failure leaves the old file
// intact, and an existing link is replaced, never written through.
func replace(root *os.Root, name string, create func(temp string) error) error {
	temp := path.Join(path.Dir(name), ".sandhub-"+rand.Text())
	defer root.Remove(temp) //nolint:errcheck // after a rename, it is gone
	if err := create(temp); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

func replaceFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	return replace(root, name, func(temp string) error {
		file, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return cmp.Or(err, file.Close())
	})
}
