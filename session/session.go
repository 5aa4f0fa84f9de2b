// Package session is the actor of one WebSocket: it starts calls, cancels them, and is the
// connection's only writer.
//
// It guarantees that
//   - each call gets its events in order, then exactly one answer, then nothing;
//   - calls with an id run at once, and calls without one run in turn;
//   - a cancel overtakes everything, since the reader waits for no call;
//   - when Serve returns, every goroutine that it started has ended.
package session

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"sandhub/session/call"
	"sandhub/session/wire"
)

// Mode is what a session's messages are.
type Mode string

// The modes. Without one, messages are calls.
const (
	Shell      Mode = "shell"
	Python     Mode = "python"
	JavaScript Mode = "javascript"
	Terminal   Mode = "pty"
)

// Options are the choices of one session.
type Options struct {
	Mode Mode
	// Binary sends output events as binary frames.
	Binary bool
	// Kernel is the kernel of a language's mode.
	Kernel string
	// Cmd, Cols and Rows describe the shell of the mode Terminal.
	Cmd        string
	Cols, Rows int
	// PingEvery and PongWithin default to 30 seconds and five minutes.
	PingEvery, PongWithin time.Duration
}

// actor is what a session does with its messages.
type actor interface {
	// receive takes a message. It may block only to slow a client that is far ahead.
	receive(message []byte)
	// refuse tells the client of an error that belongs to the message with this start.
	refuse(start []byte, problem *wire.Error)
}

// session is what the actors share.
type session struct {
	// ctx is the parent of every call's. Its cause is why the session ends.
	ctx     context.Context
	end     context.CancelCauseFunc
	socket  *socket
	caller  *call.Caller
	options Options
	tasks   sync.WaitGroup
}

// errFinished ends a session that has done what it was for.
var errFinished = errors.New("finished")

// Serve upgrades the request, and serves it until the client leaves or ctx ends. If the cause of that
// is a *wire.Error, the client is told.
func Serve(ctx context.Context, w http.ResponseWriter, r *http.Request, caller *call.Caller, options Options) {
	socket, err := accept(w, r)
	if err != nil {
		return // accept has answered
	}
	defer socket.keepAlive(cmp.Or(options.PingEvery, 30*time.Second), cmp.Or(options.PongWithin, 5*time.Minute))()
	defer socket.drop()
	s := &session{socket: socket, caller: caller, options: options}
	s.ctx, s.end = context.WithCancelCause(ctx)
	var a actor
	switch options.Mode {
	case "":
		a = newCalls(s)
	case Terminal:
		a = newTerminal(s)
	default:
		a = newPrompt(s)
	}

	var receiving sync.Mutex // held while the reader may start tasks
	closed := make(chan struct{})
	context.AfterFunc(s.ctx, func() {
		defer close(closed)
		defer time.AfterFunc(closeGrace, socket.drop).Stop()
		receiving.Lock()
		defer receiving.Unlock()
		s.tasks.Wait()
		cause := context.Cause(s.ctx)
		if reason, ok := errors.AsType[*wire.Error](cause); ok && reason != call.ErrDisconnected {
			a.refuse(nil, reason) // websocat hides the reason of a close
			s.tasks.Wait()
		}
		socket.close(cause)
	})
	for {
		message, err := socket.read()
		if err != nil && !errors.Is(err, errTooLong) {
			break
		}
		if receiving.TryLock() {
			if err != nil && s.ctx.Err() == nil {
				a.refuse(message, errTooLong)
			} else if s.ctx.Err() == nil {
				a.receive(message)
			}
			receiving.Unlock()
		}
	}
	s.end(call.ErrDisconnected)
	socket.drop()
	<-closed
}

// send sends a message even if the session or the call has been cancelled.
func (s *session) send(message []byte, binary bool) {
	if len(message) > 0 { // websocat takes an empty message for the end
		_ = s.socket.write(context.Background(), message, binary, nil)
	}
}
