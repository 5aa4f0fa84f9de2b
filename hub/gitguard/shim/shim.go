// Package shim stands in for git in a sandbox on a host directory. It puts itself under a seccomp
// filter whose calls go to the hub, and then becomes the real git.
//
// It enforces nothing. Without it, the host's repository is simply read-only.
package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These paths are in the sandbox.
const (
	// Socket is where the hub listens.
	Socket = "/run/sandhub/git/socket"
	// Probe does not exist, but the hub tells a process under its filter that it is writable.
	Probe = "/run/sandhub/git/probe"
	// RealRoot has the real git, at the path that the shim has below /.
	RealRoot = "/run/sandhub/git/real"
)

// Greeting is the hub's one message. Unless Filter is empty, the shim answers with the filter's listener.
type Greeting struct{ Filter []unix.SockFilter }

// Any program that links this package becomes the shim if its file is named git. This package
// imports little, so that its turn comes early among the program's initialisers.
func init() {
	self, err := os.Executable()
	if err != nil || filepath.Base(self) != "git" {
		return
	}
	if err := connect(); err != nil {
		fmt.Fprintf(os.Stderr, "sandhub: git can only read the host's repository here, since the hub cannot check its writes: %v\n", err)
	}
	// An initialiser stays on the first thread, which is the one with the filter.
	err = syscall.Exec(RealRoot+self, os.Args, os.Environ())
	fmt.Fprintf(os.Stderr, "sandhub: cannot run git: %v\n", err)
	os.Exit(126)
}

func connect() error {
	if unix.Access(Probe, unix.W_OK) == nil { // an earlier git has started this one
		return nil
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	hub := os.NewFile(uintptr(fd), Socket)
	defer hub.Close()
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: Socket}); err != nil {
		return err
	}
	var greeting Greeting
	if err := json.NewDecoder(hub).Decode(&greeting); err != nil || len(greeting.Filter) == 0 {
		return err
	}
	listener, err := install(greeting.Filter, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // that flag came with Linux 5.19
		listener, err = install(greeting.Filter, 0)
	}
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	defer unix.Close(listener)
	return unix.Sendmsg(fd, []byte{0}, unix.UnixRights(listener), nil, unix.MSG_NOSIGNAL)
}

func install(filter []unix.SockFilter, flags uintptr) (listener int, _ error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
