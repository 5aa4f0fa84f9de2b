// Package auth keeps the tokens that are limited to one workspace, and says what each token allows.
package auth

import "context"

// Grant is what a token allows.
type Grant struct {
	ID, Name string
	// Workspace is the id of the one workspace that the token covers. It is empty for the admin token.
	Workspace string
	ReadOnly  bool
	// Life ends when the token expires or is revoked, or its workspace is deleted. It is nil for the admin token.
	Life context.Context
	// Host is the host name under which the client reached the hub.
	Host string
}

// Admin is the grant of the admin token.
var Admin = Grant{Name: "admin"}

// IsAdmin reports whether the grant covers the whole hub.
func (g Grant) IsAdmin() bool { return g.Workspace == "" }

// Covers reports whether the grant may use the workspace with an id.
func (g Grant) Covers(workspace string) bool { return g.IsAdmin() || g.Workspace == workspace }

// Revoked reports whether the token has stopped working.
func (g Grant) Revoked() bool { return g.Life != nil && g.Life.Err() != nil }

// MayUseSnapshot says that a scoped token has only the unnamed snapshots of its own workspace.
func (g Grant) MayUseSnapshot(workspace, name string) bool {
	return g.IsAdmin() || g.Covers(workspace) && name == ""
}
