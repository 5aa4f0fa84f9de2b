package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"sandhub/hub/auth"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const grantKey = "grant"

// authorize lets through the requests that have a token, unless a page of an origin that is not allowed sent them.
// A request ends when its token does.
func (s *server) authorize(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		origin := foreignOrigin(r)
		if origin != "" && !slices.Contains(s.config.Origins, origin) {
			s.metrics.refusals.WithLabelValues("origin").Inc()
			return wire.Forbidden.Errorf("a page from %.200q may not call this hub; name it with --allow-origin, or behind a reverse proxy, pass the Host header on", origin)
		}
		grant, ok := s.grantOf(tokenOf(r))
		if !ok && s.config.Cluster != nil && auth.IsScoped(tokenOf(r)) {
			if err := s.config.Cluster.LearnTokens(r.Context()); err != nil {
				return err
			}
			grant, ok = s.grantOf(tokenOf(r))
		}
		if !ok {
			s.metrics.refusals.WithLabelValues("token").Inc()
			c.Response().Header().Set("WWW-Authenticate", "Bearer")
			return wire.Unauthorized.Errorf(`the token is missing, wrong or no longer valid; send "Authorization: Bearer TOKEN" or ?token=TOKEN. The hub says where its token is when it starts`)
		}
		if origin != "" && grant.IsAdmin() {
			s.metrics.refusals.WithLabelValues("origin").Inc()
			return wire.Forbidden.Errorf("a page of another origin may not use the admin token; have your server make one for its workspace, with token_create")
		}
		if grant.Life != nil {
			ctx, end := context.WithCancelCause(r.Context())
			defer end(nil)
			defer context.AfterFunc(grant.Life, func() { end(call.ErrRevoked) })()
			c.SetRequest(r.WithContext(ctx))
		}
		grant.Host = r.Host
		c.Set(grantKey, grant)
		return next(c)
	}
}

func (s *server) grantOf(secret string) (auth.Grant, bool) {
	given := sha256.Sum256([]byte(secret))
	want := sha256.Sum256([]byte(s.config.Token))
	if subtle.ConstantTimeCompare(given[:], want[:]) == 1 && secret != "" {
		return auth.Admin, true
	}
	return s.hub.Tokens.Authenticate(secret)
}

func bearerOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func tokenOf(r *http.Request) string {
	if token := bearerOf(r); token != "" {
		return token
	}
	return r.URL.Query().Get("token")
}

func (s *server) caller(c echo.Context, place placeQuery) *call.Caller {
	return s.router.Caller(c.Get(grantKey).(auth.Grant), wire.Target{Workspace: place.Workspace, Tree: place.Tree})
}
