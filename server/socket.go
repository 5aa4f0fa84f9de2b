package server

import (
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"sandhub/session"
	"sandhub/session/wire"
)

type socketQuery struct {
	Workspace string `schema:"workspace"`
	Tree      string `schema:"tree"`
	Frames    string `schema:"frames"`
	Mode      string `schema:"mode"`
	Kernel    string `schema:"kernel"`
	Cmd       string `schema:"cmd"`
	Cols      int    `schema:"cols"`
	Rows      int    `schema:"rows"`
}

func (s *server) upgrade(c echo.Context) error {
	var query socketQuery
	r := c.Request()
	if err := decodeQuery(r, &query, "workspace, tree, frames, mode, kernel, cmd, cols and rows"); err != nil {
		return err
	}
	switch modes := []session.Mode{"", session.Shell, session.Python, session.JavaScript, session.Terminal}; {
	case !slices.Contains(modes, session.Mode(query.Mode)):
		return wire.Invalid.Errorf("mode is %.40q; use one of %q, or leave it out to send calls", query.Mode, modes[1:])
	case !slices.Contains([]string{"", "text", "binary"}, query.Frames):
		return wire.Invalid.Errorf(`frames is %.40q; use "binary" or "text"`, query.Frames)
	case min(query.Cols, query.Rows) < 0 || max(query.Cols, query.Rows) > 10000:
		return wire.Invalid.Errorf("cols and rows must be from 1 to 10000")
	case !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		return wire.Invalid.Errorf("this route is a WebSocket; for one call over plain HTTP, POST its arguments to /v1/tools/{name}")
	}
	defer s.metrics.sessions.Add(-1)
	if open, most := s.metrics.sessions.Add(1), s.config.MaxSessions; most > 0 && open > int64(most) {
		s.metrics.refusals.WithLabelValues("sessions").Inc()
		return wire.Limit.Errorf("%d sessions are open, which is the hub's limit; close one, or raise --max-sessions", most)
	}
	session.Serve(r.Context(), c.Response().Writer, r, s.caller(c, placeQuery{query.Workspace, query.Tree}), session.Options{
		Mode: session.Mode(query.Mode), Binary: query.Frames == "binary", Kernel: query.Kernel, Cmd: query.Cmd, Cols: query.Cols, Rows: query.Rows,
		PingEvery: s.config.PingEvery, PongWithin: s.config.PongWithin,
	})
	return nil
}
