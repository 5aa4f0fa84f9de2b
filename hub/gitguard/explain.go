package gitguard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sandhub/hub/git"
)

// Explain returns a line for a command whose last output shows that it has met a guard's mount, or "".
func (g *Guard) Explain(output string) string {
	l := g.layout.Load()
	for line := range strings.Lines(output) {
		if lower := strings.ToLower(line); !strings.Contains(lower, "read-only file system") && !strings.Contains(lower, "resource busy") {
			continue
		}
		for _, protection := range l.protections() {
			if !protection.NameOnly && namesPath(line, filepath.Base(protection.Path)) || protection.NameOnly && strings.Contains(line, "busy") {
				return l.whyProtected(protection.Path)
			}
		}
		if len(l.gitDirs) > 0 && strings.Contains(line, ".git/") {
			return l.whyProtected(".git")
		}
	}
	return ""
}

// namesPath reports whether a line has a name as an element of a path.
func namesPath(line, name string) bool {
	elements := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("/ :'\"‘’", r) })
	return slices.Contains(elements, name) || strings.Contains(name, " ") && strings.Contains(line, name)
}

func (l *layout) whyProtected(path string) string {
	if _, isGitDir := l.gitDirs[path]; isGitDir || filepath.Base(path) == ".git" {
		return fmt.Sprintf("sandhub: %s is the host's, and only git can write to it here. To let another program do what git may, "+
			"run it as: git -c alias.run='!COMMAND' run. Hooks are installed on the host.", path)
	}
	return fmt.Sprintf("sandhub: %s cannot be changed here, since the host's git finds hooks, settings, a submodule or a remote through it. Make this change on the host.", path)
}

// ExplainNoRepository returns the line for a command that git has told "not a git repository", if the
// user's own git would have found one in the directory. inCopy says that the command ran in a copy of it.
func (h Host) ExplainNoRepository(output string, inCopy bool) string {
	if !strings.Contains(strings.ToLower(output), "not a git repository") && !strings.Contains(output, "does not point to a valid repository") {
		return ""
	}
	if target := git.ReadPointer(filepath.Join(h.Dir, ".git"), "gitdir: "); target != "" {
		if inCopy {
			return "sandhub: this tree is a copy of a linked worktree, and has no repository of its own. See its changes with tree_diff, or run rm .git and git init."
		}
		if _, shown := h.Linked(); shown {
			return ""
		}
		return fmt.Sprintf("sandhub: %s/.git leads to a repository that does not name this directory as its worktree, so the sandbox does not see it. "+
			"On the host, run git worktree repair here, and then call workspace_stop.", h.Dir)
	}
	if top := h.Enclosing(); top != "" && !exists(filepath.Join(h.Dir, ".git")) {
		return fmt.Sprintf("sandhub: the sandbox sees only %s, which is a part of the repository at %s. "+
			"To use git, make the workspace on that directory (for MCP, start sandhub mcp there), or run git on the host.", h.Dir, top)
	}
	return ""
}
