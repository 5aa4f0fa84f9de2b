package server_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

var (
	inLayer     = hubtest.File
	linkInLayer = hubtest.Link
)

func with(objects ...O) O {
	merged := O{}
	for _, object := range objects {
		maps.Copy(merged, object)
	}
	return merged
}

// marked returns an image with a file /mark, which runs the host's programs in a workspace that has withUsr.
func marked(t *testing.T, mark string) v1.Image {
	return hubtest.Image(t, v1.Config{}, hubtest.Tar(t, hubtest.UsrLinks...), hubtest.Tar(t, inLayer("mark", mark)))
}

var withUsr = O{"mounts": []string{"/usr"}}

func markOf(h *hubtest.Hub, reference string) string {
	return inNew(h, with(withUsr, O{"image": reference})).Sh("cat /mark")
}

// memoryRegistry returns the address of a registry. Unless intercept answers a request, the registry does.
func memoryRegistry(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) string {
	stock := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			stock.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func push(reference string, image remote.Taggable, options ...remote.Option) {
	must(0, remote.Push(must(name.ParseReference(reference)), image, append(options, remote.WithTransport(&http.Transport{DisableKeepAlives: true}))...))
}

func indexOf(images map[string]v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for architecture, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	return index
}

func entriesOf(h *hubtest.Hub, pattern string) int {
	return len(must(filepath.Glob(filepath.Join(h.Core.DataDir(), pattern))))
}

func TestAnImageIsStoredOnceWhereverItComesFrom(t *testing.T) {
	t.Parallel()
	options := under(t, sandbox.Bwrap)
	options.Direct = true
	h, s := start(t, options)
	image := marked(t, "native")
	index := indexOf(map[string]v1.Image{"s390x": marked(t, "foreign"), runtime.GOARCH: image})
	pushed := memoryRegistry(t, nil) + "/app:1"
	push(pushed, index)
	events, answer := s.Finish(s.Send("image_pull", O{"image": pushed}))
	expect(t, answer, O{"result.image": pushed, "result.digest": must(image.Digest()).String()})
	last := events[len(events)-1]
	expect(t, last, O{"event": "progress", "layer": 2, "layers": 2, "bytes": last.Int("total")})

	saved := hubtest.Saved(t, image)
	must(0, exec.Command("gzip", "--keep", strings.TrimPrefix(saved, "docker-archive:")).Run())
	dir := hubtest.Dir(t)
	must(layout.Write(dir+"/flat", index))
	tagged := must(layout.Write(dir+"/tagged", empty.Index))
	tag := func(name string) layout.Option {
		return layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": name})
	}
	must(0, tagged.AppendIndex(index, tag("one")))
	must(0, tagged.AppendImage(marked(t, "other"), tag("two")))
	s.Refused("invalid", "one, two", "image_pull", O{"image": "oci:" + dir + "/tagged"})
	references := []string{pushed, saved, saved + ".gz", saved + ":test:latest", "oci:" + dir + "/flat", "oci:" + dir + "/tagged:one"}
	for _, reference := range references {
		same(t, markOf(h, reference), "native")
	}
	same(t, len(s.Call("image_list").List("images")), len(references))
	same(t, entriesOf(h, "pulled/*"), 1)
}

func TestAPullMovesATagAndLeavesWorkspacesAlone(t *testing.T) {
	t.Parallel()
	h, s := start(t, under(t, sandbox.Bwrap))
	var requests atomic.Int64
	reference := memoryRegistry(t, func(http.ResponseWriter, *http.Request) bool { return requests.Add(1) < 0 }) + "/app:1"
	push(reference, marked(t, "first"))
	id := s.Call("workspace_create", withUsr, O{"image": reference}).Text("id")
	push(reference, marked(t, "second"))
	before := requests.Load()
	same(t, markOf(h, reference), "first")
	same(t, requests.Load(), before)
	s.Call("image_pull", O{"image": reference})
	h.Stop()
	h.Start()
	s = h.Session("")
	same(t, markOf(h, reference), "second")
	same(t, s.Sh("cat /mark", O{"workspace": id}), "first")

	old := O{"image": s.Call("image_list").Text("images.1.image")}
	has(t, old.Text("image"), "sha256:")
	s.Refused("conflict", id, "image_delete", old)
	taken := s.Call("snapshot_create", O{"workspace": id}).Text("id")
	for _, w := range s.Call("workspace_list").List("workspaces")[1:] {
		s.Call("workspace_delete", O{"workspace": w["id"]})
	}
	s.Refused("conflict", taken, "image_delete", old)
	s.Call("snapshot_delete", O{"snapshot": taken})
	s.Call("image_delete", old)
	s.Call("image_delete", O{"image": reference})
	s.Refused("not_found", "image_list", "image_delete", O{"image": reference})
	same(t, entriesOf(h, "pulled/*")+entriesOf(h, "snapshots/*"), 0)
}

func TestAPullThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	h, s := start(t, under(t, sandbox.Bwrap))
	image := marked(t, "whole")
	layer := must(image.Layers())[1]
	blob := must(io.ReadAll(must(layer.Compressed())))
	var fault atomic.Value
	stalled := make(chan struct{}, 1)
	address := memoryRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, must(layer.Digest()).String()) {
			return false
		}
		switch fault.Load() {
		case "swapped":
			_, _ = io.Copy(w, must(must(marked(t, "other").Layers())[1].Compressed()))
		case "stalled":
			_, _ = w.Write(blob[:len(blob)/2])
			w.(http.Flusher).Flush()
			stalled <- struct{}{}
			<-r.Context().Done()
		default:
			return false
		}
		return true
	})
	reference := O{"image": address + "/app:1"}
	push(reference.Text("image"), image)
	fault.Store("swapped")
	has(t, s.Failure(s.Send("workspace_create", reference)).Text("message"), "app:1")
	fault.Store("stalled")
	pull := s.Send("image_pull", reference)
	<-stalled
	s.Cancel(pull)
	expect(t, s.Failure(pull), O{"code": "cancelled"})
	s.Refused("not_found", "its tag", "image_pull", O{"image": address + "/app:2"})
	push(address+"/foreign:1", indexOf(map[string]v1.Image{"s390x": image}))
	s.Refused("not_found", runtime.GOARCH, "image_pull", O{"image": address + "/foreign:1"})
	s.Refused("invalid", "python:3.12-slim", "image_pull", O{"image": "No Such Thing"})
	s.Refused("invalid", "docker save", "image_pull", O{"image": "docker-archive:/etc/passwd"})
	expect(t, s.Call("image_list"), O{"images": []O{}})
	same(t, entriesOf(h, "pulled/*")+entriesOf(h, "scratch/*/image"), 0)
	fault.Store("")
	same(t, markOf(h, reference.Text("image")), "whole")
}

