package hubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sandhub/server/cluster"
	"sandhub/server/cluster/shared"
)

// natsBinary builds the server that go.mod names. NATS_SERVER names one to use instead.
var natsBinary = sync.OnceValues(func() (string, error) {
	if given := os.Getenv("NATS_SERVER"); given != "" {
		return given, nil
	}
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output() //nolint:noctx // it belongs to no one test
	return strings.TrimSpace(string(path)), err
})

// NATS is a server with JetStream, in a process of its own, on loopback. It ends with the test.
type NATS struct {
	URL string
	// Dir has all that it stores.
	Dir string

	route   string
	command *exec.Cmd
}

// StartNATS starts one server, with more flags.
func StartNATS(t testing.TB, flags ...string) *NATS {
	t.Helper()
	binary, err := natsBinary()
	check(t, err)
	n := &NATS{Dir: Dir(t)}
	flags = append([]string{"-js", "-sd", n.Dir, "-a", "127.0.0.1", "-p", "-1", "--ports_file_dir", n.Dir}, flags...)
	n.command = exec.Command(binary, flags...) //nolint:noctx // Kill ends it
	n.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, n.command.Start())
	t.Cleanup(n.Kill)
	var ports struct{ NATS, Cluster []string }
	Eventually(t, "NATS has its ports", func() bool {
		names, _ := filepath.Glob(filepath.Join(n.Dir, "*.ports"))
		content, _ := os.ReadFile(cmp.Or(names...))
		return json.Unmarshal(content, &ports) == nil && len(ports.NATS) > 0
	})
	n.URL = ports.NATS[0]
	n.route = cmp.Or(ports.Cluster...)
	return n
}

// StartNATSCluster starts three servers, and returns them with the value of --cluster for them.
func StartNATSCluster(t testing.TB) (servers []*NATS, urls string) {
	t.Helper()
	// JetStream wants a route on every server. The first has one to a port of the test's, on which nothing answers.
	route := "nats://" + silentPort(t)
	var all []string
	for i := range 3 {
		server := StartNATS(t, "-n", fmt.Sprint("nats", i), "--cluster_name", "test", "--cluster", "nats://127.0.0.1:-1", "--routes", route, "--no_advertise")
		servers = append(servers, server)
		all = append(all, server.URL)
		route = servers[0].route
	}
	return servers, strings.Join(all, ",")
}

// Kill ends the server as a crash does.
func (n *NATS) Kill() {
	if n.command.ProcessState == nil {
		_ = n.command.Process.Kill()
		_ = n.command.Wait()
	}
}

// startBehindNode starts a hub, and a second node for its clients that takes no workspace.
func startBehindNode(t testing.TB, options Options) *Hub {
	t.Helper()
	options.Cluster = &cluster.Config{NATS: shared.Config{URL: StartNATS(t).URL}, Lease: time.Minute}
	owner := start(t, options)
	options.Hub.DataDir = ""
	options.Hub.Dir = ""
	front := start(t, options)
	if drained := front.HTTP("POST", "/v1/tools/node_drain", nil); drained.Status != 200 {
		t.Fatal(drained.Body)
	}
	owner.URL = front.URL
	return owner
}

func silentPort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0") //nolint:noctx // it does not block
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}
