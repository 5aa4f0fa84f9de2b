package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	varTemp        = "/var/tmp"
	cpuInformation = "/sys/devices/system/cpu"
)

// systemDirs are shown read-only where they exist.
var systemDirs = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/run/current-system",
	cpuInformation, "/var/cache/fontconfig",
}

// secret is a path in /etc that not everybody may read.
type secret struct {
	path  string
	dir   bool
	owner User
}

// bwrap confines a sandbox with namespaces, which the program bubblewrap sets up, and with seccomp.
type bwrap struct {
	host
	path string
	// system holds the arguments that all sandboxes share.
	system commandLine
	// secrets are those in the parts of the host's /etc that mounts show.
	secrets []secret
	etc     *etcCopy
	// boundsTmpfs says that bwrap has the option --size.
	boundsTmpfs bool
	// copyingProgram is held to make the file of git's stand-in, or madeLoader.
	copyingProgram sync.Mutex
	madeLoader     *loader
}

func (*bwrap) Kind() Kind { return Bwrap }

func (*bwrap) Promises() []Promise {
	return []Promise{HidesFiles, ReadOnlySystem, GuardsSignals, FiltersCalls, CutsNetwork, OwnNetwork, HidesProcesses, HidesMetadata, PrivateTemp, GuardsGit}
}

func (b *bwrap) Gaps(spec Spec) []string {
	if b.boundsTmpfs {
		return rootGaps(spec)
	}
	return append(rootGaps(spec), "Before version 0.7, bwrap cannot bound /dev/shm, so only memory_mb does.")
}

func (*bwrap) View(spec Spec) View {
	view := View{Files: cmp.Or(spec.ShowAt, "/workspace"), Home: "/home/sandbox", State: "/run/sandhub/state", Support: "/run/sandhub/support", Temp: "/tmp"}
	if spec.UserName != "" {
		view.Home = "/home/" + spec.UserName
	} else if spec.Image != nil {
		view.Home = spec.Image.Home()
	}
	return view
}

func (*bwrap) explainFailure(err error) error {
	return fmt.Errorf("bwrap cannot make a sandbox here: %w\n%s", err, namespaceRemedy(readSetting))
}

func newBwrap(h host) (Backend, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not installed; install the package bubblewrap (apt install bubblewrap, dnf install bubblewrap)")
	}
	version, err := exec.Command(path, "--version").Output() //nolint:noctx // it answers at once
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w; install the package bubblewrap again", path, err)
	}
	var major, minor int
	_, _ = fmt.Sscanf(string(version), "bubblewrap %d.%d", &major, &minor)
	if major == 0 && minor < 5 {
		return nil, fmt.Errorf("%s is too old; install bubblewrap 0.5 or later", bytes.TrimSpace(version))
	}
	b := &bwrap{host: h, path: path, boundsTmpfs: major > 0 || minor >= 7}
	b.etc = &etcCopy{source: "/etc", dir: h.options.Etc, secrets: append([]string{h.options.Hidden}, h.options.Secrets...)}
	return b, b.prepare()
}

