package server_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"nhooyr.io/websocket"

	"sandhub/hub/egress"
	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// realValue is in no command and no program, so that tests can search for it.
var realValue = rand.Text()

// tlsWorld is an internet of one server on loopback, whose certificate is for *.example.com. Its dialler knows no other place.
func tlsWorld(t *testing.T, handler http.Handler) Options {
	secure := httptest.NewUnstartedServer(handler)
	secure.EnableHTTP2 = true
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	secure.TLS.NextProtos = []string{"h2", "http/1.1"}
	plain := httptest.NewServer(handler)
	t.Cleanup(secure.Close)
	t.Cleanup(plain.Close)
	options := under(t, sandbox.Bwrap)
	options.Hub.Uplink = egress.Uplink{
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("1.2.3.4")}, nil
		},
		Dial: func(_ context.Context, address string) (net.Conn, error) {
			if strings.HasSuffix(address, ":80") {
				return net.Dial("tcp", plain.Listener.Addr().String())
			}
			return net.Dial("tcp", secure.Listener.Addr().String())
		},
		Upstream: http.ProxyURL(nil), Own: func() []netip.Addr { return nil }, Roots: x509.NewCertPool(),
	}
	options.Hub.Uplink.Roots.AddCert(secure.Certificate())
	return options
}

// judgeKey says which key a request has, without repeating it.
var judgeKey = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if _, password, isBasic := r.BasicAuth(); isBasic {
		key = password
	}
	w.Header().Set("X-Request-Id", r.Header.Get("X-Request-Id"))
	w.Header().Set("X-Seen", r.Header.Get("Authorization"))
	switch {
	case key == realValue:
		fmt.Fprint(w, "real")
	case key == "rotated-"+realValue:
		fmt.Fprint(w, "rotated")
	case strings.HasPrefix(key, "sandhub-secret-"):
		fmt.Fprint(w, "placeholder")
	}
})

func apiKey(value string, hosts ...string) O {
	return O{"secrets": O{"API_KEY": O{"value": value, "hosts": hosts}}}
}

const curlWithKey = `curl -sS -H "Authorization: Bearer $API_KEY" `

func TestOnlyASecretsHostsGetItsValue(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	h, s := start(t, tlsWorld(t, judgeKey))
	expect(t, s.Call("workspace_update", apiKey(realValue+"\r\n", "api.example.com", "unverified.test")), O{"secret_hosts.API_KEY.0": "api.example.com"})
	for arguments, want := range map[string]any{
		"https://api.example.com":                                                       "real",
		"--http1.1 https://API.example.com:443/a?b":                                     "real",
		"-k https://other.example.com":                                                  "placeholder",
		"-k https://api.example.com:8443":                                               "placeholder",
		"http://api.example.com":                                                        "placeholder",
		"-H 'Host: other.example.com' https://api.example.com":                          Part("must match"),
		"--http1.1 --request-target https://other.example.com/ https://api.example.com": Part("must match"),
		"-X TRACE https://api.example.com":                                              Part("echo"),
		"https://unverified.test":                                                       Part("certificate is valid for"),
	} {
		expect(t, O{arguments[:2]: s.Sh(curlWithKey + arguments)}, O{arguments[:2]: want})
	}
	expect(t, s.Exec(curlWithKey+"https://other.example.com"), O{"exit_code": 60}) // its TLS is not opened, and the sandbox does not trust the test's server
	expect(t, s.Exec(`curl -sS -u "me:$API_KEY" https://api.example.com`), O{"stdout": "real"})
	echoed := s.Sh(`curl -sSi -u "me:$API_KEY" -H "X-Request-Id: $API_KEY" https://api.example.com`)
	if strings.Contains(echoed, realValue) || strings.Contains(echoed, base64.StdEncoding.EncodeToString([]byte("me:"+realValue))) || !strings.Contains(echoed, "sandhub-secret-") {
		t.Errorf("the answer's headers are %s", echoed)
	}

	watcher := h.Session("")
	feed := watcher.Send("events", O{"kinds": []string{"secret"}})
	watcher.Call("workspace_info")
	s.Sh("curl -sS -X DELETE https://api.example.com; " + curlWithKey + "https://api.example.com")
	expect(t, watcher.Next(feed), O{"state": "used", "secrets": []any{"API_KEY"}, "summary": "API_KEY in a GET request to api.example.com"})

	s.Call("workspace_update", O{"network": []string{"other.example.com"}})
	expect(t, s.Exec(curlWithKey+"https://api.example.com"), O{"stderr": Part("not among this workspace's hosts")})
	s.Refused("invalid", "proxy", "workspace_update", O{"network": "host"})
	s.Refused("invalid", "no https://", "workspace_update", apiKey("x", "https://api.example.com"))
	s.Refused("invalid", "no host that the proxy reaches", "workspace_update", apiKey("x", "127.0.0.1"))
	s.Refused("invalid", "line end", "workspace_update", apiKey("a\nb", "api.example.com"))
	s.Refused("invalid", "at least one", "workspace_update", O{"secrets": O{"A": O{"value": "x", "hosts": []string{}}}})
}

