-- What was made through E2B's API. Each record is JSON.
CREATE TABLE e2b_sandboxes (
  workspace TEXT PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
  record    TEXT NOT NULL
) STRICT;

CREATE TABLE e2b_snapshots (
  snapshot TEXT PRIMARY KEY,
  record   TEXT NOT NULL
) STRICT;
