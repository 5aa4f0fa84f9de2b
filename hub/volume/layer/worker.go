package layer

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// helperArgument, as a program's first argument, makes it perform one task.
const helperArgument = "work-on-layers"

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
}

type outcome struct {
	Captured Captured
	Changes  Changes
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
	switch {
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

func (w Worker) performInHelper(ctx context.Context, t task) (result outcome, err error) {
	helper := exec.CommandContext(ctx, "/proc/self/exe", helperArgument, w.DataDir)
	helper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	sandbox.AsRootOf(sandbox.Self(), helper.SysProcAttr)
	input, err1 := helper.StdinPipe()
	output, err2 := helper.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return result, err
	}
	if helper.Start() != nil { // the host allows only bwrap to make user namespaces
		w.UsesHelper = false
		return w.perform(ctx, t)
	}
	err = gob.NewEncoder(input).Encode(t)
	if err == nil {
		err = gob.NewDecoder(output).Decode(&result)
	}
	input.Close()
	if ending := helper.Wait(); err != nil {
		return result, fmt.Errorf("the process that copies files has failed: %w", errors.Join(err, ending))
	}
	if result.Error != nil {
		return result, result.Error
	}
	return result, nil
}

// Any program that links this package becomes the helper if it is started as one.
func init() {
	if len(os.Args) != 3 || os.Args[1] != helperArgument {
		return
	}
	var t task
	if gob.NewDecoder(os.Stdin).Decode(&t) != nil {
		syscall.Exit(1)
	}
	go func() { // it must not outlive a hub that is killed
		_, _ = io.Copy(io.Discard, os.Stdin)
		syscall.Exit(1)
	}()
	result, err := Worker{DataDir: os.Args[2]}.perform(context.Background(), t)
	result.Error = wire.ErrorOf(err)
	_ = gob.NewEncoder(os.Stdout).Encode(result) // the hub notices a failure
	syscall.Exit(0)                              // under the race detector, os.Exit would first sleep for a second
}
