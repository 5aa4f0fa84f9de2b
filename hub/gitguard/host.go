package gitguard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/git"
	"sandhub/hub/sandbox"
)

const hostGitTimeout = 20 * time.Second

// Host is a directory of the host, and the user who runs git there.
type Host struct {
	// Dir is free of symbolic links.
	Dir  string
	User sandbox.User
}

// Linked returns the repository of a directory that is a linked worktree or a submodule. A sandbox
// may have written the .git file, so it counts only if the repository's own record points back.
func (h Host) Linked() (git.Repository, bool) {
	pointer := filepath.Join(h.Dir, ".git")
	target := realPath(git.ReadPointer(pointer, "gitdir: "))
	if target == "" {
		return git.Repository{}, false
	}
	repository := git.Repository{Dir: target, Common: target}
	recorded := workTreeOf(target)
	if filepath.Base(filepath.Dir(target)) == "worktrees" {
		repository.Common = filepath.Dir(filepath.Dir(target))
		recorded = linkedWorkTreeOf(target)
	}
	info, err := os.Stat(repository.Common)
	overlaps := sandbox.Contains(h.Dir, repository.Common) || sandbox.Contains(repository.Common, h.Dir)
	return repository, err == nil && recorded == h.Dir && !overlaps && isGitDir(repository.Common) && sandbox.OwnerOf(info).UID == h.User.UID
}

// Enclosing returns the top of the work tree that the directory is a part of, or "".
func (h Host) Enclosing() string {
	for dir := h.Dir; dir != "/"; {
		dir = filepath.Dir(dir)
		if _, ok := git.RepositoryAt(dir); ok {
			return dir
		}
	}
	return ""
}

// Identity returns the name and address with which the user commits, or else those of the account.
func (h Host) Identity(ctx context.Context) sandbox.Identity {
	out, _ := h.runGit(ctx, "-C", h.Dir, "config", "--global", "--includes", "--list", "--null", "--show-origin") // it fails if there is no such file
	config, _ := parseListing(out)
	identity := sandbox.Identity{Name: config.Get("user.name"), Email: config.Get("user.email")}
	if account, err := user.LookupId(strconv.Itoa(h.User.UID)); err == nil {
		identity.Name = cmp.Or(identity.Name, account.Name, account.Username)
		identity.Email = cmp.Or(identity.Email, account.Username+"@localhost")
	}
	return identity
}

func (h Host) home() string {
	if h.User.UID == sandbox.Self().UID {
		return os.Getenv("HOME")
	}
	if account, err := user.LookupId(strconv.Itoa(h.User.UID)); err == nil {
		return account.HomeDir
	}
	return ""
}

// runGit runs the host's git as the user. It is only for git config, which runs no other program.
func (h Host) runGit(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hostGitTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = "/"
	command.Env = []string{"HOME=" + h.home()}
	if h.User.UID != sandbox.Self().UID {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(h.User.UID), Gid: uint32(h.User.GID)}}
	} else {
		for _, name := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"} {
			if value, ok := os.LookupEnv(name); ok {
				command.Env = append(command.Env, name+"="+value)
			}
		}
	}
	stdout, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, err
	}
	const limit = 4 * git.MaxConfig
	out, _ := io.ReadAll(io.LimitReader(stdout, limit)) // Wait reports a failure
	if len(out) == limit {
		cancel()
	}
	err = command.Wait()
	return out, cmp.Or(ctx.Err(), err)
}

// hostConfig is all the configuration that the host's git reads for a repository, on any branch.
type hostConfig struct {
	git.Config
	// files are those that it was read from, and those that it would be read from if they existed.
	files []string
	// versions tells when it must be read again.
	versions map[string]git.Version
}

func (c hostConfig) current() bool {
	for path, version := range c.versions {
		if git.VersionOf(path) != version {
			return false
		}
	}
	return c.versions != nil
}

func (h Host) readConfig(ctx context.Context, repository git.Repository) (hostConfig, error) {
	config := hostConfig{versions: map[string]git.Version{}}
	home := h.home()
	for _, path := range []string{
		filepath.Join(repository.Common, "config"), filepath.Join(repository.Dir, "config.worktree"), filepath.Join(repository.Dir, "HEAD"),
		filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config/git/config"),
	} {
		config.versions[path] = git.VersionOf(path)
	}
	out, err := h.runGit(ctx, "--git-dir="+repository.Dir, "config", "--includes", "--list", "--null", "--show-origin")
	// Where git is missing or refuses the configuration, the user's git runs nothing either.
	if _, refused := errors.AsType[*exec.ExitError](err); err != nil && !refused && !errors.Is(err, exec.ErrNotFound) {
		return hostConfig{}, fmt.Errorf("reading the configuration of %s: %w", repository.Dir, err)
	}
	var origins []string
	config.Config, origins = parseListing(out)
	for _, origin := range origins {
		config.addFile(origin)
	}
	// The loop also visits the settings that it appends.
	listed := len(config.Config)
	for i := 0; i < len(config.Config) && len(config.files) <= maxGuarded; i++ {
		setting := config.Config[i]
		if !strings.HasPrefix(setting.Key, "include") || !strings.HasSuffix(setting.Key, ".path") {
			continue
		}
		file := git.ExpandPath(setting.Value, filepath.Dir(origins[i]), home)
		// An include that is off now may come on when the sandbox switches branch. No sandbox can change the gitdir.
		staysOff := i < listed && strings.HasPrefix(setting.Key, "includeif.gitdir")
		if config.addFile(file) && !staysOff {
			for _, dormant := range h.readAsUser(file) {
				config.Config = append(config.Config, dormant)
				origins = append(origins, file)
			}
		}
	}
	if len(config.files) > maxGuarded {
		return hostConfig{}, errTooMany
	}
	return config, nil
}

