package e2b

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ingress says how requests reach a sandbox's ports.
type ingress struct {
	AllowPublicTraffic *bool  `json:"allowPublicTraffic,omitempty"`
	MaskRequestHost    string `json:"maskRequestHost,omitempty"`
}

// hostFor returns the Host that a server sees, or "" for the hub's choice.
func (i ingress) hostFor(port int) string {
	return strings.ReplaceAll(i.MaskRequestHost, "${PORT}", strconv.Itoa(port))
}

func (i ingress) checkMask() error {
	if host := i.hostFor(1); len(host) > 300 || !httpguts.ValidHostHeader(host) {
		return invalid("maskRequestHost is %.100q; give a host such as localhost:${PORT}", i.MaskRequestHost)
	}
	return nil
}

// ServePort answers a request for the host PORT-ID, and reports whether id has the form of a sandbox's.
func (a *Adapter) ServePort(w http.ResponseWriter, r *http.Request, id string, port int) bool {
	if len(id) != idDigits {
		return false
	}
	gone := errGone(id)
	err := a.atSandbox(w, r, id, gone, func(box *sandbox) error { return a.servePortOf(w, r, box, port) })
	if errors.Is(err, gone) {
		a.Refused("port")
	}
	if err != nil {
		fail(w, err)
	}
	return true
}

func (a *Adapter) servePortOf(w http.ResponseWriter, r *http.Request, box *sandbox, port int) error {
	rules := box.record().Ingress
	if isFalse(rules.AllowPublicTraffic) && !sameSecret(r.Header.Get(trafficTokenHeader), box.trafficToken) {
		a.Refused("token")
		return errorf(http.StatusForbidden, "this sandbox's ports are not public; send its trafficAccessToken in the header %s", trafficTokenHeader)
	}
	r.Header.Del(trafficTokenHeader)
	if err := a.ensureRunning(r.Context(), box); err != nil {
		return err
	}
	if port > 65535 || !box.workspace.Owns(port) {
		return errorf(http.StatusBadGateway, "nothing in the sandbox listens on the port %d", port)
	}
	defer a.keepPaused(box)
	a.ProxyPort(w, r, box.workspace, port, rules.hostFor(port))
	return nil
}
