package image

import (
	"context"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sandhub/hub/volume"
	"sandhub/hub/volume/bundle"
	"sandhub/hub/volume/layer"
	"sandhub/session/wire"
)

// Export writes an image that is in use to a bundle.
func (i *Image) Export(ctx context.Context, out *bundle.Writer) (bundle.Ref, error) {
	if err := out.Add(ctx, i.catalog.worker, rootName, layer.Export{Lower: i.Root()}); err != nil {
		return bundle.Ref{}, err
	}
	i.catalog.mu.Lock()
	names := i.names
	i.catalog.mu.Unlock()
	return out.Finish(ctx, record{i, names})
}

// Import adds the image with an id from a bundle, unless the catalog has it. It is then in use by user.
func (c *Catalog) Import(ctx context.Context, id, user string, in *bundle.Bundle) error {
	turn := c.turnFor(id)
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	if _, err := c.Use(id, user); err == nil {
		return nil
	}
	stored := record{Image: &Image{}}
	if err := in.ReadRecord(&stored); err != nil {
		return err
	}
	if _, err := hex.DecodeString(id); err != nil || id == "" || stored.ID != id || len(stored.Names) == 0 {
		return wire.Invalid.Errorf("what the cluster has stored of the image %.80q is damaged", id)
	}
	stored.names = stored.Names
	staged := c.data.NewScratchPath()
	defer c.data.Discard(staged)
	if err := os.Mkdir(staged, 0o700); err != nil {
		return err
	}
	request := layer.Import{Path: filepath.Join(staged, rootName), Room: c.data.Space().Room(), Full: volume.ErrFull}
	if _, err := in.Import(ctx, c.worker, rootName, request); err != nil {
		return err
	}
	if err := volume.WriteRecord(filepath.Join(staged, recordName), stored); err != nil {
		return err
	}
	return c.commit(stored.Image, staged, user)
}

// Keys returns what KeyOf gives for each reference and each id that the catalog knows.
func (c *Catalog) Keys() (keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, image := range c.byID {
		keys = append(keys, byDigest+image.ID)
		for _, name := range image.currentNames() {
			keys = append(keys, name.Key, name.Digest)
		}
	}
	return keys
}

// KeyOf returns the same for all ways to write a reference.
func (c *Catalog) KeyOf(reference string) string {
	source, _ := c.parse(reference) // one that is not valid is its own key, which no image has
	return source.key
}

// IsInRegistry reports whether a reference means the same on every machine.
func IsInRegistry(reference string) bool {
	return !slices.ContainsFunc([]string{byDigest, fromArchive, fromLayout}, func(kind string) bool { return strings.HasPrefix(reference, kind) })
}
