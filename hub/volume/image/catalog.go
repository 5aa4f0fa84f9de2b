// Package image pulls container images, and keeps each as one directory that no sandbox can change.
//
// An image is the directory pulled/ID, with its files in root and its record in image.json. It is
// unpacked in the scratch directory, and exists from the moment that it is renamed into place.
package image

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sync/semaphore"

	"sandhub/hub/volume"
	"sandhub/hub/volume/layer"
	"sandhub/session/wire"
)

const (
	recordName   = "image.json"
	rootName     = "root"
	defaultMaxMB = 32 << 10
)

// Config is the operator's choices.
type Config struct {
	// AuthFile, unless "", has credentials that go before those of the hub's user.
	AuthFile string
	// Insecure allows any registry to have no TLS.
	Insecure bool
	// MaxMB bounds the unpacked size of an image's layers.
	MaxMB int64
}

// Image is an unpacked image. Its exported fields never change.
type Image struct {
	// ID is the SHA-256 of its configuration, which covers those of its layers.
	ID         string   `json:"id"`
	Env        []string `json:"env"`
	WorkingDir string   `json:"working_dir"`
	Size       int64    `json:"size"`

	catalog *Catalog
	// The catalog's mu guards the rest.
	names []imageName
	// users has the ids of the workspaces and the snapshots that need it.
	users map[string]bool
	dirs  map[string]layer.Stored
}

// imageName is a reference under which an image was pulled. Of several images with one key, the latest has it.
type imageName struct {
	Reference string    `json:"reference"`
	Key       string    `json:"key"`
	Digest    string    `json:"digest"`
	PulledAt  time.Time `json:"pulled_at"`
	// Version tells whether an archive is still the file that was read.
	Version string `json:"version,omitempty"`
}

type record struct {
	*Image
	Names []imageName `json:"names"`
}

// Catalog is a hub's images. It is safe for concurrent use.
type Catalog struct {
	config Config
	data   *volume.DataDir
	worker layer.Worker

	// mu is also held to write a record.
	mu   sync.Mutex
	byID map[string]*Image
	// unpacking has a lock for each image that has been pulled.
	unpacking map[string]*semaphore.Weighted
}

// Open reads the records of all images.
func Open(data *volume.DataDir, config Config) (*Catalog, error) {
	config.MaxMB = cmp.Or(config.MaxMB, defaultMaxMB)
	c := &Catalog{config: config, data: data, worker: layer.Worker{DataDir: data.Path()}, byID: map[string]*Image{}, unpacking: map[string]*semaphore.Weighted{}}
	entries, err := data.OpenShared(layer.ImagesDir)
	for _, entry := range entries {
		stored := record{Image: &Image{}}
		if err := volume.ReadRecord(data.Path(layer.ImagesDir, entry.Name(), recordName), &stored); err != nil {
			return nil, err
		}
		stored.names = stored.Names
		c.add(stored.Image)
	}
	return c, err
}

// add needs mu.
func (c *Catalog) add(image *Image) {
	image.catalog = c
	image.users = map[string]bool{}
	image.dirs = map[string]layer.Stored{}
	c.byID[image.ID] = image
}

// Use returns the image with an id, and keeps it from being deleted until user calls Release.
func (c *Catalog) Use(id, user string) (*Image, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	image := c.byID[id]
	if image == nil {
		return nil, wire.NotFound.Errorf("the image sha256:%s is not in the hub's data directory; pull it again with image_pull", id)
	}
	image.users[user] = true
	return image, nil
}

// Release ends a Use. It does nothing for an id that no image has.
func (c *Catalog) Release(id, user string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if image := c.byID[id]; image != nil {
		delete(image.users, user)
	}
}

// named returns the image that has a key now, or nil. It needs mu.
func (c *Catalog) named(key string) (found *Image, latest imageName) {
	for _, image := range c.byID {
		for _, name := range image.names {
			if name.Key == key && name.PulledAt.After(latest.PulledAt) {
				found = image
				latest = name
			}
		}
	}
	return found, latest
}

// currentNames needs mu. An image that has lost all its references to later pulls goes by its id.
func (i *Image) currentNames() []imageName {
	names := slices.DeleteFunc(slices.Clone(i.names), func(name imageName) bool {
		holder, _ := i.catalog.named(name.Key)
		return holder != i
	})
	if len(names) > 0 {
		return names
	}
	own := i.names[len(i.names)-1]
	own.Reference = "sha256:" + i.ID
	own.Key = own.Reference
	return []imageName{own}
}

