package e2b_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"sandhub/hub/cgroup"
	"sandhub/hub/egress"
	"sandhub/server/e2b"
	"sandhub/server/hubtest"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

type (
	O    = hubtest.Object
	Part = hubtest.Part
)

func TestMain(m *testing.M) {
	cgroup.Open() // under cgroup v2, a hub can take its cgroup only while it has no children
	hubtest.Main(m)
}

func needBwrap(t *testing.T) {
	t.Helper()
	hubtest.Need(t, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")
}

// api makes requests as the SDKs do.
type api struct {
	t *testing.T
	*hubtest.Hub
}

func start(t *testing.T, options ...hubtest.Options) api {
	t.Parallel()
	needBwrap(t)
	return api{t, hubtest.Start(t, options...)}
}

// send returns the status, and the body both as text and decoded.
func (a api) send(method, path string, body any, headers ...string) O {
	encoded, _ := json.Marshal(body)
	reply := a.HTTP(method, path, bytes.NewReader(encoded), append([]string{"Authorization", "", "Content-Type", "application/json"}, headers...)...)
	answer := O{"status": reply.Status, "text": reply.Body}
	var decoded any
	if json.Unmarshal([]byte(reply.Body), &decoded) == nil {
		answer["body"] = decoded
	}
	return answer
}

func (a api) control(method, path string, body O) O {
	return a.send(method, path, body, "X-API-Key", e2b.APIKey(hubtest.Token))
}

type sandbox struct {
	api
	id, token, trafficToken, workspace string
}

func (a api) create(template string, options O) sandbox {
	a.t.Helper()
	options["templateID"] = template
	made := a.control("POST", "/sandboxes", options)
	id := made.Text("body.sandboxID")
	if id == "" {
		a.t.Fatal(made)
	}
	return sandbox{a, id, made.Text("body.envdAccessToken"), made.Text("body.trafficAccessToken"), "ws-" + id[:16]}
}

func (s sandbox) post(path string, body O) O {
	return s.send("POST", path, body, "E2b-Sandbox-Id", s.id, "X-Access-Token", s.token)
}

// sh returns a command's output, or the error that ends its stream.
func (s sandbox) sh(script string) (output string) {
	request, _ := json.Marshal(O{"process": O{"cmd": "/bin/bash", "args": []string{"-l", "-c", script}}, "stdin": false})
	envelope := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)
	stream := s.HTTP("POST", "/process.Process/Start", bytes.NewReader(envelope),
		"Authorization", "", "Content-Type", "application/connect+json", "E2b-Sandbox-Id", s.id, "X-Access-Token", s.token).Body
	for strings.HasPrefix(stream, "\x00") || strings.HasPrefix(stream, "\x02") {
		end := 5 + binary.BigEndian.Uint32([]byte(stream[1:5]))
		var message struct {
			Event struct{ Data map[string][]byte }
			Error struct{ Message string }
		}
		_ = json.Unmarshal([]byte(stream[5:end]), &message)
		output += string(message.Event.Data["stdout"]) + string(message.Event.Data["stderr"]) + message.Error.Message
		stream = stream[end:]
	}
	return output + stream
}

func (a api) expect(got, want O) {
	a.t.Helper()
	hubtest.Expect(a.t, got, want)
}

func (s sandbox) prints(script string, want any) {
	s.t.Helper()
	s.expect(O{"output": s.sh(script)}, O{"output": want})
}

func TestEachSecretOpensOnlyItsOwnDoor(t *testing.T) {
	a := start(t)
	mine, other := a.create("base", O{}), a.create("base", O{})
	scoped := a.Session("workspace=" + mine.workspace).Call("token_create").Text("token")
	for _, key := range []string{"", hubtest.Token, scoped, mine.token, e2b.APIKey(scoped)} {
		a.expect(a.send("GET", "/v2/sandboxes", nil, "X-API-Key", key), O{"status": 401})
	}
	for _, token := range []string{"", other.token, mine.trafficToken, e2b.APIKey(hubtest.Token)} {
		for _, path := range []string{"/execute", "/files?path=a", "/process.Process/List", "/filesystem.Filesystem/Stat"} {
			a.expect(a.send("POST", path, O{}, "E2b-Sandbox-Id", mine.id, "X-Access-Token", token, "E2B-Traffic-Access-Token", token), O{"status": 401})
		}
		a.expect(a.send("GET", "/v1/tools", nil, "Authorization", "Bearer "+token), O{"status": 401})
	}
	a.expect(a.send("GET", "/contexts", nil, "E2b-Sandbox-Id", mine.id), O{"status": 401})
}

