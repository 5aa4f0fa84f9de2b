package layer

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

const (
	// maxLayers keeps lookups in an overlay quick. At that many, a capture stores the smaller half again.
	maxLayers = 24
	// maxRedirect is the longest path from which Linux moves a directory of a lower layer.
	maxRedirect = 255
	// attempts is how often a host's directory is read before a change in it is given up on.
	attempts = 3
)

// Capture stores directories. Unless one is borrowed, nothing may change it meanwhile.
type Capture struct {
	Sources []Source
	// Layers and Index are existing directories, which get the new files, and the manifests and masks.
	Layers, Index string
	// Room is how many bytes the new files may take. Full is the error if they need more.
	Room int64
	Full *wire.Error
}

// Source is a directory to store.
type Source struct {
	Dir
	// Name tells it from the other sources.
	Name string
	// Lower is what lies beneath it, if it is the upper directory of an overlay.
	Lower Stored
	// Previous is an earlier version. The files that have not changed since are not stored again.
	Previous Stored
	IsSystem bool
	// Only, unless nil, lists the names at its top to store.
	Only []string
	// CopyOnly says that no overlay of it will be needed.
	CopyOnly bool
}

// Captured is the result of a Capture.
type Captured struct {
	// Parts has each source that is not empty under its name.
	Parts map[string]Stored
	// Size is what all their files take on disk, apart from an image's. Added is the part that was new.
	Size, Added int64
}

