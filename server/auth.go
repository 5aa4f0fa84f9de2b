package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"sandhub/session/tool"
	"sandhub/session/wire"
)

const grantKey = "grant"

// authorize lets through the requests that have a token, unless a page of another origin sent them.
func (s *server) authorize(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if origin := r.Header.Get("Origin"); origin != "" {
			if parsed, err := url.Parse(origin); err != nil || !strings.EqualFold(parsed.Host, r.Host) {
				return wire.Forbidden.Errorf("a page from %.200q may not call this hub; behind a reverse proxy, pass the Host header on", origin)
			}
		}
		given, want := sha256.Sum256([]byte(tokenOf(r))), sha256.Sum256([]byte(s.config.Token))
		if subtle.ConstantTimeCompare(given[:], want[:]) != 1 {
			c.Response().Header().Set("WWW-Authenticate", "Bearer")
			return wire.Unauthorized.Errorf(`the token is missing or wrong; send "Authorization: Bearer TOKEN" or ?token=TOKEN. The hub says where its token is when it starts`)
		}
		c.Set(grantKey, tool.AdminGrant)
		return next(c)
	}
}

func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return r.URL.Query().Get("token")
}

func (s *server) caller(c echo.Context, place placeQuery) *tool.Caller {
	return s.table.Caller(c.Get(grantKey).(tool.Grant), wire.Target{Workspace: place.Workspace, Tree: place.Tree})
}
