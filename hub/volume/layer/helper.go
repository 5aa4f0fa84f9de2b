package layer

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// helperArgument, as a program's first argument, makes it perform one task.
const helperArgument = "work-on-layers"

// report is a message from the helper. Each has one field set, and the outcome comes last.
type report struct {
	Piece      *Piece
	WantsPiece bool
	Outcome    *outcome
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
	result, err = direct(t, gob.NewEncoder(input), gob.NewDecoder(output))
	input.Close()
	output.Close()
	if ending := helper.Wait(); errors.Is(err, errHelperGone) {
		return result, errors.Join(err, ending)
	}
	return result, err
}

var errHelperGone = errors.New("the process that copies files has failed")

// direct gives the helper its task, and serves it until it has finished.
func direct(t task, requests *gob.Encoder, reports *gob.Decoder) (outcome, error) {
	broken := requests.Encode(t)
	for broken == nil {
		var next report
		broken = reports.Decode(&next)
		switch {
		case broken != nil:
		case next.Piece != nil:
			if err := t.pieces.send(*next.Piece); err != nil {
				return outcome{}, err
			}
		case next.WantsPiece:
			data, err := t.pieces.receive()
			if err != nil && !errors.Is(err, io.EOF) {
				return outcome{}, err
			}
			broken = requests.Encode(data)
		case next.Outcome.Error != nil:
			return *next.Outcome, next.Outcome.Error
		default:
			return *next.Outcome, nil
		}
	}
	return outcome{}, fmt.Errorf("%w: %w", errHelperGone, broken)
}

// Any program that links this package becomes the helper if it is started as one.
func init() {
	if len(os.Args) != 3 || os.Args[1] != helperArgument {
		return
	}
	requests := gob.NewDecoder(os.Stdin)
	reports := gob.NewEncoder(os.Stdout)
	var t task
	if requests.Decode(&t) != nil {
		syscall.Exit(1)
	}
	received := make(chan []byte)
	go func() {
		for {
			var data []byte
			if requests.Decode(&data) != nil { // it must not outlive a hub that is killed
				syscall.Exit(1)
			}
			received <- data
		}
	}()
	t.pieces.send = func(piece Piece) error { return reports.Encode(report{Piece: &piece}) }
	t.pieces.receive = func() ([]byte, error) {
		if err := reports.Encode(report{WantsPiece: true}); err != nil {
			return nil, err
		}
		if data := <-received; len(data) > 0 {
			return data, nil
		}
		return nil, io.EOF
	}
	result, err := Worker{DataDir: os.Args[2]}.perform(context.Background(), t)
	result.Error = wire.ErrorOf(err)
	_ = reports.Encode(report{Outcome: &result}) // the hub notices a failure
	syscall.Exit(0)                              // under the race detector, os.Exit would first sleep for a second
}
