package layer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
)

// Export reads a directory for another machine. Nothing may change it meanwhile.
type Export struct {
	// Dir, unless its Path is empty, lies on top of Lower.
	Dir   Dir
	Lower Stored
	// Image is set for a system. What is as in the image is only named.
	Image Stored
	// Previous, unless nil, is an earlier version. The files that have not changed since are not read again.
	Previous Listing
	// Known has the pieces that need not be sent.
	Known map[Hash]bool
}

// Piece is a part of a file's content.
type Piece struct {
	Hash Hash
	Data []byte
}

type exporter struct {
	*run
	known    map[Hash]bool
	previous map[string]*entry
	listing  *gob.Encoder
	buffer   []byte
}

func (x Export) perform(r *run) (Listing, error) {
	root, err := x.scan(r)
	if err != nil || root == nil {
		return nil, err
	}
	var listing bytes.Buffer
	e := &exporter{run: r, known: x.Known, previous: map[string]*entry{}, listing: gob.NewEncoder(&listing), buffer: make([]byte, PieceSize)}
	if e.known == nil {
		e.known = map[Hash]bool{}
	}
	earlier, _ := x.Previous.entries() // without them, every file is read
	for _, each := range earlier {
		e.previous[each.path] = each
	}
	err = e.add(root, ".", 0)
	return listing.Bytes(), err
}

// scan returns nil if there is no directory.
func (x Export) scan(r *run) (*node, error) {
	isSystem := len(x.Image.Stack) > 0
	load := r.loadWhole
	if isSystem {
		load = r.load
	}
	lower, err := load(x.Lower)
	if err != nil {
		return nil, err
	}
	root := lower.Root
	if _, err := os.Lstat(r.absolute(x.Dir.Path)); x.Dir.Path != "" && !errors.Is(err, fs.ErrNotExist) {
		dir, err := r.open(x.Dir)
		if err != nil {
			return nil, err
		}
		s := &scanner{run: r, overlay: sandbox.Overlay{IsSystem: isSystem}, lowerRoot: lower.Root}
		if root, err = s.scan(dir); err != nil {
			return nil, err
		}
	}
	if root == nil || !isSystem {
		return root, nil
	}
	image, err := r.load(x.Image)
	if err != nil {
		return nil, err
	}
	if err := r.list(root); err != nil {
		return nil, err
	}
	partImageLinks(root)
	c := &capture{run: r, own: "changed"}
	return root, c.chooseLayer(root, image.Root)
}

func (e *exporter) add(n *node, at string, depth int) error {
	listed := &entry{
		Depth: depth, Name: n.Name, Target: n.Target, Mode: n.Mode, Size: n.Size, Modified: n.Modified, Attributes: n.Attributes, Stamp: n.Stamp, Linked: n.Linked,
		InImage: depth > 0 && IsOfImage(n.layer),
	}
	if depth == 0 {
		listed.Name = ""
	}
	if listed.InImage {
		return e.listing.Encode(&entry{Depth: depth, Name: n.Name, Mode: n.Mode, InImage: true})
	}
	if n.kind() == unix.S_IFREG {
		if err := e.addContent(n, listed, e.previous[at]); err != nil {
			return err
		}
	}
	if err := errors.Join(e.listing.Encode(listed), e.list(n), e.ctx.Err()); err != nil {
		return err
	}
	for _, child := range n.Children {
		if err := e.add(child, join(at, child.Name), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// addContent takes an earlier entry that may be nil.
func (e *exporter) addContent(n *node, listed, earlier *entry) error {
	if e.isSent(n, earlier) {
		listed.Settled = true
		listed.Attributes = earlier.Attributes
		listed.Extents = earlier.Extents
		return nil
	}
	file, err := n.openContent()
	if err != nil {
		return err
	}
	defer file.Close()
	listed.Settled = n.Settled
	listed.Attributes = files.UserAttributes(int(file.Fd()))
	for at := int64(0); ; at += PieceSize {
		if n.Bytes < n.Size {
			at = files.NextData(file, file, at, n.Size)
		}
		if at >= n.Size {
			return nil
		}
		data := e.buffer[:min(PieceSize, n.Size-at)]
		if _, err := file.ReadAt(data, at); err != nil {
			return err
		}
		if n.Bytes < n.Size {
			data = bytes.TrimRight(data, "\x00") // so that a hole stays one
		}
		if len(data) == 0 {
			continue
		}
		hash := sha256.Sum256(data)
		listed.Extents = append(listed.Extents, extent{Offset: at, Size: int64(len(data)), Hash: hash})
		if !e.known[hash] {
			e.known[hash] = true
			err = e.send(Piece{hash, data})
		}
		if err := cmp.Or(err, e.ctx.Err()); err != nil {
			return err
		}
	}
}

// isSent reports whether a file is as in an earlier entry, all of whose pieces are known.
func (e *exporter) isSent(n *node, earlier *entry) bool {
	if earlier == nil || !earlier.Settled || n.in.isLayer && !n.Settled {
		return false
	}
	for _, x := range earlier.Extents {
		if !e.known[x.Hash] {
			return false
		}
	}
	return earlier.Stamp == n.Stamp && earlier.Size == n.Size && earlier.Modified == n.Modified
}
