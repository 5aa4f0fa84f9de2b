package session

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"nhooyr.io/websocket"

	"sandhub/session/wire"
)

// closeGrace is how long a session that the hub ends has to send its last messages.
const closeGrace = 500 * time.Millisecond

var errTooLong = wire.Limit.Errorf("the message is above the limit of 16 MiB, and is ignored; send large data in pieces, or upload it over HTTP")

// socket is a WebSocket on which writers take turns, first come first served. A call has one
// message waiting at most, so a flood delays another call's answer by a single event.
//
// No context reaches the library, which would close the connection when one ends.
type socket struct {
	conn *websocket.Conn
	raw  net.Conn
	turn chan struct{}
	rest io.Reader // of a message that was too long
	// lastHeard is when the peer last sent anything.
	lastHeard atomic.Int64
	// notReading is set while the hub does not read, and so cannot see a pong.
	notReading atomic.Bool
}

// hijacker keeps the connection that the library takes over.
type hijacker struct {
	http.ResponseWriter
	conn net.Conn
}

func (h *hijacker) Hijack() (_ net.Conn, buffered *bufio.ReadWriter, err error) {
	h.conn, buffered, err = http.NewResponseController(h.ResponseWriter).Hijack()
	return h.conn, buffered, err
}

func accept(w http.ResponseWriter, r *http.Request) (*socket, error) {
	taken := &hijacker{ResponseWriter: w}
	conn, err := websocket.Accept(taken, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // the server has checked the origin
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1) // the library's limit would close the connection
	return &socket{conn: conn, raw: taken.conn, turn: make(chan struct{}, 1)}, nil
}

// read returns the next message. With errTooLong it returns the start of one, and can be called again.
func (s *socket) read() ([]byte, error) {
	if s.rest != nil {
		if _, err := io.Copy(io.Discard, s.rest); err != nil {
			return nil, err
		}
		s.rest = nil
	}
	_, reader, err := s.conn.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	var message bytes.Buffer
	if _, err := message.ReadFrom(io.LimitReader(reader, wire.MaxMessage+1)); err != nil {
		return nil, err
	}
	s.lastHeard.Store(time.Now().UnixNano())
	if message.Len() > wire.MaxMessage {
		s.rest = reader
		return message.Bytes(), errTooLong
	}
	return message.Bytes(), nil
}

// write waits for its turn, unless ctx ends first. Once it has the turn, it calls first, if that is not nil.
func (s *socket) write(ctx context.Context, message []byte, binary bool, first func()) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-s.turn }()
	if first != nil {
		first()
	}
	kind := websocket.MessageText
	if binary {
		kind = websocket.MessageBinary
	}
	if err := s.conn.Write(context.Background(), kind, message); err != nil {
		s.drop()
		return context.Canceled
	}
	return nil
}

// drop ends the connection without a close frame, and fails every read and write.
func (s *socket) drop() {
	_ = s.raw.SetDeadline(time.Unix(1, 0)) // CloseNow would wait five seconds for a Close in progress
	_ = s.conn.CloseNow()
}

// close sends a close frame, after the write in progress. A reason says that the hub has ended the session.
func (s *socket) close(reason error) {
	defer time.AfterFunc(closeGrace, s.drop).Stop()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	status := websocket.StatusNormalClosure
	text := ""
	if known, ok := errors.AsType[*wire.Error](reason); ok {
		status = websocket.StatusGoingAway
		text = string(known.Code)
		if known.Code == wire.Unauthorized {
			status = websocket.StatusPolicyViolation
		}
	}
	_ = s.conn.Close(status, text)
}

// keepAlive pings at intervals, and drops a peer that stays silent for too long after a ping. It
// needs no goroutine between pings. The caller must drop the socket before it calls stop.
func (s *socket) keepAlive(every, patience time.Duration) (stop func()) {
	var pinging sync.Mutex
	var unanswered time.Time
	var timer *time.Timer
	stopped := false
	pinging.Lock()
	defer pinging.Unlock()
	timer = time.AfterFunc(every, func() {
		pinging.Lock()
		defer pinging.Unlock()
		if stopped {
			return
		}
		if unanswered.IsZero() || s.lastHeard.Load() > unanswered.UnixNano() || s.notReading.Load() {
			unanswered = time.Now()
		}
		ctx, cancel := context.WithDeadline(context.Background(), unanswered.Add(patience))
		defer cancel()
		if s.conn.Ping(ctx) == nil {
			unanswered = time.Time{}
		} else if ctx.Err() != nil && s.lastHeard.Load() < unanswered.UnixNano() && !s.notReading.Load() {
			s.drop()
		}
		timer.Reset(every)
	})
	return func() {
		pinging.Lock()
		defer pinging.Unlock()
		stopped = true
		timer.Stop()
	}
}
