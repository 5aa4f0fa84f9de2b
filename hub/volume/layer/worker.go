package layer

import (
	"context"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// Worker performs this package's operations. It is safe for concurrent use.
type Worker struct {
	DataDir string
	// UsesHelper is for a hub that is not root. A process in a user namespace then does the work, since it can read
	// that user's files whatever their modes.
	UsesHelper bool
}

// task has one field set.
type task struct {
	Capture  *Capture
	Checkout *Checkout
	Stage    *Stage
	Prune    *Prune
	Export   *Export
	Import   *Import

	pieces pieces
}

// pieces is where an Export puts its pieces, and where an Import gets its own. receive ends with io.EOF.
type pieces struct {
	send    func(Piece) error
	receive func() ([]byte, error)
}

type outcome struct {
	Captured Captured
	Changes  Changes
	Listing  Listing
	Imported Imported
	Error    *wire.Error
}

// Capture performs a Capture. After an error, the caller must remove what it has written.
func (w Worker) Capture(ctx context.Context, capture Capture) (Captured, error) {
	result, err := w.perform(ctx, task{Capture: &capture})
	return result.Captured, err
}

// Checkout performs a Checkout. After an error, the caller must remove what it has written.
func (w Worker) Checkout(ctx context.Context, checkout Checkout) error {
	w.UsesHelper = w.UsesHelper && checkout.readsLayers() // an image has only files that its owner can read
	_, err := w.perform(ctx, task{Checkout: &checkout})
	return err
}

// Stage performs a Stage. The caller must remove its staging directory in the end, also after an error.
func (w Worker) Stage(ctx context.Context, stage Stage) (Changes, error) {
	result, err := w.perform(ctx, task{Stage: &stage})
	return result.Changes, err
}

// Prune performs a Prune.
func (w Worker) Prune(ctx context.Context, prune Prune) error {
	_, err := w.perform(ctx, task{Prune: &prune})
	return err
}

// Export performs an Export. It returns nil if there is no directory. send must not keep a piece's data.
func (w Worker) Export(ctx context.Context, export Export, send func(Piece) error) (Listing, error) {
	result, err := w.perform(ctx, task{Export: &export, pieces: pieces{send: send}})
	return result.Listing, err
}

// Import performs an Import. receive returns one piece after another, and then io.EOF.
// After an error, the caller must remove what it has written.
func (w Worker) Import(ctx context.Context, request Import, receive func() ([]byte, error)) (Imported, error) {
	result, err := w.perform(ctx, task{Import: &request, pieces: pieces{receive: receive}})
	return result.Imported, err
}

// Apply makes changes.
func (w Worker) Apply(changes Changes) error {
	r := w.newRun(context.Background())
	defer r.close()
	return explain(changes.perform(r))
}

// DescribeImage looks through a directory of an image.
func (w Worker) DescribeImage(ctx context.Context, dir string) (Stored, error) {
	r := w.newRun(ctx)
	defer r.close()
	return r.describeImage(dir)
}

func (w Worker) newRun(ctx context.Context) *run {
	return &run{ctx: ctx, dataDir: w.DataDir, layers: map[string]*place{}}
}

func (w Worker) perform(ctx context.Context, t task) (result outcome, err error) {
	if w.UsesHelper {
		return w.performInHelper(ctx, t)
	}
	r := w.newRun(ctx)
	defer r.close()
	r.pieces = t.pieces
	switch {
	case t.Export != nil:
		result.Listing, err = t.Export.perform(r)
	case t.Import != nil:
		result.Imported, err = t.Import.perform(r)
	case t.Capture != nil:
		result.Captured, err = t.Capture.perform(r)
	case t.Checkout != nil:
		err = t.Checkout.perform(r)
	case t.Stage != nil:
		result.Changes, err = t.Stage.perform(r)
	default:
		err = t.Prune.perform(r)
	}
	return result, explain(err)
}

func explain(err error) error {
	failure, hasPath := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return wire.Limit.Errorf("the disk is full, so nothing was changed; free some space, as with snapshot_delete, and try again")
	case hasPath && errors.Is(err, fs.ErrPermission):
		return wire.Forbidden.Errorf("%s: %v; nothing was changed, so check its mode and its owner, and try again", failure.Path, failure.Err)
	case hasPath && errors.Is(err, errChanged):
		return explainChange(err)
	}
	return err
}
