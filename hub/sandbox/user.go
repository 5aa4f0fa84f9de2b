package sandbox

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sandhub/session/wire"
)

// scripts has the reader of profiles, and in bin, what programs expect of a user's own machine.
//
//go:embed scripts
var scripts embed.FS

// Sudo is a script that runs its arguments.
//
//go:embed scripts/bin/sudo
var Sudo string

var userNamePattern = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,31}$`)

func (l *Launcher) checkUserName(name string) error {
	switch {
	case name == "":
	case !l.Promises(PrivateTemp):
		return wire.Invalid.Errorf("the sandbox %s cannot give a user another name; leave user out, or run the hub with bwrap", l.backend.Kind())
	case !userNamePattern.MatchString(name) || slices.Contains([]string{"root", "nobody", "nogroup"}, name):
		return wire.Invalid.Errorf("%.100q cannot be the user's name; use up to 32 small letters, digits, _ and -, other than root and nobody", name)
	}
	return nil
}

func (s Spec) userName() string {
	if s.User.UID == 0 {
		return "root"
	}
	return cmp.Or(s.UserName, "sandbox")
}

// standInPath is the part of PATH that gives a named user python and sudo.
func standInPath(view View, spec Spec) []string {
	if spec.UserName == "" {
		return nil
	}
	return []string{filepath.Join(view.Support, "scripts", "bin")}
}

// ProfileReader returns the path of a script for BASH_ENV, which reads the files of a login shell.
func ProfileReader(view View) string { return filepath.Join(view.Support, "scripts", "profile.sh") }

// InstallScripts writes the scripts into what becomes View.Support. It needs no free space to run again.
func InstallScripts(support string) error {
	return fs.WalkDir(scripts, "scripts", func(name string, entry fs.DirEntry, _ error) (err error) {
		path := filepath.Join(support, name)
		want, _ := scripts.ReadFile(name)
		if entry.IsDir() {
			err = os.MkdirAll(path, 0o755)
		} else if have, _ := os.ReadFile(path); !bytes.Equal(have, want) {
			err = os.WriteFile(path, want, 0o755)
		}
		return errors.Join(err, os.Chmod(path, 0o755))
	})
}
