package layer

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

// Import makes a new directory from what another machine has exported. It trusts neither the listing nor the pieces.
type Import struct {
	Listing Listing
	Path    string
	// Manifest, unless empty, makes the directory a layer, and is where its manifest goes.
	Manifest string
	// Image is set for a system, which must become a layer.
	Image Stored
	// Room is how many bytes the files may take. Full is the error if they need more.
	Room int64
	Full *wire.Error
}

// Imported is the result of an Import.
type Imported struct {
	// Stored is set for a layer.
	Stored Stored
	Bytes  int64
}

const blockSize = 4096

// site is a place that a piece goes to.
type site struct {
	path string
	extent
}

type importer struct {
	Import
	*run
	dir *place
	// written has the entries to make, parents first. links has the further names of files.
	written, links []item
	firstName      map[stamp]string
	sites          map[Hash][]site
	bytes          int64
}

func (i Import) perform(r *run) (result Imported, _ error) {
	im := &importer{Import: i, run: r, firstName: map[stamp]string{}, sites: map[Hash][]site{}}
	root, err := im.plan()
	if err != nil {
		return result, err
	}
	if im.bytes > i.Room {
		return result, i.Full
	}
	if im.dir, err = r.makeDir(Dir{Path: i.Path}); err != nil {
		return result, err
	}
	for _, step := range []func() error{im.makeEntries, im.fill, im.finish} {
		if err := step(); err != nil {
			return result, err
		}
	}
	result.Bytes = im.bytes
	if i.Manifest == "" {
		return result, nil
	}
	source := Source{Name: path.Base(i.Manifest), IsSystem: len(i.Image.Stack) > 0}
	c := &capture{Capture: Capture{Index: path.Dir(i.Manifest)}, run: r, source: source}
	result.Stored, err = c.writeIndex(itemsOf(root, "."), append(slices.Clone(i.Image.Stack), i.Path))
	return result, err
}

// plan turns the listing into nodes, and finds out what to write.
func (im *importer) plan() (*node, error) {
	entries, err := im.Listing.entries()
	if err != nil {
		return nil, err
	}
	image, err := im.load(im.Image)
	if err != nil {
		return nil, err
	}
	// These have the latest node of each depth, and what the image has at its path.
	var above, inImage []*node
	for _, e := range entries {
		original := image.Root
		if e.Depth > 0 {
			if err := im.list(inImage[e.Depth-1]); err != nil {
				return nil, err
			}
			original = inImage[e.Depth-1].child(e.Name)
		}
		n := original
		switch {
		case !e.InImage:
			n = im.add(e)
		case original == nil:
			return nil, errDamaged("the image has no %.200q", e.path)
		default:
			n.layer = im.Image.Stack[0]
		}
		if e.Depth > 0 {
			above[e.Depth-1].Children = append(above[e.Depth-1].Children, n)
		}
		above = append(above[:e.Depth], n)
		inImage = append(inImage[:e.Depth], original)
	}
	return above[0], nil
}

func (im *importer) add(e *entry) *node {
	n := &node{
		Name: e.Name, Mode: e.Mode, Size: e.Size, Modified: e.Modified, Target: e.Target, Attributes: e.Attributes,
		Stamp: e.Stamp, Settled: e.Settled, Linked: e.Linked, layer: im.Path,
	}
	for _, x := range e.Extents {
		n.Bytes += (x.Size + blockSize - 1) / blockSize * blockSize
	}
	if n.isDir() {
		n.Bytes = blockSize
	}
	if n.Linked && im.firstName[n.Stamp] != "" {
		im.links = append(im.links, item{n, e.path})
		return n
	}
	if n.Linked {
		im.firstName[n.Stamp] = e.path
	}
	for _, x := range e.Extents {
		im.sites[x.Hash] = append(im.sites[x.Hash], site{e.path, x})
	}
	im.bytes += n.Bytes
	im.written = append(im.written, item{n, e.path})
	return n
}

func (im *importer) makeEntries() (err error) {
	for _, it := range im.written {
		if it.kind() == unix.S_IFREG {
			err = im.withFile(it.to, unix.O_CREAT|unix.O_EXCL, func(file *os.File) error { return file.Truncate(it.Size) })
		} else {
			err = im.dir.makeEntry(it)
		}
		if err := errors.Join(err, im.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) withFile(at string, flags uint64, work func(*os.File) error) error {
	var mode uint64
	if flags&unix.O_CREAT != 0 {
		mode = 0o600
	}
	fd, err := im.dir.open(at, unix.O_WRONLY|flags, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), at)
	return errors.Join(failureAt(at, work(file)), file.Close())
}

// fill writes the pieces, in whatever order they come.
func (im *importer) fill() error {
	for {
		data, err := im.receive()
		if errors.Is(err, io.EOF) && len(im.sites) == 0 {
			return nil
		}
		if errors.Is(err, io.EOF) {
			return errDamaged("%d pieces are missing", len(im.sites))
		}
		if err != nil {
			return err
		}
		hash := sha256.Sum256(data)
		for _, s := range im.sites[hash] {
			if s.Size != int64(len(data)) {
				return errDamaged("a piece of %.200q has another size than it should", s.path)
			}
			err := im.withFile(s.path, 0, func(file *os.File) error {
				_, err := file.WriteAt(data, s.Offset)
				return err
			})
			if err := errors.Join(err, im.ctx.Err()); err != nil {
				return err
			}
		}
		delete(im.sites, hash)
	}
}

func (im *importer) finish() (err error) {
	for _, it := range im.links {
		if err := im.dir.link(im.firstName[it.Stamp], it.to); err != nil {
			return err
		}
		it.Attributes = nil
	}
	for _, it := range slices.Backward(im.written) {
		switch it.kind() {
		case unix.S_IFDIR:
			err = im.dir.finishDir(it)
		case unix.S_IFREG:
			err = im.withFile(it.to, 0, func(file *os.File) error { return finishFile(int(file.Fd()), it.node) })
			it.Attributes = nil // a manifest has only those of directories
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func finishFile(fd int, n *node) error {
	if len(n.Attributes) > 0 {
		if err := files.SetUserAttributes(fd, n.Attributes); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return err
		}
	}
	return errors.Join(unix.Fchmod(fd, n.Mode&0o7777), setTime(fd, n.Modified))
}