func TestOnlyWhatWasMadeHereCanBeKilledOrUsed(t *testing.T) {
	a := start(t)
	box := a.create("base", O{"timeout": 1000})
	admin := a.Session("")
	copied := admin.Call("workspace_create", O{"from": box.workspace, "labels": O{"e2b.template": "base"}}).Text("id")
	for _, id := range []string{"default", copied, copied[3:], copied[3:] + box.id[16:], box.workspace} {
		a.expect(a.control("DELETE", "/sandboxes/"+id, nil), O{"status": 404})
	}
	unnamed := admin.Call("snapshot_create").Text("id")
	admin.Call("snapshot_create", O{"name": "operators"})
	a.expect(a.control("POST", "/sandboxes", O{"templateID": unnamed}), O{"status": 404})
	a.expect(a.control("DELETE", "/templates/operators", nil), O{"status": 404})
	a.expect(a.control("POST", "/sandboxes/"+box.id+"/snapshots", O{"name": "operators"}), O{"status": 409})
	a.expect(a.control("POST", "/sandboxes/"+box.id+"/snapshots", O{"name": "base"}), O{"status": 409})
	a.expect(a.control("POST", "/sandboxes", O{"templateID": "base", "network": O{"denyIn": true}}), O{"status": 400, "text": Part("denyIn")})
	a.expect(a.control("GET", "/v2/sandboxes", nil), O{"body.0.sandboxID": box.id, "body.1": nil})
	admin.Call("workspace_delete", O{"workspace": box.workspace})
	a.expect(a.control("GET", "/v2/sandboxes", nil), O{"text": "[]"})
}

func TestSandboxesOutliveTheHub(t *testing.T) {
	a := start(t)
	kept, paused, expiring := a.create("base", O{"metadata": O{"user": "a"}}), a.create("base", O{}), a.create("base", O{})
	inTemp := kept.post("/contexts", O{"cwd": "/tmp"}).Text("body.id")
	kept.post("/execute", O{"code": "import os; os.chdir('/home/user'); x = 42", "context_id": inTemp})
	a.control("POST", "/sandboxes/"+kept.id+"/snapshots", O{"name": "saved"})
	a.control("POST", "/sandboxes/"+paused.id+"/pause", nil)
	before := a.control("GET", "/sandboxes/"+kept.id, nil)
	a.control("POST", "/sandboxes/"+expiring.id+"/timeout", O{"timeout": 2})
	a.Stop()
	a.Start()
	a.expect(a.control("GET", "/sandboxes/"+kept.id, nil), O{"text": before["text"]})
	a.expect(kept.post("/execute", O{"code": "x, os.getcwd()", "context_id": inTemp}), O{"text": Part("(42, '/home/user')")})
	a.expect(paused.post("/execute", O{"code": "1"}), O{"status": 502, "text": Part("paused")})
	a.expect(a.control("DELETE", "/templates/saved", nil), O{"status": 204})
	hubtest.Eventually(t, "the sandbox expired", func() bool {
		_, err := a.Core.Workspace(expiring.workspace)
		return err != nil
	})
}

func TestHistoryAndPolicyApply(t *testing.T) {
	policy, err := guard.ReadPolicy(strings.NewReader("allow: [echo]\ndeny_paths: ['*.key']"))
	if err != nil {
		t.Fatal(err)
	}
	var options hubtest.Options
	options.Server.Policy = policy
	a := start(t, options)
	box := a.create("base", O{"metadata": O{"user": "a"}})
	box.prints("echo allowed", "allowed\n")
	admin := a.Session("workspace=" + box.workspace)
	a.expect(admin.Call("history", O{"tool": "exec"}), O{"calls.0.by": "e2b", "calls.0.summary": "echo allowed", "calls.0.exit_code": 0})
	a.expect(admin.Call("workspace_list", O{"labels": O{"user": "a"}}), O{"workspaces.0.id": box.workspace})
	box.prints("uname", Part("policy"))
	a.expect(box.post("/execute", O{"code": "1"}), O{"text": Part("policy")})
	a.expect(box.post("/files?path=/home/user/a.key", O{}), O{"status": 403})
}

