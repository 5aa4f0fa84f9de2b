package cli

import (
	"context"
	"errors"
	"time"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type tokenCommand struct {
	List   tokenList   `cmd:"" default:"withargs" help:"List the tokens, without their secrets."`
	Create tokenCreate `cmd:"" help:"Make a token for one workspace, and print it. It is not shown again."`
	Revoke tokenRevoke `cmd:"" help:"Revoke a token."`
}

type tokenList struct {
	jsonFlag
	workspaceFlags
}

// Run is called by kong.
func (c *tokenList) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		var args wire.TokenList
		if c.Workspace != "" {
			w, err := client.WorkspaceInfo.Call(ctx, hub, wire.Target{})
			if err != nil {
				return err
			}
			args.Workspace = w.ID
		}
		list, err := client.TokenList.Call(ctx, hub, args)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "NAME", "WORKSPACE", "RIGHTS", "CREATED", "EXPIRES"}}
		for _, token := range list.Tokens {
			rights := "read-write"
			expires := "never"
			if token.ReadOnly {
				rights = "read-only"
			}
			if token.ExpiresAt != nil {
				expires = localTime(*token.ExpiresAt)
			}
			rows = append(rows, []string{token.ID, token.Name, token.Workspace, rights, localTime(token.CreatedAt), expires})
		}
		return c.show(list, rows...)
	})
}

type tokenCreate struct {
	Name     string        `env:"-" help:"What the history calls its holder."`
	ReadOnly bool          `env:"-" help:"Allow only the tools that change nothing."`
	TTL      time.Duration `env:"-" help:"How long it lasts. By default, until it is revoked."`
	jsonFlag
	workspaceFlags
}

// Validate is called by kong.
func (c *tokenCreate) Validate() error {
	if c.TTL < 0 {
		return errors.New("--ttl must be at least 0")
	}
	return nil
}

// Run is called by kong.
func (c *tokenCreate) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		token, err := client.TokenCreate.Call(ctx, hub, wire.TokenCreate{Name: c.Name, ReadOnly: c.ReadOnly, TTLMS: millis(c.TTL)})
		if err != nil {
			return err
		}
		return c.show(token, []string{token.Token})
	})
}

type tokenRevoke struct {
	ID string `arg:"" help:"The token's id, as the list gives it."`
	hubFlags
}

// Run is called by kong.
func (c *tokenRevoke) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.TokenRevoke.Call(ctx, hub, wire.TokenRevoke{ID: c.ID})
		return err
	})
}
