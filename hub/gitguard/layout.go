package gitguard

import (
	"maps"
	"path/filepath"
	"slices"

	"sandhub/hub/sandbox"
)

// gitDir is a git directory in which the hub writes for the sandbox.
type gitDir struct {
	path string
	// common has the objects, refs and configuration. It is path itself, except for a linked worktree.
	common string
	// foreign says that its work tree is out of the sandbox's sight, so its HEAD and index are not the sandbox's to change.
	foreign bool
	// hooksInWorkTree says that core.hooksPath names a directory which the sandbox sees.
	hooksInWorkTree bool
}

// layout is what was found in a host directory at one moment. All paths are absolute and free of symbolic links.
type layout struct {
	gitDirs   map[string]gitDir
	workTrees map[string]bool
	// readOnly holds what the host's git takes programs from. pinned holds the directories and links
	// on the way there, which must keep their names.
	readOnly, pinned map[string]bool
}

// locate returns the innermost git directory that holds a clean absolute path, and the path within it.
func (l *layout) locate(path string) (dir gitDir, name string, ok bool) {
	for parent := filepath.Dir(path); parent != "/"; parent = filepath.Dir(parent) {
		if dir, ok := l.gitDirs[parent]; ok {
			return dir, path[len(parent)+1:], true
		}
	}
	return gitDir{}, "", false
}

// isPointer reports whether a path is the .git file of a submodule or a linked worktree.
func (l *layout) isPointer(path string) bool {
	_, isGitDir := l.gitDirs[path]
	return filepath.Base(path) == ".git" && l.workTrees[filepath.Dir(path)] && !isGitDir
}

// underReadOnly reports whether a parent of the path is read-only.
func (l *layout) underReadOnly(path string) bool {
	for parent := filepath.Dir(path); parent != "/"; parent = filepath.Dir(parent) {
		if l.readOnly[parent] {
			return true
		}
	}
	return false
}

// protections returns the mounts that the layout needs, parents first.
func (l *layout) protections() (needed []sandbox.Protection) {
	for _, path := range slices.Sorted(maps.Keys(l.pinned)) {
		if !l.readOnly[path] && !l.underReadOnly(path) {
			needed = append(needed, sandbox.Protection{Path: path, NameOnly: true})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(l.readOnly)) {
		if !l.underReadOnly(path) {
			needed = append(needed, sandbox.Protection{Path: path})
		}
	}
	return needed
}
