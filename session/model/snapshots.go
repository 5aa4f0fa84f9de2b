package model

import (
	"context"
	"slices"

	"sandhub/session/wire"
)

// checkSnapshot gives the default tools only the snapshots that a token for their workspace has, whatever the real token allows.
func (v View) checkSnapshot(ctx context.Context, kind string, fields object) error {
	switch {
	case v.All:
		return nil
	case kind == "snapshot_create" && fields["name"] != nil:
		return wire.Forbidden.Errorf("these tools cannot name a snapshot; leave name out, and use the id")
	case kind != "snapshot_restore":
		return nil
	}
	info, err := v.Hub(ctx, "workspace_info", nil, nil)
	if err != nil {
		return err
	}
	filter, _ := wire.Marshal(wire.SnapshotList{Workspace: as[wire.Workspace](info).ID}) // it holds only a string
	list, err := v.Hub(ctx, "snapshot_list", filter, nil)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(as[wire.Snapshots](list).Snapshots, func(s wire.Snapshot) bool { return s.Name != "" })
	if slices.ContainsFunc(own, func(s wire.Snapshot) bool { return fields["snapshot"] == s.ID }) {
		return nil
	}
	if len(own) == 0 {
		return wire.NotFound.Errorf("this workspace has no snapshot; take one with snapshot_create")
	}
	latest := own[len(own)-1]
	return wire.NotFound.Errorf("this workspace has no such snapshot; its latest is %s, from %s", latest.ID, latest.CreatedAt.Format("2006-01-02 15:04:05 MST"))
}
