package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"sandhub/hub/process"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/hub/volume"
	"sandhub/hub/volume/bundle"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/layer"
	"sandhub/hub/volume/snapshot"
	"sandhub/kernel"
	"sandhub/session/wire"
)

var saveName = regexp.MustCompile(`^(` + kernel.SavePrefix + `[A-Za-z0-9]+)?$`)

func errDamaged(what string) error {
	return wire.Invalid.Errorf("what the cluster has stored is damaged, or was not written by a hub: it has %s", what)
}

// Arrival is a workspace from another hub, whose files are in the scratch directory. The holder must Discard it in the end.
type Arrival struct {
	services *Services
	rows     store.Whole
	dir      string
	// seeds has the layers of each tree.
	seeds []*Seed
}

// Import unpacks a workspace under an id and a name. It trusts nothing in the bundle. The caller must have its image in use.
func (s *Services) Import(ctx context.Context, in *bundle.Bundle, id, name string) (*Arrival, error) {
	var record exported
	if err := in.ReadRecord(&record); err != nil {
		return nil, err
	}
	a := &Arrival{services: s, rows: record.Rows, dir: s.Data.NewScratchPath()}
	a.rows.Workspace.ID = id
	a.rows.Workspace.Name = name
	system, err := a.checkRows(record.Secrets)
	if err == nil {
		err = a.unpack(ctx, in, system)
	}
	if err != nil {
		a.Discard()
		return nil, volume.ExplainFull(err)
	}
	return a, nil
}

// checkRows also gives the secrets this hub's encryption.
func (a *Arrival) checkRows(secrets map[string]string) (system snapshot.System, _ error) {
	row := &a.rows.Workspace
	settings, err := decodeSettings(row.Settings)
	isMain := func(tree store.Tree) bool { return tree.Name == MainTree }
	switch {
	case err != nil || json.Unmarshal([]byte(row.System), &system) != nil:
		return system, errDamaged("settings that cannot be read")
	case row.Dir != "" || row.Pooled:
		return system, errDamaged("a workspace that cannot move")
	case len(a.rows.Trees) > maxTrees || !slices.ContainsFunc(a.rows.Trees, isMain):
		return system, errDamaged("no main tree, or too many others")
	case slices.ContainsFunc(a.rows.Trees, func(tree store.Tree) bool { return !isTreeName(tree.Name) }):
		return system, errDamaged("a name that no tree can have")
	case slices.ContainsFunc(a.rows.Kernels, func(k store.Kernel) bool { return !saveName.MatchString(k.Save) }):
		return system, errDamaged("a name that no kernel's save can have")
	case slices.ContainsFunc(a.rows.Skills, func(skill store.Skill) bool { return newSkills("", nil, nil).load(skill) != nil }):
		return system, errDamaged("a skill that cannot be read")
	}
	for name, kept := range settings.Secrets {
		kept.Encrypted = nil
		if value, isKnown := secrets[name]; isKnown {
			if kept.Encrypted, err = a.services.Vault.Encrypt(name, value); err != nil {
				return system, err
			}
		}
		settings.Secrets[name] = kept
	}
	row.Settings = encodeSettings(settings)
	return system, a.services.checkForeignSettings(settings)
}

// checkForeignSettings refuses what this hub would refuse of a client, so a move never weakens confinement.
func (s *Services) checkForeignSettings(settings Settings) error {
	return cmp.Or(process.CheckEnv(settings.Env), CheckLimits(settings.Limits), checkFilter(settings.NetworkFilter), CheckLabels(settings.Labels), s.CheckSettings(settings))
}

// checkForeignSystem returns the image, which is then in use by user, or nil for the host's system.
func (s *Services) checkForeignSystem(ctx context.Context, system snapshot.System, user string) (*image.Image, error) {
	found, err := s.useImage(ctx, user, &system, "", nil)
	if err != nil {
		return nil, err
	}
	if system.Workdir != "" && system.Workdir != filepath.Join("/", system.Workdir) {
		return nil, errDamaged("a workdir that is not a plain path")
	}
	for _, mount := range system.Mounts {
		if mount.Place != filepath.Join("/", mount.Place) {
			return nil, errDamaged("a mount that is not a plain path")
		}
	}
	return found, nil
}

func (a *Arrival) unpack(ctx context.Context, in *bundle.Bundle, system snapshot.System) error {
	s := a.services
	found, err := s.checkForeignSystem(ctx, system, a.rows.Workspace.ID)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.checkMounts(system), s.Launcher.CheckPlaces(withSystem(sandbox.Spec{}, system, found, ""), false)); err != nil {
		return err
	}
	for i := range a.rows.Trees {
		if err := a.unpackTree(ctx, in, &a.rows.Trees[i], system, found); err != nil {
			return err
		}
	}
	if in.Has(recordsDir) {
		if _, err := in.Import(ctx, s.Layers, recordsDir, s.importTo(filepath.Join(a.dir, recordsDir))); err != nil {
			return err
		}
		if err := checkOnlyFiles(filepath.Join(a.dir, recordsDir)); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(a.workspaceDir(), 0o755), os.WriteFile(filepath.Join(a.workspaceDir(), unfinishedName), nil, 0o600)); err != nil {
		return err
	}
	return volume.WriteOut(a.dir)
}

// checkOnlyFiles is for a directory that the hub itself reads and writes, where it would follow a link.
func checkOnlyFiles(dir string) error {
	entries, err := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !entry.Type().IsRegular() }) {
		return errDamaged("records that are not files")
	}
	return err
}

