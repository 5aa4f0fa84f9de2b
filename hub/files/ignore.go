package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sandhub/hub/git"
	"sandhub/hub/pattern"
)

const maxIgnoreFile = 4 << 20

// ignoreRule is a line of a .gitignore, as gitignore(5) describes it.
type ignoreRule struct {
	dir                        string // ends in a slash, or is empty at the top
	glob                       *pattern.Glob
	negated, anchored, dirOnly bool
	ignoreCase                 bool
}

// ignoreRules are ordered by precedence, lowest first.
type ignoreRules []ignoreRule

func parseIgnore(dir, content string, ignoreCase bool) (rules ignoreRules) {
	if ignoreCase {
		content = string(lowerASCII(nil, []byte(content)))
	}
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		line = trimTrailingSpaces(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		if strings.HasPrefix(line, "#") {
			continue
		}
		rule := ignoreRule{dir: dir, ignoreCase: ignoreCase}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		var err error
		rule.glob, err = pattern.CompileGitGlob(strings.TrimPrefix(line, "/"))
		if line != "" && err == nil { // to git, a malformed pattern matches nothing
			rules = append(rules, rule)
		}
	}
	return rules
}

// trimTrailingSpaces keeps a space that a backslash escapes.
func trimTrailingSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if trimmed != line && backslashes%2 == 1 {
		return trimmed + " "
	}
	return trimmed
}

// match reports whether the rules match a path. The path must be under every rule's directory.
func (r ignoreRules) match(name string, isDir bool) bool {
	base := path.Base(name)
	for _, rule := range slices.Backward(r) {
		subject := base
		if rule.anchored {
			subject = name[len(rule.dir):]
		}
		if rule.ignoreCase {
			subject = string(lowerASCII(nil, []byte(subject)))
		}
		if (isDir || !rule.dirOnly) && rule.glob.Match(subject) {
			return !rule.negated
		}
	}
	return false
}

// ignoreScope decides which entries of one directory git ignores.
type ignoreScope struct {
	rules ignoreRules
	// excluded says that the rules match the directory itself, so only its tracked files are listed.
	excluded bool
	// ignoreCase is the repository's core.ignoreCase.
	ignoreCase bool
	// tracked returns the sorted paths in the index of the directory's repository. It is nil outside a repository.
	tracked func() []string
}

// ignores reports whether git ignores an entry of the directory. git never ignores a tracked file.
func (s ignoreScope) ignores(name string, isDir bool) bool {
	if !s.excluded && !s.rules.match(name, isDir) {
		return false
	}
	if s.tracked == nil {
		return true
	}
	tracked := s.tracked()
	if _, found := slices.BinarySearch(tracked, name); found || !isDir {
		return !found
	}
	next, _ := slices.BinarySearch(tracked, name+"/")
	return next == len(tracked) || !beneath(name, tracked[next])
}

// enter returns the scope of dir, given that of its parent. A repository starts a scope of its own.
func (w walk) enter(parent ignoreScope, dir string) ignoreScope {
	scope := parent
	scope.excluded = parent.excluded || parent.rules.match(dir, true)
	prefix := strings.TrimPrefix(dir+"/", "./")
	if hasRepository(filepath.Join(w.root, dir)) {
		if repository, ok := git.RepositoryAt(filepath.Join(w.root, dir)); ok {
			scope = w.repositoryScope(repository, prefix)
		}
	}
	file := filepath.Join(w.root, dir, ".gitignore")
	if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
		scope.rules = slices.Concat(scope.rules, w.readRules(file, prefix, scope.ignoreCase))
	}
	return scope
}

func hasRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func (w walk) repositoryScope(repository git.Repository, prefix string) ignoreScope {
	config := slices.Concat(
		git.ReadWithIncludes(filepath.Join(w.home, ".config/git/config"), w.home),
		git.ReadWithIncludes(filepath.Join(w.home, ".gitconfig"), w.home),
		git.ReadWithIncludes(filepath.Join(repository.Common, "config"), w.home))
	excludesFile := git.ExpandPath(cmp.Or(config.Get("core.excludesfile"), "~/.config/git/ignore"), filepath.Join(w.root, prefix), w.home)
	ignoreCase := config.IsTrue("core.ignorecase")
	return ignoreScope{
		rules: slices.Concat(
			w.readRules(excludesFile, prefix, ignoreCase),
			w.readRules(filepath.Join(repository.Common, "info", "exclude"), prefix, ignoreCase)),
		ignoreCase: ignoreCase,
		tracked:    w.trackedIn(repository, prefix),
	}
}

// trackedIn returns a function that reads a repository's index when it is first needed.
func (w walk) trackedIn(repository git.Repository, prefix string) func() []string {
	if cached := w.indexes[prefix]; cached != nil {
		return cached
	}
	tracked := sync.OnceValue(func() (names []string) {
		err := repository.Tracked(func(name []byte, _ git.Kind) { names = append(names, prefix+string(name)) })
		if err != nil {
			w.skip(prefix+".git/index", err)
		}
		slices.Sort(names)
		return names
	})
	if w.indexes != nil {
		w.indexes[prefix] = tracked
	}
	return tracked
}

func (w walk) readRules(file, prefix string, ignoreCase bool) ignoreRules {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, err := git.ReadFile(file, maxIgnoreFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.skip(strings.TrimPrefix(file, w.root+"/"), err)
	}
	return parseIgnore(prefix, string(content), ignoreCase)
}

// scopeOf returns the scope of a directory, from the top of the walk's root down.
func (w walk) scopeOf(dir string) ignoreScope {
	if dir == "." {
		return w.enter(ignoreScope{}, dir)
	}
	parent := w.scopeOf(path.Dir(dir))
	// A client that asks for an ignored directory wants its content, so drop the rules above it.
	if (dir == w.top || beneath(dir, w.top)) && parent.ignores(dir, true) {
		parent = ignoreScope{}
	}
	return w.enter(parent, dir)
}
