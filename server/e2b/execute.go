package e2b

import (
	"context"
	"net/http"
	"time"

	"sandhub/server/httpio"
	"sandhub/session/call"
	"sandhub/session/wire"
)

type executeRequest struct {
	Code      string            `json:"code"`
	ContextID string            `json:"context_id"`
	Language  string            `json:"language"`
	EnvVars   map[string]string `json:"env_vars"`
}

func (e executeRequest) cellIn(box *sandbox) (_ wire.KernelRun, err error) {
	in := defaultContext(e.Language)
	if e.ContextID != "" && e.Language != "" {
		err = invalid("give a context or a language, not both")
	} else if e.ContextID != "" {
		in, err = box.findContext(e.ContextID)
	}
	args := wire.KernelRun{
		Code: e.Code, Kernel: in.ID, Language: in.kernelLanguage(), Env: e.EnvVars,
		TypeScript: in.Language == typeScript, ValueData: true, Untimed: true, OutputOptions: wire.OutputOptions{Stream: true},
	}
	if in.Cwd != home {
		args.Cwd = in.Cwd
	}
	return args, err
}

// execute answers with a line of JSON for each event. A client that leaves, as at its own timeout, interrupts the cell.
func (a *Adapter) execute(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var request executeRequest
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	args, err := request.cellIn(box)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.WriteHeader(http.StatusOK)
	out := &httpio.Writer{ResponseWriter: w}
	out.Flush()

	lines := make(chan []byte)
	var report cellReport
	emit := func(ctx context.Context, event wire.Event, _ int) error {
		if line := report.lineOf(event); line != nil {
			select {
			case lines <- encodeLine(line):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
	var answer wire.Answer
	go func() {
		defer close(lines)
		answer = box.caller().Call(r.Context(), "kernel_run", args, &call.Sink{Emit: emit})
	}()
	sendAll(out, lines)

	cell, err := wire.ResultOf[wire.Cell](answer)
	if err != nil {
		a.breakOffIfStopped(box)
	}
	for _, line := range report.lastLines(cell, err) {
		_, _ = out.Write(encodeLine(line))
	}
	return nil
}

// sendAll ignores a failure to write, since that also ends the request's context.
func sendAll(out *httpio.Writer, lines <-chan []byte) {
	keepAlive := time.NewTicker(keepAlivePeriod)
	defer keepAlive.Stop()
	for {
		select {
		case line, open := <-lines:
			if !open {
				return
			}
			_, _ = out.Write(line)
		case <-keepAlive.C:
			_, _ = out.Write(encodeLine(message{"type": "keepalive"}))
		}
		out.Flush()
	}
}
