package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// bwrap can mount no overlay of the kind that is needed here. So this program runs first, mounts each overlay
// over its own upper directory in a new mount namespace, and then becomes bwrap.

// mountArgument, as a program's first argument, makes it do that. The descriptor of a mounting and bwrap's command line follow.
const mountArgument = "mount-sandbox"

// mounting is the request to that program.
type mounting struct {
	Overlays []Overlay
	// Owner gets the files of the lower layers, which belong to the hub.
	Owner       User
	HubIsRoot   bool
	MountPoints mountPoints
	// NewNetwork makes a network namespace in which every user may listen on every port.
	NewNetwork bool

	file *os.File
	// descriptor is the file's number in the new process. Under a hub that is root, bwrap finds the owner's user namespace there.
	descriptor string
}

// Overlay is a directory of a tree that holds only the changes to some read-only layers.
type Overlay struct {
	Dir string
	// Lower lists the layers, from the top down.
	Lower []string
	// IsSystem chooses the kind that needs no root, in which rename(2) refuses a directory from a lower layer.
	IsSystem bool
}

// OverlayRecords is the directory with what an overlay needs beside its upper directory. The two are replaced together.
func OverlayRecords(dir string) string { return dir + ".overlay" }

// AttributePrefix starts the names of the extended attributes that Linux sets in the upper directory.
func (o Overlay) AttributePrefix() string {
	if o.IsSystem {
		return "user.overlay."
	}
	return "trusted.overlay."
}

// mountFirst continues the command line with the program that mounts. finishMounting must follow.
func (s *startup) mountFirst(spec Spec) (err error) {
	s.mounting = mounting{
		Overlays: spec.Overlays(), Owner: spec.User, HubIsRoot: Self().UID == 0,
		NewNetwork: spec.Image != nil && spec.Network == nil && !spec.HostNetwork,
	}
	s.mounting.file, err = MemoryFile("mounts", nil)
	if err != nil {
		return err
	}
	s.mounting.descriptor = s.command.passAndClose(s.mounting.file)
	s.command.add(s.program, mountArgument, s.mounting.descriptor)
	s.newUserNamespace = Self().UID != 0 && spec.Network == nil
	return nil
}

func (s *startup) finishMounting(points mountPoints) error {
	s.mounting.MountPoints = points
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(s.mounting); err != nil {
		return err
	}
	_, err := s.mounting.file.WriteAt(encoded.Bytes(), 0)
	return err
}

// AsRootOf makes a new process root in a user namespace whose only user is the given one.
func AsRootOf(user User, attributes *syscall.SysProcAttr) {
	attributes.Cloneflags |= unix.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{HostID: user.UID, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{HostID: user.GID, Size: 1}}
	attributes.GidMappingsEnableSetgroups = Self().UID == 0
}

// An initialiser stays on one thread, which alone enters the new namespaces.
func init() {
	if len(os.Args) < 4 || os.Args[1] != mountArgument {
		return
	}
	descriptor, _ := strconv.Atoi(os.Args[2]) // the hub has written it
	err := mountOverlays(descriptor)
	if err == nil {
		err = syscall.Exec(os.Args[3], os.Args[3:], nil)
	}
	fmt.Fprintln(os.Stderr, err)
	syscall.Exit(1) // under the race detector, os.Exit would first sleep for a second
}

// request stays referenced, or else the garbage collector would close its descriptor.
var request *os.File

func mountOverlays(descriptor int) error {
	var m mounting
	request = os.NewFile(uintptr(descriptor), "mounts")
	if err := gob.NewDecoder(request).Decode(&m); err != nil {
		return err
	}
	if err := errors.Join(unix.Unshare(unix.CLONE_NEWNS), unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	users := -1
	if m.HubIsRoot {
		users = descriptor
		if err := openUserNamespace(m.Owner, users); err != nil {
			return fmt.Errorf("making a user namespace: %w", err)
		}
	}
	for _, overlay := range m.Overlays {
		if err := overlay.mount(users); err != nil {
			return fmt.Errorf("mounting the layers of %s: %w", filepath.Base(overlay.Dir), err)
		}
	}
	if m.NewNetwork {
		if err := makeNetwork(); err != nil {
			return fmt.Errorf("making a network namespace: %w", err)
		}
	}
	return m.MountPoints.prepare()
}

// openUserNamespace puts a new namespace at a descriptor. It takes a process to make one, and that never runs an instruction.
func openUserNamespace(root User, descriptor int) error {
	attributes := &syscall.SysProcAttr{Ptrace: true}
	AsRootOf(root, attributes)
	pid, err := syscall.ForkExec(os.Args[3], []string{"bwrap", "--version"}, &syscall.ProcAttr{Sys: attributes})
	if err != nil {
		return err
	}
	namespace, err := unix.Open(fmt.Sprintf("/proc/%d/ns/user", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	_ = unix.Kill(pid, unix.SIGKILL)
	for status := unix.WaitStatus(0); !status.Signaled(); {
		if _, err := unix.Wait4(pid, &status, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if err != nil {
		return err
	}
	return unix.Dup3(namespace, descriptor, 0)
}

// mount names each directory by a descriptor, since the options have little room and give some characters a meaning.
// Unless users is negative, it is the namespace whose root is to own the lower layers.
func (o Overlay) mount(users int) error {
	work := filepath.Join(OverlayRecords(o.Dir), "work")
	var names []string
	for i, dir := range append([]string{o.Dir, work}, o.Lower...) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil && i >= 2 && users >= 0 {
			fd, err = mapOwner(fd, users, filepath.Join(OverlayRecords(o.Dir), "lower"))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		names = append(names, fmt.Sprint("/proc/self/fd/", fd))
	}
	kind := "redirect_dir=on"
	if o.IsSystem {
		kind = "userxattr"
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

// mapOwner returns a view of a directory in which the hub's files belong to the root of a user namespace.
// Before Linux 6.15, an overlay takes only a view that is mounted somewhere, so all are stacked on one place.
func mapOwner(dir, users int, place string) (int, error) {
	view, err := unix.OpenTree(dir, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return 0, err
	}
	if err := unix.MountSetattr(view, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(users)}); err != nil {
		return 0, fmt.Errorf("an idmapped mount: %w", err)
	}
	return view, unix.MoveMount(view, "", unix.AT_FDCWD, place, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func makeNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	// Where /proc/sys is read-only, as in a container, the low ports stay closed.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback, _ := unix.NewIfreq("lo") // it fails only for a long name
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
