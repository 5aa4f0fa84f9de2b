package layer

import (
	"errors"

	"golang.org/x/sys/unix"
)

// writeMask makes the layer that hides whatever the other layers have and root lacks, unless there is nothing to hide.
func (r *run) writeMask(name string, root *node, layerNames []string) (needed bool, _ error) {
	var layers []*place
	for _, name := range layerNames {
		layer, err := r.layer(name)
		if err != nil {
			return false, err
		}
		layers = append(layers, layer)
	}
	dirs, hidden, err := findHidden(item{root, "."}, layers)
	if err != nil || len(hidden) == 0 {
		return false, err
	}
	mask, err := r.makeDir(Dir{Path: name})
	if err != nil {
		return false, err
	}
	for _, dir := range dirs {
		err = errors.Join(err, mask.makeEntry(dir))
	}
	for _, at := range hidden {
		if err == nil { // to an overlay, the device 0:0 stands for no file
			err = mask.inParent(at, func(parent int, name string) error { return unix.Mknodat(parent, name, unix.S_IFCHR, 0) })
		}
	}
	for i := len(dirs) - 1; i >= 0 && err == nil; i-- {
		err = mask.finishDir(dirs[i])
	}
	return true, err
}

// findHidden returns the paths to hide beneath a directory, and the directories above those, parents first.
func findHidden(dir item, layers []*place) (dirs []item, hidden []string, _ error) {
	var holders []*place
	holdersOf := map[string]int{}
	for _, layer := range layers {
		fd, err := layer.open(dir.to, unix.O_DIRECTORY, 0)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		names, err := namesIn(fd)
		_ = unix.Close(fd)
		if err != nil {
			return nil, nil, err
		}
		holders = append(holders, layer)
		for _, name := range names {
			holdersOf[name]++
		}
	}
	for name, count := range holdersOf {
		child := dir.child(name)
		if child == nil {
			hidden = append(hidden, join(dir.to, name))
		}
		// A removal puts its directory in a newer layer. So a directory that only one layer has hides nothing.
		if !child.isDir() || count < 2 || child.Unlisted {
			continue
		}
		moreDirs, moreHidden, err := findHidden(item{child, join(dir.to, name)}, holders)
		if err != nil {
			return nil, nil, err
		}
		dirs = append(dirs, moreDirs...)
		hidden = append(hidden, moreHidden...)
	}
	if len(hidden) == 0 {
		return nil, nil, nil
	}
	return append([]item{dir}, dirs...), hidden, nil
}
