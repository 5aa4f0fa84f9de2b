package layer

import (
	"errors"
	"io/fs"
	"path"

	"golang.org/x/sys/unix"
)

// Prune removes, from layers that others still need, the files that only one stored directory has.
// Overlays of the others may be mounted meanwhile, since those files are hidden in them.
type Prune struct {
	Gone   Stored
	Others []Stored
	// Layers are the layers to remove files from.
	Layers map[string]bool
}

type location struct {
	layer *place
	path  string
}

func (p Prune) perform(r *run) error {
	gone, err := r.load(p.Gone)
	if err != nil {
		return err
	}
	unused := map[location]bool{}
	gone.Root.walk(".", func(n *node, at string) {
		if n.kind() == unix.S_IFREG && p.Layers[n.in.Path] {
			unused[location{n.in, at}] = true
		}
	})
	for _, other := range p.Others {
		if len(unused) == 0 {
			return nil
		}
		m, err := r.load(other)
		if err := errors.Join(err, r.ctx.Err()); err != nil {
			return err
		}
		m.Root.walk(".", func(n *node, at string) { delete(unused, location{n.in, at}) })
	}
	for file := range unused {
		if err := file.remove(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// remove keeps the time of the directory, which overlays can show.
func (l location) remove() error {
	dir, err := l.layer.stat(path.Dir(l.path))
	if err != nil {
		return err
	}
	if dir.Mode&0o700 != 0o700 {
		_ = l.layer.setDir(path.Dir(l.path), dir.Mode|0o700, nil) // the removal reports what matters
	}
	err = l.layer.inParent(l.path, func(parent int, name string) error { return unix.Unlinkat(parent, name, 0) })
	return errors.Join(err, l.layer.setDir(path.Dir(l.path), dir.Mode, new(dir.Mtim.Nano())))
}
