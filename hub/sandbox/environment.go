package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const hostname = "sandbox"

var systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// unattended keeps ordinary tools from waiting for a person, or from hiding output in a buffer.
var unattended = []string{
	"LANG=C.UTF-8", "TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
	"DEBIAN_FRONTEND=noninteractive", "PYTHONUNBUFFERED=1", "PIP_NO_INPUT=1", "PIP_DISABLE_PIP_VERSION_CHECK=1",
	"npm_config_yes=true", "npm_config_update_notifier=false",
	// pip installs into the home, or into the workspace's own system, so it has nothing to break.
	"PIP_BREAK_SYSTEM_PACKAGES=1",
}

// environment is what every command starts from. Nothing in it comes from the hub's own.
func (h host) environment(view View, spec Spec) []string {
	if spec.Image != nil {
		return imageEnvironment(view, spec)
	}
	local := filepath.Join(view.Home, ".local")
	path := slices.Concat([]string{filepath.Join(local, "bin")}, h.toolchains.bins, standInPath(view, spec), systemPath)
	return append([]string{
		"PATH=" + strings.Join(path, ":"), "HOME=" + view.Home, "USER=" + spec.userName(), "SHELL=" + h.bash,
		"TMPDIR=" + view.Temp, "npm_config_prefix=" + local, "GIT_CONFIG_SYSTEM=" + filepath.Join(view.State, gitConfigName),
	}, unattended...)
}

func imageEnvironment(view View, spec Spec) []string {
	own := []string{
		"PATH=" + strings.Join(systemPath, ":"), "HOME=" + view.Home, "USER=root",
		"GIT_CONFIG_SYSTEM=" + filepath.Join(view.State, gitConfigName), "PIP_ROOT_USER_ACTION=ignore",
	}
	env := slices.Concat(own, unattended, spec.Image.Env)
	if spec.UserName != "" {
		env = append(env, "HOME="+view.Home)
	}
	return env
}

// Variable returns the value that commands have unless they are given another, or nil.
func (s *Sandbox) Variable(name string) *string {
	for _, entry := range s.env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return &value
		}
	}
	return nil
}

// lastOfEach keeps the last value of each variable, since programs differ on which of two counts.
func lastOfEach(env []string) (unique []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		name, _, isVariable := strings.Cut(entry, "=")
		if isVariable && !seen[name] && !strings.ContainsRune(entry, 0) {
			seen[name] = true
			unique = append(unique, entry)
		}
	}
	slices.Reverse(unique)
	return unique
}

// identityFiles replace the host's, so that the user has a name and the host's users have none.
func identityFiles(spec Spec, view View) map[string]string {
	user := spec.User
	name := spec.userName()
	passwd := fmt.Sprintf("%s:x:%d:%d:Sandbox:%s:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n", name, user.UID, user.GID, view.Home)
	group := fmt.Sprintf("%s:x:%d:\nnogroup:x:65534:\n", name, user.GID)
	if user.UID != 0 {
		passwd = passwd + "root:x:0:0::/root:/bin/false\n"
		group = group + "root:x:0:\n"
	}
	return map[string]string{
		"/etc/passwd": passwd,
		"/etc/group":  group,
		"/etc/hosts":  "127.0.0.1 localhost " + hostname + "\n::1 ip6-localhost\n",
	}
}
