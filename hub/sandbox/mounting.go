package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// bwrap can mount no overlay of the kind that is needed here. So it starts in a new mount namespace that has
// them already. A hub that is root makes that namespace on a thread which then ends. Any other needs a user
// namespace too, which a thread cannot have, so it runs this program first, which then becomes bwrap.

// mountArgument, as a program's first argument, makes it do that. The descriptor of a mounting and bwrap's command line follow.
const mountArgument = "mount-sandbox"

// mounting is what has to be done before bwrap starts.
type mounting struct {
	Overlays    []Overlay
	MountPoints mountPoints
	// NewNetwork makes a network namespace in which every user may listen on every port.
	NewNetwork bool

	// file is the user namespace of the sandbox's user if the hub is root, and otherwise takes the encoded mounting.
	file *os.File
	// descriptor is that file's number in the new process.
	descriptor       string
	newUserNamespace bool
}

// mountFirst comes before bwrap on the command line. The caller must then set the MountPoints.
func (s *startup) mountFirst(spec Spec, bwrap string) (err error) {
	m := &mounting{Overlays: spec.Overlays(), NewNetwork: spec.Image != nil && spec.Network == nil && !spec.HostNetwork}
	if Self().UID == 0 {
		m.file, err = newUserNamespace(spec.User, bwrap)
	} else {
		m.file, err = MemoryFile("mounts", nil)
	}
	if err != nil {
		return err
	}
	m.descriptor = s.command.passAndClose(m.file)
	if Self().UID != 0 {
		s.command.add(s.program, mountArgument, m.descriptor)
		m.newUserNamespace = spec.Network == nil
	}
	s.mounting = m
	return nil
}

// start starts the first process of a sandbox. m may be nil.
func (m *mounting) start(first *exec.Cmd) error {
	switch {
	case m == nil:
		return first.Start()
	case Self().UID == 0:
		return onOwnThread(func() error {
			if err := m.perform(m.file); err != nil {
				return err
			}
			return first.Start()
		})
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(m); err != nil {
		return err
	}
	if _, err := m.file.WriteAt(encoded.Bytes(), 0); err != nil {
		return err
	}
	if m.newUserNamespace {
		AsRootOf(Self(), first.SysProcAttr)
	}
	return first.Start()
}

// onOwnThread runs work on a thread that ends with it. That must not be the first, which Go never ends, and which /proc/self shows.
func onOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- work()
			return
		}
		defer runtime.UnlockOSThread()
		result <- onOwnThread(work)
	}()
	return <-result
}

// An initialiser stays on one thread, which alone enters the new namespaces.
func init() {
	if len(os.Args) < 4 || os.Args[1] != mountArgument {
		return
	}
	descriptor, _ := strconv.Atoi(os.Args[2]) // the hub has written it
	var m mounting
	err := gob.NewDecoder(os.NewFile(uintptr(descriptor), "mounts")).Decode(&m)
	if err == nil {
		err = m.perform(nil)
	}
	if err == nil {
		err = syscall.Exec(os.Args[3], os.Args[3:], nil)
	}
	fmt.Fprintln(os.Stderr, err)
	syscall.Exit(1) // under the race detector, os.Exit would first sleep for a second
}

// perform moves the calling thread to new namespaces. users is as for Overlay.mount.
func (m *mounting) perform(users *os.File) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keeping a sandbox's mounts from the host: %w", err)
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

// AsRootOf makes a new process root in a user namespace whose only user is the given one.
func AsRootOf(user User, attributes *syscall.SysProcAttr) {
	attributes.Cloneflags |= unix.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{HostID: user.UID, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{HostID: user.GID, Size: 1}}
	attributes.GidMappingsEnableSetgroups = Self().UID == 0
}

// newUserNamespace needs a process to make one. It starts any program, and kills it before its first instruction.
func newUserNamespace(root User, program string) (*os.File, error) {
	holder := &exec.Cmd{Path: program, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Ptrace: true}}
	AsRootOf(root, holder.SysProcAttr)
	runtime.LockOSThread() // a thread, not a process, is what traces
	defer runtime.UnlockOSThread()
	if err := holder.Start(); err != nil {
		return nil, fmt.Errorf("making a user namespace: %w", err)
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	_ = holder.Process.Kill()
	for status := unix.WaitStatus(0); !status.Signaled(); { // a traced process also reports its stop
		if _, err := unix.Wait4(holder.Process.Pid, &status, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return namespace, errors.Join(err, holder.Process.Release())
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
	defer unix.Close(socket)
	loopback, _ := unix.NewIfreq("lo") // it fails only for a long name
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
