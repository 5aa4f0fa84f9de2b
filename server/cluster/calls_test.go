package cluster_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sandhub/server/e2b"
	"sandhub/server/hubtest"
)

const servePage = "echo served >page; exec python3 -m http.server 8000 --bind 127.0.0.1"

func addressOfPort(t *testing.T, s *hubtest.Session) (address string) {
	eventually(t, "the server listens", func() bool {
		address = s.Call("port_list").Text("ports.0.url")
		return address != ""
	})
	return address
}

func decode(reply hubtest.Reply) (object O) {
	_ = json.Unmarshal([]byte(reply.Body), &object)
	return object
}

func TestThreeHubsAreOne(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	a, b, c, _ := startThree(t, longLease)
	a.create("work", O{"labels": O{"team": "x"}})

	t.Run("a call runs on the owner", func(t *testing.T) {
		s := b.in("work")
		s.Sh("echo hello >note")
		expect(t, s.Call("workspace_info"), O{"node": "a"})
		same(t, c.in("work").Sh("cat note"), "hello\n")
		running := s.Send("exec", O{"cmd": "echo begun; sleep 1000", "stream": true})
		expect(t, s.Next(running), O{"data": "begun\n"})
		s.Cancel(running)
		expect(t, s.Failure(running), O{"code": "cancelled"})
		batch := c.session().Call("batch", O{"calls": []O{{"tool": "exec", "arguments": O{"cmd": "exit 1", "workspace": "work"}}, {"tool": "tools"}}})
		same(t, len(batch.List("answers")), 1)
		b.session().Refused("not_found", "no workspace", "exec", O{"cmd": "true", "workspace": "other"})
	})

	t.Run("a key counts on every node", func(t *testing.T) {
		var id string
		for _, n := range []*node{b, a, c} {
			same(t, n.in("work").Sh("echo x >>keyed; wc -l <keyed", O{"key": "k"}), "1\n")
			made := n.session().Call("workspace_create", O{"key": "k"}).Text("id")
			if id != "" {
				same(t, made, id)
			}
			id = made
		}
		for _, n := range []*node{c, a} {
			n.session().Call("workspace_delete", O{"workspace": id, "key": "delete"})
		}
	})

	t.Run("a cancel that overtakes its keyed call still ends the run", func(t *testing.T) {
		for round := range 10 {
			request := fmt.Sprintf(`{"id": 1, "key": "lock%d", "tool": "exec", "arguments": {"cmd": "flock lock sh -c 'echo held; sleep 1000'", "stream": true}}`, round)
			first := a.in("work")
			first.Write(request)
			first.ReadUntil("held")
			first.Drop()
			second := []*node{a, b}[round%2].in("work")
			second.Write(request + `{"cancel": 1}`)
			expect(t, second.Failure(1), O{"code": "cancelled"})
			c.in("work").Sh("flock lock true")
		}
	})

	t.Run("a token has the same rights on every node", func(t *testing.T) {
		token := c.in("work").Call("token_create", O{"read_only": true})
		s := b.session("token=" + token.Text("token"))
		expect(t, s.Call("read", O{"paths": []string{"note"}}), O{"files.0.content": Part("hello")})
		s.Refused("forbidden", "read-only", "exec", O{"cmd": "true"})
		for _, other := range []string{"default", "missing"} {
			s.Refused("forbidden", "alone", "read", O{"paths": []string{"note"}, "workspace": other})
			same(t, c.http("GET", "/v1/workspaces/"+other+"/files/note", "", "Authorization", "Bearer "+token.Text("token")).Status, 403)
		}
		same(t, namesIn(s.Call("workspace_list")), "work@a")
		same(t, c.http("PUT", "/v1/workspaces/work/files/note", "x", "Authorization", "Bearer "+token.Text("token")).Status, 403)
		expect(t, b.session().Call("token_list", O{"workspace": "work"}), O{"tokens.0.id": token.Text("id")})
		c.session().Call("token_revoke", O{"id": token.Text("id")})
		for _, n := range []*node{a, b, c} {
			eventually(t, "the token is refused", func() bool {
				return n.http("GET", "/v1/tools", "", "Authorization", "Bearer "+token.Text("token")).Status == 401
			})
		}
	})

	t.Run("transfers, ports and MCP reach the owner", func(t *testing.T) {
		large := strings.Repeat("0123456789", 1<<20)
		same(t, b.http("PUT", "/v1/workspaces/work/files/large", large).Status, 200)
		same(t, c.http("GET", "/v1/workspaces/work/files/large", "").Body == large, true)
		same(t, c.http("GET", "/v1/workspaces/work/files/large", "", "Range", "bytes=3-5").Body, "345")
		same(t, b.http("PUT", "/v1/workspaces/work/files/..%2Fout", large).Status, 403)
		s := b.in("work")
		s.Detach(servePage)
		address := addressOfPort(t, s)
		same(t, c.port(address).Body, "served\n")
		same(t, c.port(strings.Replace(address, "8000-", "8001-", 1)).Status, 404)
		request := `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "exec", "arguments": {"cmd": "cat note"}}}`
		has(t, c.http("POST", "/mcp?workspace=work", request, "Content-Type", "application/json", "Accept", "application/json, text/event-stream").Body, "hello")
	})

	t.Run("a name belongs to one workspace", func(t *testing.T) {
		statuses := map[int]int{}
		var mu sync.Mutex
		var calls sync.WaitGroup
		for _, n := range []*node{a, b, c} {
			calls.Go(func() {
				status := n.http("POST", "/v1/tools/workspace_create", `{"name": "wanted"}`).Status
				mu.Lock()
				defer mu.Unlock()
				statuses[status]++
			})
		}
		calls.Wait()
		same(t, fmt.Sprint(statuses), "map[200:1 409:2]")
		b.session().Call("workspace_delete", O{"workspace": "wanted"})
		c.create("wanted")
		a.session().Call("workspace_delete", O{"workspace": "wanted"})
	})

	t.Run("lists and events cover the cluster", func(t *testing.T) {
		watcher := b.session()
		events := watcher.Send("events", O{"all": true, "kinds": []string{"workspace"}})
		watcher.Call("node_list")
		c.create("second", O{"labels": O{"team": "x"}})
		expect(t, watcher.Next(events), O{"state": "created", "summary": "second"})
		b.create("third")
		s := c.session()
		same(t, namesIn(s.Call("workspace_list")), "default@a work@a second@c third@b")
		same(t, namesIn(s.Call("workspace_list", O{"labels": O{"team": "x"}, "state": "stopped"})), "second@c")
		var paged []string
		for page := s.Call("workspace_list", O{"limit": 1}); ; page = s.Call("workspace_list", O{"limit": 1, "after": page.Text("next")}) {
			if paged = append(paged, namesIn(page)); page.Text("next") == "" {
				break
			}
		}
		same(t, strings.Join(paged, ","), "default@a,work@a,second@c,third@b")
		nodes, _ := a.cli("cluster")
		has(t, strings.Join(strings.Fields(nodes), " "), "b up 1 0")
	})

	t.Run("a snapshot is usable on every node", func(t *testing.T) {
		b.in("work").Cell("x = 41")
		b.in("work").Call("snapshot_create", O{"name": "base"})
		b.in("third").Refused("conflict", "already named", "snapshot_create", O{"name": "base"})
		branch := c.create("branch", O{"snapshot": "base"})
		same(t, branch.Sh("cat note"), "hello\n")
		expect(t, branch.Cell("x + 1"), O{"value": "42"})
		a.in("third").Call("snapshot_restore", O{"snapshot": "base"})
		same(t, a.in("third").Sh("cat note"), "hello\n")
		c.session().Call("snapshot_update", O{"snapshot": "base", "warm": 1})
		expect(t, b.session().Call("snapshot_list"), O{"snapshots.0.name": "base", "snapshots.0.warm": 1, "snapshots.1": nil})
		c.session().Call("snapshot_delete", O{"snapshot": "base"})
		a.session().Refused("not_found", "no snapshot", "workspace_create", O{"snapshot": "base"})
		same(t, branch.Sh("cat note"), "hello\n")
		eventually(t, "no node has the snapshot", func() bool {
			return len(must(filepath.Glob(a.data+"/snapshots/*/live.json")))+len(must(filepath.Glob(b.data+"/snapshots/*/live.json"))) == 0
		})
	})

	t.Run("E2B's routes reach a sandbox, also after it has moved", func(t *testing.T) {
		key := []string{"X-API-Key", e2b.APIKey(hubtest.Token)}
		box := decode(c.http("POST", "/sandboxes", `{"templateID": "base", "timeout": 3000}`, key...))
		id := box.Text("sandboxID")
		inBox := []string{"E2b-Sandbox-Id", id, "X-Access-Token", box.Text("envdAccessToken"), "Content-Type", "application/octet-stream"}
		same(t, a.http("POST", "/files?path=note", "kept", inBox...).Status, 200)
		owner := b.in("ws-" + id[:16]).Call("workspace_info").Text("node")
		a.session().Call("node_drain", O{"node": owner})
		for _, n := range []*node{a, b, c} {
			same(t, n.http("GET", "/files?path=note", "", inBox...).Body, "kept")
			same(t, strings.Count(n.http("GET", "/v2/sandboxes", "", key...).Body, id), 1)
		}
		taken := decode(a.http("POST", "/sandboxes/"+id+"/snapshots", `{"name": "mine"}`, key...))
		has(t, b.http("GET", "/snapshots", "", key...).Body, taken.Text("snapshotID"))
		same(t, c.http("POST", "/sandboxes", `{"templateID": "mine"}`, key...).Status, http.StatusCreated)
		same(t, c.http("DELETE", "/sandboxes/"+id, "", key...).Status, http.StatusNoContent)
		same(t, a.http("GET", "/sandboxes/"+id, "", key...).Status, http.StatusNotFound)
	})
}

