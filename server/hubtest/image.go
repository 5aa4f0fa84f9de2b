package hubtest

import (
	"archive/tar"
	"bytes"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Entry is an entry of a layer.
type Entry struct {
	tar.Header
	Content string
}

// File returns a regular file. A name that ends with a slash makes it a directory.
func File(name, content string) Entry {
	entry := Entry{tar.Header{Name: name, Mode: 0o755, Size: int64(len(content)), Typeflag: tar.TypeReg}, content}
	if strings.HasSuffix(name, "/") {
		entry.Typeflag = tar.TypeDir
	}
	return entry
}

// Link returns a symbolic link.
func Link(name, target string) Entry {
	return Entry{Header: tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}}
}

// UsrLinks is a layer that makes the host's programs run in a workspace that mounts /usr.
var UsrLinks = []Entry{Link("bin", "usr/bin"), Link("lib", "usr/lib"), Link("lib64", "usr/lib64")}

// Tar returns the content of a layer.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, entry := range entries {
		check(t, archive.WriteHeader(&entry.Header))
		_, err := io.WriteString(archive, entry.Content)
		check(t, err)
	}
	check(t, archive.Close())
	return content.Bytes()
}

// Image returns an image for this host, with a layer for each tar.
func Image(t testing.TB, config v1.Config, tars ...[]byte) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	check(t, err)
	for _, content := range tars {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

// Saved writes an image as docker save does, and returns its reference.
func Saved(t testing.TB, image v1.Image) string {
	t.Helper()
	path := filepath.Join(Dir(t), "image.tar")
	check(t, tarball.WriteToFile(path, name.MustParseReference("test:latest"), image))
	return "docker-archive:" + path
}

// OnImage returns the arguments of workspace_create for an image that has some entries, and the host's programs.
func OnImage(t testing.TB, entries ...Entry) Object {
	t.Helper()
	return Object{"image": Saved(t, Image(t, v1.Config{}, Tar(t, UsrLinks...), Tar(t, entries...))), "mounts": []string{"/usr"}}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
