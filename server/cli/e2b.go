package cli

import (
	"context"
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"sandhub/server/client"
	"sandhub/server/e2b"
	"sandhub/session/wire"
)

type e2bCommand struct {
	Env e2bEnv `cmd:"" help:"Print the variables that E2B's SDKs read. Use it as: eval \"$(sandhub e2b env)\""`
}

type e2bEnv struct{ hubFlags }

// Run is called by kong.
func (c *e2bEnv) Run() error {
	config, err := c.locate()
	if err != nil {
		return err
	}
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.ImageList.Call(ctx, hub, wire.None{})
		if hasCode(err, wire.Forbidden) {
			return wire.Forbidden.Errorf("E2B's key is made from the admin token, and this token is for one workspace; give that one with --token")
		} else if err != nil {
			return err
		}
		address, _ := syntax.Quote(config.URL, syntax.LangPOSIX) // a URL that has worked holds nothing that fails
		_, err = fmt.Printf("export E2B_API_URL=%s\nexport E2B_SANDBOX_URL=%[1]s\nexport E2B_API_KEY=%s\n", address, e2b.APIKey(config.Token))
		return err
	})
}
