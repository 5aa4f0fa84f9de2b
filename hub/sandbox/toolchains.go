package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// toolchains are the installations on the hub's PATH that lie outside the system's directories.
type toolchains struct {
	prefixes []string // to show read-only
	bins     []string // to put on PATH
}

// A program on PATH is often a version manager's shim, which is slow and needs the user's home. So
// those that can tell are asked: the first line is the real program or its prefix, the rest more prefixes.
var programs = [][]string{
	{"python3", "-I", "-c", "import sys; print(sys.executable, sys.base_prefix, sep='\\n')"},
	{"node", "-p", "process.execPath"},
	{"go", "env", "GOROOT"},
	{"rustc", "--print", "sysroot"},
	{"ruby", "-e", "print RbConfig.ruby"},
	{"java"}, {"mvn"}, {"gradle"}, {"R"}, {"julia"}, {"git"}, {"bash"},
}

// located maps a PATH to a function that returns the prefixes of each program. Asking the programs is
// the slowest part of opening a hub, and sandhub doctor opens several.
var located sync.Map

func locateAll() [][]string {
	found := make([][]string, len(programs))
	var searches sync.WaitGroup
	for i, program := range programs {
		searches.Go(func() { found[i] = locate(program[0], program[1:]) })
	}
	searches.Wait()
	return found
}

func findToolchains(hidden string) toolchains {
	once, _ := located.LoadOrStore(os.Getenv("PATH"), sync.OnceValue(locateAll))
	found := once.(func() [][]string)()
	home, _ := os.UserHomeDir()
	var result toolchains
	for _, prefixes := range found {
		for i, prefix := range prefixes {
			// A prefix as wide as a home, or as ~/.local, holds more than a toolchain.
			if Contains(prefix, hidden) || Contains(prefix, filepath.Join("/", home, ".local")) {
				break
			}
			if bin := filepath.Join(prefix, "bin"); i == 0 && !slices.Contains(systemPath, bin) && !slices.Contains(result.bins, bin) {
				result.bins = append(result.bins, bin)
			}
			if !slices.ContainsFunc(slices.Concat(systemDirs, result.prefixes), func(dir string) bool { return Contains(dir, prefix) }) {
				result.prefixes = append(result.prefixes, prefix)
			}
		}
	}
	return result
}

// locate returns the prefixes that a program needs, its own first.
func locate(name string, question []string) (prefixes []string) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil
	}
	if len(question) == 0 {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil || slices.Contains(systemPath, filepath.Dir(path)) && Contains("/usr", resolved) || filepath.Base(filepath.Dir(resolved)) != "bin" {
			return nil
		}
		return []string{filepath.Dir(filepath.Dir(resolved))}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, path, question...)
	command.Dir = "/" // a project's files must not choose what runs on the host
	command.WaitDelay = time.Second
	answer, err := command.Output()
	if err != nil {
		return nil
	}
	for line := range strings.Lines(string(answer)) {
		prefix := filepath.Clean(strings.TrimSpace(line))
		if filepath.Base(filepath.Dir(prefix)) == "bin" {
			prefix = filepath.Dir(filepath.Dir(prefix))
		}
		if _, err := os.Stat(filepath.Join(prefix, "bin")); err == nil && filepath.IsAbs(prefix) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
