package cluster

import (
	"context"

	"sandhub/hub/auth"
	"sandhub/hub/store"
	"sandhub/session/call"
)

// AddToken implements auth.Store. Another node asks NATS when it meets a token that it does not know.
func (n *Node) AddToken(token store.Token) error {
	if err := n.checkLease(); err != nil {
		return err
	}
	return n.tokens.Set(n.life, token.ID, &token)
}

// DeleteToken implements auth.Store. It returns once the nodes that can be reached refuse the token.
func (n *Node) DeleteToken(id string) error {
	if err := n.checkLease(); err != nil {
		return err
	}
	if err := n.tokens.Set(n.life, id, nil); err != nil {
		return err
	}
	n.syncAll(n.life)
	return nil
}

func (n *Node) tokenChanged(_ string, before, after *store.Token) {
	if after != nil {
		n.Hub.Tokens.Learn(*after)
	} else if before != nil {
		n.Hub.Tokens.Forget(*before)
	}
}

// bringTokens moves the tokens from the hub's database to the cluster, where they are revoked from now on.
func (n *Node) bringTokens(ctx context.Context) error {
	db := n.Hub.Services().Store
	rows, err := db.Tokens()
	for _, row := range rows {
		if err == nil {
			err = n.tokens.Set(ctx, row.ID, &row)
		}
		if err == nil {
			err = db.DeleteToken(row.ID)
		}
	}
	return err
}

// LearnTokens is for a secret that this node does not know, and that another may just have made. If it
// returns an error, nobody can tell whether the secret is valid.
func (n *Node) LearnTokens(ctx context.Context) error { return n.catchUp(ctx) }

// rights is a grant on its way to another node.
type rights struct {
	ID        string `json:"id,omitempty"`
	Name      string `json:"name"`
	Workspace string `json:"workspace,omitempty"`
	ReadOnly  bool   `json:"read_only,omitempty"`
	Host      string `json:"host,omitempty"`
	// Revocable says that the grant ends with its token.
	Revocable bool `json:"revocable,omitempty"`
}

func rightsOf(grant auth.Grant) rights {
	return rights{ID: grant.ID, Name: grant.Name, Workspace: grant.Workspace, ReadOnly: grant.ReadOnly, Host: grant.Host, Revocable: grant.Life != nil}
}

// grantOf checks the token again, since the other node may not have heard of its end.
func (n *Node) grantOf(ctx context.Context, sent rights) (auth.Grant, error) {
	if !sent.Revocable {
		return auth.Grant{ID: sent.ID, Name: sent.Name, Workspace: sent.Workspace, ReadOnly: sent.ReadOnly, Host: sent.Host}, nil
	}
	for attempt := 0; ; attempt++ {
		if token := n.tokens.Get(sent.ID); token != nil {
			if grant, valid := n.Hub.Tokens.GrantOf(token.Hash); valid {
				grant.Host = sent.Host
				return grant, nil
			}
		}
		if attempt > 0 {
			return auth.Grant{}, call.ErrRevoked
		}
		if err := n.catchUp(ctx); err != nil {
			return auth.Grant{}, err
		}
	}
}