func (c Capture) perform(r *run) (Captured, error) {
	result := Captured{Parts: map[string]Stored{}}
	for _, source := range c.Sources {
		var err error
		for range attempts {
			one := &capture{Capture: c, run: r, source: source, own: path.Join(c.Layers, source.Name)}
			err = one.addTo(&result)
			changed := errors.Is(err, errChanged) || errors.Is(err, fs.ErrNotExist)
			if !changed || !source.Borrowed {
				break
			}
			err = errors.Join(explainChange(err), files.RemoveAll(r.absolute(one.own)))
		}
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

func explainChange(err error) error {
	name := "the directory"
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		name = failure.Path
	}
	return wire.Conflict.Errorf("%s changed while it was being read; stop what is writing there, and try again", name)
}

// capture is one attempt at one source.
type capture struct {
	Capture
	*run
	source Source
	// own is the new layer, and retired has the earlier layers whose files are to move to it.
	own     string
	retired map[string]bool
}

func (c *capture) addTo(result *Captured) error {
	root, previous, err := c.scan()
	if err != nil || len(root.Children)+len(root.Attributes) == 0 {
		return err
	}
	c.retired = smallerHalf(previous)
	if err := c.chooseLayer(root, previous.Root); err != nil {
		return err
	}
	all := itemsOf(root, ".")
	added := slices.DeleteFunc(slices.Clone(all), func(it item) bool { return it.layer != c.own })
	if result.Added+bytesOf(added) > c.Room {
		return c.Full
	}
	if err := c.writeLayer(added); err != nil {
		return err
	}
	if c.source.Borrowed {
		if err := verify(all); err != nil {
			return err
		}
	}
	stored, err := c.writeIndex(all, append(slices.Clone(previous.Layers), c.own))
	if err != nil {
		return err
	}
	result.Parts[c.source.Name] = stored
	result.Added += bytesOf(added)
	result.Size += bytesOf(slices.DeleteFunc(all, func(it item) bool { return IsOfImage(it.layer) }))
	return nil
}

func (c *capture) scan() (root *node, previous manifest, err error) {
	load := c.loadWhole
	if c.source.IsSystem { // an image can be large, and most of it stays untouched
		load = c.load
	}
	previous, err = load(c.source.Previous)
	if err != nil {
		return nil, previous, err
	}
	lower := previous
	if c.source.Lower.Manifest != c.source.Previous.Manifest || !slices.Equal(c.source.Lower.Stack, c.source.Previous.Stack) {
		lower, err = load(c.source.Lower)
		if err != nil {
			return nil, previous, err
		}
	}
	dir, err := c.open(c.source.Dir)
	if err != nil {
		return nil, previous, err
	}
	s := &scanner{run: c.run, overlay: sandbox.Overlay{IsSystem: c.source.IsSystem}, lowerRoot: lower.Root, only: c.source.Only}
	root, err = s.scan(dir)
	if err == nil && c.source.IsSystem {
		partImageLinks(root)
	}
	return root, previous, err
}

// partImageLinks forgets an image's own hard links. They part at a write, with or without a snapshot.
func partImageLinks(root *node) {
	root.walk(".", func(n *node, _ string) { n.Linked = n.Linked && !IsOfImage(n.in.Path) })
}

func smallerHalf(m manifest) map[string]bool {
	if len(m.Layers) < maxLayers {
		return nil
	}
	sizes := map[string]int64{}
	m.Root.walk(".", func(n *node, _ string) {
		if !IsOfImage(n.in.Path) {
			sizes[n.in.Path] += n.Bytes
		}
	})
	retired := map[string]bool{}
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
	for _, name := range names[:len(names)/2] {
		retired[name] = true
	}
	return retired
}

// chooseLayer leaves each node in the layer of its previous version, if it equals that. A directory with
// any change beneath it goes in the new layer. So no layer above a node's own has its path.
func (c *capture) chooseLayer(n, previous *node) (err error) {
	var unchanged bool
	if n.isDir() {
		unchanged, err = c.chooseLayersIn(n, previous)
	} else if previous != nil && !c.retired[previous.in.Path] {
		unchanged, err = isUnchanged(n, previous)
	}
	n.layer = c.own
	if unchanged && !c.retired[previous.in.Path] {
		n.layer = previous.in.Path
	}
	return err
}

func (c *capture) chooseLayersIn(dir, previous *node) (unchanged bool, _ error) {
	if previous != nil && dir.Unlisted && previous.Unlisted && dir.isAt(previous) {
		return true, nil
	}
	if err := errors.Join(c.list(dir), c.list(previous), c.ctx.Err()); err != nil {
		return false, err
	}
	unchanged = previous != nil && dir.Mode == previous.Mode && dir.Modified == previous.Modified && len(dir.Children) == len(previous.Children)
	unchanged = unchanged && maps.Equal(dir.Attributes, previous.Attributes)
	for _, child := range dir.Children {
		if err := c.chooseLayer(child, previous.child(child.Name)); err != nil {
			return false, err
		}
		unchanged = unchanged && child.layer != c.own
	}
	return unchanged, nil
}

func bytesOf(items []item) (total int64) {
	counted := map[stamp]bool{}
	for _, it := range items {
		if it.Linked && counted[it.Stamp] {
			continue
		}
		if it.Linked {
			counted[it.Stamp] = true
		}
		total += it.Bytes
	}
	return total
}

func (c *capture) writeLayer(items []item) error {
	if len(items) == 0 {
		return nil
	}
	dir, err := c.makeDir(Dir{Path: c.own})
	if err != nil {
		return err
	}
	return c.write(dir, items)
}

func (r *run) makeDir(dir Dir) (*place, error) {
	if err := os.MkdirAll(r.absolute(dir.Path), 0o755); err != nil {
		return nil, err
	}
	p, err := r.open(dir)
	if err != nil {
		return nil, err
	}
	return p, p.giveAway(p.fd, "")
}

// verify makes sure that what was read is the directory as it was at one moment.
func verify(items []item) error {
	for _, it := range items {
		stat, err := it.in.stat(it.path)
		if err != nil || stampOf(&stat) != it.Stamp {
			return &fs.PathError{Path: it.path, Err: errChanged}
		}
	}
	return nil
}

// writeIndex writes the manifest and the mask. layers has the oldest first, and may have some that no item uses.
func (c *capture) writeIndex(items []item, layers []string) (Stored, error) {
	stored := Stored{Manifest: path.Join(c.Index, c.source.Name), CopyOnly: c.source.CopyOnly}
	used := map[string]bool{}
	for _, it := range items {
		used[it.layer] = true
	}
	layers = slices.DeleteFunc(layers, func(name string) bool { return !used[name] })
	for _, it := range items {
		it.Layer = slices.Index(layers, it.layer)
	}
	stored.noteIrregular(items)
	stored.CopyOnly = stored.CopyOnly && !c.source.IsSystem
	root := items[0].node
	if err := c.save(stored.Manifest, manifest{Layers: layers, Root: root}); err != nil {
		return stored, err
	}
	slices.Reverse(layers)
	stored.Stack = layers
	if stored.CopyOnly {
		return stored, nil
	}
	mask := stored.Manifest + ".mask"
	needed, err := c.writeMask(mask, root, layers)
	if needed {
		stored.Stack = append([]string{mask}, layers...)
	}
	return stored, err
}

// noteIrregular records what an overlay would treat differently from a plain directory.
func (s *Stored) noteIrregular(items []item) {
	for _, it := range items {
		s.HasLinks = s.HasLinks || it.Linked
		s.CopyOnly = s.CopyOnly || it.kind() == unix.S_IFDIR && len(it.to) >= maxRedirect
	}
}
