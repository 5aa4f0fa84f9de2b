package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sandhub/hub/store"
	"sandhub/session/wire"
)

const maxTokens = 10_000

// secretPrefix starts every token's secret.
const secretPrefix = "sht_"

// Store is where tokens last: the hub's database, or a cluster.
type Store interface {
	AddToken(store.Token) error
	DeleteToken(id string) error
}

// Tokens holds the hub's tokens, apart from the admin's. It keeps only the hash of each secret.
type Tokens struct {
	store Store
	// adding is held from the check of the limit until the new token is in place. It is taken before mu.
	adding sync.Mutex

	mu     sync.RWMutex
	byHash map[string]*token
}

type token struct {
	store.Token
	life context.Context
	end  context.CancelFunc
}

// LoadTokens reads the tokens from the database. Changes go to kept.
func LoadTokens(db *store.Store, kept Store) (*Tokens, error) {
	rows, err := db.Tokens()
	if err != nil {
		return nil, err
	}
	t := &Tokens{store: kept, byHash: map[string]*token{}}
	for _, row := range rows {
		t.add(row)
	}
	return t, nil
}

// Learn adds a token that another hub has made, unless it is known.
func (t *Tokens) Learn(row store.Token) { t.add(row) }

// Forget ends a token that another hub has revoked.
func (t *Tokens) Forget(row store.Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.byHash[string(row.Hash)]; known != nil {
		known.end()
		delete(t.byHash, string(row.Hash))
	}
}

func (t *Tokens) add(row store.Token) *token {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.byHash[string(row.Hash)]; known != nil {
		return known
	}
	added := &token{Token: row}
	if row.ExpiresAt == 0 {
		added.life, added.end = context.WithCancel(context.Background())
	} else {
		added.life, added.end = context.WithDeadline(context.Background(), time.Unix(0, row.ExpiresAt))
	}
	t.byHash[string(row.Hash)] = added
	return added
}

// valid also looks at the clock, since the timer of life stands still while the host sleeps.
func (t *token) valid() bool {
	return t.life.Err() == nil && (t.ExpiresAt == 0 || time.Now().UnixNano() < t.ExpiresAt)
}

func (t *token) describe() wire.Token {
	described := wire.Token{ID: t.ID, Name: t.Name, Workspace: t.Workspace, ReadOnly: t.ReadOnly, CreatedAt: time.UnixMilli(t.CreatedAt / 1e6).UTC()}
	if t.ExpiresAt != 0 {
		described.ExpiresAt = new(time.UnixMilli(t.ExpiresAt / 1e6).UTC())
	}
	return described
}

// Create makes a token for the workspace with an id. The result is the only place that has its secret.
func (t *Tokens) Create(workspace string, args wire.TokenCreate) (wire.Token, error) {
	secret := secretPrefix + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	now := time.Now()
	id := "tok-" + strings.ToLower(rand.Text()[:12])
	row := store.Token{ID: id, Name: cmp.Or(args.Name, id), Hash: hash[:], Workspace: workspace, ReadOnly: args.ReadOnly, CreatedAt: now.UnixNano()}
	if !wire.PrintableName(row.Name) || row.Name == Admin.Name {
		return wire.Token{}, wire.Invalid.Errorf("%.100q cannot be a token's name; use up to 64 printable characters, other than admin", args.Name)
	}
	if args.TTLMS > 0 {
		row.ExpiresAt = now.Add(time.Duration(args.TTLMS) * time.Millisecond).UnixNano()
	}
	t.adding.Lock()
	defer t.adding.Unlock()
	if t.full() {
		return wire.Token{}, wire.Limit.Errorf("the hub has %d tokens, which is the limit; revoke some with token_revoke", maxTokens)
	}
	if err := t.store.AddToken(row); err != nil {
		return wire.Token{}, err
	}
	created := t.add(row).describe()
	created.Token = secret
	return created, nil
}

func (t *Tokens) full() bool {
	t.mu.RLock()
	withExpired := len(t.byHash)
	t.mu.RUnlock()
	return withExpired >= maxTokens && len(t.List()) >= maxTokens
}

// Authenticate returns the grant of a secret.
func (t *Tokens) Authenticate(secret string) (Grant, bool) {
	hash := sha256.Sum256([]byte(secret))
	return t.GrantOf(hash[:])
}

// IsScoped reports whether a secret has the form of those that Create makes.
func IsScoped(secret string) bool { return strings.HasPrefix(secret, secretPrefix) }

// GrantOf returns the grant of the token with a hash.
func (t *Tokens) GrantOf(hash []byte) (Grant, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	found := t.byHash[string(hash)]
	if found == nil || !found.valid() {
		return Grant{}, false
	}
	return Grant{ID: found.ID, Name: found.Name, Workspace: found.Workspace, ReadOnly: found.ReadOnly, Life: found.life}, true
}

// List returns the valid tokens, oldest first.
func (t *Tokens) List() (list []wire.Token) {
	for _, token := range t.matching((*token).valid) {
		list = append(list, token.describe())
	}
	return list
}

// matching returns some tokens, oldest first.
func (t *Tokens) matching(matches func(*token) bool) []*token {
	t.mu.RLock()
	defer t.mu.RUnlock()
	found := slices.DeleteFunc(slices.Collect(maps.Values(t.byHash)), func(each *token) bool { return !matches(each) })
	slices.SortFunc(found, func(a, b *token) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	return found
}

// Revoke ends a token.
func (t *Tokens) Revoke(id string) error {
	found, err := t.remove(func(t *token) bool { return t.ID == id })
	if !found {
		return wire.NotFound.Errorf("no token %.40q; see token_list", id)
	}
	return err
}

// RevokeAll ends the tokens of a workspace.
func (t *Tokens) RevokeAll(workspace string) error {
	_, err := t.remove(func(t *token) bool { return t.Workspace == workspace })
	return err
}

// RemoveExpired forgets the tokens that are no longer valid.
func (t *Tokens) RemoveExpired() error {
	_, err := t.remove(func(t *token) bool { return !t.valid() })
	return err
}

// remove ends the matching tokens at once, even if the database then fails.
func (t *Tokens) remove(matches func(*token) bool) (found bool, err error) {
	for _, token := range t.matching(matches) {
		token.end()
		found = true
		err = t.store.DeleteToken(token.ID)
		if err == nil {
			t.mu.Lock()
			delete(t.byHash, string(token.Hash))
			t.mu.Unlock()
		}
	}
	return found, err
}
