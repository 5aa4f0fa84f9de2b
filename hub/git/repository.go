package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Repository is where a work tree keeps its git files.
type Repository struct {
	// Dir has the work tree's HEAD and index. Common has the objects, refs and configuration. They
	// differ only for a linked worktree.
	Dir, Common string
}

// RepositoryAt returns the repository whose work tree starts at a directory. It trusts the .git there.
func RepositoryAt(workTree string) (Repository, bool) {
	dir := filepath.Join(workTree, ".git")
	if target := ReadPointer(dir, "gitdir: "); target != "" {
		dir = target
	}
	repository := Repository{Dir: dir, Common: dir}
	if common := ReadPointer(filepath.Join(dir, "commondir"), ""); common != "" {
		repository.Common = common
	}
	_, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return repository, err == nil
}

// ReadPointer returns the absolute path that follows a prefix in a file such as .git or commondir, or "".
func ReadPointer(file, prefix string) string {
	content, _ := ReadFile(file, maxPath) // an unreadable file points nowhere
	target, found := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	if !found || target == "" {
		return ""
	}
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(file), target)
}

// ReadFile reads a regular file of at most limit bytes. It does not block on a FIFO.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadOpenFile(file, limit)
}

// ReadOpenFile is ReadFile for an open file. It does not change the file's offset.
func ReadOpenFile(file *os.File, limit int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", file.Name(), limit)
	}
	content := make([]byte, info.Size())
	n, err := file.ReadAt(content, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return content[:n], err
}

// ReadConfig reads a configuration file. One that does not exist is empty.
func ReadConfig(path string) (Config, error) {
	content, err := ReadFile(path, MaxConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ParseConfig(string(content))
}

// maxIncludes limits how many files one configuration is read from, because includes can form a cycle.
const maxIncludes = 32

// ReadWithIncludes reads a configuration file and its unconditional includes. An unreadable file counts
// as empty, because git itself reports it.
func ReadWithIncludes(path, home string) (config Config) {
	left := maxIncludes
	var read func(path string)
	read = func(path string) {
		left--
		settings, _ := ReadConfig(path)
		for _, setting := range settings {
			config = append(config, setting)
			if setting.Key == "include.path" && left > 0 {
				read(ExpandPath(setting.Value, filepath.Dir(path), home))
			}
		}
	}
	read(path)
	return config
}

// ExpandPath makes a path in a configuration absolute. It leaves each .. for the kernel to resolve.
func ExpandPath(path, dir, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return home + "/" + rest
	}
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// Config reads the repository's own configuration.
func (r Repository) Config() (Config, error) { return ReadConfig(filepath.Join(r.Common, "config")) }

// Index is the path of the work tree's index.
func (r Repository) Index() string { return filepath.Join(r.Dir, "index") }

// Tracked calls visit for each entry of the index, if there is one. visit must not keep the path.
// For a split index, it also visits the entries that were removed after the split.
func (r Repository) Tracked(visit func(path []byte, kind Kind)) error {
	config, err := r.Config()
	if err != nil {
		return err
	}
	read := func(path string) ([]string, error) {
		data, err := ReadFile(path, MaxIndex)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return ReadIndex(data, config.NewHash().Size(), func(path []byte, kind Kind) {
			if len(path) > 0 { // an entry that replaces a shared one has no path of its own
				visit(path, kind)
			}
		})
	}
	extensions, err := read(r.Index())
	if err != nil || !slices.Contains(extensions, "link") {
		return err
	}
	shared, err := fs.Glob(os.DirFS(r.Dir), "sharedindex.*")
	for _, name := range shared {
		if _, err := read(filepath.Join(r.Dir, name)); err != nil {
			return err
		}
	}
	return err
}

// Version identifies the state of a file, so that what was read from it can be cached. A file that
// does not exist has the zero Version.
type Version struct {
	Inode   uint64
	size    int64
	changed syscall.Timespec
}

// VersionOf returns the version of the file that a path leads to.
func VersionOf(path string) Version {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return Version{}
	}
	return Version{Inode: stat.Ino, size: stat.Size, changed: stat.Ctim}
}
