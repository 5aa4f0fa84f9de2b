package server

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"sandhub/static"
)

// nonceMark stands for a response's nonce, in a page and in its policy.
const nonceMark = "{{nonce}}"

const (
	// consolePolicy lets the console load and reach only the hub, and turn no string into markup. The
	// nonce is for the style sheets that the terminal and the editor make.
	consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-" + nonceMark + "'; img-src 'self' data: blob:; font-src 'self'; " +
		"connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"
	// framePolicy is for the page that shows HTML output. It has no origin and no network, and runs no
	// script but its own.
	framePolicy = "sandbox allow-scripts; default-src 'none'; script-src 'nonce-" + nonceMark + "'; style-src 'unsafe-inline'; " +
		"img-src data:; media-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)

// assetTypes does not depend on the host's MIME tables, as package mime does.
var assetTypes = map[string]string{
	".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8",
	".woff2": "font/woff2",
}

// mountConsole serves the console. Its files hold no secret, so they need no token.
func mountConsole(e *echo.Echo) {
	methods := []string{http.MethodGet, http.MethodHead}
	e.Match(methods, "/", consolePage("index.html", consolePolicy))
	e.Match(methods, "/frame.html", consolePage("frame.html", framePolicy))
	e.Match(methods, "/licenses.txt", consoleAsset("licenses.txt", "no-cache"))
	assets, _ := fs.Glob(static.Files, "assets/*")
	for _, name := range assets {
		e.Match(methods, "/"+name, consoleAsset(name, "public, max-age=31536000, immutable"))
	}
}

func consolePage(name, policy string) echo.HandlerFunc {
	return func(c echo.Context) error {
		page, err := static.Files.ReadFile(name)
		if err != nil {
			return err
		}
		nonce := rand.Text()
		header := c.Response().Header()
		header.Set("Content-Security-Policy", strings.ReplaceAll(policy, nonceMark, nonce))
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		return c.HTML(http.StatusOK, strings.ReplaceAll(string(page), nonceMark, nonce))
	}
}

func consoleAsset(name, caching string) echo.HandlerFunc {
	compressed := sync.OnceValue(func() []byte {
		var out bytes.Buffer
		plain, _ := static.Files.ReadFile(name)
		writer := gzip.NewWriter(&out)
		_, _ = writer.Write(plain) // a write to a buffer cannot fail
		writer.Close()
		return out.Bytes()
	})
	return func(c echo.Context) (err error) {
		var body []byte
		header := c.Response().Header()
		if acceptsGzip(c.Request()) {
			body = compressed()
			header.Set("Content-Encoding", "gzip")
		} else if body, err = static.Files.ReadFile(name); err != nil {
			return err
		}
		header.Set("Vary", "Accept-Encoding")
		header.Set("Cache-Control", caching)
		header.Set("Content-Length", strconv.Itoa(len(body)))
		return c.Blob(http.StatusOK, assetTypes[path.Ext(name)], body)
	}
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(strings.ReplaceAll(r.Header.Get("Accept-Encoding"), " ", ""), ",") {
		if coding, weight, _ := strings.Cut(offer, ";q="); coding == "gzip" {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}
