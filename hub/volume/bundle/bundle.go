// Package bundle carries a record and some directories from one hub to another, through a store of objects.
//
// The content of files is cut into pieces, which are put together in packs. The root of a bundle has the record, the
// listing of each directory, and the place of each piece. A bundle uses the packs of its parents, so only new pieces are sent.
package bundle

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"sandhub/hub/volume/layer"
	"sandhub/session/wire"
)

const format = 1

// Store keeps objects, which never change.
type Store interface {
	Put(ctx context.Context, data []byte) (name string, err error)
	Get(ctx context.Context, name string) ([]byte, error)
}

// Ref names a bundle's objects.
type Ref struct {
	Root  string   `json:"root"`
	Packs []string `json:"packs,omitempty"`
}

// root is stored with encoding/gob, so the names of its fields and of those of its parts must not change.
type root struct {
	Format int
	// Record is JSON.
	Record []byte
	Dirs   map[string]layer.Listing
	Packs  []pack
}

// pack lists only the pieces that its bundle needs.
type pack struct {
	Name   string
	Size   int
	Pieces []piece
}

type piece struct {
	Hash         layer.Hash
	Offset, Size int
}

// Bundle is one that has been stored. It is not safe for concurrent use.
type Bundle struct {
	store Store
	root  root
	// The directories of a tree often share one pack, so the latest is kept.
	latestName string
	latest     []byte
}

func errDamaged(cause any) error {
	return wire.Invalid.Errorf("what the cluster has stored is damaged: %v", cause)
}

// Open reads a bundle's root.
func Open(ctx context.Context, store Store, ref Ref) (*Bundle, error) {
	encoded, err := store.Get(ctx, ref.Root)
	if err != nil {
		return nil, err
	}
	b := &Bundle{store: store}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&b.root); err != nil {
		return nil, errDamaged(err)
	}
	if b.root.Format != format {
		return nil, wire.Unavailable.Errorf("a later release has stored this; upgrade sandhub on every node")
	}
	return b, nil
}

// ReadRecord decodes the record.
func (b *Bundle) ReadRecord(record any) error {
	if err := json.Unmarshal(b.root.Record, record); err != nil {
		return errDamaged(err)
	}
	return nil
}

// Has reports whether the bundle has a directory with a name.
func (b *Bundle) Has(name string) bool { return b.root.Dirs[name] != nil }

// Import makes the directory with a name. It fills in the request's Listing.
func (b *Bundle) Import(ctx context.Context, worker layer.Worker, name string, request layer.Import) (layer.Imported, error) {
	request.Listing = b.root.Dirs[name]
	wanted, err := request.Listing.Hashes()
	if err != nil {
		return layer.Imported{}, err
	}
	left := keepWanted(b.root.Packs, wanted)
	return worker.Import(ctx, request, func() ([]byte, error) {
		if len(left) == 0 {
			return nil, io.EOF
		}
		data, err := b.read(ctx, left[0].Name, left[0].Pieces[0])
		if left[0].Pieces = left[0].Pieces[1:]; len(left[0].Pieces) == 0 {
			left = left[1:]
		}
		return data, err
	})
}

func (b *Bundle) read(ctx context.Context, name string, p piece) ([]byte, error) {
	if name != b.latestName {
		data, err := b.store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		b.latestName = name
		b.latest = data
	}
	if p.Offset < 0 || p.Size < 1 || p.Offset > len(b.latest)-p.Size {
		return nil, errDamaged("a piece lies outside its pack")
	}
	return b.latest[p.Offset : p.Offset+p.Size], nil
}

// keepWanted returns copies of the packs that have wanted pieces, with each of those once.
func keepWanted(packs []pack, wanted map[layer.Hash]bool) (kept []pack) {
	wanted = maps.Clone(wanted)
	for _, each := range packs {
		each.Pieces = slices.DeleteFunc(slices.Clone(each.Pieces), func(p piece) bool {
			isWanted := wanted[p.Hash]
			delete(wanted, p.Hash)
			return !isWanted
		})
		if len(each.Pieces) > 0 {
			kept = append(kept, each)
		}
	}
	return kept
}
