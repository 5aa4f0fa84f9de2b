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

func (s *server) listTools(c echo.Context) error {
	var place placeQuery
	if err := decodeQuery(c.Request(), &place, "workspace and tree"); err != nil {
		return err
	}
	answer := s.caller(c, place).Call(c.Request().Context(), "tools", wire.None{}, nil)
	if answer.Error != nil {
		return answer.Error
	}
	body, err := wire.Marshal(answer.Result)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, body)
}

func (s *server) callTool(c echo.Context) error {
	var place placeQuery
	r := c.Request()
	if err := decodeQuery(r, &place, "workspace and tree"); err != nil {
		return err
	}
	if r.ContentLength > wire.MaxMessage {
		return errBodyTooLong
	}
	body, err := io.ReadAll(io.LimitReader(patientBody(c), wire.MaxMessage+1))
	switch {
	case err != nil:
		return wire.Invalid.Errorf("the body broke off: %v", err)
	case len(body) > wire.MaxMessage:
		return errBodyTooLong
	case !utf8.Valid(body):
		return wire.Invalid.Errorf(`the body is not UTF-8; send other bytes with "encoding": "base64"`)
	}
	call := s.caller(c, place).Prepare(wire.Request{Tool: c.Param("name"), Arguments: body, Key: r.Header.Get("Idempotency-Key")})
	return answerWith(c, call.Dispatch(r.Context(), nil))
}

func answerWith(c echo.Context, answer wire.Answer) error {
	if answer.Error != nil {
		return answer.Error
	}
	return writeJSON(c, http.StatusOK, answer.Encode(""))
}

// patientBody returns the request's body, which may take any time as long as it keeps coming.
func patientBody(c echo.Context) io.Reader {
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
		_ = r.control.SetReadDeadline(time.Time{}) // or else it would cancel the call
	}
	return n, err
}
