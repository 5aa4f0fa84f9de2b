package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"

	"sandhub/hub/store"
	"sandhub/session/wire"
)

const maxTokens = 10_000

// Token gives access to one workspace. Only its hash is kept.
type Token struct {
	store.Token
	// Life ends when the token expires or is revoked, or its workspace is deleted.
	Life context.Context
	end  context.CancelFunc
}

func (h *Hub) addToken(row store.Token) *Token {
	t := &Token{Token: row}
	if row.ExpiresAt == 0 {
		t.Life, t.end = context.WithCancel(context.Background())
	} else {
		t.Life, t.end = context.WithDeadline(context.Background(), time.Unix(0, row.ExpiresAt))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tokens[string(row.Hash)] = t
	return t
}

// CreateToken makes a token, and returns its secret. A life of zero has no end.
func (w *Workspace) CreateToken(name string, readOnly bool, life time.Duration) (*Token, string, error) {
	h := w.hub
	secret := "sht_" + rand.Text()
	now := time.Now()
	hash := sha256.Sum256([]byte(secret))
	row := store.Token{ID: "tok-" + strings.ToLower(rand.Text()[:12]), Hash: hash[:], Workspace: w.ID, ReadOnly: readOnly, CreatedAt: now.UnixNano()}
	row.Name = cmp.Or(name, row.ID)
	if !PrintableName(row.Name) || name == "admin" {
		return nil, "", wire.Invalid.Errorf("%.100q cannot be a token's name; use up to 64 printable characters, other than admin", name)
	}
	if life > 0 {
		row.ExpiresAt = now.Add(life).UnixNano()
	}
	_ = h.naming.enter(context.Background())
	defer h.naming.leave()
	h.mu.RLock()
	count := len(h.tokens)
	h.mu.RUnlock()
	if count >= maxTokens && len(h.Tokens()) >= maxTokens { // those that have expired do not count
		return nil, "", wire.Limit.Errorf("the hub has %d tokens, which is the limit; revoke some with token_revoke", maxTokens)
	}
	if err := h.store.AddToken(row); err != nil {
		return nil, "", err
	}
	return h.addToken(row), secret, nil
}

// Authenticate returns the token with a secret, or nil.
func (h *Hub) Authenticate(secret string) *Token {
	hash := sha256.Sum256([]byte(secret))
	h.mu.RLock()
	defer h.mu.RUnlock()
	// The timer of Life stands still while the host sleeps.
	if t := h.tokens[string(hash[:])]; t != nil && t.Life.Err() == nil && (t.ExpiresAt == 0 || time.Now().UnixNano() < t.ExpiresAt) {
		return t
	}
	return nil
}

// Tokens returns the tokens that work, oldest first.
func (h *Hub) Tokens() []*Token {
	return slices.DeleteFunc(h.allTokens(), func(t *Token) bool { return t.Life.Err() != nil })
}

func (h *Hub) allTokens() []*Token {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.SortedFunc(maps.Values(h.tokens), func(a, b *Token) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
}

// RevokeToken ends a token.
func (h *Hub) RevokeToken(id string) error {
	found, err := h.dropTokens(func(t *Token) bool { return t.ID == id })
	if !found {
		return wire.NotFound.Errorf("no token %.40q; see token_list", id)
	}
	return err
}

// dropTokens ends the tokens that match at once, even if the database fails.
func (h *Hub) dropTokens(match func(*Token) bool) (found bool, err error) {
	for _, t := range h.allTokens() {
		if !match(t) {
			continue
		}
		t.end()
		found = true
		err = h.store.DeleteToken(t.ID)
		if err == nil {
			h.mu.Lock()
			delete(h.tokens, string(t.Hash))
			h.mu.Unlock()
		}
	}
	return found, err
}
