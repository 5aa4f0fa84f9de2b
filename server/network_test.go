package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sandhub/hub/egress"
	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

var greet = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "hello from %s", r.Host) })

// world is an internet of two servers on loopback. Its dialler knows no other place.
func world(t *testing.T, handler http.Handler) (_ Options, plain *httptest.Server) {
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	options := under(t, sandbox.Bwrap)
	options.Hub.Uplink = egress.Uplink{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "rebound.test" {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("1.2.3.4")}, nil
		},
		Dial: func(_ context.Context, address string) (net.Conn, error) {
			if server := map[string]*httptest.Server{"1.2.3.4:80": plain, "1.2.3.4:443": secure}[address]; server != nil {
				return net.Dial("tcp", server.Listener.Addr().String())
			}
			t.Errorf("the proxy dialled %s", address)
			return nil, errors.ErrUnsupported
		},
		Upstream: http.ProxyURL(nil), Own: func() []netip.Addr { return nil },
	}
	return options, plain
}

func TestTheProxyFollowsTheWorkspacesNetwork(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	options, plain := world(t, greet)
	h, s := start(t, options)
	fetch := func(address string) O { return s.Exec("curl -fsSk --noproxy '' " + address) }
	expect(t, s.Call("workspace_info"), O{"network": "public"})
	expect(t, fetch("http://a.test/"), O{"stdout": "hello from a.test"})
	expect(t, fetch("https://a.test/"), O{"stdout": "hello from a.test"})
	expect(t, s.Cell("import urllib.request as u; u.urlopen('http://a.test').read()"), O{"value": "b'hello from a.test'"})
	expect(t, fetch("https://rebound.test/"), O{"success": false, "stderr": Part("not a public one")})
	expect(t, fetch(plain.URL), O{"success": false, "stderr": Part("502")}) // that address is the sandbox's own

	s.Call("workspace_update", O{"network": []string{"*.good.test", "exact.test:443"}})
	for address, allowed := range map[string]bool{"http://x.good.test": true, "https://exact.test": true, "http://exact.test": false, "http://notgood.test": false} {
		expect(t, fetch(address), O{"success": allowed})
	}
	s.Refused("invalid", "no host", "workspace_update", O{"network": []string{"https://a.test/"}})
	s.Refused("invalid", "public", "workspace_update", O{"network": "open"})

	s.Call("workspace_update", O{"network": "none"})
	watcher := h.Session("")
	feed := watcher.Send("events")
	held := s.Send("kernel_run", O{"code": "input(); u.urlopen('https://a.test')", "allow_input": true})
	s.Next(held)
	watcher.Next(feed)
	s.Call("kernel_input", O{"text": ""})
	expect(t, s.Result(held), O{"status": "error", "stderr": Part("a.test:443 was refused: this workspace has no network")})
	event := watcher.Next(feed)
	for event["kind"] != "network" {
		event = watcher.Next(feed)
	}
	expect(t, event, O{"state": "refused", "summary": Part("workspace_update")})
}

func TestAFilterNarrowsTheNetworkOrIsReportedAsUnenforced(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	options, _ := world(t, greet)
	h, s := start(t, options)
	filter := O{"network_filter": O{"deny": []string{"1.2.3.0/24"}, "exempt": []string{"a.test"}}}
	s.Call("workspace_update", filter)
	expect(t, s.Exec("curl -fsS http://a.test/"), O{"stdout": "hello from a.test"})
	expect(t, s.Exec("curl -fsS http://b.test/"), O{"success": false})
	s.Refused("invalid", "needs the hub's proxy", "workspace_update", O{"network": "host"})

	h.Stop()
	h.Options.Hub.Sandbox = sandbox.None
	h.Start()
	s = h.Session("")
	if gaps := fmt.Sprint(s.Call("workspace_info")["unenforced"]); !strings.Contains(gaps, "network_filter") {
		t.Errorf("a hub with no sandbox reports only these gaps: %s", gaps)
	}
	s.Refused("invalid", "needs the hub's proxy", "workspace_create", filter)
}

// makeRegistries fills a directory with one package for each tool.
const makeRegistries = `
mkdir -p pip/tiny tiny-1.dist-info npm package go/tiny.test/m/@v tiny.test/m@v1.0.0 maven/t/parent/1
echo 'print("from pip")' >tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.dist-info/WHEEL
touch tiny-1.dist-info/RECORD
python3 -m zipfile -c pip/tiny/tiny-1-py3-none-any.whl tiny.py tiny-1.dist-info

echo '{"name": "tiny", "version": "1.0.0"}' >package/package.json
echo 'console.log("from npm")' >package/index.js
tar czf npm/tiny.tgz package
echo '{"name": "tiny", "versions": {"1.0.0": {"name": "tiny", "version": "1.0.0", "dist": {"tarball": "https://npm.test/npm/tiny.tgz"}}}}' >npm/tiny

echo 'module tiny.test/m' | tee tiny.test/m@v1.0.0/go.mod >go/tiny.test/m/@v/v1.0.0.mod
echo '{"Version": "v1.0.0"}' >go/tiny.test/m/@v/v1.0.0.info
python3 -c 'import zipfile; zipfile.ZipFile("go/tiny.test/m/@v/v1.0.0.zip", "w").write("tiny.test/m@v1.0.0/go.mod")'

git init -q repo
git -C repo -c user.name=Test -c user.email=test@example.invalid commit -q --allow-empty -m 'from git'
git -C repo update-server-info

echo '<project><modelVersion>4.0.0</modelVersion><groupId>t</groupId><artifactId>parent</artifactId><version>1</version><packaging>pom</packaging></project>' >maven/t/parent/1/parent-1.pom`

