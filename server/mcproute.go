package server

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/labstack/echo/v4"

	"sandhub/hub/auth"
	"sandhub/server/mcp"
	"sandhub/session/call"
	"sandhub/session/model"
	"sandhub/session/wire"
)

type mcpQuery struct {
	Workspace string `schema:"workspace"`
	Tree      string `schema:"tree"`
	Tools     string `schema:"tools"`
}

func (s *server) mountMCP(e *echo.Echo) {
	var endpoint mcp.Endpoint
	e.Match([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, "/mcp", func(c echo.Context) error {
		var query mcpQuery
		if err := decodeQuery(c.Request(), &query, "workspace, tree and tools"); err != nil {
			return err
		}
		if query.Tools != "" && query.Tools != "all" {
			return wire.Invalid.Errorf(`tools is %.40q; use "all", or leave it out for those that an agent needs`, query.Tools)
		}
		body, err := readMessage(c)
		if err != nil {
			return err
		}
		view := mcp.View{Hub: mcpHub(s.caller(c, placeQuery{query.Workspace, query.Tree})), All: query.Tools == "all"}
		endpoint.Serve(c.Response(), c.Request(), body, c.Get(grantKey).(auth.Grant).ID, view)
		return nil
	}, s.authorize)
}

func mcpHub(caller *call.Caller) model.Hub {
	return func(ctx context.Context, name string, arguments json.RawMessage, event func(wire.Event)) (json.RawMessage, error) {
		var sink *call.Sink
		if event != nil {
			sink = &call.Sink{Emit: func(_ context.Context, e wire.Event, _ int) error { event(e); return nil }}
		}
		answer := caller.Prepare(wire.Request{Tool: name, Arguments: arguments}).Dispatch(ctx, sink)
		if answer.Error != nil {
			return nil, answer.Error
		}
		return wire.Marshal(answer.Result)
	}
}
