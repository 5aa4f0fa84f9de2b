package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"golang.org/x/net/idna"
)

// ParseOrigin returns an origin as a browser sends it.
func ParseOrigin(text string) (string, error) {
	parsed, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || parsed.Host == "" || *parsed != (url.URL{Scheme: parsed.Scheme, Host: parsed.Host}) || parsed.Scheme == "" || strings.Contains(text, "*") {
		return "", fmt.Errorf("%.200q is no origin; give a scheme and a host with no path and no *, such as https://app.example.com or http://localhost:5173", text)
	}
	host, err := idna.ToASCII(strings.ToLower(parsed.Host))
	usualPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return parsed.Scheme + "://" + strings.TrimSuffix(host, usualPort), err
}

// foreignOrigin returns the origin of the page that sent a request, or "" if that is the hub's own or there is none.
func foreignOrigin(r *http.Request) string {
	origin := r.Header.Get("Origin")
	if parsed, err := url.Parse(origin); err == nil && strings.EqualFold(parsed.Host, r.Host) {
		return ""
	}
	return origin
}

// shareWithOrigins lets pages of the allowed origins read answers. authorize decides what they may call.
func (s *server) shareWithOrigins() echo.MiddlewareFunc {
	return middleware.CORSWithConfig(middleware.CORSConfig{
		Skipper:         func(c echo.Context) bool { return !slices.Contains(s.config.Origins, foreignOrigin(c.Request())) },
		AllowOriginFunc: func(string) (bool, error) { return true, nil },
		AllowMethods:    []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete},
		ExposeHeaders:   []string{"Accept-Ranges", "Content-Disposition", "Content-Range", "ETag", "Mcp-Session-Id"},
		MaxAge:          600,
	})
}
