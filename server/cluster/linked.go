package cluster

import (
	"context"
	"net/http"
	"time"

	"nhooyr.io/websocket"

	"sandhub/session/call"
	"sandhub/session/wire"
)

// serveLink is the other end of a link.
func (n *Node) serveLink(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	conn.SetReadLimit(maxFrame)
	defer conn.CloseNow() //nolint:errcheck // nothing is lost
	defer context.AfterFunc(r.Context(), func() { time.AfterFunc(lastWords, func() { _ = conn.CloseNow() }) })()
	cancel := func(error) {}
	answered := make(chan struct{})
	close(answered)
	for {
		var header callHeader
		arguments, err := readFrame(conn, &header)
		if header.Cancel {
			cancel(call.ErrCancelled)
			continue
		}
		cancel(call.ErrDisconnected)
		<-answered
		if err != nil || r.Context().Err() != nil {
			return
		}
		header.Arguments = arguments
		var ctx context.Context
		ctx, cancel = context.WithCancelCause(r.Context())
		answered = make(chan struct{})
		go func(answered chan struct{}) {
			defer close(answered)
			n.answer(ctx, conn, header)
		}(answered)
	}
}

// lastWords is how long a node that shuts down has to answer the calls that it ends.
const lastWords = 200 * time.Millisecond

func (n *Node) answer(ctx context.Context, conn *websocket.Conn, sent callHeader) {
	grant, err := n.grantOf(ctx, sent.Rights)
	if err != nil {
		_ = writeFrame(conn, replyHeader{Error: wire.ErrorOf(err)}, nil) // the other node notices a failure
		return
	}
	if grant.Life != nil {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(grant.Life, func() { cancel(call.ErrRevoked) })()
	}
	var sink *call.Sink
	if sent.Events {
		sink = &call.Sink{Raw: sent.Raw, Emit: func(_ context.Context, event wire.Event, seq int) error { return writeEvent(conn, event, seq) }}
	}
	c := n.Router.Receive(grant, sent.Envelope, func() { _ = writeFrame(conn, replyHeader{Subscribed: true}, nil) })
	answer := c.Dispatch(ctx, sink)
	header := replyHeader{Error: answer.Error, Ending: c.Ending(answer)}
	result, err := wire.EncodeResult(answer.Result)
	header.Secret = header.Secret || result.Secret
	if err != nil || len(result.RawMessage) > wire.MaxMessage {
		header.Error = wire.Limit.Errorf("the call ran, but its answer is above the limit of 16 MiB; ask for less at a time")
		result.RawMessage = nil
	}
	_ = writeFrame(conn, header, result.RawMessage)
}

func writeEvent(conn *websocket.Conn, event wire.Event, seq int) error {
	header := replyHeader{Event: event.EventName(), Seq: seq}
	if output, isOutput := event.(wire.Output); isOutput {
		header.Output = &wire.Output{Stream: output.Stream, Offset: output.Offset, Next: output.Next}
		header.Base64 = output.Base64
		return writeFrame(conn, header, output.Data)
	}
	body, err := wire.Marshal(event)
	if err != nil {
		return err
	}
	return writeFrame(conn, header, body)
}
