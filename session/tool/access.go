package tool

import (
	"context"
	"slices"

	"sandhub/hub/workspace"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func accessTools() []*call.Tool {
	return []*call.Tool{
		call.Define("port_list", call.Reads, listPorts, "Lists the workspace's ports that accept connections, each with an address that opens it in a browser."),
		call.Define("token_create", call.Admin|call.Passive, createToken, "Makes a token for one workspace. Its secret is shown only this once."),
		call.Define("token_list", call.Admin|call.Global|call.Reads, listTokens, "Lists the tokens that have not expired or been revoked."),
		call.Define("token_revoke", call.Admin|call.Global, revokeToken, "Ends a token, and closes its sessions."),
	}
}

func listPorts(_ context.Context, c *call.Call, _ wire.Target) (wire.Ports, error) {
	list := wire.Ports{Ports: []wire.Port{}}
	ports, err := c.Workspace.Ports()
	for _, number := range ports {
		port := wire.Port{Port: number}
		if !c.Grant.ReadOnly { // a server in the sandbox may do anything for whoever reaches it
			port.URL = c.Router.PortURL(c.Workspace.ID, number, c.Grant.Host)
		}
		list.Ports = append(list.Ports, port)
	}
	return list, err
}

func createToken(_ context.Context, c *call.Call, args wire.TokenCreate) (wire.Token, error) {
	if args.Tree != "" || c.Tree.Name != workspace.MainTree {
		return wire.Token{}, wire.Invalid.Errorf("a token covers a whole workspace, and cannot be limited to a tree; " +
			`name no tree in the call or its session, or copy the files into a workspace of their own with workspace_create and "from"`)
	}
	return c.Router.Hub.Tokens.Create(c.Workspace.ID, args)
}

func listTokens(_ context.Context, c *call.Call, args wire.TokenList) (wire.Tokens, error) {
	list := wire.Tokens{Tokens: append([]wire.Token{}, c.Router.Hub.Tokens.List()...)}
	if args.Workspace == "" {
		return list, nil
	}
	only, _, found := c.Router.Hub.Identify(args.Workspace)
	if !found {
		return wire.Tokens{}, workspace.NotFound(args.Workspace)
	}
	list.Tokens = slices.DeleteFunc(list.Tokens, func(token wire.Token) bool { return token.Workspace != only })
	return list, nil
}

func revokeToken(_ context.Context, c *call.Call, args wire.TokenRevoke) (wire.None, error) {
	return wire.None{}, c.Router.Hub.Tokens.Revoke(args.ID)
}
