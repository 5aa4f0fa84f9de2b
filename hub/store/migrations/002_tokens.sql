CREATE TABLE tokens (
  id         TEXT PRIMARY KEY,
  hash       BLOB NOT NULL,   -- the SHA-256 of the secret, which is random and long
  name       TEXT NOT NULL,
  workspace  TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  read_only  INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL -- 0 is never
) STRICT;

CREATE TABLE secrets (
  name  TEXT PRIMARY KEY,
  value BLOB NOT NULL
) STRICT;
