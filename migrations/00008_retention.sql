-- +goose Up

-- An organisation's events before next_seq are either removed or listed as kept.
CREATE TABLE kurier.retention_marks (
    org_id    text COLLATE "C" PRIMARY KEY,
    next_seq  bigint NOT NULL
) WITH (fillfactor = 50);

-- Events that are past the retention time and had to stay.
CREATE TABLE kurier.retention_kept (
    org_id     text COLLATE "C" NOT NULL,
    event_seq  bigint NOT NULL,
    looked_at  timestamptz NOT NULL,
    PRIMARY KEY (org_id, event_seq)
);
-- The predicate holds for every row, and keeps lookups by key away from this index.
CREATE INDEX retention_kept_by_look ON kurier.retention_kept (looked_at, org_id, event_seq) WHERE looked_at > 'epoch';

-- When data of the deleted organisation was last found and removed.
ALTER TABLE kurier.orgs ADD purged_at timestamptz;
CREATE INDEX orgs_deleted ON kurier.orgs (deleted_at) WHERE deleted_at IS NOT NULL;
