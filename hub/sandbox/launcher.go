// Package sandbox starts confined supervisors, and decides what they can see.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/supervisor"
)

// Backend is a way to confine a supervisor.
type Backend string

// The backends. Auto takes the best one that works, but never None.
const (
	Auto     Backend = "auto"
	Bwrap    Backend = "bwrap"
	Landlock Backend = "landlock"
	None     Backend = "none"
)

// Options configures a Launcher. Paths are absolute and free of symbolic links.
type Options struct {
	Backend Backend
	// Hidden is the hub's data directory, which no sandbox may see.
	Hidden string
	// Scratch is a directory for the launcher's own use, and Support one that every sandbox can read.
	Scratch, Support string
	// Mounts are more host paths to show, read-only.
	Mounts []string
	// Secrets are files to hide even if they lie in a directory that is shown.
	Secrets []string
}

// Launcher starts sandboxes. It is safe for concurrent use.
type Launcher struct {
	options    Options
	backend    Backend
	program    *os.File
	toolchains toolchains
	bash       string
	bwrap      string
	gits       []string
	shimMade   sync.Mutex
	systemArgs []string
	secrets    []secret
	rules      []rule
	// passedOver says why Auto did not take bwrap.
	passedOver error
}

// NewLauncher finds the host's toolchains, and proves that the backend works by starting a sandbox.
func NewLauncher(options Options, probeAs User) (*Launcher, error) {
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
	l := &Launcher{options: options, program: program, bash: bash, toolchains: findToolchains(options.Hidden)}
	l.gits = findGits(l.toolchains.bins)
	if err := l.choose(probeAs); err != nil {
		program.Close()
		return nil, err
	}
	return l, nil
}

func (l *Launcher) choose(probeAs User) error {
	if l.options.Backend != Auto && l.options.Backend != "" {
		return l.try(l.options.Backend, probeAs)
	}
	l.passedOver = l.try(Bwrap, probeAs)
	if l.passedOver == nil {
		return nil
	}
	if err := l.try(Landlock, probeAs); err != nil {
		return fmt.Errorf("%w\nLandlock cannot stand in: %w\nTo run commands with no confinement at all, pass --sandbox none", l.passedOver, err)
	}
	return nil
}

func (l *Launcher) try(backend Backend, probeAs User) (err error) {
	l.backend = backend
	switch backend {
	case Bwrap:
		err = l.prepareBwrap()
	case Landlock:
		err = l.prepareLandlock()
	}
	if err != nil {
		return err
	}
	err = l.Probe(probeAs, nil)
	if err != nil && backend == Bwrap {
		return fmt.Errorf("bwrap cannot make a sandbox here: %w\n%s", err, bwrapRemedy)
	}
	return err
}

// PassedOver says why Auto did not take bwrap, or is nil.
func (l *Launcher) PassedOver() error { return l.passedOver }

// Probe proves that a command runs in a sandbox, and in the group if that is not nil.
func (l *Launcher) Probe(user User, group *cgroup.Group) error {
	spec := TreeAt(filepath.Join(l.options.Scratch, "probe"), user)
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
	if exit, err := child.Wait(); err != nil || exit.Code != 0 {
		return errors.Join(err, fmt.Errorf("%s does not run inside (exit code %d); show its files with --mount", l.bash, exit.Code))
	}
	return nil
}

// Backend is the backend in force.
func (l *Launcher) Backend() Backend { return l.backend }

// Bash is the path of bash, in a sandbox as on the host.
func (l *Launcher) Bash() string { return l.bash }

// Close releases the launcher. Running sandboxes are not affected.
func (l *Launcher) Close() { l.program.Close() }

// sealedProgram returns a copy of this program that nobody can change. Supervisors run from it, so
// no sandbox holds a handle on the installed file, and replacing that file disturbs no running hub.
func sealedProgram() (*os.File, error) {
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
