package tool

import (
	"context"
	"time"

	"sandhub/hub"
	"sandhub/session/wire"
)

func accessTools() []*Tool {
	return []*Tool{
		define("port_list", Reads, listPorts, "Lists the workspace's ports that accept connections, each with an address that opens it in a browser."),
		define("token_create", Admin|Passive, createToken, "Makes a token for one workspace. Its secret is shown only this once."),
		define("token_list", Admin|Global|Reads, listTokens, "Lists the tokens that work."),
		define("token_revoke", Admin|Global, revokeToken, "Ends a token, and closes its sessions."),
	}
}

func listPorts(_ context.Context, call *Call, _ wire.Target) (wire.Ports, error) {
	list := wire.Ports{Ports: []wire.Port{}}
	ports, err := call.Workspace.Ports()
	for _, number := range ports {
		port := wire.Port{Port: number}
		if !call.caller.grant.ReadOnly { // a server in the sandbox may do anything for whoever reaches it
			port.URL = call.caller.table.config.PortURL(call.Workspace, number, call.caller.grant.Host)
		}
		list.Ports = append(list.Ports, port)
	}
	return list, err
}

func describeToken(t *hub.Token) wire.Token {
	token := wire.Token{ID: t.ID, Name: t.Name, Workspace: t.Workspace, ReadOnly: t.ReadOnly, CreatedAt: time.UnixMilli(t.CreatedAt / 1e6).UTC()}
	if t.ExpiresAt != 0 {
		token.ExpiresAt = new(time.UnixMilli(t.ExpiresAt / 1e6).UTC())
	}
	return token
}

func createToken(_ context.Context, call *Call, args wire.TokenCreate) (wire.Token, error) {
	if args.Tree != "" || call.Tree.Name != hub.MainTree {
		return wire.Token{}, wire.Invalid.Errorf("a token covers a whole workspace, and cannot be limited to a tree; " +
			`name no tree in the call or its session, or copy the files into a workspace of their own with workspace_create and "from"`)
	}
	made, secret, err := call.Workspace.CreateToken(args.Name, args.ReadOnly, milliseconds(args.TTLMS))
	if err != nil {
		return wire.Token{}, err
	}
	token := describeToken(made)
	token.Token = secret
	return token, nil
}

func listTokens(_ context.Context, call *Call, args wire.TokenList) (_ wire.Tokens, err error) {
	list := wire.Tokens{Tokens: []wire.Token{}}
	h := call.caller.table.hub
	var only *hub.Workspace
	if args.Workspace != "" {
		if only, err = h.Workspace(args.Workspace); err != nil {
			return list, err
		}
	}
	for _, token := range h.Tokens() {
		if only == nil || token.Workspace == only.ID {
			list.Tokens = append(list.Tokens, describeToken(token))
		}
	}
	return list, nil
}

func revokeToken(_ context.Context, call *Call, args wire.TokenRevoke) (wire.None, error) {
	return wire.None{}, call.caller.table.hub.RevokeToken(args.ID)
}
