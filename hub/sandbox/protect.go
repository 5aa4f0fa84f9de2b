package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// protectArgument, as a program's first argument, makes it change the mounts of a sandbox.
	protectArgument = "protect-sandbox"
	// namespaceFD is where that program finds the sandbox's mount namespace.
	namespaceFD = 3
	// pinRoot is a second, read-only view of Files. Linux renames and removes nothing that is a mount
	// point anywhere in the namespace. So a mount here pins a name, and files can still be renamed across it.
	pinRoot = "/run/sandhub/git/pins"
)

// Protection keeps commands from changing a path in Files.
type Protection struct {
	Path string
	// NameOnly lets them change what a directory holds, but not rename or remove it.
	NameOnly bool
}

// mountChanges are paths in a sandbox to unmount, and then paths to mount read-only on themselves.
type mountChanges struct{ Remove, Add []string }

// Protect changes the protections of a running sandbox that has a GitSpec.Socket. It shows nothing new,
// since each mount comes from the sandbox's own view.
func (s *Sandbox) Protect(add, remove []Protection) error {
	if len(add)+len(remove) == 0 {
		return nil
	}
	input, _ := json.Marshal(mountChanges{Remove: s.mountPoints(remove), Add: s.mountPoints(add)}) // it holds only strings
	var command commandLine
	defer func() { closeFiles(command.owned) }()
	command.pass(s.greeting.Mounts)
	if Self().UID != 0 {
		if err := enterOwner(&command, s.greeting.Mounts); err != nil {
			return err
		}
	}
	command.add("/proc/self/fd/"+command.pass(s.program), protectArgument)
	helper := &exec.Cmd{Path: command.argv[0], Args: command.argv, Env: []string{}, Dir: "/", ExtraFiles: command.files, Stdin: bytes.NewReader(input)}
	if words, err := helper.CombinedOutput(); err != nil {
		return fmt.Errorf("%s (%w)", bytes.TrimSpace(words), err)
	}
	return nil
}

// mountPoints escapes the paths, since JSON cannot carry every name.
func (s *Sandbox) mountPoints(protections []Protection) (points []string) {
	for _, protection := range protections {
		point := protection.Path
		below := strings.TrimPrefix(point, s.hostFiles)
		switch {
		case protection.NameOnly:
			point = filepath.Join(pinRoot, below)
		case Contains(s.hostFiles, point):
			point = filepath.Join(s.View.Files, below)
		}
		points = append(points, strconv.Quote(point))
	}
	return points
}

// An initialiser stays on one thread, which alone enters the namespace.
func init() {
	if len(os.Args) != 2 || os.Args[1] != protectArgument {
		return
	}
	code := 0
	if err := changeMounts(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	syscall.Exit(code) // under the race detector, os.Exit would first sleep for a second
}

func changeMounts() error {
	var changes mountChanges
	if err := json.NewDecoder(os.Stdin).Decode(&changes); err != nil {
		return err
	}
	if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(namespaceFD, unix.CLONE_NEWNS)); err != nil {
		return fmt.Errorf("entering the sandbox's mounts: %w", err)
	}
	for _, quoted := range changes.Remove {
		point, _ := strconv.Unquote(quoted)
		if err := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil && !errors.Is(err, unix.EINVAL) { // EINVAL: it is no mount any more
			return fmt.Errorf("unmounting %s: %w", point, err)
		}
	}
	for _, quoted := range changes.Add {
		point, _ := strconv.Unquote(quoted)
		if err := mountReadOnly(point); err != nil {
			return fmt.Errorf("making %s read-only: %w", point, err)
		}
	}
	return nil
}

// mountReadOnly follows no symbolic link. It can mount on one.
func mountReadOnly(point string) error {
	place, err := unix.Openat2(unix.AT_FDCWD, point, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	defer unix.Close(place)
	clone, err := unix.OpenTree(place, "", unix.OPEN_TREE_CLONE|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer unix.Close(clone)
	if err := unix.MountSetattr(clone, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	return unix.MoveMount(clone, "", place, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
