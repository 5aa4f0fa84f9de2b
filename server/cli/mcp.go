package cli

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"sandhub/server/client"
	"sandhub/server/mcp"
	"sandhub/session/wire"
)

type mcpCommand struct {
	All bool `env:"-" help:"Offer every tool that the token may call. With the admin token, that lets the agent reach any directory."`
	workspaceFlags
}

// Help is called by kong.
func (*mcpCommand) Help() string {
	return "Without --url or --workspace, it works in the workspace on the current directory, or in a scoped token's own."
}

// Run is called by kong.
func (c *mcpCommand) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if c.URL == "" && c.Workspace == "" && !c.scoped(ctx) {
		c.Workspace = "."
	}
	hub := &restartingHub{flags: c.workspaceFlags}
	defer hub.close()
	if _, err := hub.call(ctx, "workspace_info", nil, nil); err != nil {
		return c.explain(err)
	}
	return mcp.View{Hub: hub.call, All: c.All}.Serve(ctx, os.Stdin, os.Stdout)
}

// scoped reports whether a token was given that is limited to one workspace.
func (c *mcpCommand) scoped(ctx context.Context) (scoped bool) {
	if c.Token != "" {
		_ = c.within(ctx, func(ctx context.Context, hub *client.Client) error { // the first call reports a failure
			_, err := client.TokenList.Call(ctx, hub, wire.TokenList{})
			scoped = hasCode(err, wire.Forbidden)
			return nil
		})
	}
	return scoped
}

// restartingHub is the connection of a long-running client. If the local hub has exited, the next call
// starts another.
type restartingHub struct {
	flags workspaceFlags

	mu      sync.Mutex // held while connecting, which every call would have to wait for anyway
	client  *client.Client
	address string
}

func (h *restartingHub) call(ctx context.Context, tool string, arguments json.RawMessage, event func(wire.Event)) (json.RawMessage, error) {
	hub, err := h.current(ctx, event == nil) // a watch must not restart a hub that its user has stopped
	if err != nil {
		return nil, err
	}
	stream := client.Tool[json.RawMessage, json.RawMessage](tool).Stream(ctx, hub, arguments)
	for e := range stream.Events() {
		if event != nil {
			event(e)
		}
	}
	return stream.Result()
}

func (h *restartingHub) current(ctx context.Context, restart bool) (*client.Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client != nil && (h.flags.URL != "" || !restart || localURL(h.flags.DataDir) == h.address) {
		return h.client, nil
	}
	if h.flags.URL == "" && h.flags.Token == "" { // a given token may be scoped, and must not become a new hub's admin token
		if err := h.flags.ensureHub(ctx); err != nil {
			return nil, err
		}
	}
	fresh, err := h.flags.connect(ctx)
	if err != nil {
		return nil, err
	}
	if h.client != nil {
		h.client.Close()
	}
	h.client = fresh
	h.address = localURL(h.flags.DataDir)
	return fresh, nil
}

func (h *restartingHub) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client != nil {
		h.client.Close()
	}
}
