package gitguard

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sandhub/hub/git"
)

// maxFiltered is the largest file of a rebase or a merge that the hub takes, in bytes.
const maxFiltered = 4 << 20

// These are what git needs in HEAD to take a directory for a repository.
var (
	validHash   = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})\n?$`)
	symbolicRef = regexp.MustCompile(`^ref: (\S+)\n?$`)
)

// validate checks a new index or ref. Its error is for the sandbox to read.
func (d gitDir) validate(name string, content []byte) error {
	if name == "index" {
		return validateIndex(git.Repository{Dir: d.path, Common: d.common}, content)
	}
	if !validHash.Match(content) && !leadsToRef(content) {
		return errors.New("it must name an object, or a ref that starts with refs/")
	}
	return nil
}

func leadsToRef(content []byte) bool {
	match := symbolicRef.FindSubmatch(content)
	return match != nil && isRefName(string(match[1]))
}

// otherThanRef matches what could make a name lead out of refs, or to a lock file, whose content is not checked.
var otherThanRef = regexp.MustCompile(`(?i)\.\.|[~\s\x00]|\.lock\.*$`)

// isRefName reports whether the host's git may write to a name. To git, any file in its directory
// can be a ref. If it wrote to commondir, or removed HEAD, it would take the work tree for the repository.
func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && !otherThanRef.MatchString(name)
}

// plainExtensions leave the entries of an index as they are. Others split it, or say where else to read entries.
var plainExtensions = []string{"TREE", "REUC", "UNTR", "FSMN"}

var errIndexForm = errors.New("the hub can check only a plain index; turn off core.splitIndex, index.sparse and index.threads")

// validateIndex refuses an index from which a checkout would write into .git, and one with other
// submodules than the present one. The host's git status runs git in each, with its configuration.
func validateIndex(repository git.Repository, content []byte) error {
	config, err := repository.Config()
	if err != nil {
		return err
	}
	present, err := gitlinksIn(repository)
	if err != nil {
		return err
	}
	missing := map[string]bool{}
	for _, path := range present {
		missing[path] = true
	}
	var problem error
	hashSize := config.NewHash().Size()
	extensions, err := git.ReadIndex(content, hashSize, func(path []byte, kind git.Kind) {
		switch _, known := missing[string(path)]; {
		case problem != nil:
		case kind == git.Directory:
			problem = errIndexForm
		case !git.ValidPath(string(path)):
			problem = fmt.Errorf("%.200q cannot be a path in it", path)
		case kind == git.Gitlink && !known:
			problem = fmt.Errorf("%.200q would become a submodule, whose configuration the host's git would obey; "+
				"add or check out submodules on the host, and put a repository that you made in .gitignore, or remove its .git", path)
		case kind == git.Gitlink:
			missing[string(path)] = false
		}
	})
	if err != nil || problem != nil {
		return errors.Join(err, problem)
	}
	if endsWithOffsets(content, hashSize) || slices.ContainsFunc(extensions, func(name string) bool { return !slices.Contains(plainExtensions, name) }) {
		return errIndexForm
	}
	for _, path := range present {
		if missing[path] { // its directory would lose its guard, and the host's next checkout would bring it back
			return fmt.Errorf("%.200q would stop being a submodule; remove it, or check out a commit without it, on the host", path)
		}
	}
	return nil
}

// endsWithOffsets looks for the extension EOIE as git does, from the end. It could be hidden in another's data.
func endsWithOffsets(index []byte, hashSize int) bool {
	const headerAndOffset = 12
	return slices.ContainsFunc([]int{20, hashSize}, func(digest int) bool {
		return bytes.HasPrefix(index[max(0, len(index)-hashSize-digest-headerAndOffset):], []byte("EOIE"))
	})
}

// gitlinksIn returns the sorted paths of the submodules in a repository's index.
func gitlinksIn(repository git.Repository) ([]string, error) {
	paths := map[string]bool{}
	err := repository.Tracked(func(path []byte, kind git.Kind) {
		if kind == git.Gitlink && len(paths) <= maxGuarded && git.ValidPath(string(path)) {
			paths[string(path)] = true
		}
	})
	return slices.Sorted(maps.Keys(paths)), err
}

// filters give what the host sees of the files from which its git would take a command, when it goes
// on with an operation that the sandbox began.
var filters = map[string]func(content []byte) []byte{
	"rebase-merge/git-rebase-todo": withoutExec,
	"sequencer/todo":               withoutExec,
	"rebase-merge/update-refs":     onlyRefNames,
	"rebase-merge/refs-to-delete":  onlyRefNames,
	// git runs the program git-merge-STRATEGY, which with a slash would be one in the work tree.
	"rebase-merge/strategy": emptyUnless(`(` + strategies + `)\n?`),
	"sequencer/opts":        withoutForeignStrategy,
	// Other options of git apply write outside the work tree.
	"rebase-apply/apply-opt": emptyUnless(`( '(-[Cp]\d+|-q|--reject|--ignore-[a-z-]+|--(whitespace|directory|include|exclude)=[^'\n]*)')*\n?`),
	// Before version 2.40, git bisect gives this to a shell.
	"BISECT_NAMES": emptyUnless(`( '[^'\n]*')*\n?`),
	// git rerere writes to each path in this file, also through a symbolic link.
	"MERGE_RR": func([]byte) []byte { return nil },
}

// filterOf returns the filter of a file whose rule is filtered.
func filterOf(name string) func(content []byte) []byte {
	if filter := filters[name]; filter != nil {
		return filter
	}
	return withoutForeignTarget
}

func withoutForeignTarget(specialRef []byte) []byte {
	if bytes.HasPrefix(specialRef, []byte("ref:")) && !leadsToRef(specialRef) {
		return nil
	}
	return specialRef
}

// onlyRefNames empties a list of refs and hashes that holds anything else.
func onlyRefNames(list []byte) []byte {
	for line := range strings.Lines(string(list)) {
		if !isRefName(strings.TrimSuffix(line, "\n")) && !validHash.MatchString(line) {
			return nil
		}
	}
	return list
}

const strategies = `ort|recursive|resolve|octopus|ours|subtree`

var builtInStrategy = anyOf(strategies)

func emptyUnless(pattern string) func([]byte) []byte {
	harmless := anyOf(pattern)
	return func(content []byte) []byte {
		if harmless.Match(content) {
			return content
		}
		return nil
	}
}

// withoutExec makes a rebase stop where it would have run a command, or written to what is no ref.
// Of its commands, only exec starts with "ex" or "x", and only update-ref with "u".
func withoutExec(todo []byte) (safe []byte) {
	for line := range strings.Lines(string(todo)) {
		command := strings.TrimLeft(line, " \t")
		words := strings.Fields(command)
		runs := strings.HasPrefix(command, "ex") || strings.HasPrefix(command, "x")
		if runs || strings.HasPrefix(command, "u") && (len(words) != 2 || !isRefName(words[1])) {
			line = "break\n"
		}
		safe = append(safe, line...)
	}
	return safe
}

func withoutForeignStrategy(options []byte) []byte {
	config, _ := git.ParseConfig(string(options)) // what cannot be read has no settings
	return []byte(slices.DeleteFunc(config, func(setting git.Setting) bool {
		return strings.HasPrefix(setting.Key, "options.strategy") && setting.Key != "options.strategy-option" && !builtInStrategy.MatchString(setting.Value)
	}).String())
}
