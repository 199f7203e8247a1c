-- +goose Up
-- One row for each recipient, so that a refused one costs the others nothing.
CREATE TABLE kurier.mails (
    org_id          text COLLATE "C" NOT NULL, -- empty for mail that concerns no organisation
    id              bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    kind            text NOT NULL,
    recipient       text COLLATE "C" NOT NULL,
    language        text NOT NULL,
    content         text NOT NULL, -- JSON
    attachment      bytea,
    link_id         bigint,        -- a one-time link, whose token is made only when the mail is sent
    message_id      text NOT NULL,
    created_at      timestamptz NOT NULL,
    lane            smallint NOT NULL DEFAULT 0, -- each has connections of its own
    due_at          timestamptz NOT NULL, -- while leased, the lease's end
    leased          boolean NOT NULL DEFAULT false,
    attempts        integer NOT NULL DEFAULT 0,
    last_error      text NOT NULL DEFAULT '',
    last_reply_code integer NOT NULL DEFAULT 0,
    sent_at         timestamptz,
    PRIMARY KEY (org_id, id)
);
CREATE INDEX mails_unsent ON kurier.mails (lane, due_at) WHERE sent_at IS NULL;
CREATE INDEX mails_sent ON kurier.mails (sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX mails_link ON kurier.mails (link_id) WHERE sent_at IS NULL AND link_id IS NOT NULL;
