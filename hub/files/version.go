package files

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	linkMode    = "120000"
	gitlinkMode = "160000"
)

// fileVersion is a file as git sees it. The zero value stands for no file.
type fileVersion struct {
	mode string
	// content is nil if only the object id is known.
	content *io.SectionReader
	id      string
	file    *os.File
}

// openVersion opens a file or a symbolic link, whose parents must be directories. The caller closes it.
func openVersion(root, name string) (fileVersion, error) {
	path := filepath.Join(root, name)
	info, err := os.Lstat(path)
	switch {
	case isNotExist(err):
		return fileVersion{}, nil
	case err != nil:
		return fileVersion{}, err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		return fileVersion{mode: linkMode, content: io.NewSectionReader(strings.NewReader(target), 0, int64(len(target)))}, err
	case !info.Mode().IsRegular():
		return fileVersion{}, nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return fileVersion{}, err
	}
	version := fileVersion{mode: "100644", content: io.NewSectionReader(file, 0, info.Size()), file: file}
	if info.Mode()&0o100 != 0 {
		version.mode = "100755"
	}
	return version, nil
}

// hasParents reports whether each parent of a path is a real directory. A path through a link names a
// different file.
func hasParents(root, name string) (bool, error) {
	dir := root
	for element := range strings.SplitSeq(filepath.Dir(name), "/") {
		dir = filepath.Join(dir, element)
		info, err := os.Lstat(dir)
		if isNotExist(err) {
			return false, nil
		}
		if err != nil || !info.IsDir() {
			return false, err
		}
	}
	return true, nil
}

func (v fileVersion) exists() bool { return v.mode != "" }

func (v fileVersion) close() {
	if v.file != nil {
		v.file.Close()
	}
}

func (v fileVersion) size() int64 {
	if v.content == nil {
		return 0
	}
	return v.content.Size()
}

// copyTo writes a range of the content.
func (v fileVersion) copyTo(ctx context.Context, out io.Writer, from, to int64) error {
	if from == to {
		return nil
	}
	_, err := io.CopyN(out, &countingReader{ctx: ctx, in: io.NewSectionReader(v.content, from, to-from)}, to-from)
	if errors.Is(err, io.EOF) {
		return errChangedDuringRead
	}
	return err
}

// objectID returns the git object id of the content.
func (v fileVersion) objectID(ctx context.Context, newHash func() hash.Hash) (string, error) {
	sum := newHash()
	if !v.exists() {
		return strings.Repeat("0", 2*sum.Size()), nil
	}
	if v.content == nil {
		return v.id, nil
	}
	fmt.Fprintf(sum, "blob %d\x00", v.size())
	err := v.copyTo(ctx, sum, 0, v.size())
	return hex.EncodeToString(sum.Sum(nil)), err
}

// sharedBytes returns the length of the common prefix of two versions, or with fromEnd their common
// suffix, up to limit.
func sharedBytes(ctx context.Context, a, b fileVersion, limit int64, fromEnd bool) (shared int64, _ error) {
	var blocks [2]bytes.Buffer
	for shared < limit {
		if !fromEnd && shared > 0 && a.file != nil && b.file != nil {
			shared = NextData(a.file, b.file, shared, limit)
		}
		size := min(limit-shared, blockSize)
		for i, v := range []fileVersion{a, b} {
			start := shared
			if fromEnd {
				start = v.size() - shared - size
			}
			blocks[i].Reset()
			blocks[i].Grow(int(size) + bytes.MinRead)
			if err := v.copyTo(ctx, &blocks[i], start, start+size); err != nil {
				return 0, err
			}
		}
		first := blocks[0].Bytes()
		second := blocks[1].Bytes()
		if bytes.Equal(first, second) {
			shared += size
			continue
		}
		at := int64(0)
		step := int64(1)
		if fromEnd {
			at = size - 1
			step = -1
		}
		for ; first[at] == second[at]; at += step {
			shared++
		}
		break
	}
	return shared, nil
}
