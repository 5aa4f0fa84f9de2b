package bundle

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"maps"

	"sandhub/hub/volume/layer"
)

const (
	packSize = 8 << 20
	// Past maxSmallPacks, their pieces are sent again in one. Otherwise each save would add a pack for ever.
	smallPack     = 256 << 10
	maxSmallPacks = 32
)

// Writer makes a bundle. It is not safe for concurrent use.
type Writer struct {
	store    Store
	root     root
	previous map[string]layer.Listing
	// known has the pieces of root.Packs and of open. wanted has those that the directories need.
	known, wanted map[layer.Hash]bool
	open          pack
	data          []byte
}

// NewWriter begins a bundle that can use the packs of its parents. The first of them is the most like it.
func NewWriter(store Store, parents ...*Bundle) *Writer {
	w := &Writer{
		store: store, root: root{Format: format, Dirs: map[string]layer.Listing{}},
		previous: map[string]layer.Listing{}, known: map[layer.Hash]bool{}, wanted: map[layer.Hash]bool{},
	}
	for _, parent := range parents {
		for name, listing := range parent.root.Dirs {
			if w.previous[name] == nil {
				w.previous[name] = listing
			}
		}
		w.root.Packs = append(w.root.Packs, parent.root.Packs...)
	}
	for _, each := range w.root.Packs {
		for _, p := range each.Pieces {
			w.known[p.Hash] = true
		}
	}
	return w
}

// Add adds a directory under a name, unless it does not exist. It fills in the request's Previous and Known.
func (w *Writer) Add(ctx context.Context, worker layer.Worker, name string, request layer.Export) error {
	request.Previous = w.previous[name]
	request.Known = w.known
	listing, err := worker.Export(ctx, request, func(p layer.Piece) error { return w.addPiece(ctx, p) })
	if err != nil || len(listing) == 0 {
		return err
	}
	hashes, err := listing.Hashes()
	maps.Copy(w.wanted, hashes)
	w.root.Dirs[name] = listing
	return err
}

func (w *Writer) addPiece(ctx context.Context, p layer.Piece) error {
	w.known[p.Hash] = true
	w.open.Pieces = append(w.open.Pieces, piece{Hash: p.Hash, Offset: len(w.data), Size: len(p.Data)})
	w.data = append(w.data, p.Data...)
	if len(w.data) < packSize {
		return nil
	}
	return w.sendPack(ctx)
}

func (w *Writer) sendPack(ctx context.Context) (err error) {
	if len(w.data) == 0 {
		return nil
	}
	w.open.Size = len(w.data)
	w.open.Name, err = w.store.Put(ctx, w.data)
	w.root.Packs = append(w.root.Packs, w.open)
	w.open = pack{}
	w.data = w.data[:0]
	return err
}

// repack copies the pieces out of the packs that are mostly unused, and out of the small ones if they are many.
// So a bundle keeps at most twice its own size in the store.
func (w *Writer) repack(ctx context.Context) error {
	packs := keepWanted(w.root.Packs, w.wanted)
	w.root.Packs = nil
	small := 0
	for _, each := range packs {
		if each.Size < smallPack {
			small++
		}
	}
	source := &Bundle{store: w.store}
	for _, each := range packs {
		if 2*each.used() >= each.Size && (each.Size >= smallPack || small <= maxSmallPacks) {
			w.root.Packs = append(w.root.Packs, each)
			continue
		}
		for _, p := range each.Pieces {
			data, err := source.read(ctx, each.Name, p)
			if err == nil {
				err = w.addPiece(ctx, layer.Piece{Hash: p.Hash, Data: data})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (p pack) used() (size int) {
	for _, each := range p.Pieces {
		size += each.Size
	}
	return size
}

// Finish stores the rest, with a record that can be encoded as JSON.
func (w *Writer) Finish(ctx context.Context, record any) (ref Ref, err error) {
	if err := w.repack(ctx); err != nil {
		return ref, err
	}
	if err := w.sendPack(ctx); err != nil {
		return ref, err
	}
	for _, each := range w.root.Packs {
		ref.Packs = append(ref.Packs, each.Name)
	}
	if w.root.Record, err = json.Marshal(record); err != nil {
		return ref, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(w.root); err != nil {
		return ref, err
	}
	ref.Root, err = w.store.Put(ctx, encoded.Bytes())
	return ref, err
}
