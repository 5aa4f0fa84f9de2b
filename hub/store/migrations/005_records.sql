ALTER TABLE history ADD COLUMN running INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history ADD COLUMN access INTEGER NOT NULL DEFAULT 0; -- who may see the record
-- Each of these is the offset of a part of the call's record in its workspace's records, or NULL.
ALTER TABLE history ADD COLUMN arguments_at INTEGER;
ALTER TABLE history ADD COLUMN outcome_at INTEGER;
ALTER TABLE history ADD COLUMN output_at INTEGER;
CREATE INDEX running_calls ON history (running) WHERE running;

ALTER TABLE keys ADD COLUMN started_at INTEGER NOT NULL DEFAULT 0; -- that of its call in the history