// find looks a reference up among the stored images, or returns nil. It needs mu.
func (c *Catalog) find(source source) (*Image, imageName) {
	if source.kind != byDigest {
		return c.named(source.key)
	}
	for _, image := range c.byID {
		for _, name := range image.currentNames() {
			if source.key == "sha256:"+image.ID || source.key == name.Digest {
				return image, name
			}
		}
	}
	return nil, imageName{}
}

// Has reports whether an image has been pulled under a reference.
func (c *Catalog) Has(reference string) bool {
	source, err := c.parse(reference)
	if err != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	image, _ := c.find(source)
	return image != nil
}

func (i *Image) describe(name imageName) wire.Image {
	return wire.Image{Image: name.Reference, ID: "sha256:" + i.ID, Digest: name.Digest, Size: i.Size, PulledAt: name.PulledAt.UTC().Truncate(time.Millisecond)}
}

// List describes each reference of each image.
func (c *Catalog) List() []wire.Image {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := []wire.Image{}
	for _, image := range c.byID {
		for _, name := range image.currentNames() {
			list = append(list, image.describe(name))
		}
	}
	slices.SortFunc(list, func(a, b wire.Image) int { return strings.Compare(a.Image, b.Image) })
	return list
}

func errNoImage(reference string) error {
	return wire.NotFound.Errorf("the hub has no image %.200q; see image_list", reference)
}

// Delete removes a reference, and with the last one, the image.
func (c *Catalog) Delete(reference string) error {
	source, err := c.parse(reference)
	if err != nil {
		return err
	}
	trash := c.data.NewScratchPath()
	defer c.data.Discard(trash)
	c.mu.Lock()
	defer c.mu.Unlock()
	image, _ := c.find(source)
	if image == nil {
		return errNoImage(reference)
	}
	others := slices.DeleteFunc(image.currentNames(), func(name imageName) bool { return name.Key == source.key })
	if len(others) > 0 && source.kind != byDigest {
		return image.setNames(others)
	}
	if users := slices.Sorted(maps.Keys(image.users)); len(users) > 0 {
		return wire.Conflict.Errorf("the image is in use by %s; delete those workspaces and snapshots first", strings.Join(users[:min(len(users), 10)], ", "))
	}
	if err := os.Rename(c.data.Path(layer.ImagesDir, image.ID), trash); err != nil {
		return err
	}
	delete(c.byID, image.ID)
	return nil
}

// setNames needs mu.
func (i *Image) setNames(names []imageName) error {
	err := volume.WriteRecord(i.catalog.data.Path(layer.ImagesDir, i.ID, recordName), record{i, names})
	if err == nil {
		i.names = names
	}
	return err
}

// Root returns all the image's files.
func (i *Image) Root() layer.Stored {
	return layer.Stored{Stack: []string{path.Join(layer.ImagesDir, i.ID, rootName)}}
}

// Resolve follows the image's symbolic links in an absolute path.
func (i *Image) Resolve(place string) (string, error) {
	root := i.catalog.data.Path(i.Root().Stack[0])
	resolved, err := securejoin.SecureJoin(root, place)
	if err != nil {
		return "", wire.Invalid.Errorf("%s cannot be followed in the image: %v", place, errors.Unwrap(err))
	}
	return filepath.Join("/", strings.TrimPrefix(resolved, root)), nil
}

// Dir returns what the image has in a directory.
func (i *Image) Dir(ctx context.Context, place string) (layer.Stored, error) {
	c := i.catalog
	c.mu.Lock()
	stored, known := i.dirs[place]
	c.mu.Unlock()
	if known {
		return stored, nil
	}
	resolved, err := i.Resolve(place)
	if err != nil {
		return stored, err
	}
	dir := path.Join(i.Root().Stack[0], resolved)
	info, err := os.Lstat(c.data.Path(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stored, nil
	case err != nil || !info.IsDir():
		return stored, wire.Invalid.Errorf("%s is not a directory in the image; choose another workdir", place)
	}
	stored, err = c.worker.DescribeImage(ctx, dir)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		i.dirs[place] = stored
	}
	return stored, err
}
