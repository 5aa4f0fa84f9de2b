package server

import (
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"sandhub/session/wire"
)

var errBodyTooLong = wire.Limit.Errorf("the body is above the limit of 16 MiB; upload a large file with PUT /v1/workspaces/{workspace}/files/{path}")

// readMessage returns a body that is one message.
func readMessage(c echo.Context) ([]byte, error) {
	if c.Request().ContentLength > wire.MaxMessage {
		return nil, errBodyTooLong
	}
	body, err := io.ReadAll(io.LimitReader(streamingBody(c), wire.MaxMessage+1))
	switch {
	case err != nil:
		return nil, wire.Invalid.Errorf("the body was interrupted: %v", err)
	case len(body) > wire.MaxMessage:
		return nil, errBodyTooLong
	case !utf8.Valid(body):
		return nil, wire.Invalid.Errorf(`the body is not UTF-8; send other bytes with "encoding": "base64"`)
	}
	if excess := wire.CheckJSON(body); excess != nil {
		return nil, excess
	}
	return body, nil
}

// streamingBody returns the request's body, which may take any time as long as it keeps coming.
func streamingBody(c echo.Context) io.Reader {
	return &deadlineReader{c.Request().Body, http.NewResponseController(c.Response().Writer)}
}

type deadlineReader struct {
	body    io.Reader
	control *http.ResponseController
}

func (r *deadlineReader) Read(buffer []byte) (int, error) {
	_ = r.control.SetReadDeadline(time.Now().Add(bodyTimeout))
	n, err := r.body.Read(buffer)
	if err == io.EOF {
		_ = r.control.SetReadDeadline(time.Time{}) // otherwise the deadline would cancel the call
	}
	return n, err
}

// deadlineWriter gives up on a client that has stopped reading, which would keep its workspace awake.
type deadlineWriter struct{ *echo.Response }

func (w deadlineWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(w.Writer)
	_ = control.SetWriteDeadline(time.Now().Add(5 * bodyTimeout))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // only a closed connection fails it
	return w.Response.Write(data)
}
