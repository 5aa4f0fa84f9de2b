ALTER TABLE workspaces ADD COLUMN system TEXT NOT NULL DEFAULT '{}'; -- JSON: its image, workdir and mounts
ALTER TABLE workspaces ADD COLUMN snapshot TEXT NOT NULL DEFAULT ''; -- the id of the one that it was branched from
ALTER TABLE workspaces ADD COLUMN pooled INTEGER NOT NULL DEFAULT 0; -- no client has had it yet
ALTER TABLE trees ADD COLUMN layers TEXT NOT NULL DEFAULT '{}';      -- JSON: what lies beneath its directories
