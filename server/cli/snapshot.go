package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type snapshotCommand struct {
	List    snapshotList    `cmd:"" default:"withargs" help:"List the snapshots."`
	Create  snapshotCreate  `cmd:"" help:"Take a snapshot of a workspace, and print its name or id."`
	Restore snapshotRestore `cmd:"" help:"Put a workspace back to a snapshot."`
	Update  snapshotUpdate  `cmd:"" help:"Keep some branches of a snapshot ready."`
	Delete  snapshotDelete  `cmd:"" help:"Delete snapshots. Their branches keep their files."`
}

type snapshotList struct {
	Workspace string `short:"w" env:"-" help:"Only those of this workspace."`
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *snapshotList) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := client.SnapshotList.Call(ctx, hub, wire.SnapshotList{Workspace: c.Workspace})
		if err != nil {
			return err
		}
		workspaces, err := client.WorkspaceList.Call(ctx, hub, wire.None{})
		if err != nil {
			return err
		}
		names := map[string]string{}
		for _, w := range workspaces.Workspaces {
			names[w.ID] = w.Name
		}
		rows := [][]string{{"ID", "NAME", "WORKSPACE", "SIZE", "ADDED", "READY", "CREATED"}}
		for _, s := range list.Snapshots {
			rows = append(rows, []string{
				s.ID, cmp.Or(s.Name, "-"), cmp.Or(names[s.Workspace], "(deleted)"), sizeText(float64(s.Size)), sizeText(float64(s.Added)),
				fmt.Sprint(s.Ready, "/", s.Warm), localTime(s.CreatedAt),
			})
		}
		return c.show(list, rows...)
	})
}

type snapshotCreate struct {
	Name string `arg:"" optional:"" help:"A name for it."`
	jsonFlag
	workspaceFlags
}

// Run is called by kong.
func (c *snapshotCreate) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		taken, err := client.SnapshotCreate.Call(ctx, hub, wire.SnapshotCreate{Name: c.Name})
		if err != nil {
			return err
		}
		if len(taken.Lost) > 0 {
			warn("the snapshot lacks: %s", strings.Join(taken.Lost, "; "))
		}
		return c.show(taken, []string{cmp.Or(taken.Name, taken.ID)})
	})
}

type snapshotRestore struct {
	Snapshot string `arg:"" help:"Its name or id."`
	jsonFlag
	workspaceFlags
}

// Run is called by kong.
func (c *snapshotRestore) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		restored, err := client.SnapshotRestore.Call(ctx, hub, wire.SnapshotRestore{SnapshotRef: wire.SnapshotRef{Snapshot: c.Snapshot}})
		if err != nil {
			return err
		}
		if restored.Replaced != "" {
			warn("what was in the directory is in the snapshot %s", restored.Replaced)
		}
		return c.show(restored)
	})
}

type snapshotUpdate struct {
	Snapshot string `arg:"" help:"Its name or id."`
	Warm     int    `required:"" env:"-" help:"How many branches to keep started, with their kernels restored."`
	hubFlags
}

// Run is called by kong.
func (c *snapshotUpdate) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.SnapshotUpdate.Call(ctx, hub, wire.SnapshotUpdate{SnapshotRef: wire.SnapshotRef{Snapshot: c.Snapshot}, Warm: c.Warm})
		return err
	})
}

type snapshotDelete struct {
	Snapshots []string `arg:"" help:"Their names or ids."`
	hubFlags
}

// Run is called by kong.
func (c *snapshotDelete) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		for _, ref := range c.Snapshots {
			if _, err := client.SnapshotDelete.Call(ctx, hub, wire.SnapshotRef{Snapshot: ref}); err != nil {
				return err
			}
		}
		return nil
	})
}
