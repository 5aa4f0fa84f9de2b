package layer

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

const (
	// maxEntries and maxAttributeBytes bound the memory of a manifest.
	maxEntries        = 2_000_000
	maxAttributeBytes = 64 << 20
	// maxPath leaves room, within Linux's limit, for the place in which a restore stages a path.
	maxPath = 4000
)

// describe returns nil for what is not stored: sockets and devices.
func (p *place) describe(dir int, name, at string, stat *unix.Stat_t) (*node, error) {
	n := &node{
		Name: name, Mode: stat.Mode &^ (unix.S_ISUID | unix.S_ISGID), Bytes: stat.Blocks * 512, Modified: stat.Mtim.Nano(),
		Stamp: stampOf(stat), Settled: p.isLayer, in: p, path: at,
	}
	switch n.kind() {
	case unix.S_IFDIR:
		n.Mode |= stat.Mode & unix.S_ISGID
	case unix.S_IFREG:
		n.Size = stat.Size
		n.names = uint64(stat.Nlink) //nolint:unconvert // it is narrower on arm64
	case unix.S_IFLNK:
		var target [unix.PathMax]byte
		size, err := unix.Readlinkat(dir, name, target[:])
		if err != nil {
			return nil, err
		}
		n.Target = string(target[:size])
	case unix.S_IFIFO:
	default:
		return nil, nil
	}
	return n, nil
}

func (p *place) describeTop() (*node, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(p.fd, &stat); err != nil {
		return nil, err
	}
	return p.describe(p.fd, "", ".", &stat)
}

// list gives an unlisted directory its children. n may be nil.
func (r *run) list(n *node) error {
	if n == nil || !n.Unlisted {
		return nil
	}
	dir, err := n.in.open(n.path, unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	n.Children, _, err = readEntries(n, dir)
	for _, child := range n.Children {
		child.Unlisted = child.isDir()
	}
	n.Unlisted = false
	return errors.Join(err, r.ctx.Err())
}

func (r *run) listAll(n *node) error {
	err := r.list(n)
	for _, child := range n.Children {
		if err == nil {
			err = r.listAll(child)
		}
	}
	return err
}

// readEntries describes what an open directory holds, and also returns all its names.
func readEntries(parent *node, dir int) (entries []*node, names []string, err error) {
	names, err = namesIn(dir)
	if err != nil {
		return nil, nil, failureAt(parent.path, err)
	}
	for _, name := range names {
		if strings.HasPrefix(name, files.ScratchPrefix) { // an upload or a restore that has not finished
			continue
		}
		at := join(parent.path, name)
		if len(at) > maxPath {
			return nil, nil, wire.Limit.Errorf("the path %.200q… is longer than %d bytes, which is the limit; shorten or remove it", at, maxPath)
		}
		var stat unix.Stat_t
		var entry *node
		err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil {
			entry, err = parent.in.describe(dir, name, at, &stat)
		}
		if err != nil {
			return nil, nil, failureAt(at, err)
		}
		if entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries, names, nil
}

// scanner lists a directory of a tree. For an overlay, it reads only the upper directory, and takes the rest from a manifest.
type scanner struct {
	*run
	overlay sandbox.Overlay
	// lowerRoot is nil unless the directory is an overlay.
	lowerRoot *node
	// only, unless nil, says which names at the top to list.
	only                    []string
	entries, attributeBytes int
}

func (s *scanner) scan(p *place) (*node, error) {
	root, err := p.describeTop()
	if err != nil {
		return nil, err
	}
	err = p.do(".", func() error { return s.scanDir(root, p.fd, ".", nil) })
	markLinks(root)
	return root, err
}

// scanDir fills in n, which has a name in the open directory parent. lowerParent is what lies beneath that directory.
func (s *scanner) scanDir(n *node, parent int, name string, lowerParent *node) error {
	dir, err := openat2(parent, name, unix.O_DIRECTORY, 0)
	if err != nil {
		return failureAt(n.path, err)
	}
	defer unix.Close(dir)
	var names []string
	n.Children, names, err = readEntries(n, dir)
	if err != nil {
		return err
	}
	if s.only != nil && name == "." {
		n.Children = slices.DeleteFunc(n.Children, func(child *node) bool { return !slices.Contains(s.only, child.Name) })
	}
	s.entries += len(names)
	if s.entries > maxEntries {
		return wire.Limit.Errorf("the tree has more than %d files and directories, which is the limit; remove some", maxEntries)
	}
	if err := s.readAttributes(n, dir); err != nil {
		return err
	}
	lower, err := s.beneath(dir, name, lowerParent)
	if err := errors.Join(err, s.list(lower), s.ctx.Err()); err != nil {
		return err
	}
	for _, child := range n.Children {
		if !child.isDir() {
			continue
		}
		if err := s.scanDir(child, dir, child.Name, lower); err != nil {
			return err
		}
	}
	if lower.isDir() {
		addUnhidden(n, lower, names)
	}
	return nil
}

func (s *scanner) readAttributes(n *node, dir int) error {
	n.Attributes = files.UserAttributes(dir)
	for name, value := range n.Attributes {
		s.attributeBytes += len(name) + len(value)
	}
	if s.attributeBytes > maxAttributeBytes {
		return wire.Limit.Errorf("the tree's directories have more than %d MiB of extended attributes, which is the limit; remove some", maxAttributeBytes>>20)
	}
	return nil
}

// beneath returns the entry of the lower layers that shows through an open directory, or nil. See Linux's overlayfs.rst.
func (s *scanner) beneath(dir int, name string, lowerParent *node) (*node, error) {
	if s.lowerRoot == nil || name == "." {
		return s.lowerRoot, nil
	}
	if s.overlay.Mark(dir, "opaque") == "y" {
		return nil, nil
	}
	from := s.overlay.Mark(dir, "redirect")
	if from == "" {
		return lowerParent.child(name), nil
	}
	found := lowerParent
	if from[0] == '/' {
		found = s.lowerRoot
	}
	for element := range strings.SplitSeq(strings.TrimPrefix(from, "/"), "/") {
		if err := s.list(found); err != nil {
			return nil, err
		}
		found = found.child(element)
	}
	return found, nil
}

// addUnhidden adds the lower entries whose names the upper directory lacks. What has been removed has a device there.
func addUnhidden(n, lower *node, upperNames []string) {
	for _, child := range lower.Children {
		if _, hidden := slices.BinarySearch(upperNames, child.Name); !hidden {
			n.Children = append(n.Children, child)
		}
	}
	slices.SortFunc(n.Children, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
}

// markLinks finds the files that have several names beneath root.
func markLinks(root *node) {
	first := map[stamp]*node{}
	var visit func(n *node)
	visit = func(n *node) {
		for _, child := range n.Children {
			visit(child)
		}
		if n.names < 2 {
			return
		}
		if other := first[n.Stamp]; other != nil {
			n.Linked = true
			other.Linked = true
		}
		first[n.Stamp] = n
	}
	visit(root)
}
