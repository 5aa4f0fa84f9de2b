package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"sandhub/hub/files"
)

// neededInEtc matches what programs need of the host's /etc: libraries, certificates, names, time, and the settings of common tools.
var neededInEtc = []string{
	"ld.so.*", "ld-musl-*", "alternatives", "static", "*-release", "*_version", "mime.types", "magic", "magic.mime", "papersize", "mtab",
	"ssl", "pki", "ca-certificates", "crypto-policies", "gnutls",
	"nsswitch.conf", "host.conf", "gai.conf", "protocols", "services", "rpc", "localtime", "timezone", "locale.*", "fonts", "terminfo",
	"profile", "profile.d", "bashrc", "bash.bashrc", "inputrc", "shells", "zsh", "vim", "vimrc", "virc", "nanorc", "emacs", "groff", "manpath.config",
	"gitconfig", "gitattributes", "pip.conf", "npmrc", "gemrc", "wgetrc", "gdb", "dpkg", "rpm", "odbc*.ini", "postgresql-common",
	"python*", "matplotlibrc", "jupyter", "ipython", "perl", "ruby", "php*", "R", "julia", "erlang", "ocaml*", "mono", "dotnet", "clang",
	"java*", "jvm*", ".java", "maven", "gradle", "ant*", "octave*", "texmf", "texlive", "ghostscript", "ImageMagick*", "libreoffice", "chromium*", "firefox*", "xml", "sgml", "gtk-*", "OpenCL", "vulkan", "glvnd",
}

// etcCopy is the /etc of all sandboxes. It is a copy, because a mount over a file of the host's ends when the host replaces that file.
type etcCopy struct {
	source, dir string
	// secrets are paths to leave out, although anybody may read them.
	secrets []string

	mu sync.Mutex
	// stamp describes the needed entries as they were at the last update.
	stamp string
	// names are the needed entries, as they were when the source had changed at listedAt.
	names    []string
	listedAt syscall.Timespec
}

// addMountPoints makes the directory, with empty files for each sandbox to mount its own on. It must come first.
func (e *etcCopy) addMountPoints(names ...string) error {
	err := errors.Join(os.MkdirAll(e.dir, 0o755), os.Chmod(e.dir, 0o755))
	for _, name := range names {
		err = errors.Join(err, ignoreExisting(syscall.Mknod(filepath.Join(e.dir, name), syscall.S_IFREG|0o644, 0)))
	}
	return err
}

// update brings the copy up to date. Unless it is thorough, it looks only for changes to the entries at the top.
func (e *etcCopy) update(thorough bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if changedAt := changeTime(e.source + "/"); thorough || changedAt != e.listedAt {
		e.listedAt = changedAt
		e.names = slices.DeleteFunc(entriesOfBoth(e.source, e.dir), func(name string) bool { return !isNeededInEtc(name) })
	}
	resolver, _ := os.ReadFile(filepath.Join(e.source, "resolv.conf")) // it is often a link into /run
	stamp := string(resolver)
	for _, name := range e.names {
		stamp += fmt.Sprintln(name, changeTime(filepath.Join(e.source, name)))
	}
	if stamp == e.stamp && !thorough && stamp != "" {
		return nil
	}
	err := e.write("resolv.conf", resolver, 0o644)
	for _, name := range e.names {
		err = errors.Join(err, e.copyEntry(name))
	}
	if err == nil {
		e.stamp = stamp
	}
	return err
}

// changeTime is zero for a path that does not exist.
func changeTime(path string) syscall.Timespec {
	var stat syscall.Stat_t
	_ = syscall.Lstat(path, &stat)
	return stat.Ctim
}

func isNeededInEtc(name string) bool {
	return slices.ContainsFunc(neededInEtc, func(glob string) bool {
		matches, _ := filepath.Match(glob, name)
		return matches
	})
}

func entriesOfBoth(dirs ...string) (names []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // what cannot be listed is not copied
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *etcCopy) copyEntry(name string) error {
	from := filepath.Join(e.source, name)
	to := filepath.Join(e.dir, name)
	wanted, err := os.Lstat(from)
	if err != nil || wanted.Mode()&0o004 == 0 || slices.Contains(e.secrets, from) {
		return files.RemoveAll(to)
	}
	present, err := os.Lstat(to)
	isPresent := err == nil && present.Mode().Type() == wanted.Mode().Type()
	if err == nil && !isPresent {
		if err := files.RemoveAll(to); err != nil {
			return err
		}
	}
	switch wanted.Mode().Type() {
	case fs.ModeDir:
		return e.copyDir(name, isPresent)
	case fs.ModeSymlink:
		return e.copyLink(from, to)
	case 0:
		if isPresent && present.Size() == wanted.Size() && present.ModTime().Equal(wanted.ModTime()) {
			return nil
		}
		content, err := os.ReadFile(from)
		if err != nil {
			return files.RemoveAll(to)
		}
		return errors.Join(e.write(name, content, wanted.Mode()&0o755|0o644), os.Chtimes(to, wanted.ModTime(), wanted.ModTime()))
	}
	return nil
}

func (e *etcCopy) copyDir(name string, isPresent bool) (err error) {
	to := filepath.Join(e.dir, name)
	if !isPresent {
		err = errors.Join(os.Mkdir(to, 0o755), os.Chmod(to, 0o755))
	}
	for _, entry := range entriesOfBoth(filepath.Join(e.source, name), to) {
		if err == nil {
			err = e.copyEntry(filepath.Join(name, entry))
		}
	}
	return err
}

func (e *etcCopy) copyLink(from, to string) error {
	target, _ := os.Readlink(from)
	present, err := os.Readlink(to)
	switch {
	case present == target:
		return nil
	case err != nil:
		return os.Symlink(target, to)
	}
	return e.replace(to, func(staged string) error { return os.Symlink(target, staged) })
}

func (e *etcCopy) write(name string, content []byte, mode fs.FileMode) error {
	return e.replace(filepath.Join(e.dir, name), func(staged string) error {
		return errors.Join(os.WriteFile(staged, content, mode), os.Chmod(staged, mode))
	})
}

// replace works in one step, since sandboxes may be reading.
func (e *etcCopy) replace(path string, create func(staged string) error) error {
	staged := e.dir + ".new"
	_ = os.Remove(staged) // a crash may have left it
	if err := create(staged); err != nil {
		return err
	}
	return os.Rename(staged, path)
}
