-- +goose Up

-- Lists of IDs that are too long for an address, which names one by the hash of its content.
CREATE TABLE kurier.id_lists (
    org_id    text COLLATE "C" NOT NULL,
    id        text COLLATE "C" NOT NULL,
    fields    text NOT NULL, -- a filter's ID fields, encoded as a query
    saved_at  timestamptz NOT NULL,
    PRIMARY KEY (org_id, id)
);
