package cluster

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"sandhub/hub/volume/bundle"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// objectStore puts objects under a prefix, which is NODE/UPLOAD/.
type objectStore struct {
	*shared.Objects
	prefix string
}

// Put implements bundle.Store.
func (s objectStore) Put(ctx context.Context, data []byte) (string, error) {
	return s.Objects.Put(ctx, s.prefix, data)
}

func (n *Node) open(ctx context.Context, ref bundle.Ref) (*bundle.Bundle, error) {
	return bundle.Open(ctx, objectStore{Objects: n.objects}, ref)
}

// parent returns a bundle from the mirror, or nil if its entry has none.
type parent func() *bundle.Ref

// parentsOf returns what a save or a snapshot of a workspace is likely to share files with.
func (n *Node) parentsOf(workspaceID string, snapshotIDs []string) []parent {
	var latest *snapshotEntry
	for _, entry := range n.snapshots.All() {
		if entry.Bundle != nil && entry.Described.Workspace == workspaceID && (latest == nil || entry.CreatedAt.After(latest.CreatedAt)) {
			latest = entry
		}
	}
	if latest != nil && !slices.Contains(snapshotIDs, latest.Described.ID) {
		snapshotIDs = append([]string{latest.Described.ID}, snapshotIDs...)
	}
	parents := []parent{func() *bundle.Ref {
		if entry := n.workspaces.Get(workspaceID); entry != nil && entry.Save != nil {
			return &entry.Save.Ref
		}
		return nil
	}}
	for _, id := range snapshotIDs {
		parents = append(parents, func() *bundle.Ref {
			if entry := n.snapshots.Get(id); entry != nil {
				return entry.Bundle
			}
			return nil
		})
	}
	return parents
}

// store writes a bundle, and has commit put it in an entry. No sweep removes its objects before that: its own are
// in uploads, and it starts again if a parent has gone meanwhile.
func (n *Node) store(ctx context.Context, parents []parent, export func(*bundle.Writer) (bundle.Ref, error), commit func(bundle.Ref) error) error {
	objects := objectStore{n.objects, n.name + "/" + rand.Text()[:12] + "/"}
	n.mu.Lock()
	n.uploads[objects.prefix] = true
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.uploads, objects.prefix)
	}()
	for {
		opened, allStay := n.openParents(ctx, parents)
		ref, err := export(bundle.NewWriter(objects, opened...))
		if err == nil {
			err = n.catchUp(ctx)
		}
		switch {
		case !allStay():
		case err != nil:
			return err
		default:
			return commit(ref)
		}
	}
}

// openParents leaves out those that cannot be read. allStay reports whether the mirror still has the others.
func (n *Node) openParents(ctx context.Context, parents []parent) (opened []*bundle.Bundle, allStay func() bool) {
	var gone []func() bool
	for _, current := range parents {
		ref := current()
		if ref == nil {
			continue
		}
		if one, err := n.open(ctx, *ref); err == nil {
			opened = append(opened, one)
			gone = append(gone, func() bool {
				now := current()
				return now == nil || now.Root != ref.Root
			})
		}
	}
	return opened, func() bool { return !slices.ContainsFunc(gone, func(isGone func() bool) bool { return isGone() }) }
}

// shareImage stores an image that user has, unless the cluster has it. It does nothing for the host's system.
func (n *Node) shareImage(ctx context.Context, id, user string) error {
	if id == "" {
		return nil
	}
	end, err := n.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer end()
	var stored bool
	err = n.images.Change(ctx, id, func(entry *imageEntry) (*imageEntry, error) {
		if stored = entry != nil; stored {
			entry.WantedAt = time.Now()
		}
		return entry, nil
	})
	if stored || err != nil {
		return err
	}
	image, err := n.Hub.Services().Images.Use(id, user)
	if err != nil {
		return err
	}
	export := func(out *bundle.Writer) (bundle.Ref, error) { return image.Export(ctx, out) }
	return n.store(ctx, nil, export, func(ref bundle.Ref) error {
		return n.images.Change(ctx, id, func(entry *imageEntry) (*imageEntry, error) {
			if entry == nil { // otherwise another node has been quicker, and somebody may be reading its bundle
				entry = &imageEntry{Bundle: ref}
			}
			entry.WantedAt = time.Now()
			return entry, nil
		})
	})
}

// fetchImage makes sure that the hub has an image, which is then in use by user. It does nothing for the host's system.
func (n *Node) fetchImage(ctx context.Context, id, user string) error {
	services := n.Hub.Services()
	if _, err := services.Images.Use(id, user); err == nil || id == "" {
		return nil
	}
	if err := services.CheckImagesWork(); err != nil {
		return err
	}
	entry := n.images.Get(id)
	if entry == nil {
		return wire.Unavailable.Errorf("the cluster has not stored the image sha256:%s; pull it with image_pull", id)
	}
	in, err := n.open(ctx, entry.Bundle)
	if err != nil {
		return err
	}
	return services.Images.Import(ctx, id, user, in)
}