// prepare works out the arguments that all sandboxes share, and makes the empty files that cover secrets.
func (b *bwrap) prepare() error {
	var shared commandLine
	var shown []string
	shared.add("--bind", b.etc.dir, "/etc") // it becomes read-only once it has its mount points
	for _, dir := range systemDirs {
		if target, err := os.Readlink(dir); err == nil {
			shared.mount("--symlink", target, dir)
		} else if _, err := os.Stat(dir); err == nil {
			shared.mount("--ro-bind", dir, dir)
			shown = append(shown, dir)
		}
	}
	for _, dir := range slices.Concat(b.toolchains.prefixes, b.options.Mounts) {
		shared.mount("--ro-bind", dir, dir)
	}
	if slices.ContainsFunc(shown, func(dir string) bool { return Contains(dir, b.options.Hidden) }) {
		shared.add("--perms", "0", "--tmpfs", b.options.Hidden, "--remount-ro", b.options.Hidden)
	}
	for _, dir := range b.options.Mounts {
		if Contains("/etc", dir) {
			b.secrets = append(b.secrets, findSecrets(dir)...)
		}
	}
	sealed := filepath.Join(b.options.Scratch, "sealed")
	for _, path := range b.options.Secrets {
		visible := slices.ContainsFunc(slices.Concat(shown, b.toolchains.prefixes), func(dir string) bool { return Contains(dir, path) })
		if visible && !Contains(b.options.Hidden, path) && !slices.ContainsFunc(b.secrets, func(s secret) bool { return Contains(s.path, path) }) {
			shared.add("--ro-bind", filepath.Join(sealed, "file"), path)
		}
	}
	b.system = shared
	if err := b.etc.addMountPoints("passwd", "group", "hosts"); err != nil {
		return fmt.Errorf("making the sandboxes' /etc: %w", err)
	}
	if err := os.MkdirAll(sealed, 0o700); err != nil {
		return err
	}
	return errors.Join(
		ignoreExisting(os.Mkdir(filepath.Join(sealed, "dir"), 0)),
		ignoreExisting(unix.Mknod(filepath.Join(sealed, "file"), unix.S_IFREG, 0)))
}

func ignoreExisting(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func findSecrets(root string) (secrets []secret) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
			secrets = append(secrets, secret{path, info.IsDir(), OwnerOf(info)})
			if info.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return secrets
}

func (c *commandLine) mount(how, source, place string) {
	if c.mounts == nil {
		c.mounts = map[string]string{}
	}
	c.mounts[place] = source
	c.makeParents(place)
	c.add(how, source, place)
}

// makeParents makes the directories above a place, which bwrap itself would close to other users.
func (c *commandLine) makeParents(place string) {
	var parents []string
	for dir := filepath.Dir(place); dir != "/"; dir = filepath.Dir(dir) {
		parents = append([]string{"--dir", dir}, parents...)
	}
	c.add(parents...)
}

func (b *bwrap) confine(spec Spec, start *startup) error {
	start.config.Filter = assemble(denials(spec), allowAll)
	start.config.OwnSharedMemory = true
	start.mediate(spec)
	_ = b.etc.update(false) // on a full disk, commands must still run; the hub's upkeep reports it
	if err := b.addNamespaces(spec, start); err != nil {
		return err
	}
	if err := b.addMounts(spec, start); err != nil {
		return err
	}
	start.command.add("--")
	view := b.View(spec)
	points := mountPoints{Mounts: start.command.mounts, Writable: map[string]string{view.Temp: spec.Temp, varTemp: spec.VarTemp}}
	if mountsHome(spec, view) {
		points.Writable[view.Home] = spec.Home
	}
	if spec.Image != nil {
		points.Writable["/"] = spec.System
	}
	if Self().UID == 0 {
		points.Owner = &spec.User
	}
	if start.mounting != nil { // only the overlays show all that is in the way
		start.mounting.MountPoints = points
		return nil
	}
	return points.prepare()
}

func mountsHome(spec Spec, view View) bool {
	return spec.Image == nil && spec.UserName == "" || view.HasOwnHome()
}

