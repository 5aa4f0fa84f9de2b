package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"nhooyr.io/websocket"

	"sandhub/session/wire"
)

const dialTimeout = 10 * time.Second

// link is a WebSocket that carries one call at a time. It has no queue: the socket is not read until the
// call takes the current frame, so the hub slows the command.
type link struct {
	conn   *websocket.Conn
	frames chan []byte // closed once the connection has ended
	ctx    context.Context
	drop   context.CancelFunc
	tasks  sync.WaitGroup
	// progress counts the pieces sent and received. stalled is set while a frame waits to be taken. Either
	// one explains a late pong.
	progress atomic.Int64
	stalled  atomic.Bool
}

func (c *Client) dial(ctx context.Context) (*link, error) {
	query := url.Values{"frames": {"binary"}, "workspace": {c.config.Workspace}, "tree": {c.config.Tree}}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(dialing, c.base+"/v1/ws?"+query.Encode(), &websocket.DialOptions{HTTPClient: c.httpClient, HTTPHeader: c.header()}) //nolint:bodyclose // the library closes it
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case response != nil && response.StatusCode != http.StatusSwitchingProtocols:
		return nil, c.refusal(response)
	default:
		return nil, c.unreachable(err)
	}
	conn.SetReadLimit(wire.MaxMessage)
	l := &link{conn: conn, frames: make(chan []byte)}
	l.ctx, l.drop = context.WithCancel(context.Background())
	l.tasks.Go(l.read)
	l.tasks.Go(func() { l.keepAlive(c.pingEvery) })
	return l, nil
}

func (l *link) close() {
	l.drop()
	_ = l.conn.CloseNow()
	l.tasks.Wait()
}

func (l *link) read() {
	defer close(l.frames)
	defer l.drop()
	for {
		frame, err := l.readFrame()
		if err != nil {
			return
		}
		l.stalled.Store(true)
		select {
		case l.frames <- frame:
		case <-l.ctx.Done():
			return
		}
		l.progress.Add(1)
		l.stalled.Store(false)
	}
}

func (l *link) readFrame() ([]byte, error) {
	_, reader, err := l.conn.Reader(l.ctx)
	var frame bytes.Buffer
	for err == nil {
		l.progress.Add(1)
		_, err = io.CopyN(&frame, reader, 64<<10)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return frame.Bytes(), nil
		}
	}
	return nil, err
}

// keepAlive pings the hub, and drops a connection that has gone silent. TCP would take many minutes to notice.
func (l *link) keepAlive(every time.Duration) {
	for {
		select {
		case <-time.After(every):
		case <-l.ctx.Done():
			return
		}
		before := l.progress.Load()
		ctx, cancel := context.WithTimeout(l.ctx, every)
		if l.conn.Ping(ctx) != nil {
			<-ctx.Done()
			if !l.stalled.Load() && l.progress.Load() == before {
				l.drop()
			}
		}
		cancel()
	}
}

// send writes a message. If ctx ends during the write, the connection is closed.
func (l *link) send(ctx context.Context, message []byte) error {
	const piece = 64 << 10
	if len(message) <= piece {
		return l.conn.Write(ctx, websocket.MessageText, message)
	}
	writer, err := l.conn.Writer(ctx, websocket.MessageText)
	for err == nil && len(message) > 0 {
		n := min(len(message), piece)
		_, err = writer.Write(message[:n])
		message = message[n:]
		l.progress.Add(1)
	}
	if err != nil {
		return err
	}
	return writer.Close()
}
