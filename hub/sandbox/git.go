package sandbox

import (
	"cmp"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sandhub/hub/git"
	"sandhub/hub/gitguard/shim"
)

// Identity is who commits, unless any git configuration says otherwise.
type Identity struct{ Name, Email string }

// GitSpec says how git works in a sandbox.
type GitSpec struct {
	Identity Identity
	// Linked, unless zero, is the repository outside Files that Files is a work tree of. Commands see it.
	Linked git.Repository
	// ReadOnly are paths in Files to show read-only, and Socket is the hub's end of package shim. Both need bwrap.
	ReadOnly []string
	Socket   string
}

// gitConfigName is the file, in the state directory, that git takes for the system's configuration.
const gitConfigName = "gitconfig"

// gitConfig returns the text of that file. The real system's files come after the identity, and so override it.
func (h host) gitConfig(identity Identity) string {
	config := git.Config{
		{Key: "user.name", Value: cmp.Or(identity.Name, "sandhub")},
		{Key: "user.email", Value: cmp.Or(identity.Email, "sandhub@localhost")},
		{Key: "include.path", Value: "/etc/gitconfig"},
	}
	for _, program := range h.gits {
		if prefix := filepath.Dir(filepath.Dir(program)); prefix != "/usr" && prefix != "/" {
			config = append(config, git.Setting{Key: "include.path", Value: filepath.Join(prefix, "etc/gitconfig")})
		}
	}
	return config.String()
}

// findGits returns the real path of each git on the PATH of a sandbox.
func findGits(bins []string) (programs []string) {
	for _, bin := range slices.Concat(bins, systemPath) {
		program, err := filepath.EvalSymlinks(filepath.Join(bin, "git"))
		if err == nil && filepath.Base(program) == "git" && !slices.Contains(programs, program) {
			programs = append(programs, program)
		}
	}
	return programs
}

// showGit adds the mounts of a GitSpec to bwrap's arguments. They must follow that of Files.
func (b *bwrap) showGit(command *commandLine, spec Spec) {
	if common := spec.Git.Linked.Common; common != "" {
		command.mount("--ro-bind", common, common)
	}
	for _, path := range spec.Git.ReadOnly {
		command.add("--ro-bind", path, b.View(spec).Files+strings.TrimPrefix(path, spec.Files))
	}
	if spec.Git.Socket == "" {
		return
	}
	command.mount("--ro-bind", spec.Files, pinRoot)
	if spec.Image != nil { // it has a Mediator, and so needs no stand-in
		pinParents(command, spec.System, b.View(spec).Files, pinRoot)
		return
	}
	standIn, err := b.shimFile()
	if err != nil { // the disk is full; commands must still run, and git can still read
		return
	}
	command.mount("--ro-bind", spec.Git.Socket, shim.Socket)
	for _, program := range b.gits {
		if !b.shows(program) {
			continue
		}
		command.mount("--ro-bind", program, shim.RealRoot+program)
		// A relocatable git finds its libraries and helpers from its own path.
		prefix := filepath.Dir(filepath.Dir(program))
		for _, name := range []string{"etc", "lib", "libexec", "share"} {
			command.add("--symlink", filepath.Join(prefix, name), filepath.Join(shim.RealRoot, prefix, name))
		}
		command.add("--ro-bind", standIn, program)
	}
}

// pinParents keeps commands from renaming the directories above some places, by which the guard finds them. See pinRoot.
func pinParents(command *commandLine, system string, places ...string) {
	const secondView = "/run/sandhub/git/system"
	command.mount("--ro-bind", system, secondView)
	for _, place := range places {
		for dir := filepath.Dir(place); dir != "/"; dir = filepath.Dir(dir) {
			command.add("--ro-bind", system+dir, secondView+dir)
		}
	}
}

// shows reports whether every sandbox sees a path of the host.
func (b *bwrap) shows(path string) bool {
	return slices.ContainsFunc(slices.Concat(systemDirs, b.toolchains.prefixes), func(dir string) bool { return Contains(dir, path) })
}

// shimFile returns the path of a copy of this program, which it makes when it is first needed. bwrap cannot mount a file in memory.
func (b *bwrap) shimFile() (string, error) {
	b.copyingProgram.Lock()
	defer b.copyingProgram.Unlock()
	path := filepath.Join(b.options.Scratch, "git")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	staged := path + ".new"
	defer os.Remove(staged)
	if err := writeProgram(staged, io.NewSectionReader(b.program, 0, math.MaxInt64)); err != nil {
		return "", err
	}
	return path, os.Rename(staged, path)
}

// gitRules are the Landlock rules of a GitSpec. Landlock can only allow whole directories, so in a
// linked repository it allows those that a commit needs, and not the one with the hooks and the configuration.
func gitRules(spec GitSpec) []rule {
	linked := spec.Linked
	if linked.Common == "" {
		return nil
	}
	rules := []rule{{linked.Common, readAll}, {linked.Dir, writeAll}}
	for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs"} {
		rules = append(rules, rule{filepath.Join(linked.Common, name), writeAll})
	}
	return rules
}
