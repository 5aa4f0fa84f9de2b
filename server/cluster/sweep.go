package cluster

import (
	"errors"
	"maps"
	"path"
	"strings"
	"time"

	"sandhub/hub/volume/bundle"
	"sandhub/server/cluster/shared"
)

const (
	// sweepLeases is the time between two sweeps, in leases. By default it is far longer than a commit can take.
	sweepLeases = 6
	// orphanAge is when an object of a node that is down can no longer belong to an upload.
	orphanAge    = 24 * time.Hour
	compactEvery = time.Hour
)

// sweeper removes what the entries no longer need. It removes only what two sweeps in a row have found unused.
type sweeper struct {
	*Node
	unusedObjects map[string]bool
	// unusedImages has the WantedAt of each.
	unusedImages map[string]time.Time
	compactedAt  time.Time
}

func (n *Node) newSweeper() *sweeper { return &sweeper{Node: n, compactedAt: time.Now()} }

func (s *sweeper) sweep() {
	if s.checkLease() != nil {
		return
	}
	err := s.sweepObjects()
	if err == nil && s.isFirst() {
		err = errors.Join(s.sweepImages(), s.sweepNames(), s.compact(), s.objects.RemoveUnfinished(s.life, time.Now().Add(-orphanAge)))
	}
	s.warn("freeing space in NATS", err)
}

// isFirst chooses one node for the work that concerns all. No harm is done if two do it.
func (s *sweeper) isFirst() bool {
	for name := range s.leases.All() {
		if name < s.name {
			return false
		}
	}
	return true
}

func (s *sweeper) sweepObjects() error {
	earlier := s.unusedObjects
	s.unusedObjects = map[string]bool{}
	stored, err := s.objects.List(s.life)
	if err != nil {
		return err
	}
	s.mu.Lock()
	uploads := maps.Clone(s.uploads)
	s.mu.Unlock()
	if err := s.state.CatchUp(s.life); err != nil {
		return err
	}
	used := s.usedObjects()
	isFirst := s.isFirst()
	for name, at := range stored {
		node, _, _ := strings.Cut(name, "/")
		isOrphan := isFirst && s.leases.Get(node) == nil && time.Since(at) > orphanAge
		switch {
		case used[name] || uploads[path.Dir(name)+"/"] || node != s.name && !isOrphan:
		case earlier[name]:
			err = errors.Join(err, s.objects.Delete(s.life, name))
		default:
			s.unusedObjects[name] = true
		}
	}
	return err
}

func (s *sweeper) usedObjects() map[string]bool {
	used := map[string]bool{}
	add := func(ref bundle.Ref) {
		used[ref.Root] = true
		for _, name := range ref.Packs {
			used[name] = true
		}
	}
	for _, entry := range s.workspaces.All() {
		if entry.Save != nil {
			add(entry.Save.Ref)
		}
	}
	for _, entry := range s.snapshots.All() {
		if entry.Bundle != nil {
			add(*entry.Bundle)
		}
	}
	for _, entry := range s.images.All() {
		add(entry.Bundle)
	}
	return used
}

func (s *sweeper) sweepImages() (err error) {
	unused := s.images.All()
	for _, entry := range s.workspaces.All() {
		delete(unused, entry.ImageID)
	}
	for _, entry := range s.snapshots.All() {
		delete(unused, entry.ImageID)
	}
	earlier := s.unusedImages
	s.unusedImages = map[string]time.Time{}
	for id, entry := range unused {
		s.unusedImages[id] = entry.WantedAt
		err = errors.Join(err, s.images.Change(s.life, id, func(present *imageEntry) (*imageEntry, error) {
			if present == nil || !present.WantedAt.Equal(earlier[id]) {
				return nil, shared.Keep
			}
			return nil, nil
		}))
	}
	return err
}

// sweepNames removes the names whose entries have gone.
func (s *sweeper) sweepNames() (err error) {
	sweep := func(names *shared.Table[string], exists func(id string) bool) {
		for key, id := range names.All() {
			if exists(*id) {
				continue
			}
			err = errors.Join(err, names.Change(s.life, key, func(present *string) (*string, error) {
				if present == nil || *present != *id {
					return nil, shared.Keep
				}
				return nil, nil
			}))
		}
	}
	sweep(s.workspaceNames, func(id string) bool { return s.workspaces.Get(id).exists() })
	sweep(s.snapshotNames, func(id string) bool { return s.snapshots.Get(id).exists() })
	return err
}

// compact writes afterwards, since a mirror can catch up only with a message that still exists.
func (s *sweeper) compact() error {
	if time.Since(s.compactedAt) < compactEvery {
		return nil
	}
	s.compactedAt = time.Now()
	return errors.Join(s.state.Compact(s.life), s.settings.Set(s.life, portKey, s.settings.Get(portKey)))
}
