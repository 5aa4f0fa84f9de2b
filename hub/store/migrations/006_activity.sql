ALTER TABLE workspaces ADD COLUMN last_active_at INTEGER NOT NULL DEFAULT 0;
UPDATE workspaces SET last_active_at = coalesce((SELECT max(started_at) FROM history WHERE workspace = workspaces.id), created_at);
