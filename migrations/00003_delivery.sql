-- +goose Up

-- Tables on the path of an event have no foreign keys, and as few indexes as the log allows: each
-- costs throughput. IDs of type bigint sort by time (see package ident).
--
-- Some indexes have a predicate that holds for every row. Only a query that states it can use
-- them, which keeps the planner from picking one for a lookup by key when statistics are stale.
-- As no plan rests on statistics, autovacuum comes by volume, and not every few seconds while a
-- table is young.

CREATE TABLE kurier.endpoints (
    org_id            text COLLATE "C" NOT NULL,
    id                bigint NOT NULL,
    address           text NOT NULL, -- the URL without credentials and query
    description       text NOT NULL,
    event_types       text[] NOT NULL,
    ordered           boolean NOT NULL,
    thin              boolean NOT NULL,
    filter            text NOT NULL DEFAULT '',
    rate_limit        integer NOT NULL DEFAULT 0, -- attempts a second; 0 for none
    concurrency_limit integer NOT NULL DEFAULT 0,
    catch_up          boolean NOT NULL DEFAULT false,
    sealed            bytea, -- URL, signing secrets, custom headers and credentials, encrypted; NULL once deleted
    old_secret_until  timestamptz,
    paused_at         timestamptz,
    paused_until      timestamptz,
    paused_by_kurier  boolean NOT NULL,
    resumed_at        timestamptz,
    updated_at        timestamptz NOT NULL,
    deleted_at        timestamptz,
    -- The queue's own notes, which are no settings.
    dropping_order    boolean NOT NULL DEFAULT false, -- rows may have order keys from before it was switched off
    next_turn         timestamptz, -- when the rate limit allows the next attempt
    answered_at       timestamptz, -- the latest success or resume, while there is catching up to do
    caught_up_to      timestamptz, -- the due time that the running pass has reached
    catch_up_again    boolean NOT NULL DEFAULT false, -- a success came after that pass began
    PRIMARY KEY (org_id, id)
);
CREATE INDEX endpoints_with_chores ON kurier.endpoints (org_id, id)
    WHERE deleted_at IS NULL AND (paused_until IS NOT NULL OR dropping_order OR answered_at IS NOT NULL);

-- A row's position is the ID of the transaction that wrote it. Every position below the horizon is
-- final, so a reader that pages by it misses no late commit. A restore raises the offset, since
-- the new server counts its transactions from the start.
CREATE TABLE kurier.position_offset (value bigint NOT NULL);
INSERT INTO kurier.position_offset VALUES (0);

CREATE FUNCTION kurier.write_position() RETURNS bigint LANGUAGE plpgsql AS
'BEGIN RETURN (SELECT pg_current_xact_id()::text::bigint + value FROM kurier.position_offset); END';

CREATE FUNCTION kurier.read_horizon() RETURNS bigint LANGUAGE plpgsql STABLE AS
'BEGIN RETURN (SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint + value FROM kurier.position_offset); END';

CREATE TABLE kurier.events (
    org_id      text COLLATE "C" NOT NULL,
    seq         bigint NOT NULL, -- also the event's time
    position    bigint NOT NULL,
    id          text COLLATE "C" NOT NULL,
    type        text COLLATE "C" NOT NULL,
    request_id  text COLLATE "C",
    version     bigint, -- of the request, on status events
    status      text, -- of the request, on status events
    data        bytea, -- as published; NULL once erased
    PRIMARY KEY (org_id, seq),
    -- With the ID first, rising IDs of all organisations go to one page, which stays in the processor's cache.
    UNIQUE (id, org_id)
) WITH (autovacuum_vacuum_insert_threshold = 500000, autovacuum_analyze_threshold = 1000000);
CREATE INDEX events_by_position ON kurier.events (org_id, position, seq) WHERE position > 0;
CREATE INDEX events_by_request ON kurier.events (org_id, request_id, seq) WHERE request_id IS NOT NULL;

CREATE TABLE kurier.requests (
    org_id       text COLLATE "C" NOT NULL,
    id           text COLLATE "C" NOT NULL,
    status       text COLLATE "C" NOT NULL,
    version      bigint NOT NULL,
    event_seq    bigint NOT NULL, -- of the event that announced this version
    position     bigint NOT NULL,
    occurred_at  timestamptz NOT NULL,
    created_at   timestamptz NOT NULL,
    updated_at   timestamptz NOT NULL,
    decision     bytea,
    metadata     bytea,
    PRIMARY KEY (org_id, id)
) WITH (autovacuum_vacuum_threshold = 100000, autovacuum_vacuum_insert_threshold = 500000, autovacuum_analyze_threshold = 1000000);
CREATE INDEX requests_by_position ON kurier.requests (org_id, position, id) WHERE position > 0;
CREATE INDEX requests_by_creation ON kurier.requests (org_id, status, created_at, id) WHERE status <> '';
CREATE INDEX requests_by_update ON kurier.requests (org_id, updated_at) WHERE updated_at > 'epoch';