const (
	pythonClient = `
import http.client, os
connection = http.client.HTTPSConnection("127.0.0.1", 47128)
connection.set_tunnel("api.example.com")
def ask():
    connection.request("GET", "/", headers={"Authorization": "Bearer " + os.environ["API_KEY"]})
    return connection.getresponse().read().decode()
print(ask(), end="")`
	// Node 20 reads no proxy from the environment.
	nodeClient = `
require("http").request(process.env.https_proxy, { method: "CONNECT", path: "api.example.com:443" }).on("connect", (_, socket) => {
	const options = { socket, agent: false, headers: { Authorization: "Bearer " + process.env.API_KEY } };
	require("https").get("https://api.example.com", options, (reply) => reply.on("data", (data) => (globalThis.done ?? console.log)(String(data))));
}).end()`
	goClient = `package main
import ("io"; "net/http"; "os")
func main() {
	request, _ := http.NewRequest("GET", "https://api.example.com", nil)
	request.SetBasicAuth("me", os.Getenv("API_KEY"))
	reply, err := http.DefaultClient.Do(request)
	if err != nil { panic(err) }
	io.Copy(os.Stdout, reply.Body)
}`
	javaClient = `class Client { public static void main(String[] arguments) throws Exception {
	var connection = java.net.URI.create("https://api.example.com").toURL().openConnection();
	connection.setRequestProperty("Authorization", "Bearer " + System.getenv("API_KEY"));
	connection.getInputStream().transferTo(System.out);
} }`
)

func TestNoHeaderOfAnAnswerHasASecret(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	_, s := start(t, tlsWorld(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Stored", realValue)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "X-Last")
		_ = http.NewResponseController(w).Flush()
		w.Header().Set("X-Last", realValue)
	})))
	s.Call("workspace_update", apiKey(realValue, "api.example.com"))
	answer := s.Sh("curl -sS --http1.1 -D - https://api.example.com")
	if strings.Contains(answer, realValue) || strings.Count(answer, "sandhub-secret-") != 3 {
		t.Errorf("the answer is %s", answer)
	}
}

func TestNoBodyOfAnAnswerHasASecret(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	_, s := start(t, tlsWorld(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body io.Writer = w
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			body = packed
		}
		if r.URL.Path == "/error" {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintf(body, "no version %s.", r.Header.Get("Version"))
	})))
	const ask = `curl -sS -H "Version: $API_KEY" https://api.example.com`
	s.Call("workspace_update", apiKey(realValue, "api.example.com"))
	for _, rest := range []string{"/", "/error", "/ --compressed", "/error --compressed --http1.1"} {
		same(t, s.Sh(ask+rest), "no version "+strings.Repeat("*", len(realValue))+".")
	}
	s.Call("workspace_update", apiKey("postgres", "api.example.com"))
	same(t, s.Sh(ask+"/error"), "no version ********.")
	same(t, s.Sh("curl -sS -H 'Version: postgres' https://api.example.com"), "no version postgres.")
}

