package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/files"
)

// User is who commands run as. A hub that is not root can only be itself.
type User struct{ UID, GID int }

// Self is the user of this process.
func Self() User { return User{os.Geteuid(), os.Getegid()} }

// Do runs file operations with the rights of a user. Only a hub that is root can be another.
func (user User) Do(operations func() error) error {
	self := Self()
	if self.UID != 0 || user == self {
		return operations()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer unix.Setfsgid(self.GID) //nolint:errcheck // a thread can always go back to its own ids
	defer unix.Setfsuid(self.UID) //nolint:errcheck // the same
	if err := errors.Join(unix.Setfsgid(user.GID), unix.Setfsuid(user.UID)); err != nil {
		return err
	}
	return operations()
}

// OwnerOf returns the owner of a file.
func OwnerOf(info fs.FileInfo) User {
	stat := info.Sys().(*syscall.Stat_t)
	return User{int(stat.Uid), int(stat.Gid)}
}

// Spec describes one sandbox by its directories on the host.
type Spec struct {
	// Files is the working directory, and State holds the supervisor's own records.
	Files, Home, State string
	// Temp and VarTemp are /tmp and /var/tmp. They are outside the others, so that no command can put a link in their place.
	Temp, VarTemp string
	// Image, unless nil, replaces the host's system. System is then the root directory.
	Image  *Image
	System string
	// Lower maps each of the directories above that is an overlay to its layers, from the top down.
	Lower map[string][]string
	// TemporaryOverlays says that they are removed after this one run.
	TemporaryOverlays bool
	// Mounts are paths of the host to show, read-only.
	Mounts []Mount
	// Borrowed says that Files is a user's own directory. The hub must not create it, or change its owner.
	Borrowed bool
	// ShowAt is where commands see Files, if the backend can choose. The default is /workspace.
	ShowAt string
	User   User
	// UserName, unless empty, is the user's name and that of its home.
	UserName string
	// Network is the namespace to join, from an earlier sandbox. Nil makes a new one.
	Network     *os.File
	HostNetwork bool
	// Env is added to the environment of every command.
	Env []string
	// Group, if not nil, is the cgroup of the commands. Memory is their limit in bytes, or 0.
	Group  *cgroup.Group
	Memory int64
	Git    GitSpec
	// Mediator may be nil.
	Mediator *Mediator
	// BeforeUse, unless nil, runs once the sandbox has its mounts, and before anything in it can change a file.
	BeforeUse func(*Sandbox) error
}

// Mount is the real path of something on the host, and where commands see it if the backend can choose.
type Mount struct {
	Source string `json:"source"`
	Place  string `json:"place"`
}

// Overlays lists the directories that have lower layers.
func (s Spec) Overlays() (overlays []Overlay) {
	for _, dir := range slices.Sorted(maps.Keys(s.Lower)) {
		overlays = append(overlays, Overlay{Dir: dir, Lower: s.Lower[dir], IsSystem: dir == s.System, IsTemporary: s.TemporaryOverlays})
	}
	return overlays
}

// TreeAt returns the spec of a tree whose directories are all in root.
func TreeAt(root string, user User) Spec {
	return Spec{
		Files: filepath.Join(root, "files"), Home: filepath.Join(root, "home"), State: filepath.Join(root, "state"),
		Temp: filepath.Join(root, "tmp"), VarTemp: filepath.Join(root, "var-tmp"), System: filepath.Join(root, "system"), User: user,
	}
}

// Prepare makes the directories, and gives them to the user if they are somebody else's, as after a
// restore from a backup. No sandbox may be running in them.
func (s Spec) Prepare() error {
	dirs := []string{s.Home, s.State, s.Temp, s.VarTemp}
	if !s.Borrowed {
		dirs = append(dirs, s.Files)
	}
	if s.Image != nil {
		dirs = append(dirs, s.System)
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		info, err := os.Lstat(dir)
		if err == nil && info.Mode().Perm()&0o700 != 0o700 { // a command has locked itself out
			err = os.Chmod(dir, 0o755)
		}
		if err == nil && Self().UID == 0 && OwnerOf(info) != s.User {
			err = ChownAll(dir, s.User)
		}
		if err != nil {
			return err
		}
	}
	for _, overlay := range s.Overlays() {
		if err := overlay.prepare(); err != nil {
			return err
		}
	}
	return errors.Join(os.Chmod(s.Temp, fs.ModeSticky|0o777), os.Chmod(s.VarTemp, fs.ModeSticky|0o777))
}

// ChownAll changes the owner of the top directory last, so that the next start repeats an interrupted run.
func ChownAll(dir string, user User) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = ChownAll(filepath.Join(dir, entry.Name()), user)
		} else {
			err = root.Lchown(entry.Name(), user.UID, user.GID)
		}
		if err != nil {
			return err
		}
	}
	return root.Lchown(".", user.UID, user.GID)
}

// View is where commands see a sandbox's directories.
type View struct{ Files, Home, State, Support, Temp string }

// Contains reports whether path is dir or lies beneath it. Both must be clean.
func Contains(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// removeQuietly is for a path in the scratch directory, which the next start of the hub empties anyway.
func removeQuietly(path string) { _ = files.RemoveAll(path) }
