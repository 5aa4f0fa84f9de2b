package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	oci "github.com/opencontainers/umoci/oci/layer"
	"golang.org/x/sys/unix"

	"sandhub/hub/volume"
	"sandhub/session/wire"
)

const (
	maxEntries = 2_000_000
	// maxDepth bounds the directories that one entry can imply.
	maxDepth = 128
	// stallLimit is how long a source may send nothing.
	stallLimit  = 2 * time.Minute
	reportEvery = 200 * time.Millisecond
	// The free space is checked after this many bytes, and this many entries.
	spaceBytes, spaceEntries = 4 << 20, 64
)

func errDamaged(what string) error {
	return wire.Invalid.Errorf("%s does not match its digest, so the image is damaged; push or save it again", what)
}

func (p *pull) unpackAll(image v1.Image, digests []v1.Hash, root string) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(digests) {
		return wire.Invalid.Errorf("it has %d layers, and its configuration names %d", len(layers), len(digests))
	}
	for i, layer := range layers {
		progress := &wire.Progress{Image: p.Reference, Layer: i + 1, Layers: len(layers)}
		content, err := p.openLayer(layer, progress)
		if err != nil {
			return err
		}
		p.Progress(*progress)
		err = p.unpack(content, digests[i], root)
		content.Close()
		if err != nil {
			return err
		}
		p.Progress(*progress)
	}
	return nil
}

// openLayer returns a layer's tar. It counts the bytes as its source has them.
func (p *pull) openLayer(layer v1.Layer, progress *wire.Progress) (io.ReadCloser, error) {
	if p.source.kind == fromArchive { // to learn a size there, the library would compress the layer
		content, err := layer.Uncompressed()
		return &counted{ReadCloser: content, pull: p, progress: progress}, err
	}
	progress.Total, _ = layer.Size() // it is only for show
	wrapped, err := partial.CompressedToLayer(countedLayer{layer, p, progress})
	if err != nil {
		return nil, err
	}
	return wrapped.Uncompressed()
}

type countedLayer struct {
	v1.Layer
	pull     *pull
	progress *wire.Progress
}

// Compressed implements v1.Layer.
func (l countedLayer) Compressed() (io.ReadCloser, error) {
	content, err := l.Layer.Compressed()
	return &counted{ReadCloser: content, pull: l.pull, progress: l.progress}, err
}

// counted reports what is read through it, and gives up on a source that has stalled.
type counted struct {
	io.ReadCloser
	pull     *pull
	progress *wire.Progress
}

func (c *counted) Read(buffer []byte) (int, error) {
	stall := time.AfterFunc(stallLimit, func() { c.pull.cancel(errStalled) })
	size, err := c.ReadCloser.Read(buffer)
	stall.Stop()
	c.progress.Bytes += int64(size)
	if time.Since(c.pull.reportedAt) > reportEvery {
		c.pull.Progress(*c.progress)
		c.pull.reportedAt = time.Now()
	}
	return size, err
}

var errStalled = wire.Unavailable.Errorf("its source has sent nothing for %s; check the hub's network, and try again", stallLimit)

// bounded counts what is read through it against the limit on an image's size.
type bounded struct {
	pull   *pull
	source io.Reader
}

func (b *bounded) Read(buffer []byte) (int, error) {
	size, err := b.source.Read(buffer)
	if failure := b.pull.count(int64(size)); failure != nil {
		return 0, failure
	}
	return size, err
}

func (p *pull) count(size int64) error {
	before := p.unpacked
	if size > p.config.MaxMB<<20-before {
		return wire.Limit.Errorf("its layers hold more than %d MiB, which is the limit; raise --max-image-mb", p.config.MaxMB)
	}
	p.unpacked += size
	if before/spaceBytes != p.unpacked/spaceBytes && p.data.Space().Room() < size {
		return volume.ErrFull
	}
	return p.ctx.Err()
}

func (p *pull) unpack(content io.Reader, digest v1.Hash, root string) error {
	hash := sha256.New()
	stream := &bounded{pull: p, source: io.TeeReader(content, hash)}
	extractor := oci.NewTarExtractor(&oci.UnpackOptions{OnDiskFormat: oci.DirRootfs{MapOptions: oci.MapOptions{Rootless: true}}})
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := p.admit(header); err != nil {
			return err
		}
		if !makeHarmless(header) {
			continue
		}
		before := p.unpacked
		if err := extractor.UnpackEntry(root, header, archive); err != nil {
			return entryError(header.Name, err)
		}
		if err := p.count(max(0, header.Size-(p.unpacked-before))); err != nil { // the holes of a sparse file
			return err
		}
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // the digest covers the padding too
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != digest.Hex {
		return errDamaged("the layer " + digest.String())
	}
	return nil
}

// entryError keeps the paths of the scratch directory out of an error.
func entryError(name string, err error) error {
	errno, fromSystem := errors.AsType[unix.Errno](err)
	_, fromNetwork := errors.AsType[*net.OpError](err)
	if fromSystem && !fromNetwork && errno != unix.ENOSPC && errno != unix.EDQUOT {
		return wire.Invalid.Errorf("its entry %.200q cannot be unpacked: %v", name, errno)
	}
	return err
}

// admit refuses an entry before anything of it is written.
func (p *pull) admit(header *tar.Header) error {
	p.entries++
	removed, isWhiteout := strings.CutPrefix(path.Base(path.Clean("/"+header.Name)), ".wh.")
	switch {
	case p.entries > maxEntries:
		return wire.Limit.Errorf("its layers have more than %d entries, which is the limit", maxEntries)
	case strings.Count(header.Name, "/") > maxDepth:
		return wire.Limit.Errorf("its entry %.200q is more than %d directories deep, which is the limit", header.Name, maxDepth)
	case isWhiteout && slices.Contains([]string{"", ".", ".."}, removed):
		return wire.Invalid.Errorf("its entry %.200q would remove the directory around it", header.Name)
	case p.entries%spaceEntries == 0 && p.data.Space().Room() < 0:
		return volume.ErrFull
	}
	err := p.count(header.Size)
	p.unpacked -= header.Size // reading it counts it
	return err
}

// makeHarmless gives an entry to the hub's user, who can then always read it, and takes its privileges. It returns false for one to leave out.
func makeHarmless(header *tar.Header) bool {
	header.Uid = 0
	header.Gid = 0
	header.PAXRecords = nil
	header.Xattrs = nil //nolint:staticcheck // umoci reads this field
	header.Mode = header.Mode&0o1777 | 0o400
	switch header.Typeflag {
	case tar.TypeDir:
		header.Mode |= 0o700
	case tar.TypeGNUSparse:
		header.Typeflag = tar.TypeReg
	case tar.TypeReg, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo:
	default:
		return false
	}
	return true
}
