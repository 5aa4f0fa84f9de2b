package gitguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/hub/git"
	"sandhub/hub/sandbox"
)

const (
	// maxGuarded bounds the paths that one sandbox has guarded, since each may take a mount.
	maxGuarded = 10_000
	// searchDepth is how far beneath the directory the finder looks for repositories that nothing names.
	searchDepth = 2
	// maxModuleDepth bounds the slashes in a submodule's name.
	maxModuleDepth = 16
)

var errTooMany = fmt.Errorf("its repositories have more than %d submodules, hooks and included files", maxGuarded)

// finder finds the repositories in a host directory, and all that the host's git would take programs
// from. It keeps what is slow to read from one search to the next.
type finder struct {
	host    Host
	outside string
	home    string
	// workTrees are those to start from, beside the directory itself.
	workTrees []string
	// closed holds the directories that the search could not read.
	closed  []string
	configs map[string]hostConfig
	indexes map[string]cachedGitlinks

	// These belong to the search in progress.
	ctx   context.Context
	found *layout
	seen  map[string]bool
	err   error
}

type cachedGitlinks struct {
	version git.Version
	paths   []string
}

func newFinder(host Host, outside string) *finder {
	f := &finder{host: host, outside: outside, home: host.home(), configs: map[string]hostConfig{}, indexes: map[string]cachedGitlinks{}}
	if enclosing := host.Enclosing(); enclosing != "" { // its hooks or submodules may lie in the directory
		f.workTrees = []string{enclosing}
	}
	f.search(host.Dir, searchDepth)
	return f
}

// search looks for projects. It also looks inside a repository, which a sandbox may have made around them.
func (f *finder) search(dir string, depth int) {
	err := unix.Access(dir, unix.R_OK|unix.X_OK)
	if errors.Is(err, fs.ErrPermission) {
		f.closed = append(f.closed, dir)
	}
	if exists(filepath.Join(dir, ".git")) {
		f.workTrees = append(f.workTrees, dir)
	}
	if depth == 0 {
		return
	}
	for _, inner := range subdirectories(dir) {
		if filepath.Base(inner) != ".git" {
			f.search(inner, depth-1)
		}
	}
}