CREATE TABLE kurier.deliveries (
    org_id            text COLLATE "C" NOT NULL,
    event_seq         bigint NOT NULL,
    endpoint_id       bigint NOT NULL,
    type              text COLLATE "C" NOT NULL,
    thin              boolean NOT NULL,
    status            text COLLATE "C" NOT NULL DEFAULT 'pending', -- never 'held', which follows from the endpoint
    class             text COLLATE "C" NOT NULL DEFAULT 'none',
    round             integer NOT NULL DEFAULT 1, -- raised by each manual retry
    attempt_count     integer NOT NULL DEFAULT 0, -- in this round
    last_status_code  integer NOT NULL DEFAULT 0,
    last_fault        text NOT NULL DEFAULT '',
    last_error        text NOT NULL DEFAULT '',
    last_location     text NOT NULL DEFAULT '',
    last_attempt_at   timestamptz,
    next_attempt_at   timestamptz,
    delivered_at      timestamptz, -- the latest success; stays when the delivery is sent again
    retried_at        timestamptz,
    PRIMARY KEY (org_id, event_seq, endpoint_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 200000,
    autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_insert_threshold = 200000, autovacuum_analyze_threshold = 1000000);
-- One index serves every filter of the log. POSIX sorts as C does, but the planner tells them
-- apart: a query picks this index or the key by the collation that it names.
CREATE INDEX deliveries_by_outcome ON kurier.deliveries (org_id COLLATE "POSIX", status, endpoint_id, type, class, event_seq);

-- Unfinished deliveries alone, so that the table's size follows the backlog and not the history.
CREATE TABLE kurier.queue (
    org_id       text COLLATE "C" NOT NULL,
    event_seq    bigint NOT NULL,
    endpoint_id  bigint NOT NULL,
    due          timestamptz NOT NULL, -- while leased, the end of the lease
    token        bigint, -- set while leased
    bulk_id      bigint, -- until the first attempt of a bulk retry is over
    not_before   timestamptz, -- what the last answer's Retry-After asked for
    planned_due  timestamptz, -- what the schedule said, while due is brought forward
    round        integer NOT NULL DEFAULT 1,
    attempts     integer NOT NULL DEFAULT 0,
    early_attempts smallint NOT NULL DEFAULT 0, -- failed ones, in the current wait
    lane         smallint NOT NULL,
    weight       smallint NOT NULL,
    thin         boolean NOT NULL,
    parked       boolean NOT NULL DEFAULT false, -- waits for an earlier row of its order key
    order_key    text COLLATE "C",
    PRIMARY KEY (org_id, event_seq, endpoint_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 50000, autovacuum_vacuum_insert_threshold = -1,
    autovacuum_analyze_threshold = 1000000, vacuum_truncate = false);
CREATE INDEX queue_by_due ON kurier.queue (org_id, endpoint_id, lane, due) WHERE due > 'epoch';
CREATE INDEX queue_by_order ON kurier.queue (org_id, endpoint_id, order_key, event_seq) WHERE order_key IS NOT NULL;
CREATE INDEX queue_by_bulk ON kurier.queue (org_id, bulk_id) WHERE bulk_id IS NOT NULL;

CREATE TYPE kurier.new_delivery AS (
    event_seq    bigint,
    endpoint_id  bigint,
    due          timestamptz, -- if leased, the end of the lease
    lane         smallint,
    weight       smallint,
    leased       boolean, -- with the event's seq as the token
    thin         boolean,
    org_id       text COLLATE "C",
    type         text COLLATE "C",
    order_key    text COLLATE "C"
);

-- New deliveries that are being sent from memory, one row for each batch of publishes. Most succeed
-- at once, and so enter the log finished and never enter the queue. See internal/delivery/handoff.go.
CREATE TABLE kurier.handoffs (
    id          bigint PRIMARY KEY,
    deliveries  kurier.new_delivery[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, autovacuum_analyze_threshold = 1000000,
    toast_tuple_target = 8160, vacuum_truncate = false, toast.vacuum_truncate = false);
-- A row lives for a second or two at most, so compressing it would cost more than it saves.
ALTER TABLE kurier.handoffs ALTER deliveries SET STORAGE EXTERNAL;

-- Puts new deliveries into the log and the queue.
-- +goose StatementBegin
CREATE PROCEDURE kurier.enqueue(fresh kurier.new_delivery[]) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin)
    SELECT org_id, event_seq, endpoint_id, type, thin FROM unnest(fresh);
    INSERT INTO kurier.queue (org_id, event_seq, endpoint_id, due, token, lane, weight, thin, order_key)
    SELECT org_id, event_seq, endpoint_id, due, CASE WHEN leased THEN event_seq END, lane, weight, thin, order_key FROM unnest(fresh);
END $$;
-- +goose StatementEnd

-- Moves what is left of the hand-offs into the log and the queue, still leased.
-- +goose StatementBegin
CREATE FUNCTION kurier.unpack_handoffs(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    unpacked kurier.new_delivery[];
BEGIN
    IF ids = '{}' THEN
        RETURN;
    END IF;
    PERFORM FROM kurier.handoffs WHERE id = ANY(ids) ORDER BY id FOR UPDATE;
    WITH taken AS (DELETE FROM kurier.handoffs WHERE id = ANY(ids) RETURNING deliveries)
    SELECT ARRAY(SELECT unnest(deliveries) FROM taken) INTO unpacked;
    CALL kurier.enqueue(unpacked);
END $$;
-- +goose StatementEnd

CREATE TABLE kurier.attempts (
    org_id          text COLLATE "C" NOT NULL,
    event_seq       bigint NOT NULL,
    endpoint_id     bigint NOT NULL,
    token           bigint NOT NULL,
    started_at      timestamptz NOT NULL,
    duration_ns     bigint NOT NULL,
    retry_after_ns  bigint NOT NULL,
    signed_at       bigint NOT NULL, -- Unix time
    round           integer NOT NULL,
    number          integer NOT NULL,
    thin            boolean NOT NULL DEFAULT false, -- which of the event's two bodies was sent
    early           boolean NOT NULL DEFAULT false, -- made ahead of the schedule, to catch up
    status_code     integer NOT NULL,
    fault           text NOT NULL,
    error           text NOT NULL,
    location        text NOT NULL,
    url             text NOT NULL, -- credentials masked
    brand           text NOT NULL, -- with signed_at, macs and the event, it gives Kurier's own headers
    macs            bytea NOT NULL,
    masked_headers  text NOT NULL, -- the names of the others
    response_head   bytea,
    response_body   bytea,
    PRIMARY KEY (org_id, event_seq, endpoint_id, token)
) WITH (autovacuum_vacuum_insert_threshold = 500000, autovacuum_analyze_threshold = 1000000);

-- Who began each manual round, and the state before it, which a cancelled bulk retry puts back.
CREATE TABLE kurier.retries (
    org_id                  text COLLATE "C" NOT NULL,
    event_seq               bigint NOT NULL,
    endpoint_id             bigint NOT NULL,
    round                   integer NOT NULL,
    actor_kind              text NOT NULL,
    actor_name              text NOT NULL,
    asked_at                timestamptz NOT NULL,
    bulk_id                 bigint,
    former_status           text, -- NULL if the retry made the delivery
    former_attempt_count    integer NOT NULL DEFAULT 0,
    former_next_attempt_at  timestamptz,
    former_not_before       timestamptz,
    PRIMARY KEY (org_id, event_seq, endpoint_id, round)
);

CREATE TABLE kurier.bulk_retries (
    org_id          text COLLATE "C" NOT NULL,
    id              bigint NOT NULL,
    actor_kind      text NOT NULL,
    actor_name      text NOT NULL,
    selection       jsonb NOT NULL,
    state           text NOT NULL, -- queueing, queued, cancelling or cancelled
    after_seq       bigint NOT NULL DEFAULT 0, -- how far the selection has been worked through
    after_endpoint  bigint NOT NULL DEFAULT 0,
    worked_at       timestamptz NOT NULL,
    queued          bigint NOT NULL DEFAULT 0,
    superseded      bigint NOT NULL DEFAULT 0,
    delivered       bigint NOT NULL DEFAULT 0,
    failed          bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (org_id, id)
);
CREATE INDEX bulk_retries_with_work ON kurier.bulk_retries (worked_at) WHERE state IN ('queueing', 'cancelling');

-- lz4 is several times faster than the default compression, but not every server is built with it.
-- +goose StatementBegin
DO $$ BEGIN
    ALTER TABLE kurier.events ALTER data SET COMPRESSION lz4;
    ALTER TABLE kurier.requests ALTER decision SET COMPRESSION lz4, ALTER metadata SET COMPRESSION lz4;
    ALTER TABLE kurier.attempts ALTER response_body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
-- +goose StatementEnd
