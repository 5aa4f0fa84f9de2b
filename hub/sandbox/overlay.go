package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Overlay is a directory of a tree that holds only the changes to some read-only layers.
type Overlay struct {
	Dir string
	// Lower lists the layers, from the top down.
	Lower []string
	// IsSystem chooses the kind that needs no root, in which rename(2) refuses a directory from a lower layer.
	IsSystem bool
	// IsTemporary spares the unmount its wait for the disk.
	IsTemporary bool
}

// OverlayRecords is the directory with what an overlay needs beside its upper directory. The two are replaced together.
func OverlayRecords(dir string) string { return dir + ".overlay" }

// attributePrefix starts the names of the extended attributes that Linux sets in the upper directory.
func (o Overlay) attributePrefix() string {
	if o.IsSystem {
		return "user.overlay."
	}
	return "trusted.overlay."
}

// mount mounts the overlay over its own upper directory. Unless users is nil, the lower layers then belong to the root of that namespace.
func (o Overlay) mount(users *os.File) error {
	// The options have little room and give some characters a meaning, so they name each directory by a descriptor.
	var names []string
	for i, dir := range append([]string{o.Dir, filepath.Join(OverlayRecords(o.Dir), "work")}, o.Lower...) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil && i >= 2 && users != nil {
			fd, err = mapOwner(fd, users, filepath.Join(OverlayRecords(o.Dir), "lower"))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		defer unix.Close(fd)
		names = append(names, fmt.Sprint("/proc/self/fd/", fd))
	}
	kind := "redirect_dir=on"
	if o.IsSystem {
		kind = "userxattr"
	}
	if o.IsTemporary {
		kind += ",volatile"
	}
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s,index=off,metacopy=off,%s", names[0], names[1], strings.Join(names[2:], ":"), kind)
	if err := unix.Mount("overlay", o.Dir, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	if errors.Is(unix.Access(o.Dir, unix.W_OK), unix.EROFS) { // Linux does that when it cannot use the work directory
		return errors.New("they are read-only; free some space on the disk of the hub's data directory")
	}
	return nil
}

// mapOwner closes a directory, and returns a view of it in which the hub's files belong to the root of a user namespace.
// Before Linux 6.15, an overlay takes only a view that is mounted somewhere, so all are stacked on one place.
func mapOwner(dir int, users *os.File, place string) (int, error) {
	defer unix.Close(dir)
	view, err := unix.OpenTree(dir, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return 0, err
	}
	err = unix.MountSetattr(view, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(users.Fd())})
	if err == nil {
		err = unix.MoveMount(view, "", unix.AT_FDCWD, place, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		_ = unix.Close(view)
		return 0, fmt.Errorf("an idmapped mount: %w", err)
	}
	return view, nil
}
