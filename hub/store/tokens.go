package store

// Token is a scoped token's row.
type Token struct {
	ID, Name, Workspace  string
	Hash                 []byte
	ReadOnly             bool
	CreatedAt, ExpiresAt int64
}

func (t *Token) fields() []any {
	return []any{&t.ID, &t.Hash, &t.Name, &t.Workspace, &t.ReadOnly, &t.CreatedAt, &t.ExpiresAt}
}

// Tokens returns all tokens.
func (s *Store) Tokens() ([]Token, error) { return all(s, (*Token).fields, "SELECT * FROM tokens") }

// AddToken adds a token.
func (s *Store) AddToken(t Token) error {
	return s.exec("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)", t.fields()...)
}

// DeleteToken deletes a token.
func (s *Store) DeleteToken(id string) error { return s.exec("DELETE FROM tokens WHERE id = ?", id) }