func subdirectories(dir string) (paths []string) {
	for _, entry := range entriesOf(dir) {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func entriesOf(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir) // what the user cannot list, the user's git cannot either
	return entries
}

func (f *finder) find(ctx context.Context) (*layout, error) {
	f.ctx = ctx
	f.seen = map[string]bool{}
	f.err = nil
	f.found = &layout{gitDirs: map[string]gitDir{}, workTrees: map[string]bool{}, readOnly: map[string]bool{}, pinned: map[string]bool{}}
	for _, dir := range f.closed {
		f.keepClosed(dir)
	}
	f.addWorkTree(f.host.Dir)
	for _, workTree := range f.workTrees {
		f.addWorkTree(workTree)
	}
	return f.found, f.err
}

func (f *finder) fail(err error) { f.err = cmp.Or(f.err, err) }

// inside reports whether the sandbox could write to a path, were it not guarded.
func (f *finder) inside(path string) bool { return sandbox.Contains(f.host.Dir, path) }

// visible reports whether the sandbox sees a path.
func (f *finder) visible(path string) bool {
	return f.inside(path) || f.outside != "" && sandbox.Contains(f.outside, path)
}

func (f *finder) addWorkTree(dir string) {
	if f.err != nil || f.found.workTrees[dir] {
		return
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil && !errors.Is(err, fs.ErrPermission) {
		return
	}
	f.found.workTrees[dir] = true
	f.protect(filepath.Join(dir, ".git"), leaveMissing)
	if repository, ok := git.RepositoryAt(dir); ok {
		f.addRepository(repository, dir)
	}
}

// addRepository adds a repository whose git commands run in workTree. For a bare one, that is its own directory.
func (f *finder) addRepository(repository git.Repository, workTree string) {
	f.protect(repository.Dir, leaveMissing)
	f.protect(repository.Common, leaveMissing)
	repository = git.Repository{Dir: realPath(repository.Dir), Common: realPath(repository.Common)}
	if f.err != nil || repository.Dir == "" || repository.Common == "" || f.seen[repository.Dir] {
		return
	}
	f.seen[repository.Dir] = true
	config := f.configOf(repository)
	own := gitDir{path: repository.Dir, common: repository.Common, foreign: !f.inside(workTree)}
	own.hooksInWorkTree = f.addHooks(repository, config, workTree)
	f.register(own)
	f.register(gitDir{path: repository.Common, common: repository.Common, foreign: true, hooksInWorkTree: own.hooksInWorkTree})
	for _, file := range config.files {
		f.protect(file, makeFile)
	}
	for _, address := range config.remoteAddresses() {
		f.addRemote(address, workTree)
	}
	for _, linked := range subdirectories(filepath.Join(repository.Common, "worktrees")) {
		f.register(gitDir{path: linked, common: repository.Common, foreign: true})
		if dir := linkedWorkTreeOf(linked); dir != "" && f.inside(dir) {
			f.addWorkTree(dir)
		}
	}
	for _, name := range f.gitlinksOf(repository) {
		f.addSubmodule(filepath.Join(workTree, name))
	}
	f.addModules(filepath.Join(repository.Dir, "modules"), maxModuleDepth)
}

// register lets the hub write in a git directory. One that is the sandbox's own stays so.
func (f *finder) register(dir gitDir) {
	if known, ok := f.found.gitDirs[dir.path]; f.visible(dir.path) && f.visible(dir.common) && (!ok || known.foreign) {
		f.found.gitDirs[dir.path] = dir
	}
}

func (f *finder) configOf(repository git.Repository) hostConfig {
	config := f.configs[repository.Dir]
	if !config.current() {
		var err error
		config, err = f.host.readConfig(f.ctx, repository)
		f.fail(err)
		f.configs[repository.Dir] = config
	}
	return config
}

func (f *finder) gitlinksOf(repository git.Repository) []string {
	version := git.VersionOf(repository.Index())
	if cached := f.indexes[repository.Dir]; cached.version == version {
		return cached.paths
	}
	paths, err := gitlinksIn(repository)
	if err != nil { // the hub lets no index replace this one, and the host's git cannot use it either
		return f.indexes[repository.Dir].paths
	}
	f.indexes[repository.Dir] = cachedGitlinks{version, paths}
	return paths
}

// addHooks reports whether core.hooksPath leads to where the sandbox could write.
func (f *finder) addHooks(repository git.Repository, config hostConfig, workTree string) (inWorkTree bool) {
	dirs := []string{filepath.Join(repository.Common, "hooks")}
	f.protect(dirs[0], makeDirectory) // it may be a link into the work tree
	for _, path := range config.Values("core.hookspath") {
		if path == "" {
			continue
		}
		dir := git.ExpandPath(path, workTree, f.home)
		if f.inside(f.protect(dir, makeDirectory)) {
			inWorkTree = true
		}
		if filepath.Base(dir) == "_" { // husky's hooks there run the scripts of the same names one level up
			f.protect(dir+"/..", leaveMissing)
		}
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		for _, hook := range entriesOf(dir) {
			if hook.Type() == fs.ModeSymlink {
				f.protect(dir+"/"+hook.Name(), makeFile)
			}
		}
	}
	return inWorkTree
}

// addRemote guards a remote on a local path, whose hooks a push runs.
func (f *finder) addRemote(address, workTree string) {
	address = strings.TrimPrefix(address, "file://")
	if host, _, remote := strings.Cut(address, ":"); address == "" || remote && !strings.Contains(host, "/") {
		return
	}
	path := strings.TrimRight(git.ExpandPath(address, workTree, f.home), "/")
	for _, candidate := range []string{path, path + ".git"} { // git tries both, in this order
		switch dir := realPath(candidate); {
		case strings.HasSuffix(dir, ".bundle"):
			f.protect(candidate, leaveMissing)
			return
		case dir == "" || !exists(dir+"/.git") && !isGitDir(dir):
			f.protect(candidate, makeDirectory)
		case !f.inside(dir):
			f.pin(candidate, leaveMissing)
			return
		case exists(dir + "/.git"):
			f.pin(candidate, leaveMissing)
			f.addWorkTree(dir)
			return
		default:
			f.addRepository(git.Repository{Dir: candidate, Common: candidate}, dir)
			return
		}
	}
}

// addSubmodule guards the place of a gitlink. The host's git status would use any repository that appeared there.
func (f *finder) addSubmodule(dir string) {
	switch {
	case !f.inside(dir) || dir == f.host.Dir:
	case exists(filepath.Join(dir, ".git")):
		f.addWorkTree(f.pin(dir, leaveMissing))
	default:
		f.protect(dir, makeDirectory)
	}
}

// addModules finds the submodules that are checked out, though the current branch lacks them.
func (f *finder) addModules(parent string, depth int) {
	for _, dir := range subdirectories(parent) {
		if f.seen[dir] {
			continue
		}
		if !isGitDir(dir) && depth > 0 {
			f.addModules(dir, depth-1)
		} else if workTree := workTreeOf(dir); workTree != "" && f.inside(workTree) {
			f.addWorkTree(workTree)
		}
	}
}
