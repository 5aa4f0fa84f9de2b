// Package sandbox starts confined supervisors, and decides what they can see.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/supervisor"
)

// Options configures a Launcher. Paths are absolute and free of symbolic links.
type Options struct {
	Kind Kind
	// FirstUID is where the user ids of workspaces start, under a hub that is root.
	FirstUID int
	// Hidden is the hub's data directory, which no sandbox may see.
	Hidden string
	// Scratch is a directory for the launcher's own use, and Support one that every sandbox can read.
	Scratch, Support string
	// Mounts are more host paths to show, read-only.
	Mounts []string
	// Secrets are files to hide even if they lie in a directory that is shown.
	Secrets []string
	// Etc is a lasting directory for the sandboxes' copy of /etc.
	Etc string
	// MaxLandlockABI, unless zero, makes Landlock work as on an older kernel.
	MaxLandlockABI int
	// TestGroup is a cgroup for the first sandbox, or nil.
	TestGroup *cgroup.Group
}

// host is what all backends know of this machine.
type host struct {
	options Options
	// program is a sealed copy of this program.
	program    *os.File
	toolchains toolchains
	bash       string
	gits       []string
}

// Launcher starts sandboxes. It is safe for concurrent use.
type Launcher struct {
	host
	backend Backend
	// bwrapProblem says why Auto did not choose bwrap.
	bwrapProblem error
	// groupProblem says why the first sandbox did not start in the TestGroup.
	groupProblem error

	// probingLayers is held to find out whether overlays work, and guards the answer.
	probingLayers sync.Mutex
	layersWork    bool
}

// NewLauncher finds the host's toolchains, and starts a sandbox to prove that the backend works. Unless
// Options.TestGroup is nil, it also finds out whether a sandbox starts in a cgroup.
func NewLauncher(options Options) (*Launcher, error) {
	bash, err := exec.LookPath("bash")
	if err == nil {
		bash, err = filepath.EvalSymlinks(bash)
	}
	if err != nil {
		return nil, fmt.Errorf("commands run in bash, which is not installed: %w", err)
	}
	program, err := sealedProgram()
	if err != nil {
		return nil, fmt.Errorf("copying the program for its sandboxes: %w", err)
	}
	l := &Launcher{host: host{options: options, program: program, bash: bash, toolchains: findToolchains(options.Hidden)}}
	l.gits = findGits(l.toolchains.bins)
	if err := l.choose(); err != nil {
		return nil, err
	}
	MakeSparePipes()
	return l, nil
}

func (l *Launcher) choose() error {
	if l.options.Kind != Auto && l.options.Kind != "" {
		return l.try(l.options.Kind)
	}
	l.bwrapProblem = l.try(Bwrap)
	if l.bwrapProblem == nil {
		return nil
	}
	if err := l.try(Landlock); err != nil {
		return fmt.Errorf("%w\nLandlock cannot be used instead: %w\nTo run commands with no confinement at all, pass --sandbox none", l.bwrapProblem, err)
	}
	return nil
}

func (l *Launcher) try(kind Kind) (err error) {
	newBackend := backends[kind]
	if newBackend == nil {
		return fmt.Errorf("there is no sandbox %q; use auto, bwrap, landlock or none", kind)
	}
	l.backend, err = newBackend(l.host)
	if err != nil {
		return err
	}
	if group := l.options.TestGroup; group != nil {
		l.groupProblem = l.probe(group)
		if l.groupProblem == nil {
			return nil
		}
	}
	if err := l.probe(nil); err != nil {
		return l.backend.explainFailure(err)
	}
	return nil
}

// UpdateEtc makes sandboxes see all that has changed in the host's /etc. A start sees most changes by itself.
func (l *Launcher) UpdateEtc() error {
	if b, copies := l.backend.(*bwrap); copies {
		return b.etc.update(true)
	}
	return nil
}

// BwrapProblem says why Auto did not choose bwrap, or is nil.
func (l *Launcher) BwrapProblem() error { return l.bwrapProblem }

// GroupProblem says why no sandbox starts in a cgroup, or is nil.
func (l *Launcher) GroupProblem() error { return l.groupProblem }

// UserOf returns the user of the workspace with a serial number.
func (l *Launcher) UserOf(serial int) User {
	if Self().UID != 0 || !Confines(l.backend) {
		return Self()
	}
	return User{UID: l.options.FirstUID + serial, GID: l.options.FirstUID + serial}
}

// CountsOwnProcesses reports whether RLIMIT_NPROC counts only the processes of one workspace, if they run as a user.
func (l *Launcher) CountsOwnProcesses(user User) bool {
	if Self().UID == 0 {
		return user.UID >= l.options.FirstUID
	}
	return l.Promises(HidesProcesses) // that takes a user namespace, which has its own count since Linux 5.14
}

// Promises reports whether the backend in force makes a promise.
func (l *Launcher) Promises(promise Promise) bool {
	return slices.Contains(l.backend.Promises(), promise)
}

// probe proves that a command runs in a sandbox, and in the group if that is not nil.
func (l *Launcher) probe(group *cgroup.Group) error {
	spec := TreeAt(filepath.Join(l.options.Scratch, "probe"), l.UserOf(0))
	spec.Group = group
	if err := spec.Prepare(); err != nil {
		return err
	}
	box, err := l.Start(spec)
	if err != nil {
		return err
	}
	defer box.Stop()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	child, err := box.Spawn(supervisor.Command{Argv: []string{l.bash, "-c", ":"}}, null, null, null)
	if err != nil {
		return err
	}
	if ending, err := child.Wait(); err != nil || ending.ExitCode != 0 {
		return errors.Join(err, fmt.Errorf("%s does not run inside (exit code %d); show its files with --mount", l.bash, ending.ExitCode))
	}
	return nil
}

// Backend is the backend in force.
func (l *Launcher) Backend() Backend { return l.backend }

// sealedProgram returns a copy of this program that nobody can change. Supervisors run from it, so
// no sandbox holds a handle on the installed file, and replacing that file disturbs no running hub.
// The copy lasts as long as this process.
var sealedProgram = sync.OnceValues(copyProgram)

func copyProgram() (*os.File, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer self.Close()
	program, err := MemoryFile("sandhub", nil)
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(program, self); err == nil {
		_, err = unix.FcntlInt(program.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SEAL|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_WRITE)
	}
	if err != nil {
		program.Close()
		return nil, err
	}
	return program, nil
}

// MemoryFile returns a file with no path that holds content, to be read from its start.
func MemoryFile(name string, content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(fd), name)
	if _, err := file.WriteAt(content, 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
