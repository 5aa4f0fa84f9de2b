package server

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"sandhub/hub/workspace"
	"sandhub/server/httpio"
	"sandhub/session/wire"
)

// label is the first part of a port's host name. Its last 128 bits are a signature, so knowing the
// name is the right to connect, and each port is an origin of its own.
func (s *server) label(workspace string, port int) string {
	stem := fmt.Sprintf("%d-%s", port, strings.TrimPrefix(workspace, "ws-"))
	mac := hmac.New(sha256.New, s.portKey(workspace))
	mac.Write([]byte(stem))
	return fmt.Sprintf("%s-%x", stem, mac.Sum(nil)[:16])
}

// previewBase returns the scheme, the domain and any port that the operator has given.
func (s *server) previewBase() *url.URL {
	base := cmp.Or(s.config.PreviewDomain, "localhost")
	if !strings.Contains(base, "://") {
		base = "//" + base
	}
	parsed, _ := url.Parse(strings.ToLower(base))
	return cmp.Or(parsed, &url.URL{})
}

// portDomain returns what the hosts of ports end in. If the operator has set no scheme or port, it has the port at which the client reached the hub.
func (s *server) portDomain(reachedAs string) string {
	base := s.previewBase()
	if _, own, err := net.SplitHostPort(reachedAs); err == nil && base.Scheme == "" && base.Port() == "" {
		return base.Host + ":" + own
	}
	return base.Host
}

func (s *server) portURL(workspaceID string, port int, reachedAs string) string {
	address := s.previewBase()
	address.Scheme = cmp.Or(address.Scheme, "http")
	if s.config.TLS != nil {
		address.Scheme = "https"
	}
	address.Host = s.label(workspaceID, port) + "." + s.portDomain(reachedAs)
	address.Path = "/"
	return address.String()
}

// preview takes the requests for a port's host name, so that none reaches a route of the hub.
func (s *server) preview(next echo.HandlerFunc) echo.HandlerFunc {
	suffix := "." + s.previewBase().Hostname()
	return func(c echo.Context) error {
		label, under := strings.CutSuffix(strings.ToLower((&url.URL{Host: c.Request().Host}).Hostname()), suffix)
		parts := strings.Split(label, "-")
		port, err := strconv.Atoi(parts[0])
		if under && len(parts) == 2 && err == nil && s.e2b.ServePort(c.Response().Writer, c.Request(), parts[1], port) {
			return nil
		}
		if !under || len(parts) != 3 || err != nil {
			return next(c)
		}
		err = errNoPort
		if id := "ws-" + parts[1]; hmac.Equal([]byte(label), []byte(s.label(id, port))) {
			err = s.atWorkspace(c, id, func(c echo.Context) error {
				w, err := s.hub.Workspace(id)
				if err == nil {
					s.proxyPort(c.Response().Writer, c.Request(), w, port, "")
				}
				return err
			})
		}
		if err != nil && wire.ErrorOf(err).Code == wire.NotFound {
			s.metrics.refusals.WithLabelValues("port").Inc()
			return errNoPort
		}
		return err
	}
}

var errNoPort = wire.NotFound.Errorf("no port has this address; see port_list")

// proxyPort sends host as the Host, unless it is empty.
func (s *server) proxyPort(out http.ResponseWriter, r *http.Request, w *workspace.Workspace, port int, host string) {
	fail := func(out http.ResponseWriter, _ *http.Request, err error) {
		http.Error(out, "sandhub: "+err.Error(), http.StatusBadGateway)
	}
	lease, err := w.Use(r.Context(), w.Main(), workspace.WakeAll)
	if err != nil {
		fail(out, r, err)
		return
	}
	defer lease.Release()
	if r.ContentLength != 0 {
		r.Body = io.NopCloser(httpio.Body(out, r))
	}
	local := cmp.Or(host, fmt.Sprint("localhost:", port))
	out.Header().Del("X-Content-Type-Options") // the page's own server decides that
	(&httputil.ReverseProxy{
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return w.Dial(r.Context(), port) },
		},
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetXForwarded()
			request.Out.URL.Scheme = "http"
			request.Out.URL.Host = "sandbox"
			request.Out.URL.RawQuery = r.URL.RawQuery
			s.dropTokens(request.Out)
			addressLocally(request, local)
		},
		ModifyResponse: func(response *http.Response) error {
			if location, err := url.Parse(response.Header.Get("Location")); err == nil && location.Host == local {
				location.Scheme = "" // a proxy in front of the hub may have ended TLS
				location.Host = r.Host
				response.Header.Set("Location", location.String())
			}
			if response.Header.Get("Referrer-Policy") == "" { // the host name is a secret
				response.Header.Set("Referrer-Policy", "same-origin")
			}
			return nil
		},
		FlushInterval: -1, ErrorHandler: fail, ErrorLog: log.New(io.Discard, "", 0),
	}).ServeHTTP(out, r)
}

// addressLocally makes a request look as if it had been made to the server's own address, since many servers
// refuse any other Host. The Origin of another site stays as it is, so they can still refuse that.
func addressLocally(request *httputil.ProxyRequest, local string) {
	out := request.Out
	out.Host = local
	for _, name := range []string{"Origin", "Referer"} {
		address, err := url.Parse(out.Header.Get(name))
		if err != nil || !strings.EqualFold(address.Host, request.In.Host) {
			continue
		}
		address.Scheme = "http"
		address.Host = local
		out.Header.Set(name, address.String())
		if out.Method != http.MethodGet && out.Method != http.MethodHead { // some checks against forgery compare the origin with these
			out.Header.Set("X-Forwarded-Host", local)
			out.Header.Set("X-Forwarded-Proto", "http")
		}
	}
}

// dropTokens removes the hub's tokens, which a client may send by mistake. It keeps the page's own tokens.
func (s *server) dropTokens(r *http.Request) {
	ours := func(secret string) bool {
		_, ok := s.grantOf(secret)
		return ok
	}
	withoutOurs := func(query string) string {
		return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
			values, _ := url.ParseQuery(pair)
			return ours(values.Get("token"))
		}), "&")
	}
	if ours(bearerOf(r)) {
		r.Header.Del("Authorization")
	}
	r.URL.RawQuery = withoutOurs(r.URL.RawQuery)
	if _, query, _ := strings.Cut(r.Referer(), "?"); withoutOurs(query) != query {
		r.Header.Del("Referer")
	}
}
