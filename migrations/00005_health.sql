-- +goose Up

-- One row for each batch of recorded attempts, until it is folded into the tables below.
CREATE TABLE kurier.health_intake (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    org_ids       text[] COLLATE "C" NOT NULL,
    endpoint_ids  bigint[] NOT NULL,
    ended_micros  bigint[] NOT NULL,
    durations_ns  bigint[] NOT NULL,
    status_codes  bigint[] NOT NULL,
    faults        text[] NOT NULL,
    errors        text[] NOT NULL,
    locations     text[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
-- A row lives for about a second, so compressing it would cost more than it saves.
ALTER TABLE kurier.health_intake
    ALTER org_ids SET STORAGE EXTERNAL, ALTER endpoint_ids SET STORAGE EXTERNAL,
    ALTER ended_micros SET STORAGE EXTERNAL, ALTER durations_ns SET STORAGE EXTERNAL,
    ALTER status_codes SET STORAGE EXTERNAL, ALTER faults SET STORAGE EXTERNAL,
    ALTER errors SET STORAGE EXTERNAL, ALTER locations SET STORAGE EXTERNAL;

-- The lock on an endpoint's row also guards its roll-ups.
CREATE TABLE kurier.health_states (
    org_id           text COLLATE "C" NOT NULL,
    endpoint_id      bigint NOT NULL,
    last_success_at  timestamptz,
    last_failure_at  timestamptz,
    failing_since    timestamptz, -- the first failure after the last success
    counted_since    timestamptz, -- the first failure after the last success and the last resume
    recovered_at     timestamptz,
    outage_since     timestamptz, -- set from the turn that begins an outage to the one that ends it
    outage_ended_at  timestamptz,
    streak           bigint NOT NULL DEFAULT 0,
    relapsed         boolean NOT NULL DEFAULT false,
    overdue          boolean NOT NULL DEFAULT false, -- it has only failed for long enough to be paused
    status_code      integer NOT NULL DEFAULT 0, -- this and the following: of the last failure
    fault            text NOT NULL DEFAULT '',
    error            text NOT NULL DEFAULT '',
    location         text NOT NULL DEFAULT '',
    PRIMARY KEY (org_id, endpoint_id)
) WITH (fillfactor = 45);
CREATE INDEX health_states_overdue ON kurier.health_states (org_id, endpoint_id) WHERE overdue;

CREATE TABLE kurier.health_rollups (
    org_id       text COLLATE "C" NOT NULL,
    endpoint_id  bigint NOT NULL,
    seconds      bigint NOT NULL, -- the length of the interval
    starts_at    timestamptz NOT NULL,
    tally        bytea NOT NULL, -- counts by class and by response time
    PRIMARY KEY (org_id, endpoint_id, seconds, starts_at)
) WITH (fillfactor = 70);
-- The predicate holds for every row, and keeps lookups by key away from this index.
CREATE INDEX health_rollups_by_age ON kurier.health_rollups (seconds, starts_at) WHERE endpoint_id > 0;