func TestANewWorkspaceGoesWhereThereIsRoom(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	nats := hubtest.StartNATS(t).URL
	small := join(t, "small", nats, longLease, "--max-running=2")
	medium := join(t, "medium", nats, "--max-running=8")
	large := join(t, "large", nats, "--max-running=12")
	placed := func(through *node, arguments ...O) string {
		return through.session().Call("workspace_create", arguments...).Text("node")
	}
	eventually(t, "the nodes know each other", func() bool { return small.stateOf("large") == "up" && medium.stateOf("large") == "up" })
	same(t, placed(small), "large")
	same(t, placed(medium), "large")
	same(t, placed(small, O{"dir": hubtest.Dir(t)}), "small")
	taken := medium.create("source").Call("snapshot_create")
	same(t, placed(large, O{"snapshot": taken.Text("id")}), "medium")
	same(t, placed(large, O{"from": "source"}), "medium")
	image := hubtest.OnImage(t).Text("image")
	small.session().Call("image_pull", O{"image": image})
	must(0, os.Remove(strings.TrimPrefix(image, "docker-archive:")))
	expect(t, large.session().Call("image_list"), O{"images.0.image": image})
	same(t, placed(large, O{"image": image}), "small")
	medium.session().Refused("conflict", "in use", "image_delete", O{"image": image})
}

