package image

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"

	"sandhub/hub/sandbox"
)

// adapter adds to an unpacked image what a container runtime would, and what a system with one user needs.
type adapter struct {
	root string
	err  error
}

func adapt(root string, env []string) error {
	a := &adapter{root: root}
	a.replace("/etc/hosts", "127.0.0.1 localhost sandbox\n::1 ip6-localhost\n", 0o644)
	a.replace("/etc/hostname", "sandbox\n", 0o644)
	if !a.has("/etc/passwd") {
		a.replace("/etc/passwd", "root:x:0:0::/root:/bin/sh\n", 0o644)
	}
	if !a.has("/etc/group") {
		a.replace("/etc/group", "root:x:0:\n", 0o644)
	}
	if a.has("/etc/apt") { // apt checks that it has become the user _apt
		a.replace("/etc/apt/apt.conf.d/00sandhub", "APT::Sandbox::User \"root\";\n", 0o644)
	}
	if a.has("/etc/sudoers.d") {
		a.replace("/etc/sudoers.d/sandhub", "Defaults env_keep += \"http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY DEBIAN_FRONTEND\"\n", 0o440)
	}
	a.addSudo((&sandbox.Image{Env: env}).Path())
	return a.err
}

func (a *adapter) addSudo(path []string) {
	path = slices.DeleteFunc(slices.Clone(path), func(dir string) bool { return !filepath.IsAbs(dir) })
	if len(path) == 0 || slices.ContainsFunc(path, func(dir string) bool { return a.has(dir + "/sudo") }) {
		return
	}
	dir := "/usr/local/bin"
	if !slices.Contains(path, dir) {
		dir = path[len(path)-1]
	}
	a.replace(dir+"/sudo", sandbox.Sudo, 0o755)
}

func (a *adapter) has(name string) bool {
	path, err := securejoin.SecureJoin(a.root, name)
	if err == nil {
		_, err = os.Lstat(path)
	}
	return err == nil
}

// replace passes over a name for which the image has no room, as when /etc is a file.
func (a *adapter) replace(name, content string, mode fs.FileMode) {
	dir, err := securejoin.SecureJoin(a.root, filepath.Dir(name))
	if err != nil || os.MkdirAll(dir, 0o755) != nil {
		return
	}
	path := filepath.Join(dir, filepath.Base(name))
	a.err = errors.Join(a.err, os.RemoveAll(path))
	if a.err == nil {
		a.err = errors.Join(os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode))
	}
}
