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
		w.root.Packs = append(w.root.Packs, worthKeeping(parent.root.Packs)...)
	}
	for _, each := range w.root.Packs {
		for _, p := range each.Pieces {
			w.known[p.Hash] = true
		}
	}
	return w
}

// worthKeeping leaves out the packs that are mostly unused, and the small ones if they are many.
func worthKeeping(packs []pack) (kept []pack) {
	var small []pack
	for _, each := range packs {
		used := 0
		for _, p := range each.Pieces {
			used += p.Size
		}
		switch {
		case 2*used < each.Size:
		case each.Size < smallPack:
			small = append(small, each)
		default:
			kept = append(kept, each)
		}
	}
	if len(small) > maxSmallPacks {
		return kept
	}
	return append(kept, small...)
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

// Finish stores the rest, with a record that can be encoded as JSON.
func (w *Writer) Finish(ctx context.Context, record any) (ref Ref, err error) {
	if err := w.sendPack(ctx); err != nil {
		return ref, err
	}
	w.root.Packs = keepWanted(w.root.Packs, w.wanted)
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
