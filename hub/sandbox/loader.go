package sandbox

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A program that was built with cgo needs the host's C library, which an image lacks. So in such a
// sandbox it starts through a copy of the host's loader, from a directory that has all it needs.

const (
	loaderRoot = "/run/sandhub/program"
	emptyName  = "empty"
)

// loader is that directory on the host, and the command that starts the program in a sandbox.
type loader struct {
	dir     string
	command []string
}

// loader makes the directory when it is first needed. It returns nil for a static program.
func (b *bwrap) loader() (*loader, error) {
	b.copyingProgram.Lock()
	defer b.copyingProgram.Unlock()
	if b.madeLoader != nil {
		return b.madeLoader, nil
	}
	program, err := elf.NewFile(b.program)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(program.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
	if at < 0 {
		return nil, nil
	}
	interpreter, err := io.ReadAll(program.Progs[at].Open())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(b.options.Scratch, "program-")
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		os.Chmod(dir, 0o755),
		writeProgram(filepath.Join(dir, emptyName), strings.NewReader("")),
		writeProgram(filepath.Join(dir, "sandhub"), io.NewSectionReader(b.program, 0, math.MaxInt64)),
		copyLibrary(strings.TrimRight(string(interpreter), "\x00"), dir, "loader"),
		copyLoadedLibraries(dir))
	if err != nil {
		removeQuietly(dir)
		return nil, fmt.Errorf("copying the program's C library: %w", err)
	}
	b.madeLoader = &loader{dir: dir, command: []string{loaderRoot + "/loader", "--library-path", loaderRoot, loaderRoot + "/sandhub"}}
	return b.madeLoader, nil
}

func copyLoadedLibraries(dir string) error {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		if len(fields) > 5 && fields[1] == "r-xp" && strings.Contains(filepath.Base(fields[5]), ".so") {
			err = errors.Join(err, copyLibrary(fields[5], dir, ""))
		}
	}
	return err
}

// copyLibrary gives the copy a name, or else the one under which programs ask for the library.
func copyLibrary(path, dir, name string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if name == "" {
		library, err := elf.NewFile(file)
		if err != nil {
			return err
		}
		names, _ := library.DynString(elf.DT_SONAME) // without one, it goes by the name of its file
		name = append(names, filepath.Base(path))[0]
	}
	return writeProgram(filepath.Join(dir, name), file)
}

func writeProgram(path string, content io.Reader) error {
	// A process that was forked while the file is open for writing would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(0o755), file.Close())
}
