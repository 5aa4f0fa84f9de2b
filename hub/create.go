package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"strings"

	"sandhub/hub/files"
	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

var workspaceID = regexp.MustCompile(`^ws-[0-9a-f]{16}$`)

// NewWorkspaceID returns an id that no workspace has.
func NewWorkspaceID() string {
	var random [8]byte
	rand.Read(random[:])
	return "ws-" + hex.EncodeToString(random[:])
}

// Create makes a workspace. Unless it comes from a pool or has processes, its sandbox starts with the first call that needs it.
// progress is told of the pull of an image.
func (h *Hub) Create(ctx context.Context, args wire.WorkspaceCreate, progress func(wire.Progress)) (*workspace.Workspace, error) {
	return h.create(ctx, "", args, progress)
}

// Recreate is Create for a workspace whose files have been lost, and which keeps its id.
func (h *Hub) Recreate(ctx context.Context, id string, args wire.WorkspaceCreate) (*workspace.Workspace, error) {
	return h.create(ctx, id, args, func(wire.Progress) {})
}

// create chooses an id, unless it is given one.
func (h *Hub) create(ctx context.Context, id string, args wire.WorkspaceCreate, progress func(wire.Progress)) (w *workspace.Workspace, err error) {
	s := h.services
	record, err := h.newRecord(cmp.Or(id, NewWorkspaceID()), args)
	if err != nil {
		return nil, err
	}
	source, err := h.inherit(&record, args)
	if record.Snapshot != nil {
		defer h.ReleaseSnapshot(record.Snapshot)
	}
	if err := cmp.Or(err, s.CheckSettings(record.Settings)); err != nil {
		return nil, err
	}
	if record.Snapshot != nil && id == "" && (args.Workdir == "" || args.Workdir == record.System.Workdir) && args.Mounts == nil {
		if w, err := h.fromPool(ctx, record, args.Name); w != nil || err != nil {
			return w, err
		}
	}
	defer func() {
		if err != nil {
			s.Images.Release(record.System.ImageID, record.ID)
		}
	}()
	record.System, err = s.ChooseSystem(ctx, record, args, progress)
	if err != nil {
		return nil, err
	}
	seed, err := h.seedOf(ctx, record, source)
	if err != nil {
		return nil, err
	}
	defer seed.Discard()
	w, err = h.registerNew(ctx, record.Name, func() (*workspace.Workspace, error) { return workspace.Create(s, record, seed) })
	if err == nil && record.Snapshot != nil {
		w.StartProcessesOf(ctx, w.Main(), record.Snapshot)
	}
	return w, err
}

// newRecord checks the name, the settings and the directory.
func (h *Hub) newRecord(id string, args wire.WorkspaceCreate) (record workspace.Record, err error) {
	record = workspace.Record{ID: id, Name: cmp.Or(args.Name, id)}
	if !wire.PrintableName(record.Name) || strings.Contains(record.Name, "/") || workspaceID.MatchString(args.Name) {
		return record, wire.Invalid.Errorf("%.100q cannot be a workspace's name; use up to 64 printable characters with no slash, and not the form of an id", args.Name)
	}
	if err := cmp.Or(checkSources(args), h.checkNameIsFree(record.Name)); err != nil {
		return record, err
	}
	record.Settings, err = h.services.ParseSettings(args.Settings)
	if err != nil || args.Dir == "" {
		return record, err
	}
	if !filepath.IsAbs(args.Dir) {
		return record, wire.Invalid.Errorf("dir %q is relative; give the absolute path of a directory on the hub's host", args.Dir)
	}
	record.HostDir, err = h.services.Data.HostDir("dir", args.Dir)
	return record, err
}

func checkSources(args wire.WorkspaceCreate) error {
	switch {
	case args.From != "" && args.Dir != "":
		return wire.Invalid.Errorf("give dir or from, not both: a copy gets a directory of its own")
	case args.Snapshot != "" && args.Dir != "":
		return wire.Invalid.Errorf("give dir or snapshot, not both: a branch gets a directory of its own; to put a snapshot in a dir, use snapshot_restore")
	case args.Snapshot != "" && args.From != "":
		return wire.Invalid.Errorf("give from or snapshot, not both")
	case args.User != "" && (args.Snapshot != "" || args.From != "" || args.Dir != ""):
		return wire.Invalid.Errorf("only a workspace that starts empty or on an image can name its user; leave user out")
	case args.Image != "" && (args.Snapshot != "" || args.From != ""):
		return wire.Invalid.Errorf("a copy or a branch has the system of its source; leave image out")
	}
	return nil
}

// inherit gives a record what it takes from a snapshot, which it then uses, or from another workspace, which it returns.
func (h *Hub) inherit(record *workspace.Record, args wire.WorkspaceCreate) (source *workspace.Workspace, err error) {
	var inherited workspace.Settings
	switch {
	case args.From != "":
		if source, err = h.Workspace(args.From); err != nil {
			return nil, err
		}
		inherited = source.Settings()
		record.System = source.System()
		record.Skills = source.Skills.List()
	case args.Snapshot != "":
		if record.Snapshot, err = h.UseSnapshot(args.Snapshot); err != nil {
			return nil, err
		}
		record.System = record.Snapshot.System
		inherited, err = workspace.SettingsOf(record.Snapshot)
	default:
		return nil, nil
	}
	record.Settings = workspace.Inherit(inherited, record.Settings)
	return source, err
}

// seedOf returns nil for a workspace that starts with nothing.
func (h *Hub) seedOf(ctx context.Context, record workspace.Record, source *workspace.Workspace) (*workspace.Seed, error) {
	switch {
	case source != nil:
		return source.CopyFiles(ctx, source.Main(), files.CopyArguments{Home: true})
	case record.Snapshot != nil:
		return h.services.SeedFromSnapshot(ctx, record.Snapshot)
	case record.System.ImageID != "":
		return h.services.SeedFromImage(ctx, record)
	}
	return nil, nil
}
