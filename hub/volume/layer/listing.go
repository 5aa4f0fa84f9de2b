package layer

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

// PieceSize is the most that a piece holds. A change in a large file makes new pieces only where it is.
const PieceSize = 1 << 20

// Hash is the SHA-256 of a piece.
type Hash = [sha256.Size]byte

// A Listing describes a directory for another machine: its entries, parents first, and the hashes of their content.
// It is a stream of encoding/gob, so the names of the fields of entry and extent must not change.
type Listing []byte

type entry struct {
	// Depth is 0 for the directory itself, whose Name is empty.
	Depth          int
	Name, Target   string
	Mode           uint32
	Size, Modified int64
	// Attributes are the user's extended attributes, of a file too.
	Attributes      map[string]string
	Stamp           stamp
	Settled, Linked bool
	// InImage says that the entry, with all beneath it, is the image's.
	InImage bool
	// Extents are in order. What lies between them is a hole.
	Extents []extent

	path string
}

type extent struct {
	Offset, Size int64
	Hash         Hash
}

func (e *entry) kind() uint32 { return e.Mode & unix.S_IFMT }

func errDamaged(format string, args ...any) error {
	return wire.Invalid.Errorf("the saved files are damaged: "+format, args...)
}

// entries trusts nothing. Each path that it returns is new, and lies in a directory that comes earlier.
func (l Listing) entries() (entries []*entry, _ error) {
	decoder := gob.NewDecoder(bytes.NewReader(l))
	// above has the latest entry of each depth.
	var above []*entry
	for len(entries) <= maxEntries {
		e := &entry{}
		err := decoder.Decode(e)
		if errors.Is(err, io.EOF) && len(entries) > 0 {
			return entries, nil
		}
		if err != nil {
			return nil, errDamaged("%v", err)
		}
		if err := errors.Join(e.place(above), e.check()); err != nil {
			return nil, errDamaged("%.200q: %v", e.Name, err)
		}
		above = append(above[:e.Depth], e)
		entries = append(entries, e)
	}
	return nil, errDamaged("there are more than %d", maxEntries)
}

// place sets the entry's path.
func (e *entry) place(above []*entry) error {
	if len(above) == 0 {
		e.path = "."
		if e.Depth != 0 || e.Name != "" || e.InImage || e.kind() != unix.S_IFDIR {
			return errors.New("the first entry is not the directory itself")
		}
		return nil
	}
	if e.Depth < 1 || e.Depth > len(above) {
		return errors.New("it has no parent")
	}
	parent := above[e.Depth-1]
	e.path = join(parent.path, e.Name)
	switch {
	case parent.kind() != unix.S_IFDIR || parent.InImage:
		return errors.New("its parent is not a directory")
	case e.Name == "" || e.Name == "." || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00") || len(e.path) > maxPath:
		return errors.New("that is not the name of a file")
	case e.Depth < len(above) && above[e.Depth].Name >= e.Name:
		return errors.New("it is out of order, or is there twice")
	}
	return nil
}

func (e *entry) check() error {
	allowed := uint32(unix.S_IFMT | unix.S_ISVTX | 0o777)
	switch e.kind() {
	case unix.S_IFDIR:
		allowed |= unix.S_ISGID
	case unix.S_IFREG, unix.S_IFLNK, unix.S_IFIFO:
	default:
		return errors.New("it is a device or a socket")
	}
	if e.Mode&^allowed != 0 {
		return errors.New("it would run with its owner's rights")
	}
	for name := range e.Attributes {
		if !files.IsUserAttribute(name) {
			return errors.New("it has an attribute that no command could set")
		}
	}
	if e.Size < 0 || e.kind() != unix.S_IFREG && (e.Linked || e.Extents != nil) {
		return errors.New("it has content that its type cannot have")
	}
	var end int64
	for _, x := range e.Extents {
		if x.Offset < end || x.Size < 1 || x.Size > PieceSize || x.Offset > e.Size-x.Size {
			return errors.New("its content does not fit its size")
		}
		end = x.Offset + x.Size
	}
	return nil
}

// Hashes returns the pieces that the listing needs.
func (l Listing) Hashes() (map[Hash]bool, error) {
	entries, err := l.entries()
	hashes := map[Hash]bool{}
	for _, e := range entries {
		for _, x := range e.Extents {
			hashes[x.Hash] = true
		}
	}
	return hashes, err
}
