package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// Image describes a system that replaces the host's. Its files are the lower layers of Spec.System.
type Image struct {
	// Env holds the image's own variables, as NAME=VALUE.
	Env []string
}

func (i *Image) variable(name string) (value string) {
	for _, entry := range i.Env {
		if found, ok := strings.CutPrefix(entry, name+"="); ok {
			value = found
		}
	}
	return value
}

// Home is the home directory of the image's commands.
func (i *Image) Home() string {
	if home := i.variable("HOME"); filepath.IsAbs(home) {
		return filepath.Clean(home)
	}
	return "/root"
}

// Path lists the directories in which the image's commands look for programs.
func (i *Image) Path() []string {
	if path := i.variable("PATH"); path != "" {
		return filepath.SplitList(path)
	}
	return systemPath
}

// HasOwnHome reports whether Spec.Home is mounted. A home can also lie in the working directory, in /tmp or at /.
func (v View) HasOwnHome() bool { return !Contains(v.Files, v.Home) && CheckPlace("", v.Home) == nil }

// CheckPlace refuses a path in a sandbox on which nothing can be mounted. what names the argument in the error.
func CheckPlace(what, place string) error {
	if !filepath.IsAbs(place) || strings.ContainsRune(place, 0) || len(place) > 1024 {
		return wire.Invalid.Errorf("%s %.200q must be an absolute path of at most 1024 bytes", what, place)
	}
	for _, own := range []string{"/proc", "/dev", "/sys", "/run/sandhub", "/tmp", varTemp} {
		isTemp := own == "/tmp" || own == varTemp
		if Contains(place, own) || Contains(own, place) && !isTemp {
			return wire.Invalid.Errorf("%s %s overlaps %s, which every sandbox needs; choose another path", what, place, own)
		}
	}
	return nil
}

// CheckPlaces refuses a spec whose ShowAt and Mounts would hide each other, or the sandbox's own directories.
// chosen says that the client has chosen ShowAt.
func (l *Launcher) CheckPlaces(spec Spec, chosen bool) error {
	if chosen && !l.Promises(PrivateTemp) {
		return wire.Invalid.Errorf("the sandbox %s cannot show files at another path; leave workdir out, or run the hub with bwrap", l.backend.Kind())
	}
	if err := l.checkUserName(spec.UserName); err != nil {
		return err
	}
	view := l.backend.View(spec)
	if chosen {
		if err := l.checkWorkdir(spec, view); err != nil {
			return err
		}
	}
	for _, mount := range spec.Mounts {
		if err := CheckPlace("the mount", mount.Place); err != nil {
			return err
		}
		if Contains("/etc", mount.Source) || Contains("/etc", mount.Place) {
			return wire.Invalid.Errorf("the mount %s is in /etc, which only the hub's --mount can show", mount.Place)
		}
		overlaps := Contains(mount.Place, view.Home) || Contains(mount.Place, view.Files) || Contains(view.Files, mount.Place)
		if overlaps && l.Promises(PrivateTemp) { // without mounts of its own, a sandbox sees each path where it is
			return wire.Invalid.Errorf("the mount %s overlaps the working directory %s or the home %s; choose another path, or another workdir", mount.Place, view.Files, view.Home)
		}
	}
	return nil
}

func (l *Launcher) checkWorkdir(spec Spec, view View) error {
	if err := CheckPlace("workdir", view.Files); err != nil {
		return err
	}
	readOnly := l.options.Mounts
	if spec.Image == nil && Contains(view.Files, view.Home) && (spec.UserName == "" || view.Files != view.Home) {
		return wire.Invalid.Errorf("workdir %s would hide the home %s; choose another path", view.Files, view.Home)
	}
	if spec.Image == nil {
		readOnly = slices.Concat(readOnly, systemDirs, l.toolchains.prefixes, []string{"/etc"})
	}
	for _, dir := range readOnly {
		if Contains(dir, view.Files) || Contains(view.Files, dir) {
			return wire.Invalid.Errorf("workdir %s overlaps %s, which the sandbox has from the host; choose another path", view.Files, dir)
		}
	}
	return nil
}

// ImageProblem says why no sandbox can run on an image here, or is nil.
func (l *Launcher) ImageProblem() error {
	if l.backend.Kind() != Bwrap {
		return fmt.Errorf("images need the sandbox bwrap, and this hub uses %s", l.backend.Kind())
	}
	l.probingLayers.Lock()
	defer l.probingLayers.Unlock()
	if l.layersWork { // a failure is not remembered, since its cause may be a full disk
		return nil
	}
	if err := l.probeLayers(); err != nil {
		return fmt.Errorf("images need Linux 5.11 or later (5.19 for a hub that is root), user namespaces, "+
			"and a data directory on a local file system such as ext4, XFS or btrfs: %w", err)
	}
	l.layersWork = true
	return nil
}

// OverlaysFiles reports whether a working directory can be an overlay. Only root may mount one in which directories can be renamed.
func (l *Launcher) OverlaysFiles() bool { return Self().UID == 0 && l.ImageProblem() == nil }

// probeLayers starts a sandbox on an empty image.
func (l *Launcher) probeLayers() error {
	dir, err := os.MkdirTemp(l.options.Scratch, "probe-")
	if err != nil {
		return err
	}
	defer removeQuietly(dir)
	empty := filepath.Join(dir, "empty")
	spec := TreeAt(dir, l.UserOf(0))
	spec.Image = &Image{}
	spec.TemporaryOverlays = true
	spec.Lower = map[string][]string{spec.System: {empty}}
	if Self().UID == 0 {
		spec.Lower[spec.Files] = []string{empty}
	}
	if err := errors.Join(os.Mkdir(empty, 0o755), spec.Prepare()); err != nil {
		return err
	}
	box, err := l.Start(spec)
	if err == nil {
		box.Stop()
	}
	return err
}

// showImage adds the mounts that only a sandbox on an image has. They follow those of its own directories.
func (b *bwrap) showImage(spec Spec, start *startup) error {
	command := &start.command
	for _, dir := range slices.Concat([]string{cpuInformation}, b.options.Mounts) {
		if _, err := os.Stat(dir); err == nil {
			command.mount("--ro-bind", dir, dir)
		}
	}
	if spec.HostNetwork {
		command.mount("--ro-bind", filepath.Join(b.etc.dir, "resolv.conf"), "/etc/resolv.conf")
	}
	loader, err := b.loader()
	if err != nil || loader == nil {
		return err
	}
	// The loader runs before the supervisor has confined itself, so it must load nothing of the image's.
	command.mount("--ro-bind", filepath.Join(loader.dir, emptyName), "/etc/ld.so.preload")
	command.mount("--ro-bind", loader.dir, loaderRoot)
	start.config.Program = loader.command
	return nil
}

// becomeRoot adds the arguments that make commands root in a user namespace, in which no other user exists.
func becomeRoot(start *startup) {
	start.config.OnImage = true
	start.config.UID = 0
	start.config.GID = 0
	command := &start.command
	command.add("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER")
	if Self().UID != 0 {
		command.add("--unshare-user", "--uid", "0", "--gid", "0")
		return
	}
	start.config.Drop = true
	command.add("--userns2", start.mounting.descriptor, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
}

// pretences let package managers run where there is only one user: these calls succeed, and do nothing.
func pretences() []filterRule {
	return denyAll(0, append(slices.Clone(legacyChowns),
		unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETREUID, unix.SYS_SETREGID,
		unix.SYS_SETRESUID, unix.SYS_SETRESGID, unix.SYS_SETGROUPS)...)
}