const useMaven = `
echo '<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>http://maven.test/maven</url></mirror></mirrors></settings>' >settings.xml
echo '<project><modelVersion>4.0.0</modelVersion><parent><groupId>t</groupId><artifactId>parent</artifactId><version>1</version></parent><artifactId>c</artifactId></project>' >pom.xml
mvn -B -s settings.xml validate`

func TestPackageToolsWorkThroughTheProxy(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "git", "--version")
	registries := hubtest.Dir(t)
	if out, err := exec.Command("bash", "-ec", "cd "+registries+makeRegistries).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	options, _ := world(t, http.FileServer(http.Dir(registries)))
	h := hubtest.Start(t, options)
	for _, c := range []struct{ needs, script, prints string }{
		{"git --version", "git -c http.sslVerify=false clone -q https://git.test/repo/.git && git -C repo log --format=%s", "from git"},
		{"python3 -m pip --version", "python3 -m pip install -q --target . --trusted-host pip.test -i https://pip.test/pip tiny && python3 tiny.py", "from pip"},
		{"npm --version", `npm install --no-audit --no-update-notifier --strict-ssl=false --registry https://npm.test/npm/ tiny && node -e 'require("tiny")'`, "from npm"},
		{"go version", "GOSUMDB=off GOPROXY=http://go.test/go go mod download -json tiny.test/m@v1.0.0", `"Sum": "h1:`},
		{"mvn --version", useMaven, "Downloaded from m"},
	} {
		t.Run(strings.Fields(c.needs)[0], func(t *testing.T) {
			hubtest.Need(t, strings.Fields(c.needs)...)
			id := hubtest.Dial(t, h.URL, "").Call("workspace_create").Text("id")
			has(t, hubtest.Dial(t, h.URL, "workspace="+id).Sh(c.script), c.prints)
		})
	}
	expect(t, inNew(h, O{"network": []string{"other.test"}}).Exec("git ls-remote https://git.test/a"), O{"stderr": Part("git.test:443 was refused")})
}

func TestAllOfLoopbackIsTheSandboxesOwn(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	options, _ := world(t, greet)
	s := connect(t, options)
	s.Sh("echo own >page")
	s.Call("process_wait", s.Detach("python3 -u -m http.server 8127 --bind 127.0.0.2"), patiently, O{"pattern": "Serving"})
	same(t, s.Sh("curl -fsS 127.0.0.2:8127/page; curl -fsS --noproxy '' 127.0.0.2:8127/page"), "own\nown\n")
	expect(t, s.Cell("import urllib.request as u; u.urlopen('http://127.0.0.2:8127/page').read()"), O{"value": `b'own\n'`})
}

func TestJupyterWorksThroughAPortsAddress(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "/usr/bin/python3", "-c", "import jupyter_server, ipykernel")
	h, s := start(t, under(t, sandbox.Bwrap))
	s.Call("process_wait", s.Detach("/usr/bin/python3 -m jupyter_server --port 8128 --ServerApp.token= --ServerApp.disable_check_xsrf=true"), patiently, O{"port": 8128})
	host := must(url.Parse(s.Call("port_list").Text("ports.0.url"))).Host
	made := h.HTTP("POST", "/api/kernels", nil, "Host", host, "Origin", "http://"+host)
	same(t, made.Status, 201)
	upgrade := func(origin string) string {
		conn := rawConnection(t, h, "GET "+made.Header.Get("Location")+"/channels HTTP/1.1\r\nHost: "+host+"\r\nOrigin: "+origin+
			"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
		defer conn.Close()
		return string(must(io.ReadAll(io.LimitReader(conn, 12))))
	}
	has(t, upgrade("http://"+host), "101")
	has(t, upgrade("http://other.test"), "403")
}

const mirror = `import http.server as h
class Mirror(h.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.write(self.rfile.readline().upper())
            return
        self.send_response(200); self.end_headers(); self.wfile.write(f"{self.path}\n{self.headers}".encode())
h.HTTPServer(("127.0.0.1", 8125), Mirror).serve_forever()`

