package gitguard

import (
	"regexp"
	"strings"
)

// rule says what the sandbox may do with a file in a git directory.
type rule int

const (
	// refused is the rule of every name that is not known to be harmless.
	refused rule = iota
	// data can be changed freely.
	data
	// temporary can be made, and then changed by the sandbox alone. Otherwise it could swap the
	// lock file of the host's git, which is about to become the index.
	temporary
	// neighbours is another worktree's reflog. git gc rewrites it, but nothing may remove it.
	neighbours
	// validated is replaced whole, and only with content that has passed its check.
	validated
	// looseRef is validated, and can also be removed.
	looseRef
	// filtered reaches the host without what could run there. The sandbox reads what it wrote.
	filtered
	// private never reaches the host.
	private
	// privateLock is where git prepares a private file.
	privateLock
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(patterns, "|") + `)$`)
}

// toolDirs are where some commands keep files of their own.
const toolDirs = `NOTES_MERGE_WORKTREE|lost-found|info/fast-import|filter-repo|subtree-cache`

// The names are from gitrepository-layout(5), and from watching git. Outside the directories of
// objects and refs they have only plain characters, since a file system may take two names for one.
var (
	// sharedData belongs to all worktrees of a repository.
	sharedData = anyOf(
		`(objects|logs/refs|reftable|rr-cache|lfs)/.+`, `logs/refs`, `info/(exclude|attributes|refs|refs_\w+)`,
		`packed-refs(\.new)?`, `shallow(_\w+)?`, `gc\.(pid|log)`)
	// alternates would lead the host's git into a repository of the sandbox's.
	alternates = regexp.MustCompile(`(?i)^objects/info/[^/]*(alternates|~)`)
	// ownData belongs to one worktree.
	ownData = anyOf(
		`[A-Z_]+_(EDIT)?MSG`, `[A-Z]+_[A-Z_]+~`, `FETCH_HEAD`, `logs/[A-Z_]+`, `rebased-patches`, `ADD_EDIT\.patch`, `addp-hunk-edit\.diff`, `fast_import_crash_\d+`, `info/sparse-checkout`,
		`(`+toolDirs+`)/.+`, `(rebase-merge|rebase-apply|sequencer)/[\w.#-]*[\w#]~?`)
	// specialRef matches the names that git gives to refs such as ORIG_HEAD, and to the state of a merge or a bisection.
	specialRef = anyOf(`[A-Z]+_[A-Z_]+`)
	// ownTemporary are git's other indexes, and what sed and vim make beside a message.
	ownTemporary  = anyOf(`index\.[\w.]*\w`, `next-index-\d+\.lock`, `sed\w{6}`, `\.[A-Z_]+\.sw[a-z]+`, `4913`)
	neighboursLog = anyOf(`logs/HEAD`, `reftable/.+`)

	sharedDirs = anyOf(`(objects|refs|logs|rr-cache|lfs)/.+`, `logs|rr-cache|lfs|info`)
	ownDirs    = anyOf(`(refs|logs)/.+`, `refs|logs|info|rebase-merge|rebase-apply|sequencer`, `(`+toolDirs+`)(/.+)?`)
)

// ruleOf returns the rule of a file, by its path in the git directory.
func (d gitDir) ruleOf(name string) rule {
	if locked, ok := strings.CutSuffix(name, ".lock"); ok && !ownTemporary.MatchString(name) {
		return d.ruleOfLock(locked)
	}
	shared := d.path == d.common
	switch {
	case alternates.MatchString(name):
		return refused
	case name == "config" && shared, name == "config.worktree" && !d.foreign:
		return private
	case strings.HasPrefix(name, "refs/") && (shared || !d.foreign):
		return looseRef
	case sharedData.MatchString(name) && (shared || !d.foreign):
		return data
	case d.foreign && neighboursLog.MatchString(name):
		return neighbours
	case d.foreign:
		return refused
	case name == "HEAD" || name == "index":
		return validated
	case filters[name] != nil:
		return filtered
	case filters[strings.ToLower(name)] != nil: // to some file systems, it is that file
		return refused
	case ownTemporary.MatchString(name):
		return temporary
	case ownData.MatchString(name):
		return data
	case specialRef.MatchString(name):
		return filtered
	}
	return refused
}

func (d gitDir) ruleOfLock(locked string) rule {
	switch rule := d.ruleOf(locked); {
	case rule == private:
		return privateLock
	case rule == privateLock, rule == refused && locked != "HEAD": // git locks another worktree's HEAD to rewrite its reflog
		return refused
	}
	return temporary
}

// allowsDirectory reports whether the sandbox may make and remove a directory. It cannot remove
// objects or refs. Without them, git would look for a repository among the work tree's files.
func (d gitDir) allowsDirectory(name string) bool {
	if alternates.MatchString(name) {
		return false
	}
	if d.path == d.common {
		return sharedDirs.MatchString(name) || !d.foreign && name != "refs" && ownDirs.MatchString(name)
	}
	return !d.foreign && ownDirs.MatchString(name)
}

// whyRefused tells the sandbox why it cannot change a file, and what to do.
func (d gitDir) whyRefused(name string) string {
	top, _, _ := strings.Cut(name, "/")
	switch {
	case top == "hooks":
		return "the host's git would run these hooks, so install them on the host"
	case top == "worktrees" || d.foreign:
		return "the host's worktrees are added, changed and removed only on the host; for another checkout, use tree_create, or git clone into /tmp"
	case top == "modules":
		return "submodules are added and initialised only on the host; run that git command there"
	}
	return "the host's git could take a program from such a file, so change it on the host"
}
