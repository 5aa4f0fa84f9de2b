package sandbox

import (
	"strings"
	"testing"
)

func TestTheRemedyFitsWhatForbidsNamespaces(t *testing.T) {
	for _, c := range []struct{ name, value, says string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "sudo apparmor_parser --replace"},
		{"kernel.unprivileged_userns_clone", "0", "echo kernel.unprivileged_userns_clone=1 | sudo tee"},
		{"user.max_user_namespaces", "0", "echo user.max_user_namespaces=15000 | sudo tee"},
		{"user.max_user_namespaces", "15000", "Docker"},
	} {
		remedy := namespaceRemedy(func(name string) string { return map[string]string{c.name: c.value}[name] })
		if !strings.Contains(remedy, c.says) {
			t.Errorf("%s=%s gave %s", c.name, c.value, remedy)
		}
	}
}
