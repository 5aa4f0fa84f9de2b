package cluster_test

import (
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sandhub/server/cluster/shared"
	"sandhub/server/cluster/tunnel"
	"sandhub/server/hubtest"
)

func jetStreamOf(t *testing.T, server *hubtest.NATS) jetstream.JetStream {
	conn := must(nats.Connect(server.URL))
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

func leaderOf(t *testing.T, servers []*hubtest.NATS, stream string) *hubtest.NATS {
	leader := must(jetStreamOf(t, servers[0]).Stream(t.Context(), stream)).CachedInfo().Cluster
	same(t, len(leader.Replicas), 2)
	return servers[leader.Leader[len("nats")]-'0']
}

// refusal returns what a hub prints that must not start.
func refusal(t *testing.T, n *node, flags ...string) string {
	command := exec.CommandContext(t.Context(), hubtest.Build(t), append([]string{"serve", "--listen=127.0.0.1:0", "--data-dir", n.data}, flags...)...)
	command.Env = append(os.Environ(), "SANDHUB_TOKEN="+hubtest.Token)
	printed, _ := command.CombinedOutput()
	same(t, command.ProcessState.ExitCode() > 0, true)
	return string(printed)
}

// certificate returns the files of one for 127.0.0.1, which is its own authority.
func certificate(t *testing.T) (cert, key string) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	dir := hubtest.Dir(t)
	cert, key = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	private := must(x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey))
	must(0, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), 0o600))
	must(0, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return cert, key
}

func TestOnlyANodeWithTheSecretsJoins(t *testing.T) {
	t.Parallel()
	cert, key := certificate(t)
	server := hubtest.StartNATS(t, "--user", "hub", "--pass", "open-sesame", "--tls", "--tlscert", cert, "--tlskey", key)
	_, address, _ := strings.Cut(server.URL, "://")
	url := "tls://hub:open-sesame@" + address
	a := join(t, "a", url, "--cluster-ca", cert, longLease)
	a.session().Sh("echo kept >file")
	same(t, strings.Contains(string(must(os.ReadFile(filepath.Join("/proc", strconv.Itoa(a.Cmd.Process.Pid), "cmdline")))), "sesame"), false)

	other := newNode(t, "other")
	has(t, refusal(t, other, "--cluster", url), "certificate")
	has(t, refusal(t, other, "--cluster", "tls://hub:wrong@"+address, "--cluster-ca", cert), "Authorization Violation")
	has(t, refusal(t, other, "--cluster", url, "--cluster-ca", cert, "--token", "another-token"), "not the cluster's")
	has(t, refusal(t, other, "--cluster", url, "--cluster-ca", cert, "--node-name", "a"), "already named a")
	has(t, refusal(t, other, "--advertise", "http://127.0.0.1:1"), "need --cluster")
	stranger := must(tunnel.New("another-token", nil, "stranger"))
	_, err := stranger.Dial(t.Context(), "a", a.URL, tunnel.Control)
	has(t, err.Error(), "certificate")

	// A node that serves HTTPS is reached too.
	secure := join(t, "secure", url, "--cluster-ca", cert, "--tls-cert", cert, "--tls-key", key)
	expect(t, a.session().Call("node_drain"), O{"moved": 1})
	expect(t, a.session().Call("workspace_info"), O{"node": "secure"})

	// The token can change once all nodes are down, and the saves stay readable.
	secure.Stop(os.Interrupt)
	a.Stop(os.Interrupt)
	a.start("--token", "another-token")
	same(t, a.session("token=another-token").Sh("cat file"), "kept\n")
}

func TestWhatNothingNeedsLeavesNATS(t *testing.T) {
	t.Parallel()
	server := hubtest.StartNATS(t)
	a := join(t, "a", server.URL, "--cluster-lease=1s") // sweeps follow from it, and a lapse only delays them
	call := func(tool, workspace, arguments string) {
		eventually(t, tool+" succeeds", func() bool { return a.http("POST", "/v1/tools/"+tool+"?workspace="+workspace, arguments).Status == 200 })
	}
	stream := must(jetStreamOf(t, server).Stream(t.Context(), "OBJ_sandhub-files"))
	stored := func() uint64 { return must(stream.Info(t.Context())).State.Bytes }
	for _, size := range []string{"9M", "2M"} {
		call("exec", "default", `{"cmd": "head -c `+size+` /dev/urandom >file; cksum file >sum"}`)
		call("workspace_stop", "default", "{}")
	}
	eventually(t, "the first save has gone", func() bool { return stored() < 5<<20 })
	b := join(t, "b", server.URL)
	a.Stop(os.Interrupt)
	eventually(t, "the second save is whole", func() bool {
		return strings.Contains(b.http("POST", "/v1/tools/exec", `{"cmd": "cksum file | cmp - sum && echo whole"}`).Body, `"whole\n"`)
	})
}

func TestOnlyOldUnfinishedUploadsAreRemoved(t *testing.T) {
	t.Parallel()
	server, ctx := hubtest.StartNATS(t), t.Context()
	conn := must(shared.Connect(shared.Config{URL: server.URL}, slog.New(slog.DiscardHandler)))
	defer conn.Close()
	objects := must(conn.Objects(ctx, "files"))
	js := jetStreamOf(t, server)
	store, stream := must(js.ObjectStore(ctx, "files")), must(js.Stream(ctx, "OBJ_files"))
	messages := func() int { return int(must(stream.Info(ctx)).State.Msgs) }
	content := strings.Repeat("x", 300_000)
	must(store.PutString(ctx, "whole", content))
	whole := messages()
	must(js.Publish(ctx, "$O.files.C.cut", []byte("a chunk that no description follows")))

	must(0, objects.RemoveUnfinished(ctx, time.Now().Add(-time.Hour)))
	same(t, messages(), whole+1)

	// No chunk is removed while the list does not account for every description.
	unlisted := must(js.Publish(ctx, "$O.files.M.unlisted", []byte(`{"name": "another"}`)))
	must(0, objects.RemoveUnfinished(ctx, time.Now().Add(time.Hour)))
	same(t, messages(), whole+2)
	must(0, stream.DeleteMsg(ctx, unlisted.Sequence))

	must(0, objects.RemoveUnfinished(ctx, time.Now().Add(time.Hour)))
	same(t, messages(), whole)
	same(t, must(store.GetString(ctx, "whole")) == content, true)
}
