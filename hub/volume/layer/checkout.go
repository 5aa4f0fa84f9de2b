package layer

import "strings"

// ImagesDir is the directory, in the data directory, that holds the images.
const ImagesDir = "pulled"

// IsOfImage reports whether a layer is a directory of an image, and not a snapshot's own.
func IsOfImage(layer string) bool { return strings.HasPrefix(layer, ImagesDir+"/") }

// Checkout makes new directories from stored ones.
type Checkout struct{ Targets []Target }

// Target is a directory to make.
type Target struct {
	Dir
	From Stored
	// Overlay makes it the upper directory of an overlay on From.Stack, and not a copy.
	Overlay bool
}

// readsLayers is false if the directories will all be empty.
func (c Checkout) readsLayers() bool {
	for _, target := range c.Targets {
		if target.From.Manifest != "" && (!target.Overlay || target.From.HasLinks) {
			return true
		}
	}
	return false
}

func (c Checkout) perform(r *run) error {
	for _, target := range c.Targets {
		if err := r.checkout(target); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) checkout(target Target) error {
	dir, err := r.makeDir(target.Dir)
	if err != nil || len(target.From.Stack) == 0 {
		return err
	}
	if target.Overlay && !target.From.HasLinks { // an overlay has the attributes, the mode and the time of its upper directory
		top, err := r.load(Stored{Stack: target.From.Stack})
		if err != nil {
			return err
		}
		top.Root.Mode |= 0o700
		top.Root.Attributes = top.Root.in.attributes(".")
		return dir.finishDir(item{top.Root, "."})
	}
	m, err := r.loadWhole(target.From)
	if err != nil {
		return err
	}
	if target.Overlay {
		keepOnlyLinked(m.Root)
	}
	return r.write(dir, itemsOf(m.Root, "."))
}

// keepOnlyLinked removes all from a directory but the files with several names, and the directories above those.
func keepOnlyLinked(dir *node) {
	var kept []*node
	for _, child := range dir.Children {
		keepOnlyLinked(child)
		if child.Linked || len(child.Children) > 0 {
			kept = append(kept, child)
		}
	}
	dir.Children = kept
}

// describeImage returns a directory of an image as a Stored.
func (r *run) describeImage(dir string) (Stored, error) {
	stored := Stored{Stack: []string{dir}}
	m, err := r.loadWhole(stored)
	if err != nil || len(m.Root.Children) == 0 {
		return Stored{}, err
	}
	stored.noteIrregular(itemsOf(m.Root, "."))
	return stored, nil
}
