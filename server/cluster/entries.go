package cluster

import (
	"context"
	"slices"
	"time"

	"sandhub/hub/store"
	"sandhub/hub/volume/bundle"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// tables is all that the cluster keeps in NATS. The JSON names of the entries must not change.
type tables struct {
	state, leaseBucket *shared.Bucket
	objects            *shared.Objects

	// These go by the names of the nodes.
	leases  *shared.Table[lease]
	members *shared.Table[member]
	// These go by ids.
	workspaces   *shared.Table[workspaceEntry]
	snapshots    *shared.Table[snapshotEntry]
	images       *shared.Table[imageEntry]
	tokens       *shared.Table[store.Token]
	e2bSnapshots *shared.Table[string]
	// These have ids, by the hashes of names. One whose entry has gone means nothing.
	workspaceNames, snapshotNames *shared.Table[string]
	// settings has the portKey.
	settings *shared.Table[[]byte]
	// claims has no mirror.
	claims *shared.Table[claim]
}

// member is a node, whether it is up or not.
type member struct {
	Name string `json:"name"`
	// DataDir is a random id of its data directory.
	DataDir string `json:"data_dir"`
	URL     string `json:"url"`
	Version string `json:"version"`
}

type workspaceEntry struct {
	// Node is the owner. It is "" for a workspace that any node may take.
	Node string `json:"node"`
	// Unsaved says that the owner's copy may differ from the save, or may be running.
	Unsaved bool  `json:"unsaved,omitempty"`
	Save    *save `json:"save,omitempty"`
	// Copies has the nodes that may have a copy. Diverged has the former owners among them, whose copies hold work that no save has.
	Copies   []string `json:"copies,omitempty"`
	Diverged []string `json:"diverged,omitempty"`
	// A deleted entry stays until it has no copies.
	Deleted bool `json:"deleted,omitempty"`

	// Described is as of the latest save or update.
	Described wire.Workspace `json:"described"`
	CreatedAt time.Time      `json:"created_at"`
	ImageID   string         `json:"image_id,omitempty"`
	// PortKey is set if the workspace had addresses before it joined.
	PortKey []byte `json:"port_key,omitempty"`
}

type save struct {
	bundle.Ref
	At time.Time `json:"at"`
}

func (e *workspaceEntry) exists() bool { return e != nil && !e.Deleted }

func (e *workspaceEntry) isPinned() bool { return e.Described.HostDir != "" }

// root is "" if there is no save.
func (e *workspaceEntry) root() string {
	if e.Save == nil {
		return ""
	}
	return e.Save.Root
}

type snapshotEntry struct {
	Described wire.Snapshot `json:"described"`
	CreatedAt time.Time     `json:"created_at"`
	ImageID   string        `json:"image_id,omitempty"`
	// Bundle is nil until the snapshot has been stored.
	Bundle *bundle.Ref `json:"bundle,omitempty"`
	// Copies and Deleted are as in workspaceEntry.
	Copies  []string `json:"copies,omitempty"`
	Deleted bool     `json:"deleted,omitempty"`
}

func (e *snapshotEntry) exists() bool { return e != nil && !e.Deleted }

type imageEntry struct {
	Bundle bundle.Ref `json:"bundle"`
	// WantedAt changes whenever a save or a snapshot counts on the image.
	WantedAt time.Time `json:"wanted_at"`
}

func with(names []string, name string) []string {
	return append(without(names, name), name)
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

func (n *Node) openTables(ctx context.Context) (err error) {
	claims, err := n.conn.Bucket(ctx, "sandhub-keys", claimLife)
	if err != nil {
		return err
	}
	if n.objects, err = n.conn.Objects(ctx, "sandhub-files"); err != nil {
		return err
	}
	n.claims = shared.NewTable[claim](claims, "key", nil)
	n.leases = shared.NewTable(n.leaseBucket, "lease", n.leaseChanged)
	n.members = shared.NewTable[member](n.state, "node", nil)
	n.workspaces = shared.NewTable(n.state, "workspace", func(id string, _, after *workspaceEntry) {
		if after != nil && slices.Contains(after.Copies, n.name) && (after.Deleted || after.Node != n.name) {
			n.settleLater(id)
		}
	})
	n.snapshots = shared.NewTable(n.state, "snapshot", func(id string, _, after *snapshotEntry) {
		if after != nil && slices.Contains(after.Copies, n.name) {
			n.settleLater(id)
		}
	})
	n.images = shared.NewTable[imageEntry](n.state, "image", nil)
	n.tokens = shared.NewTable(n.state, "token", n.tokenChanged)
	n.e2bSnapshots = shared.NewTable[string](n.state, "e2b-snapshot", nil)
	n.workspaceNames = shared.NewTable[string](n.state, "workspace-name", nil)
	n.snapshotNames = shared.NewTable[string](n.state, "snapshot-name", nil)
	n.settings = shared.NewTable[[]byte](n.state, "setting", nil)
	n.state.Mirror()
	n.leaseBucket.Mirror()
	return nil
}