func TestAChangedLayerOfAnArchiveIsRefused(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Bwrap))
	layer := hubtest.Tar(t, inLayer("mark", "first"))
	config := must(hubtest.Image(t, v1.Config{}, layer).RawConfigFile())
	path := hubtest.Dir(t) + "/changed.tar"
	must(0, os.WriteFile(path, hubtest.Tar(t, inLayer("manifest.json", `[{"Config": "config", "Layers": ["layer"]}]`), inLayer("config", string(config)),
		inLayer("layer", string(bytes.Replace(layer, []byte("first"), []byte("other"), 1)))), 0o644))
	s.Refused("invalid", "digest", "image_pull", O{"image": "docker-archive:" + path})
}

func TestALayerReachesNothingOutside(t *testing.T) {
	t.Parallel()
	options := under(t, sandbox.Bwrap)
	options.Hub.Images.MaxMB = 1
	h, s := start(t, options)
	outside := hubtest.Dir(t)
	must(0, os.WriteFile(outside+"/kept", []byte("host"), 0o600))
	up := strings.Repeat("../", 20) + outside[1:]
	special := func(name string, kind byte, mode int64, target string) hubtest.Entry {
		return hubtest.Entry{Header: tar.Header{Name: name, Typeflag: kind, Mode: mode, Linkname: target, Devmajor: 1, Devminor: 3}}
	}
	pull := func(entries ...hubtest.Entry) O {
		_, answer := s.Finish(s.Send("image_pull", O{"image": hubtest.OnImage(t, entries...)["image"]}))
		return answer
	}
	for _, entries := range [][]hubtest.Entry{
		{inLayer(up+"/made", "x")}, {inLayer(outside+"/made", "x")}, {linkInLayer("out", outside), inLayer("out/made", "x")}, {linkInLayer("out", up), inLayer("out/kept", "x")},
		{linkInLayer("out", outside), inLayer("out/.wh.kept", "")}, {linkInLayer("out", outside), inLayer("out/.wh..wh..opq", "")}, {linkInLayer("out", outside), inLayer("out/", "")},
		{special("hard", tar.TypeLink, 0o777, up+"/kept")}, {linkInLayer("out", outside), special("hard", tar.TypeLink, 0o777, "out/kept")},
		{linkInLayer("etc", outside)}, {linkInLayer("etc/hosts", outside+"/kept")}, {linkInLayer("usr/local/bin", up)},
	} {
		pull(entries...)
		same(t, string(must(exec.Command("find", outside, "-mindepth", "1", "-printf", "%P %m %n %s").Output())), "kept 600 1 4")
	}
	expect(t, pull(inLayer(".wh...", "")), O{"error.code": "invalid", "error.message": Part("would remove")})
	expect(t, pull(inLayer("large", strings.Repeat("x", 2<<20))), O{"error.code": "limit", "error.message": Part("--max-image-mb")})
	expect(t, pull(inLayer(strings.Repeat("d/", 200)+"deep", "")), O{"error.code": "limit"})
	expect(t, pull(special("null", tar.TypeChar, 0o666, ""), special("disk", tar.TypeBlock, 0o666, ""), special("su", tar.TypeReg, 0o6755, "")), O{"error": nil})
	same(t, string(must(exec.Command("find", h.Core.DataDir()+"/pulled", "-type", "c,b", "-o", "-perm", "/6000").Output())), "")
}

func TestWhereImagesCannotWorkTheErrorSaysWhy(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Landlock))
	s.Refused("invalid", "bwrap", "workspace_create", hubtest.OnImage(t))
	s.Refused("invalid", "bwrap", "image_pull", O{"image": hubtest.OnImage(t)["image"]})
	s.Refused("invalid", "bwrap", "workspace_create", O{"workdir": "/app"})
	expect(t, s.Call("image_list"), O{"images": []O{}})
	same(t, fmt.Sprint(len(s.Call("workspace_list").List("workspaces"))), "1")
}
