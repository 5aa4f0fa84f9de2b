package files

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"sandhub/session/wire"
)

// PackArguments is the arguments of Pack.
type PackArguments struct {
	Path string `json:"path" holds:"path"`
	// Zip asks for a zip file in place of a tar archive.
	Zip bool `json:"zip"`
}

// packed is something that goes into an archive. name is its path in the tree, and inside that in the archive.
type packed struct {
	name, inside string
	info         fs.FileInfo
}

func (t *Tree) pack(x *exchange, args PackArguments) (none wire.None, _ error) {
	// This finds what cannot be read while an error can still be sent.
	if _, err := t.Measure(args.Path); err != nil {
		return none, err
	}
	x.stream = func(out io.Writer) error {
		if args.Zip {
			return t.writeZip(out, args.Path)
		}
		return t.WriteTar(out, args.Path)
	}
	return none, nil
}

// Measure returns the bytes of the files that an archive of a directory would have. It fails if one cannot be opened.
func (t *Tree) Measure(dir string) (size int64, _ error) {
	err := t.walkForArchive(dir, func(entry packed) error {
		if !entry.info.Mode().IsRegular() {
			return nil
		}
		size += entry.info.Size()
		file, _, _, err := t.open(path.Join(t.dir, entry.name))
		if err != nil {
			return err
		}
		return file.Close()
	})
	return size, err
}

// walkForArchive visits everything beneath a directory but what the policy denies, sockets and devices.
func (t *Tree) walkForArchive(dir string, visit func(packed) error) error {
	top, info, err := t.searchRoot(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return wire.Invalid.Errorf("%s is not a directory; download it without archive", dir)
	}
	return t.walkPacked(packed{name: top}, visit)
}

func (t *Tree) walkPacked(dir packed, visit func(packed) error) error {
	opened, err := t.root.Open(dir.name + "/.")
	if err != nil {
		return explain(dir.name, err)
	}
	found, err := opened.Readdir(0)
	opened.Close()
	if err != nil {
		return explain(dir.name, err)
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	for _, info := range found {
		entry := packed{path.Join(dir.name, info.Name()), path.Join(dir.inside, info.Name()), info}
		if t.denied(entry.name) || strings.HasPrefix(info.Name(), ScratchPrefix) || info.Mode()&(fs.ModeSocket|fs.ModeDevice) != 0 {
			continue
		}
		err := explain(entry.name, visit(entry))
		if err == nil && info.IsDir() {
			err = t.walkPacked(entry, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteTar writes what a directory holds as a tar archive, with modes, times and links. After an error, the archive lacks its end.
func (t *Tree) WriteTar(out io.Writer, dir string) error {
	buffered := bufio.NewWriterSize(out, 128<<10)
	archive := tar.NewWriter(buffered)
	firstNames := map[[2]uint64]string{}
	err := t.walkForArchive(dir, func(entry packed) (err error) {
		info := entry.info
		header := &tar.Header{Name: entry.inside, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
		stat := info.Sys().(*syscall.Stat_t)
		inode := [2]uint64{stat.Dev, stat.Ino}
		switch {
		case info.IsDir():
			header.Typeflag = tar.TypeDir
			header.Name += "/"
		case info.Mode().Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = t.root.Readlink(entry.name)
		case !info.Mode().IsRegular():
			header.Typeflag = tar.TypeFifo
		case firstNames[inode] != "":
			header.Typeflag = tar.TypeLink
			header.Linkname = firstNames[inode]
		default:
			if stat.Nlink > 1 {
				firstNames[inode] = entry.inside
			}
			return t.copyFile(entry, func(size int64) (io.Writer, error) {
				header.Size = size
				return archive, archive.WriteHeader(header)
			})
		}
		if err != nil {
			return err
		}
		return archive.WriteHeader(header)
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func (t *Tree) writeZip(out io.Writer, dir string) error {
	archive := zip.NewWriter(out)
	err := t.walkForArchive(dir, func(entry packed) error {
		header, err := zip.FileInfoHeader(entry.info)
		if err != nil {
			return err
		}
		header.Name = entry.inside
		switch entry.info.Mode().Type() {
		case fs.ModeDir:
			header.Name += "/"
			_, err = archive.CreateHeader(header)
		case fs.ModeSymlink:
			err = t.addLinkToZip(archive, header, entry.name)
		case 0:
			header.Method = zip.Deflate
			err = t.copyFile(entry, func(int64) (io.Writer, error) { return archive.CreateHeader(header) })
		}
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

func (t *Tree) addLinkToZip(archive *zip.Writer, header *zip.FileHeader, name string) error {
	target, err := t.root.Readlink(name)
	if err != nil {
		return err
	}
	out, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.WriteString(out, target)
	}
	return err
}

// copyFile writes a file to what begin returns. The size is that of the file that it has opened, which may have replaced the one that was listed.
func (t *Tree) copyFile(entry packed, begin func(size int64) (io.Writer, error)) error {
	file, _, info, err := t.open(path.Join(t.dir, entry.name))
	if err != nil {
		return err
	}
	defer file.Close()
	out, err := begin(info.Size())
	if err != nil {
		return err
	}
	_, err = io.CopyN(out, file, info.Size())
	if errors.Is(err, io.EOF) {
		return wire.Conflict.Errorf("%s shrank while it was read; copy it again", entry.name)
	}
	return err
}
