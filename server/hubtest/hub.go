// Package hubtest starts real hubs for tests, and talks to them.
package hubtest

import (
	"cmp"
	"context"
	"flag"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sandhub/hub"
	"sandhub/hub/files"
	"sandhub/server"
	"sandhub/server/cluster"
)

const (
	// Token is the admin token of every test's hub.
	Token = "test-token-0123456789"
	// Patience is how long a test waits for anything. It is no measure of speed.
	Patience = 3 * time.Minute
)

// Main is the TestMain of a package whose tests start hubs. It fails them if a goroutine is left over.
func Main(m *testing.M) {
	// Most tests wait for a process or a timer, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		RemoveBuild()
		os.Exit(code)
	}))
}

// Missing skips a test that needs an optional program, or in CI, where all are installed, fails it.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI lacks %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Need calls Missing unless the command runs and succeeds.
func Need(t testing.TB, command ...string) {
	t.Helper()
	if exec.CommandContext(t.Context(), command[0], command[1:]...).Run() != nil {
		Missing(t, strings.Join(command, " "))
	}
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// Dir returns a directory that is removed after the test, whatever it then holds. Unlike that of
// t.TempDir, other users can reach it.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sandhub-test-")
	if err == nil {
		t.Cleanup(func() { _ = files.RemoveAll(dir) })
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Options change a test's hub. The zero value is a hub with the best confinement available.
type Options struct {
	Hub    hub.Config
	Server server.Config
	// Cluster, unless nil, makes the hub a node.
	Cluster *cluster.Config
	// Direct ignores THROUGH_NODE. It is for a test that looks at the log, the disk or the shutdown of the hub that it calls.
	Direct bool
}

// Hub is a hub in the test's own process, on a loopback port. It stops when the test ends.
type Hub struct {
	// URL is http://127.0.0.1:PORT. It stays the same across Stop and Start.
	URL     string
	Options Options
	Core    *hub.Hub

	t testing.TB
	// address is where it listens itself.
	address string
	log     logBuffer
	stop    func()
}

// cleanUp is t.Cleanup, but then lets go of all that the function holds. The memory of ended tests would slow every later fork.
func cleanUp(t testing.TB, clean func()) {
	t.Cleanup(func() {
		clean()
		clean = nil
	})
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// Start starts a hub, with at most one Options. With THROUGH_NODE set, its URL is that of another node, which has no workspace.
func Start(t testing.TB, options ...Options) *Hub {
	t.Helper()
	chosen := append(options, Options{})[0]
	if os.Getenv("THROUGH_NODE") != "" && chosen.Cluster == nil && !chosen.Direct {
		return startBehindNode(t, chosen)
	}
	return start(t, chosen)
}

func start(t testing.TB, options Options) *Hub {
	t.Helper()
	h := &Hub{t: t, Options: options}
	log := slog.New(slog.NewTextHandler(&h.log, nil))
	if h.Options.Hub.DataDir == "" {
		h.Options.Hub.DataDir = filepath.Join(Dir(t), "data")
	}
	// Linux limits processes for each user, so hubs that run at the same time must not share user ids.
	h.Options.Hub.FirstUID = hub.DefaultFirstUID + (1+rand.IntN(100_000))<<10
	h.Options.Hub.Log = log
	h.Options.Server.Log = log
	h.Options.Server.Token = Token
	h.Start()
	cleanUp(t, func() {
		h.Stop()
		if log := h.Log(); t.Failed() {
			t.Logf("the end of the hub's log:\n%s", log[max(0, len(log)-1500):])
		}
	})
	return h
}

// Start starts a hub again that has been stopped.
func (h *Hub) Start() {
	h.t.Helper()
	hubConfig, serverConfig := h.Options.Hub, h.Options.Server
	if h.Options.Cluster != nil {
		config := *h.Options.Cluster
		config.Log = hubConfig.Log
		serverConfig.Cluster = cluster.New(config)
		hubConfig.Cluster = serverConfig.Cluster
	}
	core, err := hub.Open(hubConfig)
	if err != nil {
		h.t.Fatal(err)
	}
	var listener net.Listener
	// A child that another test has just forked may still hold the old socket.
	Eventually(h.t, "the hub's port is free", func() bool {
		listener, err = net.Listen("tcp", cmp.Or(h.address, "127.0.0.1:0"))
		return err == nil
	})
	h.Core = core
	h.address = listener.Addr().String()
	h.URL = cmp.Or(h.URL, "http://"+h.address)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	ready := make(chan struct{})
	serverConfig.Ready = func() { close(ready) }
	go func() { served <- server.Serve(ctx, listener, core, serverConfig) }()
	select {
	case <-ready:
	case err := <-served:
		cancel()
		core.Close()
		h.t.Fatal(err)
	}
	h.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			h.t.Error(err)
		}
		core.Close()
	})
}

// Stop shuts the hub down, as SIGTERM does.
func (h *Hub) Stop() { h.stop() }

// Log returns all that the hub has logged.
func (h *Hub) Log() string {
	h.log.mu.Lock()
	defer h.log.mu.Unlock()
	return h.log.text.String()
}

// Reply is the answer to an HTTP request.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// HTTP makes a request with the admin token. headers are names and values in turn, and override it.
func (h *Hub) HTTP(method, path string, body io.Reader, headers ...string) Reply {
	h.t.Helper()
	return Request(h.t, method, h.URL+path, body, headers...)
}

// Request is Hub.HTTP for any address.
func Request(t testing.TB, method, url string, body io.Reader, headers ...string) Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := (&http.Client{Transport: &http.Transport{}, Timeout: Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Reply{response.StatusCode, response.Header, string(content)}
}
