package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
)

func fetchConsole(t *testing.T, path, encodings string) (body string, header http.Header) {
	t.Helper()
	e, request, reply := echo.New(), httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	mountConsole(e)
	request.Header.Set("Accept-Encoding", encodings)
	if e.ServeHTTP(reply, request); reply.Code != http.StatusOK {
		t.Fatalf("GET %s: %d %s", path, reply.Code, reply.Body)
	}
	return reply.Body.String(), reply.Header()
}

func TestTheConsolesPagesHaveStrictPoliciesWithNewNonces(t *testing.T) {
	t.Parallel()
	for path, rules := range map[string][]string{
		"/":           {"default-src 'none';", "script-src 'self';", "connect-src 'self';", "frame-ancestors 'none';", "require-trusted-types-for 'script';"},
		"/frame.html": {"sandbox allow-scripts;", "default-src 'none';", "script-src 'nonce-", "img-src data:;"},
	} {
		first, header := fetchConsole(t, path, "")
		second, _ := fetchConsole(t, path, "")
		policy := header.Get("Content-Security-Policy")
		for _, rule := range rules {
			if !strings.Contains(policy, rule) {
				t.Errorf("the policy of %s lacks %q: %s", path, rule, policy)
			}
		}
		if path == "/" && strings.Contains(policy, "unsafe") {
			t.Errorf("the console's policy is %s", policy)
		}
		nonce := regexp.MustCompile(`'nonce-(\w{20,})'`).FindStringSubmatch(policy)
		if nonce == nil || !strings.Contains(first, `nonce="`+nonce[1]+`"`) || strings.Contains(second, nonce[1]) {
			t.Errorf("%s has no nonce of its own: %s", path, policy)
		}
	}
}

func TestTheConsolesAssetsAreCompressedForThoseWhoAccept(t *testing.T) {
	t.Parallel()
	page, _ := fetchConsole(t, "/", "")
	assets := regexp.MustCompile(`assets/[\w.-]+`).FindAllString(page, -1)
	if len(assets) < 2 {
		t.Fatalf("the page names the assets %q", assets)
	}
	for _, asset := range assets {
		plain, header := fetchConsole(t, "/"+asset, "br, gzip;q=0")
		packed, packedHeader := fetchConsole(t, "/"+asset, "br, gzip")
		reader, err := gzip.NewReader(strings.NewReader(packed))
		if err != nil {
			t.Fatalf("%s: %v", asset, err)
		}
		if unpacked, err := io.ReadAll(reader); err != nil || string(unpacked) != plain {
			t.Errorf("%s differs when compressed (%v)", asset, err)
		}
		if header.Get("Content-Encoding") != "" || packedHeader.Get("Content-Encoding") != "gzip" ||
			header.Get("Content-Type") == "" || !strings.Contains(header.Get("Cache-Control"), "immutable") {
			t.Errorf("%s has the headers %v, and compressed %v", asset, header, packedHeader)
		}
	}
}

func TestTheConsoleCarriesItsLibrariesLicences(t *testing.T) {
	t.Parallel()
	notices, _ := fetchConsole(t, "/licenses.txt", "")
	for _, text := range []string{"@xterm/xterm", "@codemirror/view", "preact", "Permission is hereby granted"} {
		if !strings.Contains(notices, text) {
			t.Errorf("the notices lack %q", text)
		}
	}
}
