package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"sandhub/hub/sandbox"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/snapshot"
	"sandhub/session/wire"
)

// ChooseSystem returns the system of a new workspace: the inherited one, with what the client has given on top.
// The workspace then uses its image, also after an error.
func (s *Services) ChooseSystem(ctx context.Context, record Record, args wire.WorkspaceCreate, progress func(wire.Progress)) (snapshot.System, error) {
	system := record.System
	system.User = cmp.Or(args.User, system.User)
	found, err := s.useImage(ctx, record.ID, &system, args.Image, progress)
	if err != nil {
		return system, err
	}
	resolve := func(what, place string) (string, error) {
		if err := sandbox.CheckPlace(what, filepath.Clean(place)); err != nil || found == nil {
			return filepath.Clean(place), err
		}
		return found.Resolve(place)
	}
	if args.Workdir != "" {
		system.Workdir, err = resolve("workdir", args.Workdir)
	} else if args.Image != "" && record.HostDir == "" {
		system.Workdir = s.workdirOf(found, resolve)
	}
	if err != nil {
		return system, err
	}
	if args.Mounts != nil {
		system.Mounts = nil
	}
	for _, inherited := range system.Mounts { // the host may have changed since the source was made
		if _, err := s.Data.HostPath("the mount", inherited.Source); err != nil {
			return system, err
		}
	}
	for _, path := range args.Mounts {
		var mount sandbox.Mount
		if mount.Place, err = resolve("the mount", path); err != nil {
			return system, err
		}
		if mount.Source, err = s.Data.HostPath("the mount", path); err != nil {
			return system, err
		}
		system.Mounts = append(system.Mounts, mount)
	}
	return system, s.Launcher.CheckPlaces(withSystem(sandbox.Spec{}, system, found, record.HostDir), args.Workdir != "")
}

// workdirOf returns an image's own working directory, or "" if it has none that a sandbox can use.
func (s *Services) workdirOf(found *image.Image, resolve func(what, place string) (string, error)) string {
	place, err := resolve("", found.WorkingDir)
	if err != nil || s.Launcher.CheckPlaces(sandbox.Spec{ShowAt: place, Image: &sandbox.Image{}}, true) != nil {
		return ""
	}
	return place
}

// useImage returns nil for the host's system.
func (s *Services) useImage(ctx context.Context, user string, system *snapshot.System, reference string, progress func(wire.Progress)) (*image.Image, error) {
	if reference == "" && system.ImageID == "" {
		return nil, nil
	}
	if err := s.CheckImagesWork(); err != nil {
		return nil, err
	}
	if reference == "" {
		return s.Images.Use(system.ImageID, user)
	}
	found, _, err := s.Images.Get(ctx, image.Request{Reference: reference, User: user, Progress: progress})
	if err == nil {
		system.Image = reference
		system.ImageID = found.ID
	}
	return found, err
}

// CheckImagesWork says why they do not.
func (s *Services) CheckImagesWork() error {
	if err := s.Launcher.ImageProblem(); err != nil {
		return wire.Invalid.Errorf("this hub cannot run an image, since %v; see sandhub doctor, or leave image out", err)
	}
	return nil
}

// withSystem returns a spec on a system. found is its image, or nil.
func withSystem(spec sandbox.Spec, system snapshot.System, found *image.Image, hostDir string) sandbox.Spec {
	spec.ShowAt = cmp.Or(system.Workdir, hostDir)
	spec.Mounts = system.Mounts
	spec.UserName = system.User
	if found != nil {
		spec.Image = &sandbox.Image{Env: found.Env}
	}
	return spec
}

// System is what the workspace's sandboxes see beside their own directories.
func (w *Workspace) System() snapshot.System { return w.system }

// checkSystem makes sure that a sandbox would get what the workspace was made with.
func (w *Workspace) checkSystem() error {
	if w.system.ImageID != "" {
		if _, err := w.services.Images.Use(w.system.ImageID, w.ID); err != nil {
			return err
		}
		if w.image == nil {
			return wire.Unavailable.Errorf("its image was missing when the hub started; restart the hub")
		}
	}
	return w.services.checkMounts(w.system)
}

func (s *Services) checkMounts(system snapshot.System) error {
	for _, mount := range system.Mounts {
		if err := checkHostPath("the mount", mount.Source, s.Data.HostPath); err != nil {
			return err
		}
	}
	return nil
}

func checkHostPath(what, path string, resolve func(what, path string) (string, error)) error {
	resolved, err := resolve(what, path)
	if err == nil && resolved != path { // a command in a workspace on one of its parents could have made the link
		return wire.Conflict.Errorf("%s %s is now a link to %s; if that is intended, make a new workspace with that", what, path, resolved)
	}
	return err
}

// SeedFromImage returns the directories of a new workspace on an image.
func (s *Services) SeedFromImage(ctx context.Context, record Record) (*Seed, error) {
	found, err := s.Images.Use(record.System.ImageID, record.ID)
	if err != nil {
		return nil, err
	}
	view := s.Launcher.Backend().View(withSystem(sandbox.Spec{}, record.System, found, record.HostDir))
	from, err := sourceIn(ctx, found, view, record.HostDir != "")
	if err != nil {
		return nil, err
	}
	return s.newSeed(ctx, from, mountedParts...)
}

// SeedFromSnapshot returns the directories of a branch.
func (s *Services) SeedFromSnapshot(ctx context.Context, taken *snapshot.Snapshot) (*Seed, error) {
	seed, err := s.newSeed(ctx, sourceOf(taken), allParts...)
	if err == nil {
		seed.layers.Origin = taken.ID
		seed.layers.Since = time.Now()
	}
	return seed, err
}
