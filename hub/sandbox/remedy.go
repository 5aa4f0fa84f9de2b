package sandbox

import (
	"fmt"
	"os"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func readSetting(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/")) // most hosts lack some
	return strings.TrimSpace(string(value))
}

// namespaceRemedy returns the commands that let bwrap make namespaces on a host with some sysctl settings.
func namespaceRemedy(setting func(name string) string) string {
	sysctl := func(assignment string) string {
		return fmt.Sprintf("This host forbids user namespaces. To allow them:\n  echo %s | sudo tee /etc/sysctl.d/60-sandhub.conf\n  sudo sysctl --system", assignment)
	}
	switch {
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		program, _ := os.Executable()
		profile, _ := syntax.Quote(fmt.Sprintf("abi <abi/4.0>, profile sandhub-local %q flags=(unconfined) { userns, }", program), syntax.LangPOSIX)
		return "AppArmor forbids user namespaces to programs that have no profile. Install sandhub's .deb, or give this program one:\n" +
			"  echo " + profile + " | sudo tee /etc/apparmor.d/sandhub-local\n  sudo apparmor_parser --replace /etc/apparmor.d/sandhub-local"
	case setting("kernel.unprivileged_userns_clone") == "0":
		return sysctl("kernel.unprivileged_userns_clone=1")
	case setting("user.max_user_namespaces") == "0":
		return sysctl("user.max_user_namespaces=15000")
	}
	return "bwrap needs permission to make namespaces. In Docker, run with --privileged."
}
