package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/semaphore"

	"sandhub/hub/volume"
	"sandhub/hub/volume/layer"
	"sandhub/session/wire"
)

const maxConfig = 8 << 20

// Request asks for an image.
type Request struct {
	Reference string
	// Refresh asks the source even for a reference that the hub has.
	Refresh bool
	// User, unless "", is as for Use.
	User string
	// Progress may block, which slows the pull.
	Progress func(wire.Progress)
}

// pull is one attempt to get an image from its source.
type pull struct {
	*Catalog
	Request
	ctx       context.Context
	cancel    context.CancelCauseFunc
	source    source
	scratch   string
	transport *http.Transport
	// These count what the layers so far have held.
	unpacked, entries int64
	reportedAt        time.Time
}

// Get returns an image, which it pulls if necessary.
func (c *Catalog) Get(ctx context.Context, request Request) (*Image, wire.Image, error) {
	source, err := c.parse(request.Reference)
	if err != nil {
		return nil, wire.Image{}, err
	}
	version, unreadable := source.version()
	c.mu.Lock()
	image, name := c.find(source)
	isCurrent := unreadable != nil || source.kind != fromLayout && version == name.Version
	if image != nil && (isCurrent && !request.Refresh || source.kind == byDigest) {
		defer c.mu.Unlock()
		return image.usedBy(request.User), image.describe(name), nil
	}
	c.mu.Unlock()
	if source.kind == byDigest {
		return nil, wire.Image{}, errNoImage(request.Reference)
	}
	if unreadable != nil {
		return nil, wire.Image{}, unreadable
	}

	p := &pull{Catalog: c, Request: request, source: source, scratch: c.data.NewScratchPath(), transport: remote.DefaultTransport.(*http.Transport).Clone()}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	defer p.cancel(nil)
	p.transport.ResponseHeaderTimeout = stallLimit
	defer p.transport.CloseIdleConnections()
	defer c.data.Discard(p.scratch)
	name = imageName{Reference: request.Reference, Key: source.key, Version: version}
	image, err = p.run(&name)
	if err != nil {
		return nil, wire.Image{}, source.explain(cmp.Or(context.Cause(p.ctx), volume.ExplainFull(err)))
	}
	return image, image.describe(name), nil
}

// usedBy needs the catalog's mu.
func (i *Image) usedBy(user string) *Image {
	if user != "" {
		i.users[user] = true
	}
	return i
}

// run fills in the rest of name.
func (p *pull) run(name *imageName) (*Image, error) {
	if err := os.Mkdir(p.scratch, 0o700); err != nil {
		return nil, err
	}
	opened, digest, err := p.open()
	if err != nil {
		return nil, err
	}
	id, err := idOf(opened)
	if err != nil {
		return nil, err
	}
	name.Digest = cmp.Or(digest, "sha256:"+id)
	turn := p.turnFor(id)
	if err := turn.Acquire(p.ctx, 1); err != nil {
		return nil, err
	}
	defer turn.Release(1)
	if image, err := p.addName(id, name); image != nil {
		return image, err
	}
	staged := filepath.Join(p.scratch, "image")
	image, err := p.build(opened, id, staged)
	if err != nil {
		return nil, err
	}
	name.PulledAt = time.Now()
	image.names = []imageName{*name}
	if err := volume.WriteRecord(filepath.Join(staged, recordName), record{image, image.names}); err != nil {
		return nil, err
	}
	return image, p.commit(image, staged, p.User)
}

func idOf(image v1.Image) (string, error) {
	config, err := image.RawConfigFile()
	return fmt.Sprintf("%x", sha256.Sum256(config)), err
}

func (c *Catalog) turnFor(id string) *semaphore.Weighted {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unpacking[id] == nil {
		c.unpacking[id] = semaphore.NewWeighted(1)
	}
	return c.unpacking[id]
}

// addName returns nil if the hub lacks the image.
func (p *pull) addName(id string, name *imageName) (*Image, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	image := p.byID[id]
	if image == nil {
		return nil, nil
	}
	holder, known := p.named(name.Key)
	name.PulledAt = known.PulledAt
	if holder == image && known == *name {
		return image.usedBy(p.User), nil
	}
	name.PulledAt = time.Now()
	others := slices.DeleteFunc(slices.Clone(image.names), func(other imageName) bool { return other.Key == name.Key })
	if err := image.setNames(append(others, *name)); err != nil {
		return image, err
	}
	return image.usedBy(p.User), nil
}

func (p *pull) build(opened v1.Image, id, staged string) (*Image, error) {
	config, err := opened.ConfigFile()
	if err != nil {
		return nil, err
	}
	if system := cmp.Or(config.OS, "linux") + "/" + cmp.Or(config.Architecture, runtime.GOARCH); system != "linux/"+runtime.GOARCH {
		return nil, wire.Invalid.Errorf("it is for %.100s, and this host needs linux/%s", system, runtime.GOARCH)
	}
	root := filepath.Join(staged, rootName)
	if err := errors.Join(os.MkdirAll(root, 0o700), os.Chmod(root, 0o755)); err != nil {
		return nil, err
	}
	if err := p.unpackAll(opened, config.RootFS.DiffIDs, root); err != nil {
		return nil, err
	}
	image := &Image{ID: id, Env: config.Config.Env, WorkingDir: config.Config.WorkingDir}
	if err := adapt(root, image.Env); err != nil {
		return nil, err
	}
	image.Size = volume.Size(p.ctx, root)
	return image, p.ctx.Err()
}

// commit first writes the files out, so that not even a loss of power leaves an image with empty ones.
func (c *Catalog) commit(image *Image, staged, user string) error {
	if err := volume.WriteOut(staged); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := os.Rename(staged, c.data.Path(layer.ImagesDir, image.ID)); err != nil {
		return err
	}
	c.add(image)
	image.usedBy(user)
	return nil
}
