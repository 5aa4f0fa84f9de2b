-- Times are nanoseconds since 1970.
CREATE TABLE workspaces (
  serial       INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused: it gives the workspace its user id
  id           TEXT NOT NULL UNIQUE,
  name         TEXT NOT NULL UNIQUE,
  dir          TEXT NOT NULL,                     -- a host directory, or empty
  settings     TEXT NOT NULL,                     -- JSON
  created_at   INTEGER NOT NULL,
  last_process INTEGER NOT NULL DEFAULT 0,
  job_lease    INTEGER NOT NULL                   -- no job or cell has a higher number
) STRICT;

CREATE TABLE trees (
  workspace  TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name       TEXT NOT NULL,
  parent     TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (workspace, name)
) STRICT;

-- A row outlives its interpreter, so that the next cell can be told that the state was lost.
CREATE TABLE kernels (
  workspace TEXT NOT NULL,
  tree      TEXT NOT NULL,
  name      TEXT NOT NULL,
  language  TEXT NOT NULL,
  PRIMARY KEY (workspace, tree, name),
  FOREIGN KEY (workspace, tree) REFERENCES trees ON DELETE CASCADE
) STRICT;

CREATE TABLE processes (
  workspace  TEXT NOT NULL,
  number     INTEGER NOT NULL,
  tree       TEXT NOT NULL,
  command    TEXT NOT NULL,    -- JSON
  restarts   INTEGER NOT NULL,
  started_at INTEGER NOT NULL,
  ended_at   INTEGER NOT NULL, -- 0 while it runs, or waits to run again
  exit       TEXT NOT NULL,    -- JSON
  stdout_end INTEGER NOT NULL, -- no offset that a client has seen is higher
  stderr_end INTEGER NOT NULL,
  stdout     BLOB,             -- the bytes before stdout_end, while the workspace is stopped
  stderr     BLOB,
  PRIMARY KEY (workspace, number),
  FOREIGN KEY (workspace, tree) REFERENCES trees ON DELETE CASCADE
) STRICT;

CREATE TABLE keys (
  key        BLOB PRIMARY KEY, -- a hash of the token, the workspace and the key
  call       BLOB NOT NULL,    -- a hash of the tool and its arguments
  expires_at INTEGER NOT NULL, -- 0 while the call runs
  answer     BLOB              -- written when the hub shuts down
) STRICT;
CREATE INDEX keys_by_expiry ON keys (expires_at);

CREATE TABLE skills (
  workspace   TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name        TEXT NOT NULL,
  description TEXT NOT NULL,
  cmd         TEXT NOT NULL,
  params      TEXT NOT NULL, -- JSON
  PRIMARY KEY (workspace, name)
) STRICT;

CREATE TABLE history (
  workspace   TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  started_at  INTEGER NOT NULL,
  tool        TEXT NOT NULL,
  caller      TEXT NOT NULL,
  tree        TEXT NOT NULL,
  process     TEXT NOT NULL,
  summary     TEXT NOT NULL,
  duration_ms INTEGER NOT NULL,
  exit_code   INTEGER,
  status      TEXT NOT NULL,
  error       TEXT NOT NULL,
  PRIMARY KEY (workspace, started_at)
) STRICT, WITHOUT ROWID;
