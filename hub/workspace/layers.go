package workspace

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"time"

	"sandhub/hub/sandbox"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
)

// The parts of a tree that a snapshot has. Each is named after its directory. Of the state, it has only the kernels' saves.
const (
	filesPart   = "files"
	homePart    = "home"
	systemPart  = "system"
	statePart   = "state"
	tempPart    = "tmp"
	varTempPart = "var-tmp"
)

// mountedParts are the parts that can be overlays.
var mountedParts = []string{filesPart, homePart, tempPart, varTempPart, systemPart}

var allParts = append([]string{statePart}, mountedParts...)

// treeLayers says what a tree's directories were made from. It is stored as JSON, and never changed in place.
type treeLayers struct {
	// Lower has each part that is an overlay.
	Lower map[string]lower `json:"lower,omitempty"`
	// Origin is the id of the snapshot that the tree was equal to at Since.
	Origin string    `json:"origin,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// lower is what lies beneath an overlay.
type lower struct {
	layer.Stored
	// Snapshot is the id of the one that has it, or "" for an image.
	Snapshot string `json:"snapshot,omitempty"`
}

func (l treeLayers) encode() string {
	encoded, _ := json.Marshal(l) // it holds nothing that fails
	return string(encoded)
}

// use keeps the snapshots beneath a tree until release is called.
func (s *Services) use(layers treeLayers) {
	for _, part := range layers.Lower {
		s.Snapshots.Use(part.Snapshot) // a start reports one that is missing
	}
}

func (s *Services) release(layers treeLayers) {
	for _, part := range layers.Lower {
		s.ReleaseSnapshot(part.Snapshot)
	}
}

// ReleaseSnapshot ends one use of a snapshot, and frees its files in the background if nothing needs them any more.
func (s *Services) ReleaseSnapshot(id string) {
	if s.Snapshots.Release(id) {
		s.Tasks.Go(s.CollectSnapshots)
	}
}

// CollectSnapshots frees the files that no snapshot and no tree needs.
func (s *Services) CollectSnapshots() {
	if err := s.Snapshots.Collect(s.Life); s.Life.Err() == nil {
		s.Warn("freeing a snapshot's files", err)
	}
}

// mountLayers puts a tree's overlays in the spec of its sandbox. dir holds the upper directories.
func (s *Services) mountLayers(spec *sandbox.Spec, dir string, layers treeLayers) {
	spec.Lower = map[string][]string{}
	for name, part := range layers.Lower {
		if name == filesPart && spec.Borrowed {
			continue
		}
		upper := filepath.Join(dir, name)
		for _, stacked := range part.Stack {
			spec.Lower[upper] = append(spec.Lower[upper], s.Data.Path(stacked))
		}
	}
}

// source is what a tree's directories are to be made from.
type source struct {
	parts map[string]layer.Stored
	// snapshot is the id of the one that has them, or "".
	snapshot string
}

func sourceOf(taken *snapshot.Snapshot) source { return source{taken.Parts, taken.ID} }

// sourceIn returns what an image has for a tree that commands see at view.
func sourceIn(ctx context.Context, system *image.Image, view sandbox.View, borrowed bool) (_ source, err error) {
	parts := map[string]layer.Stored{systemPart: system.Root()}
	if !borrowed {
		parts[filesPart], err = system.Dir(ctx, view.Files)
	}
	if err == nil && view.HasOwnHome() {
		parts[homePart], _ = system.Dir(ctx, view.Home) // a file there is moved aside
	}
	parts[tempPart], _ = system.Dir(ctx, "/tmp")
	parts[varTempPart], _ = system.Dir(ctx, "/var/tmp")
	return source{parts: parts}, err
}

// targets plans new directories in dir for some parts. It adds those that are to be overlays to layers.
func (s *Services) targets(from source, dir string, names []string, layers *treeLayers) (targets []layer.Target) {
	for _, name := range names {
		stored := from.parts[name]
		target := layer.Target{Dir: layer.Dir{Path: filepath.Join(dir, name)}, From: stored}
		target.Overlay = len(stored.Stack) > 0 && (name == systemPart || name != statePart && !stored.CopyOnly && s.Launcher.OverlaysFiles())
		targets = append(targets, target)
		if !target.Overlay {
			continue
		}
		if layers.Lower == nil {
			layers.Lower = map[string]lower{}
		}
		layers.Lower[name] = lower{stored, from.snapshot}
	}
	return targets
}

// Seed is a tree's directories in the scratch directory, before they have a tree. The holder must Discard it in the end.
type Seed struct {
	services *Services
	dir      string
	layers   treeLayers
}

// newSeed makes directories for those of some parts that are not empty. The caller must be using the snapshot, if there is one.
func (s *Services) newSeed(ctx context.Context, from source, names ...string) (*Seed, error) {
	seed := &Seed{services: s, dir: s.Data.NewScratchPath()}
	if err := seed.add(ctx, from, names...); err != nil {
		seed.Discard()
		return nil, err
	}
	return seed, nil
}

func (seed *Seed) add(ctx context.Context, from source, names ...string) error {
	s := seed.services
	var present []string
	for _, name := range names {
		if len(from.parts[name].Stack) > 0 {
			present = append(present, name)
		}
	}
	before := seed.layers
	seed.layers.Lower = maps.Clone(before.Lower)
	targets := s.targets(from, seed.dir, present, &seed.layers)
	s.use(seed.layers)
	s.release(before)
	return s.Layers.Checkout(ctx, layer.Checkout{Targets: targets})
}

// Discard removes the directories, unless a tree has taken them. It does nothing to nil.
func (seed *Seed) Discard() {
	if seed != nil {
		seed.services.Data.Discard(seed.dir)
		seed.services.release(seed.layers)
	}
}
