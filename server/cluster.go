package server

import (
	"cmp"
	"context"
	"net"
	"net/http"

	"github.com/labstack/echo/v4"

	"sandhub/hub"
	"sandhub/hub/auth"
	"sandhub/server/cluster"
	"sandhub/server/cluster/tunnel"
	"sandhub/session/call"
)

// join does nothing for a hub on its own.
func (s *server) join(ctx, requests context.Context, routes http.Handler, listening net.Addr) error {
	if s.config.Cluster == nil {
		return nil
	}
	return s.config.Cluster.Join(ctx, cluster.Parts{
		Hub: s.hub, Router: s.router, Token: s.config.Token, Requests: requests, Track: s.beginHandler, Routes: routes, Arrived: s.e2b.Adopt, Answer: s.e2b.Answer,
	}, listening, s.config.TLS != nil)
}

func (s *server) mountCluster(e *echo.Echo) {
	if node := s.config.Cluster; node != nil {
		e.GET(tunnel.Path, func(c echo.Context) error { return node.Upgrade(c.Response().Writer, c.Request()) })
	}
}

// atWorkspace runs a handler on the node that has a workspace.
func (s *server) atWorkspace(c echo.Context, ref string, handler echo.HandlerFunc) (failure error) {
	if s.config.Cluster == nil {
		return handler(c)
	}
	if err := s.config.Cluster.Serve(c.Response(), c.Request(), ref, func() { failure = handler(c) }); err != nil {
		return err
	}
	return failure
}

// relayTransfer is for the routes of files.
func (s *server) relayTransfer(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		grant := c.Get(grantKey).(auth.Grant)
		ref, _ := placeOfFile(c)
		ref = cmp.Or(ref, grant.Workspace, hub.DefaultWorkspace)
		if id, _, _ := s.hub.Identify(ref); !grant.Covers(id) && !grant.Covers(ref) {
			return call.ErrOtherWorkspace(grant)
		}
		return s.atWorkspace(c, ref, next)
	}
}
