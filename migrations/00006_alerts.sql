-- +goose Up

-- Exhausted deliveries that no email has named yet.
CREATE TABLE kurier.alert_exhaustions (
    org_id       text COLLATE "C" NOT NULL,
    id           bigint GENERATED ALWAYS AS IDENTITY,
    due_at       timestamptz NOT NULL, -- when to look at it: the end of the window that it fell into
    event_seq    bigint NOT NULL,
    endpoint_id  bigint NOT NULL,
    event_id     text NOT NULL,
    type         text NOT NULL,
    request_id   text NOT NULL,
    ended_at     timestamptz NOT NULL,
    status_code  integer NOT NULL,
    fault        text NOT NULL,
    error        text NOT NULL,
    location     text NOT NULL,
    PRIMARY KEY (org_id, id)
) WITH (vacuum_truncate = false);
CREATE INDEX alert_exhaustions_by_due ON kurier.alert_exhaustions (due_at, org_id);

-- The lock on an organisation's row is the right to mail its exhaustions.
CREATE TABLE kurier.alert_windows (
    org_id     text COLLATE "C" PRIMARY KEY,
    ends_at    timestamptz NOT NULL DEFAULT 'epoch',
    length_ns  bigint NOT NULL DEFAULT 0
);

-- Deliveries that began their last wait, until it is decided whether that calls for a warning.
CREATE TABLE kurier.alert_last_waits (
    org_id       text COLLATE "C" NOT NULL,
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    retry_at     timestamptz NOT NULL,
    event_seq    bigint NOT NULL,
    endpoint_id  bigint NOT NULL,
    event_id     text NOT NULL,
    type         text NOT NULL,
    request_id   text NOT NULL,
    ended_at     timestamptz NOT NULL,
    status_code  integer NOT NULL,
    fault        text NOT NULL,
    error        text NOT NULL,
    location     text NOT NULL
) WITH (vacuum_truncate = false);

CREATE TABLE kurier.alert_warnings (
    org_id       text COLLATE "C" NOT NULL,
    endpoint_id  bigint NOT NULL,
    warned_at    timestamptz NOT NULL DEFAULT 'epoch',
    day_began    timestamptz NOT NULL DEFAULT 'epoch',
    day_count    integer NOT NULL DEFAULT 0, -- warnings in the 24 hours from day_began
    PRIMARY KEY (org_id, endpoint_id)
);

CREATE TABLE kurier.alert_choices (
    org_id         text COLLATE "C" NOT NULL,
    endpoint_id    bigint NOT NULL,
    email          text COLLATE "C" NOT NULL,
    slow           boolean NOT NULL,
    errors         boolean NOT NULL,
    recovery       boolean NOT NULL,
    slow_seen_at   timestamptz, -- set while the slowness that the owner was told of lasts
    error_seen_at  timestamptz, -- the latest 4xx or 5xx since the owner asked
    PRIMARY KEY (org_id, endpoint_id, email),
    FOREIGN KEY (org_id, email) REFERENCES kurier.members ON DELETE CASCADE
);
