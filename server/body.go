package server

import (
	"io"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"sandhub/server/httpio"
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

func streamingBody(c echo.Context) io.Reader { return httpio.Body(c.Response(), c.Request()) }
