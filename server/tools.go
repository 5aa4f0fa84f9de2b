package server

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"sandhub/session/wire"
)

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
	body, err := readMessage(c)
	if err != nil {
		return err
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
