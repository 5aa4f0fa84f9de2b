package snapshot

import (
	"context"
	"os"
	"path"
	"slices"

	"sandhub/hub/volume"
	"sandhub/hub/volume/layer"
)

// Collect frees the files of the deleted snapshots that nothing uses. The next call finishes what an error or a crash has left.
func (c *Catalog) Collect(ctx context.Context) error {
	c.collecting.Lock()
	defer c.collecting.Unlock()
	for ctx.Err() == nil {
		gone, others := c.nextToCollect()
		if gone == nil {
			break
		}
		if err := c.collect(ctx, gone, others); err != nil {
			c.setState(gone, deleted) // nothing names it any more, so nothing will use what is left
			return err
		}
	}
	c.removeUnneeded()
	return nil
}

// nextToCollect also returns the snapshots that are still whole. One that is being built uses those whose files it takes.
func (c *Catalog) nextToCollect() (gone *Snapshot, others []*Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.byID {
		if gone == nil && s.state == deleted && s.users == 0 {
			gone = s
			s.state = collected
		} else if s.state == live || s.state == deleted {
			others = append(others, s)
		}
	}
	return gone, others
}

func (c *Catalog) collect(ctx context.Context, gone *Snapshot, others []*Snapshot) error {
	shrunk := map[string]bool{}
	for name, part := range gone.Parts {
		prune := pruneOf(name, part, others)
		if len(prune.Others) == 0 {
			continue
		}
		if err := c.worker.Prune(ctx, prune); err != nil {
			return err
		}
		for name := range prune.Layers {
			shrunk[path.Dir(name)] = true
		}
	}
	if err := c.discardAtOnce(gone.Index()); err != nil {
		return err
	}
	c.images.Release(gone.System.ImageID, gone.ID)
	for _, s := range c.collected() {
		if shrunk[s.Layers()] {
			c.setBytes(s, volume.Size(ctx, c.data.Path(s.Layers())))
		}
	}
	return nil
}

// pruneOf covers the layers that a part shares with other snapshots. Its other layers go whole.
func pruneOf(name string, part layer.Stored, others []*Snapshot) layer.Prune {
	prune := layer.Prune{Gone: part, Layers: map[string]bool{}}
	for _, other := range others {
		shared := slices.DeleteFunc(slices.Clone(other.Parts[name].Stack), func(l string) bool { return layer.IsOfImage(l) || !slices.Contains(part.Stack, l) })
		for _, l := range shared {
			prune.Layers[l] = true
		}
		if len(shared) > 0 {
			prune.Others = append(prune.Others, other.Parts[name])
		}
	}
	return prune
}

// discardAtOnce removes a directory so that no crash leaves a part of it under its name.
func (c *Catalog) discardAtOnce(dir string) error {
	trash := c.data.NewScratchPath()
	defer c.data.Discard(trash)
	return os.Rename(c.data.Path(dir), trash)
}

func (c *Catalog) collected() (found []*Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.byID {
		if s.state == collected {
			found = append(found, s)
		}
	}
	return found
}

func (c *Catalog) setState(s *Snapshot, next state) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.state = next
}

func (c *Catalog) setBytes(s *Snapshot, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.bytes = bytes
}

// removeUnneeded removes the layers of collected snapshots that no other has, and a snapshot with its last layer.
func (c *Catalog) removeUnneeded() {
	needed := c.neededLayers()
	for _, s := range c.collected() {
		entries, _ := os.ReadDir(c.data.Path(s.Layers())) // a crash may have removed it
		unneeded := slices.DeleteFunc(slices.Clone(entries), func(entry os.DirEntry) bool { return needed[path.Join(s.Layers(), entry.Name())] })
		for _, entry := range unneeded {
			c.data.Discard(c.data.Path(s.Layers(), entry.Name()))
		}
		if len(unneeded) == len(entries) {
			c.Abandon(s)
		} else if len(unneeded) > 0 {
			c.setBytes(s, volume.Size(context.Background(), c.data.Path(s.Layers())))
		}
	}
}

func (c *Catalog) neededLayers() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	needed := map[string]bool{}
	for _, s := range c.byID {
		if s.state == building || s.state == collected {
			continue
		}
		for _, part := range s.Parts {
			for _, l := range part.Stack {
				needed[l] = true
			}
		}
	}
	return needed
}
