package bundle_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sandhub/hub/volume/bundle"
	"sandhub/hub/volume/layer"
)

type memory map[string][]byte

func (m memory) Put(_ context.Context, data []byte) (string, error) {
	name := fmt.Sprint(len(m))
	m[name] = append([]byte{}, data...)
	return name, nil
}

func (m memory) Get(_ context.Context, name string) ([]byte, error) { return m[name], nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// describe returns all that a bundle must keep of a directory, and the size of its files.
func describe(t *testing.T, dir string) (text string, size int) {
	var lines []string
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		size += len(content)
		lines = append(lines, fmt.Sprintf("%s %v %v %s %x", path[len(dir):], info.Mode(), info.ModTime(), target, sha256.Sum256(content)))
		return err
	}))
	return strings.Join(lines, "\n"), size
}

// change makes one change at random. Many fail, as when a parent is a file.
func change(random *rand.Rand, dir string) {
	pick := func() string {
		return filepath.Join(dir, []string{"", "a", "b", "a/a"}[random.IntN(4)], string(rune('a'+random.IntN(4))))
	}
	data := make([]byte, []int{0, 10, 5000, 2*layer.PieceSize + 1}[random.IntN(4)])
	_, _ = rand.NewChaCha8([32]byte{byte(random.IntN(20))}).Read(data)
	switch path := pick(); random.IntN(9) {
	case 0:
		_ = os.MkdirAll(path, 0o750)
	case 1:
		_ = os.RemoveAll(path)
	case 2:
		_ = os.Rename(pick(), path)
	case 3:
		_ = os.Link(pick(), path)
	case 4:
		_ = os.Symlink("/nowhere/at/all", path)
	case 5:
		_ = os.Truncate(path, int64(random.IntN(3*layer.PieceSize)))
	case 6:
		if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			_, _ = file.WriteAt([]byte{1}, int64(random.IntN(2*layer.PieceSize)))
			file.Close()
		}
	default:
		_ = os.WriteFile(path, data, 0o640)
	}
}

func TestEachBundleGivesItsDirectoryBackAndKeepsLittleElse(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		root, err := filepath.EvalSymlinks(t.TempDir())
		check(t, err)
		dir := filepath.Join(root, "source")
		check(t, os.Mkdir(dir, 0o755))
		worker := layer.Worker{DataDir: root}
		store := memory{}
		var parents []*bundle.Bundle
		for step := range 8 {
			for range 6 {
				change(random, dir)
			}
			out := bundle.NewWriter(store, parents...)
			check(t, out.Add(t.Context(), worker, "dir", layer.Export{Dir: layer.Dir{Path: dir}}))
			ref, err := out.Finish(t.Context(), step)
			check(t, err)

			kept := memory{ref.Root: store[ref.Root]}
			stored := 0
			for _, name := range ref.Packs {
				kept[name] = store[name]
				stored += len(store[name])
			}
			in, err := bundle.Open(t.Context(), kept, ref)
			check(t, err)
			copied := filepath.Join(root, fmt.Sprint(step))
			_, err = in.Import(t.Context(), worker, "dir", layer.Import{Path: copied, Room: 1 << 30})
			check(t, err)
			want, size := describe(t, dir)
			if got, _ := describe(t, copied); got != want || stored > 2*size {
				t.Fatalf("seed %d, step %d: %d bytes are stored for %d; got\n%s\nwant\n%s", seed, step, stored, size, got, want)
			}
			parents = []*bundle.Bundle{in}
		}
	}
}
