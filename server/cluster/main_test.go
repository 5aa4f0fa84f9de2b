package cluster_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sandhub/hub"
	"sandhub/server/hubtest"
)

type (
	O    = hubtest.Object
	Part = hubtest.Part
)

var (
	expect     = hubtest.Expect
	eventually = hubtest.Eventually
)

// The tests that wait for the end of a lease use the short one. The long one outlasts any load on the machine.
const (
	shortLease = "--cluster-lease=8s"
	longLease  = "--cluster-lease=60s"
)

func TestMain(m *testing.M) { hubtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.2000s, want %.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func has(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("no %q in %.2000q", part, text)
	}
}

func needBwrap(t *testing.T) {
	hubtest.Need(t, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")
}

// node is a real hub in a process of its own.
type node struct {
	*hubtest.Process
	t          *testing.T
	name, data string
	flags      []string
}

// newNode returns a hub that has not started.
func newNode(t *testing.T, name string, flags ...string) *node {
	uid := hub.DefaultFirstUID + (1+rand.IntN(100_000))<<10
	n := &node{t: t, name: name, data: filepath.Join(hubtest.Dir(t), "data"), flags: append(flags, "--first-uid", strconv.Itoa(uid))}
	return n
}

func (n *node) start(more ...string) *node {
	n.t.Helper()
	n.flags = append(n.flags, more...)
	process := hubtest.Serve(n.t, hubtest.Build(n.t), n.data, n.flags...)
	n.Process = process
	n.t.Cleanup(func() {
		if n.t.Failed() {
			lines := slices.DeleteFunc(strings.Split(string(must(os.ReadFile(process.Log))), "\n"), func(line string) bool { return strings.Contains(line, "outcome=ok") })
			n.t.Logf("the end of the log of %s:\n%s", n.name, strings.Join(lines[max(0, len(lines)-15):], "\n"))
		}
	})
	return n
}

func join(t *testing.T, name, nats string, flags ...string) *node {
	t.Helper()
	return newNode(t, name, append(flags, "--cluster", nats, "--node-name", name)...).start()
}

// startThree starts three hubs on three NATS servers.
func startThree(t *testing.T, flags ...string) (a, b, c *node, servers []*hubtest.NATS) {
	t.Helper()
	servers, urls := hubtest.StartNATSCluster(t)
	return join(t, "a", urls, flags...), join(t, "b", urls, flags...), join(t, "c", urls, flags...), servers
}

func (n *node) session(query ...string) *hubtest.Session {
	n.t.Helper()
	return hubtest.Dial(n.t, n.URL, strings.Join(query, "&"))
}

func (n *node) in(workspace string) *hubtest.Session { return n.session("workspace=" + workspace) }

// create makes a workspace on this very node, as one with mounts always is.
func (n *node) create(name string, arguments ...O) *hubtest.Session {
	n.t.Helper()
	made := n.session().Call("workspace_create", append([]O{{"name": name, "mounts": []string{"/usr/share"}}}, arguments...)...)
	same(n.t, made.Text("node"), n.name)
	return n.in(name)
}

func (n *node) log() string { return string(must(os.ReadFile(n.Log))) }

func (n *node) has(id string) bool {
	_, err := os.Stat(filepath.Join(n.data, "workspaces", id))
	return err == nil
}

// cli runs the command line against the node, and returns all that it prints.
func (n *node) cli(arguments ...string) (output string, code int) {
	command := exec.CommandContext(n.t.Context(), hubtest.Build(n.t), arguments...)
	command.Env = append(os.Environ(), "SANDHUB_URL="+n.URL, "SANDHUB_TOKEN="+hubtest.Token)
	printed, _ := command.CombinedOutput()
	return string(printed), command.ProcessState.ExitCode()
}

func (n *node) http(method, path, body string, headers ...string) hubtest.Reply {
	n.t.Helper()
	return hubtest.Request(n.t, method, n.URL+path, strings.NewReader(body), headers...)
}

// port returns the answer of the server behind an address from port_list.
func (n *node) port(address string) hubtest.Reply {
	n.t.Helper()
	return n.http(http.MethodGet, "/page", "", "Host", strings.Trim(strings.TrimPrefix(address, "http://"), "/"))
}

func (n *node) stateOf(other string) string {
	for _, each := range n.session().Call("node_list").List("nodes") {
		if each.Text("name") == other {
			return each.Text("state")
		}
	}
	return "unknown"
}

func namesIn(list O) (names string) {
	for _, each := range list.List("workspaces") {
		names += each.Text("name") + "@" + each.Text("node") + " "
	}
	return strings.TrimSpace(names)
}

// wire passes connections on to an address, and can cut them.
type wire struct {
	URL string

	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func newWire(t *testing.T, url string) *wire {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	w := &wire{URL: "nats://" + listener.Addr().String()}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://"))
			if err != nil {
				near.Close()
				continue
			}
			w.mu.Lock()
			w.conns = append(w.conns, near, far)
			isCut := w.isCut
			w.mu.Unlock()
			for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
				tasks.Go(func() {
					if !isCut {
						_, _ = io.Copy(to, from)
					}
					to.Close()
				})
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		w.cut(true)
		tasks.Wait()
	})
	return w
}