func TestAPortHasAnOriginOfItsOwn(t *testing.T) {
	t.Parallel()
	h, s := start(t, under(t, sandbox.Bwrap))
	s.Call("process_wait", s.Detach(`python3 -c "$CODE"`, O{"env": O{"CODE": mirror}}), patiently, O{"port": 8125})
	ports := s.Call("port_list")
	expect(t, ports, O{"ports.0.port": 8125, "ports.1": nil})
	host := must(url.Parse(ports.Text("ports.0.url"))).Host
	has(t, host, ".localhost:")

	page := h.HTTP("GET", "/v1/tools?a=1&token="+hubtest.Token, nil, "Host", host, "Referer", h.URL+"/?token="+hubtest.Token).Body
	has(t, page, "/v1/tools?a=1\n")
	lacks(t, page, hubtest.Token)
	has(t, h.HTTP("GET", "/", nil, "Host", host, "Authorization", "Bearer its-own").Body, "its-own")
	same(t, h.HTTP("GET", "/", nil, "Host", strings.Replace(host, "8125", "8126", 1)).Status, 404)
	same(t, h.HTTP("GET", "/v1/tools", nil, "Origin", "http://"+host).Status, 403)
	viewer := h.Session("token=" + s.Call("token_create", O{"read_only": true}).Text("token"))
	expect(t, viewer.Call("port_list"), O{"ports.0": O{"port": 8125}})

	h.Stop()
	h.Start()
	conn := rawConnection(t, h, "GET / HTTP/1.1\r\nHost: "+host+"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	has(t, string(must(io.ReadAll(io.LimitReader(conn, 12)))), "101")
	fmt.Fprintln(conn, "woken")
	has(t, string(must(io.ReadAll(conn))), "WOKEN")
}

func TestAScopedTokenSeesOneWorkspaceOnEveryRoute(t *testing.T) {
	t.Parallel()
	h, admin := start(t)
	admin.Call("workspace_create", O{"name": "own"})
	grant := admin.Call("token_create", O{"workspace": "own", "name": "agent"})
	secret := grant.Text("token")
	agent := h.Session("token=" + secret)
	agent.Sh("touch mine", O{"key": "k"})
	admin.Sh("test -e mine", O{"workspace": "own", "key": "k"})
	same(t, column(agent.Call("workspace_list").List("workspaces"), "name"), "own")
	expect(t, admin.Call("history", O{"workspace": "own", "search": "touch"}), O{"calls.0.by": "agent"})
	for _, workspace := range []string{"default", "missing"} {
		outside := O{"cmd": "true", "workspace": workspace}
		agent.Refused("forbidden", "alone", "exec", outside)
		expect(t, agent.Call("batch", O{"calls": []O{{"tool": "exec", "arguments": outside}}}), O{"answers.0.error.code": "forbidden"})
		same(t, h.HTTP("GET", "/v1/workspaces/"+workspace+"/files/a", nil, "Authorization", "Bearer "+secret).Status, 403)
	}
	for _, tool := range []string{"workspace_create", "workspace_update", "workspace_delete", "token_create", "token_list", "token_revoke"} {
		agent.Refused("forbidden", "admin", tool)
	}
	same(t, h.HTTP("GET", "/metrics", nil, "Authorization", "Bearer "+secret).Status, 403)

	reader := admin.Call("token_create", O{"workspace": "own", "read_only": true}).Text("token")
	viewer := h.Session("token=" + reader)
	offered := column(viewer.Call("tools").List("tools"), "name") + " "
	for _, tool := range admin.Call("tools").List("tools") {
		if name := tool.Text("name"); tool["read_only"] == false && name != "batch" && name != "model_call" {
			viewer.Refused("forbidden", "", name)
			lacks(t, " "+offered, " "+name+" ")
		}
	}
	expect(t, viewer.Call("model_call", O{"name": "exec", "arguments": `{"cmd": "true"}`}), O{"is_error": true, "text": Part("read-only")})
	viewer.Refused("forbidden", "read-only", "kernel_inspect", O{"code": "a.property"})
	expect(t, viewer.Call("batch", O{"calls": []O{{"tool": "list"}, {"tool": "workspace_stop"}}}), O{"answers.0.result.entries.0.path": "mine", "answers.1.error.code": "forbidden"})
	same(t, h.HTTP("PUT", "/v1/workspaces/own/files/a", nil, "Authorization", "Bearer "+reader).Status, 403)
	h.Session("mode=pty&token=" + reader).ReadUntil("read-only")

	h.Stop()
	lacks(t, string(must(os.ReadFile(h.Core.DataDir()+"/sandhub.db")))+h.Log(), secret)
	h.Start()
	admin, agent = h.Session(""), h.Session("token="+secret)
	call := agent.Send("exec", O{"cmd": sleeper("7601"), "key": "long"})
	awaitSleepers(t, "7601", 1)
	admin.Call("token_revoke", O{"id": grant["id"]})
	expect(t, agent.Failure(call), O{"code": "unauthorized"})
	awaitSleepers(t, "7601", 0)
	same(t, h.HTTP("GET", "/v1/tools", nil, "Authorization", "Bearer "+secret).Status, 401)
	expect(t, admin.Call("token_list"), O{"tokens.0.read_only": true, "tokens.0.token": nil, "tokens.1": nil})

	brief := h.Session("token=" + admin.Call("token_create", O{"ttl_ms": 3000}).Text("token"))
	expect(t, brief.Failure(nil), O{"code": "unauthorized"})
}