func TestATemplateIsASnapshotOrAPulledImage(t *testing.T) {
	a := start(t)
	admin := a.Session("")
	image := hubtest.OnImage(t, hubtest.File("opt/mark", "image\n"))
	a.expect(a.control("POST", "/sandboxes", O{"templateID": image["image"]}), O{"status": 404})
	prepared := a.Session("workspace=" + admin.Call("workspace_create", image).Text("id"))
	prepared.Sh("echo file >file; echo home >~/mark")
	prepared.Call("snapshot_create", O{"name": "base"})
	a.create("base", O{}).prints("pwd; cat /opt/mark file ~/mark", "/home/user\nimage\nfile\nhome\n")

	onImage := a.create(image.Text("image"), O{})
	a.expect(onImage.post("/files?path=/etc/new", O{}), O{"status": 200})
	a.expect(onImage.post("/filesystem.Filesystem/Stat", O{"path": "/opt/mark"}), O{"body.entry.size": "6"})

	own := a.Session("workspace=" + admin.Call("workspace_create", O{"user": "user", "workdir": "/home/user"}).Text("id"))
	own.Cell("warmed = 42")
	own.Call("snapshot_create", O{"name": "warm"})
	admin.Call("snapshot_update", O{"snapshot": "warm", "warm": 1})
	hubtest.Eventually(t, "the pool was full", func() bool { return admin.Call("snapshot_list").Int("snapshots.1.ready") == 1 })
	warm := a.create("warm", O{})
	a.expect(a.Session("workspace="+warm.workspace).Call("kernel_list"), O{"kernels.0.state": "idle"})
	a.expect(warm.post("/execute", O{"code": "warmed"}), O{"text": Part(`"text":"42"`)})
}

func TestNetworkRulesOnlyNarrow(t *testing.T) {
	hubtest.Need(t, "curl", "--version")
	world := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "[", r.Host, "]") }))
	t.Cleanup(world.Close)
	addresses := map[string]string{"a.test": "1.2.3.4", "b.test": "1.2.4.4", "six.test": "2600::1", "unlisted.test": "1.2.3.5"}
	var resolved sync.Map
	var options hubtest.Options
	options.Hub.Network = &wire.Network{Hosts: []string{"a.test", "b.test", "six.test", "leak.test"}}
	options.Hub.Uplink = egress.Uplink{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			resolved.Store(host, true)
			address, err := netip.ParseAddr(addresses[host])
			return []netip.Addr{address}, err
		},
		Dial: func(context.Context, string) (net.Conn, error) {
			return net.Dial("tcp", world.Listener.Addr().String())
		},
		Upstream: http.ProxyURL(nil), Own: func() []netip.Addr { return nil },
	}
	a := start(t, options)
	reaches := func(box sandbox, want string) {
		t.Helper()
		box.sh("for host in a b six unlisted; do curl -sf http://$host.test; done >reached")
		box.prints("cat reached", want)
	}
	box := a.create("base", O{"allow_internet_access": false})
	reaches(box, "")
	box.sh("curl -s http://leak.test")
	resolved.Range(func(host, _ any) bool {
		t.Errorf("%s reached a DNS server", host)
		return true
	})
	for _, each := range []struct {
		rules O
		want  string
	}{
		{O{}, "[a.test][b.test][six.test]"},
		{O{"denyOut": []string{"1.2.3.0/24"}}, "[b.test][six.test]"},
		{O{"allowOut": []string{"1.2.0.0/16"}}, "[a.test][b.test]"},
		{O{"denyOut": []string{"0.0.0.0/0"}, "allowOut": []string{"b.test", "unlisted.test"}}, "[b.test]"},
	} {
		a.expect(a.control("PUT", "/sandboxes/"+box.id+"/network", each.rules), O{"status": 204})
		reaches(box, each.want)
	}
	forked := a.control("POST", "/sandboxes/"+box.id+"/fork", O{})
	reaches(sandbox{api: a, id: forked.Text("body.0.sandbox.sandboxID"), token: forked.Text("body.0.sandbox.envdAccessToken")}, "[b.test]")

	admin := a.Session("")
	admin.Call("workspace_update", O{"network_filter": O{"deny": []string{"1.2.3.4"}}})
	admin.Refused("invalid", "proxy", "workspace_update", O{"network": "host"})
	admin.Call("snapshot_create", O{"name": "filtered"})
	filtered := a.create("filtered", O{})
	a.control("PUT", "/sandboxes/"+filtered.id+"/network", O{})
	reaches(filtered, "[b.test][six.test]")
	a.expect(a.control("POST", "/sandboxes", O{"templateID": "filtered", "network": O{"denyOut": []string{"1.2.4.4"}}}), O{"status": 400})
}

func TestAWatchCanBePolled(t *testing.T) {
	box := start(t).create("base", O{})
	const service = "/filesystem.Filesystem/"
	watcher := O{"watcherId": box.post(service+"CreateWatcher", O{"path": "/tmp"}).Text("body.watcherId")}
	box.sh("mkdir /tmp/new")
	var polled O
	hubtest.Eventually(t, "an event came", func() bool {
		polled = box.post(service+"GetWatcherEvents", watcher)
		return polled["text"] != "{}"
	})
	box.expect(polled, O{"body.events.0.name": "new", "body.events.0.type": "EVENT_TYPE_CREATE"})
	box.expect(box.post(service+"RemoveWatcher", watcher), O{"status": 200})
	box.expect(box.post(service+"GetWatcherEvents", watcher), O{"body.code": "not_found"})
}