// addFile reports whether the file is new.
func (c *hostConfig) addFile(file string) bool {
	if slices.Contains(c.files, file) {
		return false
	}
	c.files = append(c.files, file)
	if _, known := c.versions[file]; !known {
		c.versions[file] = git.VersionOf(file)
	}
	return true
}

func (h Host) readAsUser(file string) (config git.Config) {
	_ = h.User.Do(func() (err error) { // git runs nothing from a file that it cannot read
		config, err = git.ReadConfig(file)
		return err
	})
	return config
}

// remoteAddresses returns each address to which the configuration could send a push or a fetch.
func (c hostConfig) remoteAddresses() (addresses []string) {
	var written []string
	for _, setting := range c.Config {
		section, _, _ := strings.Cut(setting.Key, ".")
		switch section + filepath.Ext(setting.Key) {
		case "remote.url", "remote.pushurl":
			written = append(written, setting.Value)
		case "remote.pushdefault", "branch.remote", "branch.pushremote": // git takes an unknown name for a path
			if c.Get("remote."+setting.Value+".url") == "" {
				written = append(written, setting.Value)
			}
		}
	}
	for _, setting := range c.Config {
		name := filepath.Ext(setting.Key)
		base, isURL := strings.CutPrefix(strings.TrimSuffix(setting.Key, name), "url.")
		if !isURL || name != ".insteadof" && name != ".pushinsteadof" {
			continue
		}
		for _, address := range written {
			if rest, ok := strings.CutPrefix(address, setting.Value); ok {
				addresses = append(addresses, base+rest)
			}
		}
	}
	return append(addresses, written...)
}

// parseListing reads the output of git config --list --null --show-origin.
func parseListing(out []byte) (config git.Config, origins []string) {
	for fields := bytes.Split(out, []byte{0}); len(fields) > 2; fields = fields[2:] {
		key, value, _ := strings.Cut(string(fields[1]), "\n")
		config = append(config, git.Setting{Key: key, Value: value})
		origins = append(origins, strings.TrimPrefix(string(fields[0]), "file:"))
	}
	return config, origins
}

// realPath returns "" for a path that leads nowhere. It only cleans one that the hub may not follow.
func realPath(path string) string {
	if path == "" {
		return ""
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrPermission) {
		return filepath.Clean(path)
	}
	return resolved
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isGitDir(dir string) bool {
	return exists(dir+"/HEAD") && exists(dir+"/objects") && exists(dir+"/refs")
}

// workTreeOf returns the work tree that a submodule's git directory names, or "".
func workTreeOf(gitDir string) string {
	config, _ := git.ReadConfig(filepath.Join(gitDir, "config")) // an unreadable one names none
	if dir := config.Get("core.worktree"); dir != "" {
		return realPath(git.ExpandPath(dir, gitDir, ""))
	}
	return ""
}

// linkedWorkTreeOf returns the work tree that a directory in .git/worktrees names, or "".
func linkedWorkTreeOf(gitDir string) string {
	if pointer := git.ReadPointer(filepath.Join(gitDir, "gitdir"), ""); filepath.Base(pointer) == ".git" {
		return realPath(filepath.Dir(pointer))
	}
	return ""
}

// fileID tells a file from a later one at its path, which may get the same inode.
type fileID struct {
	inode uint64
	born  unix.StatxTimestamp
}

func idOf(path string) fileID { return idAt(unix.AT_FDCWD, path) }

func idOfOpen(file *os.File) fileID { return idAt(int(file.Fd()), "") }

// idAt returns the zero value if there is no such file.
func idAt(dir int, name string) fileID {
	var stat unix.Statx_t
	if unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return fileID{}
	}
	return fileID{stat.Ino, stat.Btime}
}

// isShared reports whether the directory or its repository is set up for a group, with the setgid bit.
func (h Host) isShared() bool {
	dirs := []string{h.Dir, filepath.Join(h.Dir, ".git"), filepath.Join(h.Dir, ".git/objects")}
	entries, _ := os.ReadDir(h.Dir) // the sandbox's start reports a directory that cannot be read
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(h.Dir, entry.Name()))
		}
	}
	if slices.ContainsFunc(dirs, isSetgid) {
		return true
	}
	repository, _ := git.RepositoryAt(h.Dir)
	config, _ := repository.Config()
	return slices.ContainsFunc(config, func(setting git.Setting) bool { return setting.Key == "core.sharedrepository" })
}

func isSetgid(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.Mode()&os.ModeSetgid != 0
}