func (a *Arrival) workspaceDir() string { return filepath.Join(a.dir, "workspace") }

func (s *Services) importTo(dir string) layer.Import {
	return layer.Import{Path: dir, Room: s.Data.Space().Room(), Full: volume.ErrFull}
}

// unpackTree makes a part that was an overlay one again, so that disk_mb counts no more than it did.
func (a *Arrival) unpackTree(ctx context.Context, in *bundle.Bundle, row *store.Tree, system snapshot.System, found *image.Image) error {
	s := a.services
	var before treeLayers
	if json.Unmarshal([]byte(row.Layers), &before) != nil {
		return errDamaged("layers that cannot be read")
	}
	seed := &Seed{services: s, dir: filepath.Join(a.workspaceDir(), "trees", row.Name), layers: treeLayers{Origin: before.Origin, Since: before.Since}}
	a.seeds = append(a.seeds, seed)
	var overlays []string
	for _, name := range allParts {
		_, wasOverlay := before.Lower[name]
		switch {
		case !in.Has(partIn(row.Name, name)):
		case name == systemPart || wasOverlay && name != statePart && s.Launcher.OverlaysFiles():
			overlays = append(overlays, name)
		default:
			if _, err := in.Import(ctx, s.Layers, partIn(row.Name, name), s.importTo(filepath.Join(seed.dir, name))); err != nil {
				return err
			}
		}
	}
	if (found != nil) != slices.Contains(overlays, systemPart) {
		return errDamaged("a system that does not fit its image")
	}
	if overlays != nil {
		hidden, err := s.Snapshots.Begin("", row.Name, "", true)
		if err != nil {
			return err
		}
		hidden.System = system
		if err := s.importParts(ctx, in, hidden, row.Name, overlays, found, true); err != nil {
			return err
		}
		defer s.ReleaseSnapshot(hidden.ID)
		if err := seed.add(ctx, sourceOf(hidden), overlays...); err != nil {
			return err
		}
	}
	row.Layers = seed.layers.encode()
	return nil
}

// importParts fills and commits a snapshot that has been begun, or else abandons it.
func (s *Services) importParts(ctx context.Context, in *bundle.Bundle, taken *snapshot.Snapshot, tree string, names []string, found *image.Image, hidden bool) (err error) {
	defer func() {
		if err != nil {
			s.Snapshots.Abandon(taken)
		}
	}()
	taken.Parts = map[string]layer.Stored{}
	for _, name := range names {
		request := s.importTo(path.Join(taken.Layers(), name))
		request.Manifest = path.Join(taken.Index(), name)
		if name == systemPart {
			request.Image = found.Root()
		}
		imported, err := in.Import(ctx, s.Layers, partIn(tree, name), request)
		if err != nil {
			return err
		}
		taken.Parts[name] = imported.Stored
		taken.Size += imported.Bytes
	}
	taken.Added = taken.Size
	if err := volume.WriteOut(s.Data.Path(taken.Index())); err != nil {
		return err
	}
	return s.Snapshots.Commit(taken, hidden)
}

// Commit moves the files into place, and adds the workspace to the database.
func (a *Arrival) Commit() (*Workspace, error) {
	s := a.services
	id := a.rows.Workspace.ID
	s.RetryDeletes() // such a record may hold the id
	err := volume.MoveInto(a.workspaceDir(), s.Data.Workspace(id))
	if records := filepath.Join(a.dir, recordsDir); err == nil && exists(records) {
		err = volume.MoveInto(records, s.History.DirOf(id))
	}
	if err == nil {
		err = s.Store.AddWhole(&a.rows)
	}
	if err != nil {
		s.Data.Discard(s.Data.Workspace(id))
		s.Data.Discard(s.History.DirOf(id))
		return nil, volume.ExplainFull(err)
	}
	_ = os.Remove(filepath.Join(s.Data.Workspace(id), unfinishedName)) // it means nothing beside a row
	rows, err := s.Store.ReadWhole(id)
	if err != nil {
		return nil, err
	}
	loaded, err := s.load([]store.Workspace{rows.Workspace}, rows.Trees, rows.Kernels, rows.Skills)
	return loaded[id], err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Discard removes what Commit has not taken.
func (a *Arrival) Discard() {
	for _, seed := range a.seeds {
		seed.Discard()
	}
	a.services.Data.Discard(a.dir)
}

// ImportSnapshot adds a snapshot under an id and a name. It trusts nothing in the bundle. The caller must have its image in use.
func (s *Services) ImportSnapshot(ctx context.Context, in *bundle.Bundle, id, name string) error {
	var record snapshot.Snapshot
	if err := in.ReadRecord(&record); err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Clone(allParts), func(name string) bool { return !in.Has(name) })
	found, err := s.checkForeignSystem(ctx, record.System, id)
	switch {
	case err != nil:
		return err
	case (found != nil) != slices.Contains(names, systemPart):
		return errDamaged("a system that does not fit its image")
	case slices.ContainsFunc(record.Kernels, func(k snapshot.Kernel) bool { return !saveName.MatchString(k.Save) }):
		return errDamaged("a name that no kernel's save can have")
	}
	taken := &snapshot.Snapshot{ID: id, Name: name, Workspace: record.Workspace, Tree: record.Tree, CreatedAt: record.CreatedAt, Lost: record.Lost, Contents: record.Contents}
	if err := s.Snapshots.BeginCopy(taken); err != nil {
		return err
	}
	if err := s.importParts(ctx, in, taken, MainTree, names, found, false); err != nil {
		return volume.ExplainFull(err)
	}
	s.ReleaseSnapshot(id)
	return nil
}
