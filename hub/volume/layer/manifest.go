// Package layer stores directories so that each version of a file is on disk once, and makes directories from what it has stored.
//
// A layer is a directory with the files that one snapshot was the first to have, at their own paths. A manifest
// lists all that a directory held, and names the layer of each entry. An overlay of those layers, under a mask
// that hides what has been removed since, shows the directory again without a copy.
//
// Every path that this package takes is either absolute or relative to the data directory. It follows no symbolic link.
package layer

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const manifestFormat = 1

// Stored is a directory as a snapshot or an image holds it. The zero value is an empty one.
type Stored struct {
	// Manifest is "" for a directory of an image, which is then the one element of Stack.
	Manifest string `json:"manifest,omitempty"`
	// Stack lists the layers of an overlay, from the top down.
	Stack []string `json:"stack,omitempty"`
	// HasLinks says that some file has several names. A write in an overlay would part them, so those files are copied.
	HasLinks bool `json:"has_links,omitempty"`
	// CopyOnly says that an overlay would not work as the directory did.
	CopyOnly bool `json:"copy_only,omitempty"`
}

// manifest is stored with encoding/gob, so the names of its fields and of node's must not change.
type manifest struct {
	Format int
	// Layers has the oldest first.
	Layers []string
	Root   *node
}

// node is a file, a directory, a symbolic link or a named pipe.
type node struct {
	Name string
	// Mode includes the type, as in stat(2).
	Mode uint32
	// Size is that of a file's content, and Bytes what the entry takes on disk.
	Size, Bytes int64
	Modified    int64
	Target      string
	// Attributes are the user's extended attributes of a directory. Those of a file stay with its content.
	Attributes map[string]string
	// Stamp is that of the original. Settled says that any later change to the original gives it another.
	Stamp   stamp
	Settled bool
	// Linked says that another node with the same stamp is the same file.
	Linked bool
	Layer  int
	// Unlisted says that a directory holds whatever it does in its layer, which is then an image. Otherwise Children are in the order of their names.
	Unlisted bool
	Children []*node

	// in and path say where the content is now.
	in   *place
	path string
	// names is the count of hard links.
	names uint64
	// layer is where a new manifest is to find the content.
	layer string
}

// stamp differs after a change to a file, or to the list of a directory's entries.
type stamp struct {
	Inode   uint64
	Changed int64
}

func stampOf(stat *unix.Stat_t) stamp { return stamp{stat.Ino, stat.Ctim.Nano()} }

func (n *node) kind() uint32 { return n.Mode & unix.S_IFMT }

func (n *node) isDir() bool { return n != nil && n.kind() == unix.S_IFDIR }

// child returns nil if there is none, or if n is nil. n must have been listed.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	at, found := slices.BinarySearchFunc(n.Children, name, func(child *node, name string) int { return strings.Compare(child.Name, name) })
	if !found {
		return nil
	}
	return n.Children[at]
}

// walk visits a node and all that is listed beneath it, parents first.
func (n *node) walk(at string, visit func(n *node, at string)) {
	visit(n, at)
	for _, child := range n.Children {
		child.walk(join(at, child.Name), visit)
	}
}

// join is path.Join for a clean path and a name.
func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// load returns a manifest whose Root is nil if the directory is empty.
func (r *run) load(stored Stored) (manifest, error) {
	if stored.Manifest != "" {
		return r.read(stored.Manifest)
	}
	if len(stored.Stack) == 0 {
		return manifest{}, nil
	}
	image, err := r.layer(stored.Stack[0])
	if err != nil {
		return manifest{}, err
	}
	root, err := image.describeTop()
	if err != nil {
		return manifest{}, err
	}
	root.Unlisted = true
	return manifest{Layers: stored.Stack, Root: root}, nil
}

// loadWhole is load with no directory left unlisted.
func (r *run) loadWhole(stored Stored) (manifest, error) {
	m, err := r.load(stored)
	if err == nil && m.Root != nil && m.Root.Unlisted {
		err = r.listAll(m.Root)
		markLinks(m.Root)
	}
	return m, err
}

func (r *run) read(name string) (m manifest, err error) {
	file, err := os.Open(path.Join(r.dataDir, name))
	if err != nil {
		return m, err
	}
	defer file.Close()
	if err := gob.NewDecoder(bufio.NewReader(file)).Decode(&m); err != nil || m.Root == nil {
		return m, fmt.Errorf("%s is damaged; put it back from a backup: %w", file.Name(), err)
	}
	if m.Format != manifestFormat {
		return m, fmt.Errorf("%s is from a later release; upgrade sandhub", file.Name())
	}
	layers := make([]*place, len(m.Layers))
	for i, name := range m.Layers {
		if layers[i], err = r.layer(name); err != nil {
			return m, err
		}
	}
	m.Root.walk(".", func(n *node, at string) {
		n.path = at
		if 0 <= n.Layer && n.Layer < len(layers) {
			n.in = layers[n.Layer]
		} else {
			err = fmt.Errorf("%s is damaged; put it back from a backup", file.Name())
		}
	})
	return m, err
}

func (r *run) save(name string, m manifest) error {
	file, err := os.OpenFile(path.Join(r.dataDir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	m.Format = manifestFormat
	return errors.Join(gob.NewEncoder(file).Encode(m), file.Close())
}
