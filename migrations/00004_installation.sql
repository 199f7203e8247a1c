-- +goose Up

-- One row: a known text under the encryption key, so that a wrong key stops the start and not the
-- deliveries. It is NULL until the first start.
CREATE TABLE kurier.key_check (sealed bytea);
INSERT INTO kurier.key_check VALUES (NULL);