func TestAHubBringsWhatItHasWhenItJoins(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	nats := hubtest.StartNATS(t).URL
	var nodes []*node
	var token, address string
	for _, name := range []string{"first", "second"} {
		alone := newNode(t, name).start()
		alone.session().Sh("echo " + name + " >who")
		alone.session().Call("snapshot_create", O{"name": "base"})
		alone.session().Call("workspace_create", O{"name": "work"})
		s := alone.in("work")
		token = s.Call("token_create").Text("token")
		s.Detach(servePage, O{"restart": true})
		address = addressOfPort(t, s)
		alone.session().Refused("unknown_tool", "--cluster", "node_list")
		alone.Stop(os.Interrupt)
		nodes = append(nodes, alone.start("--cluster", nats, "--node-name", name, longLease))
	}
	first, second := nodes[0], nodes[1]
	same(t, namesIn(first.session().Call("workspace_list")), "default@first work@first default-second@second work-second@second")
	has(t, second.log(), "was=work name=work-second")
	same(t, second.session().Sh("cat who"), "first\n")
	same(t, first.in("default-second").Sh("cat who"), "second\n")
	expect(t, first.session("token="+token).Call("workspace_info"), O{"name": "work-second"})
	eventually(t, "the port has its old address", func() bool { return first.port(address).Body == "served\n" })
	eventually(t, "the snapshot is stored", func() bool {
		return first.http("POST", "/v1/tools/snapshot_restore", `{"snapshot": "base-second"}`).Status == 200
	})
	same(t, second.session().Sh("cat who"), "second\n")

	second.Stop(os.Interrupt)
	second.start()
	same(t, namesIn(second.session().Call("workspace_list")), "default@first work@first default-second@second work-second@second")

	// A cluster whose NATS has been lost starts again from its nodes.
	second.Stop(os.Interrupt)
	second.start("--cluster", hubtest.StartNATS(t).URL)
	same(t, namesIn(second.session().Call("workspace_list")), "default-second@second work-second@second default@second")
	same(t, second.in("default-second").Sh("cat who"), "second\n")
}
