package cluster_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"sandhub/server/hubtest"
)

func TestAHubIsKilled(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	witness := newWitness(t)
	a, b, c, _ := startThree(t, shortLease)
	saved := a.create("saved", O{"network": "host"})
	saved.Sh("echo kept >file")
	saved.Cell("x = 41")
	witness.watch(saved)
	saved.Call("workspace_stop")
	ids := map[string]string{}
	for _, name := range []string{"waits", "recovered", "doomed", "never"} {
		s := a.create(name, O{"network": "none"})
		if name != "never" {
			s.Sh("echo saved >file")
			s.Call("workspace_stop")
		}
		s.Sh("echo unsaved >>file", O{"key": "k"})
		ids[name] = s.Call("workspace_info").Text("id")
	}
	b.session().Refused("conflict", "is up", "workspace_recover", O{"workspace": "recovered"})
	interrupted := b.in("waits")
	running := interrupted.Send("exec", O{"cmd": "echo begun; sleep 1000", "stream": true})
	interrupted.Next(running)

	a.Stop(syscall.SIGKILL)
	expect(t, interrupted.Failure(running), O{"code": "unavailable", "message": Part("node a")})
	same(t, b.in("saved").Sh("cat file"), "kept\n")
	expect(t, c.in("saved").Cell("x + 1"), O{"value": "42"})
	witness.awaitRun(2)
	s := c.in("waits")
	refusal := s.Failure(s.Send("exec", O{"cmd": "true"}))
	expect(t, refusal, O{"code": "unavailable", "message": Part("node a, which is down"), "details.node": "a"})
	has(t, refusal.Text("message"), "last save, at "+refusal.Text("details.saved_at")[:19])
	same(t, c.http("GET", "/v1/workspaces/waits/files/file", "").Status, 503)
	same(t, b.stateOf("a"), "down")
	has(t, namesIn(b.session().Call("workspace_list")), "waits@a recovered@a doomed@a never@a")

	printed, _ := b.cli("workspace", "recover", "recovered")
	has(t, printed, "as it was saved at")
	b.in("recovered").Refused("unavailable", "will not run again", "exec", O{"cmd": "echo unsaved >>file", "key": "k"})
	same(t, c.in("recovered").Sh("cat file"), "saved\n")
	expect(t, c.session().Call("workspace_recover", O{"workspace": "never"}), O{"node": Part(""), "saved_at": nil})
	expect(t, b.in("never").Call("workspace_info"), O{"id": ids["never"], "network": "none"})
	same(t, b.in("never").Sh("ls"), "")
	c.session().Call("workspace_delete", O{"workspace": "doomed"})

	a.start()
	same(t, b.in("waits").Sh("cat file"), "saved\nunsaved\n")
	eventually(t, "the node has given up its old copies", func() bool { return !a.has(ids["recovered"]) && !a.has(ids["never"]) && !a.has(ids["doomed"]) })
	same(t, a.in("recovered").Sh("cat file"), "saved\n")
	same(t, c.in("recovered-a").Sh("cat file"), "saved\nunsaved\n")
	same(t, a.in("never-a").Sh("cat file"), "unsaved\n")
	has(t, a.log(), "name=recovered-a")
	same(t, len(a.session().Call("workspace_list").List("workspaces")), 7)
}

func TestAHubIsCutOffFromNATS(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	witness := newWitness(t)
	servers, urls := hubtest.StartNATSCluster(t)
	b, c := join(t, "b", urls, shortLease), join(t, "c", urls)
	link := newWire(t, servers[0].URL)
	a := join(t, "a", link.URL)
	s := a.create("work", O{"network": "host"})
	witness.watch(s)
	s.Call("workspace_stop")
	s.Sh("echo unsaved >file")
	witness.awaitRun(2)
	id := s.Call("workspace_info").Text("id")
	cutOff := func() {
		link.cut(true)
		eventually(t, "the others take it for down", func() bool { return b.stateOf("a") == "down" && c.stateOf("a") == "down" })
		has(t, a.log(), "pauses its workspaces")
		s.Refused("unavailable", "cannot reach the cluster's NATS", "read", O{"paths": []string{"file"}})
		c.in("work").Refused("unavailable", "node a", "read", O{"paths": []string{"file"}})
	}

	cutOff()
	same(t, a.session().Sh("echo $((6 * 7))"), "42\n") // it still passes calls on
	link.cut(false)
	witness.awaitRun(2)
	same(t, witness.latestRun(), 2)
	same(t, c.in("work").Sh("cat file"), "unsaved\n")

	cutOff()
	b.session().Call("workspace_recover", O{"workspace": "work"})
	same(t, b.in("work").Sh("ls"), "")
	witness.awaitRun(3)
	link.cut(false)
	eventually(t, "the node has given up its old copy", func() bool { return !a.has(id) })
	same(t, s.Sh("ls"), "")
	same(t, c.http("GET", "/v1/workspaces/work-a/files/file", "", "Authorization", "Bearer "+c.in("work-a").Call("token_create", O{"read_only": true}).Text("token")).Body, "unsaved\n")
}

func TestANATSServerIsKilled(t *testing.T) {
	t.Parallel()
	a, b, c, servers := startThree(t, longLease)
	a.create("work").Sh("mkdir load")
	awaitMore, stop := writers(t, "work", b, c)
	awaitMore()
	leaderOf(t, servers, "KV_sandhub-state").Kill()
	awaitMore()
	c.create("later").Call("workspace_stop")
	expect(t, b.session().Call("node_drain", O{"node": "a", "grace_ms": 120_000}), O{"stayed.0": nil})
	awaitMore()
	same(t, strings.Join(stop(c), ""), "")
	for _, n := range []*node{a, b, c} {
		same(t, strings.Contains(n.log(), "pauses its workspaces"), false)
	}
}

func TestAShutdownSavesAndHandsOverAtOnce(t *testing.T) {
	t.Parallel()
	nats := hubtest.StartNATS(t).URL
	a, b := join(t, "a", nats, "--cluster-lease=1h"), join(t, "b", nats)
	a.session().Sh("echo kept >file")
	a.session().Cell("x = 41")
	a.Stop(os.Interrupt)
	same(t, b.session().Sh("cat file"), "kept\n")
	expect(t, b.session().Cell("x + 1"), O{"value": "42"})

	// What the node does on its own meanwhile is kept, too.
	alone := newNode(t, "alone")
	alone.data = a.data
	alone.start().session().Sh("echo alone >file")
	has(t, alone.log(), "belongs to a cluster")
	alone.Stop(os.Interrupt)
	a.start()
	eventually(t, "its changes are a workspace", func() bool { return b.http("GET", "/v1/workspaces/default-a/files/file", "").Body == "alone\n" })
	same(t, a.session().Sh("cat file"), "kept\n")
}