func TestOrdinaryClientsTrustTheProxy(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "git", "--version")
	served := hubtest.Dir(t)
	const makeRepository = "git init -q && git -c user.name=Test -c user.email=test@example.invalid commit -q --allow-empty -m real && git update-server-info"
	if out, err := exec.Command("bash", "-ec", "cd "+served+" && "+makeRepository).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	routes := http.NewServeMux()
	routes.Handle("/", judgeKey)
	routes.HandleFunc("/.git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realValue {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(served)).ServeHTTP(w, r)
	})
	h, s := start(t, tlsWorld(t, routes))
	s.Call("workspace_update", apiKey(realValue, "*.example.com"))
	for _, c := range []struct{ needs, script, source string }{
		{"git --version", `git clone -q "https://me:$API_KEY@git.example.com/.git" repo && git -C repo log --format=%s`, ""},
		{"python3 --version", "python3", pythonClient},
		{"node --version", "node", nodeClient},
		{"go version", "cat >main.go && CGO_ENABLED=0 go run main.go", goClient},
		{"java -version", "cat >Client.java && java Client.java", javaClient},
	} {
		t.Run(strings.Fields(c.needs)[0], func(t *testing.T) {
			hubtest.Need(t, strings.Fields(c.needs)...)
			ran := hubtest.Dial(t, h.URL, "").Exec(c.script, O{"stdin": c.source, "timeout_ms": 600_000})
			if strings.TrimSpace(ran.Text("stdout")) != "real" {
				t.Error(ran)
			}
		})
	}
}

func TestASecretWorksOnAnImageAndInAWarmBranch(t *testing.T) {
	t.Parallel()
	_, s := start(t, tlsWorld(t, judgeKey))
	s.Cell("1")
	taken := O{"snapshot": s.Call("snapshot_create")["id"]}
	s.Call("snapshot_update", taken, O{"warm": 1})
	hubtest.Eventually(t, "the pool is full", func() bool { return s.Call("snapshot_list").Int("snapshots.0.ready") == 1 })
	s.Call("workspace_create", taken, O{"name": "branch"}, apiKey(realValue, "api.example.com"))
	expect(t, s.Cell(pythonClient, O{"workspace": "branch"}), O{"stdout": "real"})

	s.Call("workspace_create", O{"name": "image"}, hubtest.OnImage(t), apiKey(realValue, "api.example.com"))
	s.Sh(`grep -q CERTIFICATE "$SSL_CERT_FILE" && test -n "$API_KEY"`, O{"workspace": "image"})
}

func TestAnUpdateOfASecretTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "node", "--version")
	_, s := start(t, tlsWorld(t, judgeKey))
	javascript := O{"language": "javascript"}
	s.Cell("import ssl")
	s.Cell("require('tls').createSecureContext()", javascript)
	s.Call("workspace_update", apiKey(realValue, "api.example.com"))
	expect(t, s.Cell(pythonClient), O{"stdout": "real"})
	expect(t, s.Cell("await new Promise((done) => { globalThis.done = done;"+nodeClient+"})", javascript), O{"value": "'real'"})

	s.Call("workspace_update", apiKey("rotated-"+realValue, "api.example.com"))
	expect(t, s.Cell("ask()"), O{"value": "'rotated'"}) // on the connection that was open
	both := s.Call("workspace_update", O{"secrets": O{"OTHER": O{"value": "x", "hosts": []string{"a.test"}}}, "keep_secrets": []string{"API_KEY"}})
	expect(t, both, O{"secret_hosts": O{"API_KEY": []any{"api.example.com"}, "OTHER": []any{"a.test"}}})
	expect(t, s.Cell(pythonClient), O{"stdout": "rotated"})
	placeholder := strings.TrimSpace(s.Sh("echo $API_KEY"))
	s.Call("workspace_update", O{"secrets": O{}})
	expect(t, s.Cell("'API_KEY' in os.environ"), O{"value": "False"})
	expect(t, s.Exec(curlWithKey+"-k https://api.example.com", O{"env": O{"API_KEY": placeholder}}), O{"stdout": "placeholder"})
}

