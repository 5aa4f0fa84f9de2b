package hub_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sandhub/hub"
	"sandhub/hub/store"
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

func TestASavedWorkspaceIsNotTrusted(t *testing.T) {
	h, err := hub.Open(hub.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	linked, _ := filepath.EvalSymlinks(t.TempDir())
	if err := os.Symlink(filepath.Join(h.DataDir(), "sandhub.db"), filepath.Join(linked, "1")); err != nil {
		t.Fatal(err)
	}
	stored := func() []string {
		paths, _ := filepath.Glob(filepath.Join(h.DataDir(), "[wsr]*", "*"))
		return slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "/scratch/program-") }) // the first import makes it
	}
	before := stored()
	try := func(dirs []string, change func(*store.Whole)) error {
		rows := store.Whole{Workspace: store.Workspace{Settings: "{}", System: "{}"}, Trees: []store.Tree{{Name: "main", Layers: "{}"}}}
		change(&rows)
		objects := memory{}
		out := bundle.NewWriter(objects)
		for _, name := range dirs {
			_ = out.Add(t.Context(), layer.Worker{}, name, layer.Export{Dir: layer.Dir{Path: linked}})
		}
		ref, _ := out.Finish(t.Context(), map[string]any{"rows": rows})
		in, _ := bundle.Open(t.Context(), objects, ref)
		id := hub.NewWorkspaceID()
		_, err := h.Import(t.Context(), in, id, id)
		return err
	}
	mount := func(source, place string) string {
		encoded, _ := json.Marshal(map[string]any{"mounts": []map[string]string{{"source": source, "place": place}}})
		return string(encoded)
	}
	for what, change := range map[string]func(*store.Whole){
		"a host's directory":        func(w *store.Whole) { w.Workspace.Dir = "/etc" },
		"a tree elsewhere":          func(w *store.Whole) { w.Trees = append(w.Trees, store.Tree{Name: "../../x", Layers: "{}"}) },
		"no main tree":              func(w *store.Whole) { w.Trees[0].Name = "other" },
		"a save elsewhere":          func(w *store.Whole) { w.Kernels = []store.Kernel{{Tree: "main", Save: "../../../.."}} },
		"a kernel with no tree":     func(w *store.Whole) { w.Kernels = []store.Kernel{{Tree: "other"}} },
		"a skill that is not JSON":  func(w *store.Whole) { w.Skills = []store.Skill{{Name: "x", Params: "{"}} },
		"the data directory":        func(w *store.Whole) { w.Workspace.System = mount(h.DataDir(), "/mnt") },
		"a mount over the hub's":    func(w *store.Whole) { w.Workspace.System = mount("/usr", "/mnt/../run/sandhub") },
		"an image that is a path":   func(w *store.Whole) { w.Workspace.System = `{"image_id": "../.."}` },
		"a user that is a path":     func(w *store.Whole) { w.Workspace.System = `{"user": "../root"}` },
		"a network that is no mode": func(w *store.Whole) { w.Workspace.Settings = `{"network": {"mode": "all"}}` },
	} {
		if try(nil, change) == nil {
			t.Errorf("%s is accepted", what)
		}
	}
	for _, dir := range []string{"records", "system"} {
		if try([]string{dir}, func(*store.Whole) {}) == nil {
			t.Errorf("the %s are accepted", dir)
		}
	}
	if left := stored(); len(h.Workspaces()) != 1 || !slices.Equal(left, before) {
		t.Errorf("there are %d workspaces, and %v", len(h.Workspaces()), left)
	}

	// Layers are named by the hub that unpacks them.
	if err := try([]string{"files"}, func(w *store.Whole) { w.Trees[0].Layers = `{"lower": {"home": {"stack": ["/etc"]}}}` }); err != nil {
		t.Fatal(err)
	}
	if trees, _ := h.Services().Store.Trees(); strings.Contains(fmt.Sprint(trees), "/etc") {
		t.Errorf("got %v", trees)
	}
}
