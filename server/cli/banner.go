package cli

import (
	"fmt"
	"net"
	"net/url"
	"os"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"sandhub/hub"
	"sandhub/hub/sandbox"
)

// banner tells a person how to reach a hub that has just started.
type banner struct {
	hub              *hub.Hub
	address          *net.TCPAddr
	token, tokenPath string
}

// reachable is the address as a client on this host would give it.
func reachable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", address.Port)
	}
	return address.String()
}

func (b banner) url() string { return "http://" + reachable(b.address) }

// print shows the token only on a terminal, since other output ends up in logs.
func (b banner) print(out *os.File) {
	host, token, where := reachable(b.address), "$SANDHUB_TOKEN", "as given by --token or SANDHUB_TOKEN"
	if b.tokenPath != "" {
		quoted, _ := syntax.Quote(b.tokenPath, syntax.LangPOSIX)
		token, where = "$(cat "+quoted+")", "in "+b.tokenPath
	}
	if term.IsTerminal(int(out.Fd())) {
		token = url.QueryEscape(b.token)
	}
	confinement := string(b.hub.Backend())
	if b.hub.Backend() == sandbox.None {
		confinement = "NONE: commands run unconfined, with all the rights of this user"
	}
	fmt.Fprintf(out, "sandhub is serving on %s/\n\n", b.url())
	fmt.Fprintf(out, "  sandbox   %s\n  data      %s\n  token     %s\n\n", confinement, b.hub.DataDir(), where)
	fmt.Fprintf(out, "Try it:\n  echo '{\"tool\":\"exec\",\"arguments\":{\"cmd\":\"uname -a\"}}' | websocat -n1 \"ws://%s/v1/ws?token=%s\"\n\n", host, token)
}