func (w *wire) cut(isCut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isCut = isCut
	for _, conn := range w.conns {
		conn.Close()
	}
	w.conns = nil
}

// witness hears from each run of a workspace's restartable process, many times a second.
type witness struct {
	t    *testing.T
	port int

	mu sync.Mutex
	// runs has an element each time that another run is heard than before.
	runs  []int
	heard int
}

func newWitness(t *testing.T) *witness {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	w := &witness{t: t, port: listener.Addr().(*net.TCPAddr).Port}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for run := 1; ; run++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			tasks.Go(func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					w.mu.Lock()
					w.runs = slices.Compact(append(w.runs, run))
					w.heard++
					w.mu.Unlock()
				}
			})
		}
	})
	t.Cleanup(func() { // it runs after the hubs have ended
		listener.Close()
		tasks.Wait()
		if !slices.IsSorted(w.runs) {
			t.Errorf("the workspace ran twice at once: its runs were heard in the order %v", w.runs[:min(len(w.runs), 20)])
		}
	})
	return w
}

// watch needs a workspace with the network "host".
func (w *witness) watch(s *hubtest.Session) {
	s.Detach(fmt.Sprintf("exec >/dev/tcp/127.0.0.1/%d; while echo; do sleep 0.1; done", w.port), O{"restart": true})
	w.awaitRun(1)
}

// awaitRun waits for a new word from a run, or from a later one.
func (w *witness) awaitRun(run int) {
	w.t.Helper()
	w.mu.Lock()
	before := w.heard
	w.mu.Unlock()
	eventually(w.t, fmt.Sprint("the process is heard in its run ", run), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.heard > before && w.runs[len(w.runs)-1] >= run
	})
}

func (w *witness) latestRun() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[len(w.runs)-1]
}

// writers write numbered files through some nodes, by calls and by uploads, until stop is called. It returns how many have been acknowledged, and checks those.
func writers(t *testing.T, workspace string, through ...*node) (awaitMore func(), stop func(reader *node) (failures []string)) {
	var mu sync.Mutex
	var acknowledged, failed []string
	done := make(chan struct{})
	var tasks sync.WaitGroup
	for _, n := range through {
		tasks.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-done:
					return
				default:
				}
				name := fmt.Sprint(n.name, i)
				var reply hubtest.Reply
				if i%2 == 0 {
					reply = n.http("PUT", "/v1/workspaces/"+workspace+"/files/load/"+name, name+"\n")
				} else {
					reply = n.http("POST", "/v1/tools/exec?workspace="+workspace, `{"cmd": "echo `+name+` >>load/`+name+`"}`, "Idempotency-Key", name)
				}
				mu.Lock()
				if reply.Status == http.StatusOK {
					acknowledged = append(acknowledged, name)
				} else {
					failed = append(failed, reply.Body)
				}
				mu.Unlock()
			}
		})
	}
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(acknowledged)
	}
	finish := sync.OnceFunc(func() {
		close(done)
		tasks.Wait()
	})
	t.Cleanup(finish)
	awaitMore = func() {
		before := count()
		eventually(t, "more files are written", func() bool { return count() > before+10 })
	}
	return awaitMore, func(reader *node) []string {
		finish()
		written := map[string]int{}
		for line := range strings.FieldsSeq(reader.in(workspace).Sh("cat load/*", O{"max_bytes": 1 << 20})) {
			written[line]++
		}
		for _, name := range acknowledged {
			if written[name] != 1 {
				t.Errorf("%s was acknowledged, and has been written %d times", name, written[name])
			}
		}
		return failed
	}
}
