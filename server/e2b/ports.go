package e2b

import (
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
	box := a.find(id)
	if box == nil {
		a.Refused("port")
		fail(w, errGone(id))
		return true
	}
	rules := box.record().Ingress
	if isFalse(rules.AllowPublicTraffic) && !sameSecret(r.Header.Get(trafficTokenHeader), box.trafficToken) {
		a.Refused("token")
		fail(w, errorf(http.StatusForbidden, "this sandbox's ports are not public; send its trafficAccessToken in the header %s", trafficTokenHeader))
		return true
	}
	r.Header.Del(trafficTokenHeader)
	if err := a.ensureRunning(r.Context(), box); err != nil {
		fail(w, err)
		return true
	}
	if port > 65535 || !box.workspace.Owns(port) {
		fail(w, errorf(http.StatusBadGateway, "nothing in the sandbox listens on the port %d", port))
		return true
	}
	defer a.keepPaused(box)
	a.ProxyPort(w, r, box.workspace, port, rules.hostFor(port))
	return true
}
