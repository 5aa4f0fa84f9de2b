// Package git reads the files of a git repository that the hub must understand: the index and the
// configuration. A sandbox may have written them, so the readers trust nothing.
package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// MaxIndex is the largest index that is read, in bytes. It holds about two million files.
const MaxIndex = 256 << 20

const (
	maxPath = 4096
	// These are from gitformat-index(5).
	headerSize     = 12
	statSize       = 40
	modeOffset     = 24
	extendedFlag   = 0x4000
	nameLengthMask = 0xFFF
)

// Kind is what an entry of the index stands for.
type Kind uint32

// The kinds that are not files. A Gitlink is a submodule, and a Directory is in a sparse index only.
const (
	Gitlink   Kind = 0o160000
	Directory Kind = 0o040000
	kindMask       = 0o170000
)

var errDamagedIndex = errors.New("the index is damaged")

// ReadIndex calls visit for each entry of an index, and returns the names of its extensions. visit
// must not keep the path. hashSize is the length of the repository's object ids, in bytes.
func ReadIndex(data []byte, hashSize int, visit func(path []byte, kind Kind)) (extensions []string, err error) {
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return nil, errDamagedIndex
	}
	version := binary.BigEndian.Uint32(data[4:])
	if version < 2 || version > 4 {
		return nil, fmt.Errorf("the index has the unknown version %d", version)
	}
	rest := data[headerSize : len(data)-hashSize]
	var path []byte
	for range binary.BigEndian.Uint32(data[8:]) {
		entry := rest
		path, rest, err = readEntry(entry, version, hashSize, path)
		if err != nil {
			return nil, err
		}
		visit(path, Kind(binary.BigEndian.Uint32(entry[modeOffset:])&kindMask))
	}
	return readExtensions(rest)
}

// readEntry returns an entry's path, and the data after the entry. The path reuses the buffer of previous.
func readEntry(data []byte, version uint32, hashSize int, previous []byte) (path, rest []byte, err error) {
	at := statSize + hashSize + 2
	if len(data) < at+2 {
		return nil, nil, errDamagedIndex
	}
	flags := binary.BigEndian.Uint16(data[at-2:])
	if flags&extendedFlag != 0 {
		at += 2
	}
	kept := 0
	if version == 4 { // a path shares a prefix with the previous one
		dropped, size := readOffset(data[at:])
		if size == 0 || dropped > len(previous) {
			return nil, nil, errDamagedIndex
		}
		kept = len(previous) - dropped
		at += size
	}
	length := bytes.IndexByte(data[at:], 0)
	// git trusts the length in the flags. If that were wrong, git and this reader would see different entries.
	if length < 0 || kept+length > maxPath || min(kept+length, nameLengthMask) != int(flags&nameLengthMask) {
		return nil, nil, errDamagedIndex
	}
	end := at + length + 1
	if version != 4 {
		end = (end + 7) &^ 7
	}
	if end > len(data) {
		return nil, nil, errDamagedIndex
	}
	return append(previous[:kept], data[at:at+length]...), data[end:], nil
}

// readOffset reads a number in the offset encoding of gitformat-pack(5). size is 0 if the number is cut
// off, or is too large to be a path's length.
func readOffset(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 3)] {
		value |= int(b & 0x7F)
		if b&0x80 == 0 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}

func readExtensions(data []byte) (names []string, err error) {
	const maxExtensions = 32
	for len(data) > 0 {
		if len(data) < 8 || len(names) == maxExtensions {
			return nil, errDamagedIndex
		}
		size := int(binary.BigEndian.Uint32(data[4:]))
		if size > len(data)-8 {
			return nil, errDamagedIndex
		}
		names = append(names, string(data[:4]))
		data = data[8+size:]
	}
	return names, nil
}

// ValidPath reports whether git would add a path to an index. git refuses a path that leaves the work
// tree, or that some file system treats as being inside .git.
func ValidPath(path string) bool {
	for element := range strings.SplitSeq(path, "/") {
		if element == "" || element == "." || element == ".." {
			return false
		}
		for part := range strings.SplitSeq(element, `\`) {
			part, _, _ = strings.Cut(part, ":")
			part = strings.TrimRight(part, ". ")
			if strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
				return false
			}
		}
	}
	return true
}
