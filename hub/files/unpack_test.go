package files

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// tarOf makes an archive of entries such as "dir/", "file", "link -> target" and "hard => target".
func tarOf(t testing.TB, entries ...string) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o4777}
		if name, target, found := strings.Cut(entry, " -> "); found {
			header = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, found := strings.Cut(entry, " => "); found {
			header = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		}
		if err := writer.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// contentsOf describes all that is beneath a directory.
func contentsOf(dir string) (text string) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, _ error) error {
		content, _ := os.ReadFile(path)
		text += fmt.Sprintf("%s %v %q\n", path[len(dir):], info.Mode(), content)
		return nil
	})
	return text
}

// besideOutside returns a tree with a file and a link to the directory beside it.
func besideOutside(t testing.TB) (tree *Tree, outside string) {
	top := t.TempDir()
	work, outside := filepath.Join(top, "work"), filepath.Join(top, "outside")
	err := errors.Join(os.MkdirAll(work+"/dir", 0o755), os.Mkdir(outside, 0o755), os.Symlink(outside, work+"/out"),
		os.WriteFile(outside+"/file", []byte("safe"), 0o644), os.WriteFile(work+"/dir/old", []byte("old"), 0o644))
	if err == nil {
		tree, err = Open(work, t.TempDir(), "")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tree.Close)
	return tree, outside
}

func FuzzAnArchiveWritesNothingOutside(f *testing.F) {
	for _, entries := range [][]string{
		{"../outside/file"}, {"/file"}, {"out/file"}, {"a -> ../../outside", "a/file"}, {"a -> ..", "a/file"}, {"a => ../../outside/file", "a"},
		{"a -> ../outside/file", "a"}, {"out"}, {"dir/", "dir/old", "dir/new", "b => dir/new"}, {"dir"},
	} {
		f.Add(tarOf(f, entries...))
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		tree, outside := besideOutside(t)
		wasOutside, wasInside := contentsOf(outside), contentsOf(tree.dir)
		_, err := tree.UnpackTar(t.Context(), bytes.NewReader(archive), ".", 0o022)
		inside := contentsOf(tree.dir)
		if contentsOf(outside) != wasOutside || err != nil && inside != wasInside || strings.Contains(inside, " urwx") || strings.Contains(inside, ScratchPrefix) {
			t.Errorf("after %v, it has\n%s%s", err, inside, contentsOf(outside))
		}
	})
}

func TestAnArchiveIsUnpackedWholeOrNotAtAll(t *testing.T) {
	archive := tarOf(t, "a", "dir/new", "dir/old", "fresh/deep/file", "out")
	for failing := 1; ; failing++ {
		tree, _ := besideOutside(t)
		before := contentsOf(tree.dir)
		crashed := t.TempDir()
		steps := 0
		tree.step = func() error {
			steps++
			if steps != failing {
				return nil
			}
			if out, err := exec.Command("sh", "-c", `cp -a "$1" "$3/work" && cp -a "$2" "$3/state"`, "sh", tree.dir, tree.state, crashed).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			return fs.ErrClosed
		}
		if _, err := tree.UnpackTar(t.Context(), bytes.NewReader(archive), ".", 0); err == nil {
			if after := contentsOf(tree.dir); failing < 9 || !strings.Contains(after, "fresh/deep/file") || strings.Contains(after, `"old"`) {
				t.Errorf("after %d steps, it has\n%s", steps, after)
			}
			return
		}
		// The copy is what a crash at that step would have left.
		recovered, err := Open(crashed+"/work", crashed+"/state", "")
		if err != nil {
			t.Fatal(err)
		}
		recovered.Recover()
		recovered.Close()
		if contentsOf(tree.dir) != before || contentsOf(recovered.dir) != before {
			t.Fatalf("step %d has left\n%s%s", failing, contentsOf(tree.dir), contentsOf(recovered.dir))
		}
	}
}

func TestAnArchiveCannotWriteADeniedPath(t *testing.T) {
	tree, _ := besideOutside(t)
	view, _ := tree.withDenyRules([]string{"**/*.pem"})
	for _, entries := range [][]string{{"a.pem"}, {"new/deep/a.pem"}, {"dir/", "via -> dir", "via/a.pem"}} {
		if _, err := view.UnpackTar(t.Context(), bytes.NewReader(tarOf(t, entries...)), ".", 0); err == nil || !strings.Contains(err.Error(), "policy") {
			t.Errorf("%v gives %v", entries, err)
		}
	}
}
