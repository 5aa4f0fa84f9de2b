package session

import (
	"context"
	"encoding/base64"

	"sandhub/session/call"
	"sandhub/session/wire"
)

// terminal is the actor of a session that is raw bytes to and from a shell. The shell ends with the session.
type terminal struct {
	*session
	typing  *queue
	process wire.ProcessRef
}

func newTerminal(s *session) *terminal {
	t := &terminal{session: s, typing: newQueue(s)}
	t.typing.add(0, t.start)
	return t
}

func (t *terminal) start() {
	cmd := wire.Cmd{Argv: []string{"bash"}}
	if t.options.Cmd != "" {
		cmd = wire.Cmd{Script: t.options.Cmd}
	}
	answer := t.caller.Call(t.ctx, "exec", wire.Exec{Cmd: cmd, Detach: true, Pty: true, Cols: t.options.Cols, Rows: t.options.Rows}, nil)
	shell, err := wire.ResultOf[wire.Detached](answer)
	if err != nil {
		t.end(wire.ErrorOf(err))
		return
	}
	t.process.ID = shell.ID
	t.tasks.Go(t.show)
}

func (t *terminal) show() {
	answer := t.caller.Call(t.ctx, "process_attach", t.process, &call.Sink{Raw: true, Emit: func(ctx context.Context, event wire.Event, _ int) error {
		if output, ok := event.(wire.Output); ok {
			return t.socket.write(ctx, output.Data, true, nil)
		}
		return nil
	}})
	if answer.Error == nil {
		t.end(errFinished)
		return
	}
	ending := t.ctx.Err() != nil || answer.Error.Code == wire.Unauthorized
	t.end(answer.Error)
	if !ending { // the shell ended with its sandbox, and a kill would start that sandbox again
		return
	}
	// An interactive shell ignores TERM, but not a hang-up.
	ctx := context.WithoutCancel(t.ctx)
	cleaner := t.caller.ForCleanup()
	cleaner.Call(ctx, "process_kill", wire.ProcessKill{ProcessRef: t.process, Signal: "HUP"}, nil)
	cleaner.Call(ctx, "process_kill", wire.ProcessKill{ProcessRef: t.process}, nil)
}

func (t *terminal) receive(keys []byte) {
	t.typing.add(len(keys), func() {
		// A failed write means that the shell has ended, which show reports.
		t.caller.Quietly(t.ctx, "process_write", wire.ProcessWrite{ProcessRef: t.process, Data: base64.StdEncoding.EncodeToString(keys), Encoding: "base64"})
	})
}

func (t *terminal) refuse(_ []byte, problem *wire.Error) {
	t.typing.add(0, func() { t.send([]byte("sandhub: "+problem.Message+"\r\n"), true) })
}