// addNamespaces begins the command line.
func (b *bwrap) addNamespaces(spec Spec, start *startup) error {
	command := &start.command
	if spec.Network != nil {
		if err := enterNetwork(command, spec.Network); err != nil {
			return err
		}
	}
	if len(spec.Lower) > 0 {
		if err := start.mountFirst(spec, b.path); err != nil {
			return err
		}
	}
	command.add(b.path, "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--as-pid-1", "--new-session", "--hostname", hostname, "--cap-drop", "ALL")
	if spec.Network == nil && !spec.HostNetwork && spec.Image == nil { // the mounting makes that of an image
		command.add("--unshare-net")
	}
	switch {
	case spec.Image != nil:
		becomeRoot(start)
	case Self().UID != 0:
		command.add("--unshare-user", "--uid", strconv.Itoa(spec.User.UID), "--gid", strconv.Itoa(spec.User.GID))
	case spec.User.UID != 0: // root in a user namespace is still root to the kernel, so the supervisor changes user itself
		command.add("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
	}
	return nil
}

func (b *bwrap) addMounts(spec Spec, start *startup) error {
	command := &start.command
	view := b.View(spec)
	command.mounts = map[string]string{"/proc": "/proc", "/dev": "/dev"}
	if spec.Image != nil {
		command.add("--bind", spec.System, "/")
	}
	command.add("--proc", "/proc", "--dev", "/dev")
	command.add("--perms", "1777")
	if b.boundsTmpfs { // this is memory, so it must leave most of the limit to the commands
		command.add("--size", strconv.FormatInt(cmp.Or(spec.Memory, 8<<30)/4, 10))
	}
	command.add("--tmpfs", "/dev/shm")
	command.mount("--bind", spec.Temp, view.Temp)
	command.mount("--bind", spec.VarTemp, varTemp)
	if mountsHome(spec, view) {
		command.mount("--bind", spec.Home, view.Home)
	}
	showSystem := b.showHostSystem
	if spec.Image != nil {
		showSystem = b.showImage
	}
	if err := showSystem(spec, start); err != nil {
		return err
	}
	if spec.User.UID == 0 {
		command.add("--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger")
	}
	b.maskSecrets(command, spec.User)
	for _, mount := range spec.Mounts {
		command.mount("--ro-bind", mount.Source, mount.Place)
	}
	command.mount("--ro-bind", b.options.Support, view.Support)
	command.mount("--bind", spec.State, view.State)
	command.mount("--bind", spec.Files, view.Files)
	b.showGit(command, spec)
	command.add("--remount-ro", "/dev")
	if spec.Image != nil {
		return nil
	}
	if view.Files != "/etc" {
		command.add("--remount-ro", "/etc")
	}
	command.add("--remount-ro", "/")
	return nil
}

func (b *bwrap) showHostSystem(spec Spec, start *startup) error {
	command := &start.command
	command.add(b.system.argv...)
	maps.Copy(command.mounts, b.system.mounts)
	for path, content := range identityFiles(spec, b.View(spec)) {
		file, err := MemoryFile(path, []byte(content))
		if err != nil {
			return err
		}
		command.add("--perms", "0644", "--ro-bind-data", command.passAndClose(file), path)
	}
	return nil
}

// maskSecrets covers what the user could read in /etc as an owner, or through a group.
func (b *bwrap) maskSecrets(command *commandLine, user User) {
	var groups []int
	if user.UID == Self().UID {
		groups, _ = os.Getgroups()
	}
	for _, secret := range b.secrets {
		if secret.owner.UID != user.UID && secret.owner.GID != user.GID && !slices.Contains(groups, secret.owner.GID) {
			continue
		}
		if _, err := os.Lstat(secret.path); err != nil || Contains(b.options.Hidden, secret.path) {
			continue
		}
		cover := "file"
		if secret.dir {
			cover = "dir"
		}
		command.add("--ro-bind", filepath.Join(b.options.Scratch, "sealed", cover), secret.path)
	}
}

// enterNetwork starts the command line with nsenter, since bwrap cannot join a network namespace.
func enterNetwork(command *commandLine, network *os.File) error {
	if err := enterOwner(command, network); err != nil {
		return err
	}
	command.add("--net=/proc/self/fd/" + command.pass(network))
	return nil
}

// enterOwner starts the command line with nsenter. Unless the hub is root, that enters the user
// namespace which owns another, as a Go program cannot.
func enterOwner(command *commandLine, namespace *os.File) error {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return fmt.Errorf("entering a sandbox's namespaces needs nsenter; install util-linux: %w", err)
	}
	command.add(nsenter)
	if Self().UID != 0 {
		owner, err := unix.IoctlRetInt(int(namespace.Fd()), unix.NS_GET_USERNS)
		if err != nil {
			return fmt.Errorf("finding the owner of a sandbox's namespace: %w", err)
		}
		command.add("--preserve-credentials", "--user=/proc/self/fd/"+command.passAndClose(os.NewFile(uintptr(owner), "user")))
	}
	return nil
}