func TestAnswersFromASecretsHostStayStreamed(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	proceed := make(chan struct{})
	var upgraded atomic.Value
	_, s := start(t, tlsWorld(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			upgraded.Store(r.Header.Get("Authorization"))
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte("hello"))
				_ = conn.CloseNow()
			}
			return
		}
		fmt.Fprint(w, "first")
		w.(http.Flusher).Flush()
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, "second")
	})))
	s.Call("workspace_update", apiKey(realValue, "api.example.com"))
	for _, version := range []string{"--http1.1", "--http2"} {
		job := s.Send("exec", O{"cmd": curlWithKey + version + " -N https://api.example.com", "stream": true})
		expect(t, s.Next(job), O{"data": "first"})
		proceed <- struct{}{}
		expect(t, s.Next(job), O{"data": "second"})
		expect(t, s.Result(job), O{"success": true})
	}
	const upgrade = "--http1.1 -N -H 'Connection: Upgrade' -H 'Upgrade: websocket' -H 'Sec-WebSocket-Version: 13' -H 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==' "
	expect(t, s.Exec(curlWithKey+upgrade+"https://api.example.com"), O{"stdout": Part("hello")})
	expect(t, O{"sent": upgraded.Load()}, O{"sent": "Bearer " + realValue})
}

func TestASecretsValueIsStoredAndShownNowhere(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	h, s := start(t, tlsWorld(t, judgeKey))
	secret := apiKey(realValue, "api.example.com")
	seen := []any{
		s.Call("workspace_create", O{"name": "mine", "key": "k"}, secret),
		s.Call("batch", O{"key": "b", "calls": []O{{"tool": "workspace_update", "arguments": secret}}}),
		s.Failure(s.Send("workspace_update", apiKey(realValue, realValue+"/"))),
		s.Failure(s.Send("workspace_update", O{"secret": secret["secrets"]})),
		s.Failure(s.Send("workspace_update", O{"secrets": O{"API_KEY": realValue}})),
	}
	mine := O{"workspace": "mine"}
	s.Call("workspace_update", mine, O{"env": O{"API_KEY": "beneath the secret"}})
	seen = append(seen, s.Exec("env; cat /proc/*/environ; "+curlWithKey+"-v https://api.example.com", mine), s.Cell("import os; kept = dict(os.environ); kept", mine))
	taken := O{"snapshot": s.Call("snapshot_create", mine)["id"]}
	expect(t, s.Call("workspace_create", taken), O{"secret_hosts": nil})
	s.Call("workspace_create", O{"name": "copy", "from": "mine"})
	s.Call("snapshot_restore", mine, taken)
	for _, place := range []O{mine, {}} {
		for _, entry := range s.Call("history", place).List("calls") {
			seen = append(seen, s.Call("call_get", place, O{"call": entry["call"]}))
		}
	}
	seen = append(seen, s.Call("workspace_list"))
	h.Stop()
	if strings.Contains(fmt.Sprint(seen, h.Log()), realValue) {
		t.Errorf("an answer or the log has the value: %v", seen)
	}
	err := filepath.WalkDir(h.Options.Hub.DataDir, func(path string, entry fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); entry.Type().IsRegular() && bytes.Contains(content, []byte(realValue)) {
			return fmt.Errorf("%s has the value", path)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}

	answers := func(want any) {
		t.Helper()
		h.Start()
		defer h.Stop()
		for _, name := range []string{"mine", "copy"} {
			s := h.Session("workspace=" + name)
			s.Call("workspace_update", O{"labels": O{"other": "settings"}})
			expect(t, s.Exec(curlWithKey+"https://api.example.com"), O{"stdout": want})
		}
	}
	h.Options.Hub.SecretsKey = filepath.Join(hubtest.Dir(t), "another.key")
	answers(Part("encrypted with another key"))
	h.Options.Hub.SecretsKey = ""
	answers("real")
}

func TestSecretsAreRefusedWithoutTheProxy(t *testing.T) {
	t.Parallel()
	_, s := start(t, under(t, sandbox.None))
	s.Refused("invalid", "bwrap", "workspace_create", apiKey(realValue, "api.example.com"))
}
