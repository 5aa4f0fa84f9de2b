package cli

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"sandhub/hub"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// banner tells a person how to reach a hub that has just started.
type banner struct {
	hub              *hub.Hub
	address          *net.TCPAddr
	secure           bool
	token, tokenPath string
}

// url is the hub's address as a client on this host would give it.
func (b banner) url() string {
	scheme := "http://"
	host := b.address.String()
	if b.secure {
		scheme = "https://"
	}
	if b.address.IP.IsUnspecified() {
		host = fmt.Sprintf("127.0.0.1:%d", b.address.Port)
	}
	return scheme + host
}

// print shows the token only on a terminal, since other output ends up in logs.
func (b banner) print(out *os.File) {
	console := b.url() + "/"
	token := "$SANDHUB_TOKEN"
	where := "as given by --token or SANDHUB_TOKEN"
	if b.tokenPath != "" {
		quoted, _ := syntax.Quote(b.tokenPath, syntax.LangPOSIX)
		token = "$(cat " + quoted + ")"
		where = "in " + b.tokenPath
	}
	if term.IsTerminal(int(out.Fd())) {
		token = url.QueryEscape(b.token)
		console += "#token=" + token
	}
	w := b.hub.Example()
	confinement := fmt.Sprintf("%s, with the network %s", b.hub.Backend().Kind(), describeNetwork(w.Network()))
	if !sandbox.Confines(b.hub.Backend()) {
		confinement = "NONE"
	}
	gaps := w.Unenforced(w.Main())
	if why := b.hub.BwrapProblem(); why != nil {
		reason, _, _ := strings.Cut(why.Error(), "\n")
		gaps = append([]string{reason + "."}, gaps...)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "sandhub is serving its console on %s\n\n  data      %s\n  token     %s\n  sandbox   %s\n", console, b.hub.DataDir(), where, confinement)
	for _, gap := range gaps {
		fmt.Fprintf(&text, "            ! %s\n", gap)
	}
	if len(gaps) > 0 {
		text.WriteString("            sandhub doctor has the remedies.\n")
	}
	if node := w.Describe(w.Main(), 0).Node; node != "" {
		fmt.Fprintf(&text, "  node      %s; sandhub cluster lists the others\n", node)
	}
	if !b.secure && !b.address.IP.IsLoopback() {
		text.WriteString("  warning   Tokens cross the network in the clear; use --tls-cert, or a reverse proxy.\n")
	}
	fmt.Fprintf(&text, "\nTry it:\n  echo '{\"tool\":\"exec\",\"arguments\":{\"cmd\":\"uname -a\"}}' | websocat -n1 -B 16777216 \"ws%s/v1/ws?token=%s\"\n\n", strings.TrimPrefix(b.url(), "http"), token)
	_, _ = out.WriteString(text.String())
}

func describeNetwork(n wire.Network) string {
	if n.Mode == "" {
		return "[" + strings.Join(n.Hosts, ", ") + "]"
	}
	return n.Mode
}
