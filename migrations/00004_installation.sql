-- +goose Up

-- A known text under the encryption key, so that a wrong key stops the start and not the deliveries.
CREATE TABLE kurier.key_check (
    single  boolean PRIMARY KEY DEFAULT true CHECK (single),
    sealed  bytea NOT NULL
);
