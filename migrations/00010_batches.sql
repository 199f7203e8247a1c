-- +goose Up

-- The statements that every publish, status change and result runs, each for a batch that is given as one
-- array a column. They are routines because a routine keeps its plans, even behind PgBouncer, and
-- planning would cost more than storing a small batch.

-- Lets store_events refuse a whole batch, naming the event and not its payload.
CREATE FUNCTION kurier.refuse_changed_event(id text) RETURNS text LANGUAGE plpgsql AS
'BEGIN RAISE EXCEPTION USING ERRCODE = ''KU409'', MESSAGE = ''an event with this ID has other content'', DETAIL = id; END';

-- Stores events with their deliveries: the leased ones as one hand-off, and the others in the queue.
--
-- It stores nothing if an organisation has moved past the version that the deliveries were planned
-- for, and then returns those as stale. Otherwise it returns, as "organisation/ID", the events that
-- were there already. One that has the given seq is not among them: it met itself, since the driver
-- repeats a statement whose answer was lost.
--
-- The no-op update, unlike DO NOTHING, sees a concurrent twin and waits for a synchronous replica.
-- +goose StatementBegin
CREATE PROCEDURE kurier.store_events(
    o_id text[], o_version bigint[],
    d_org text[], d_seq bigint[], d_endpoint bigint[], d_type text[], d_thin boolean[], d_due timestamptz[],
    d_leased boolean[], d_lane bigint[], d_weight bigint[], d_order_key text[],
    e_org text[], e_seq bigint[], e_id text[], e_type text[], e_request text[], e_version bigint[], e_status text[], e_data bytea[],
    handoff_id bigint, lock_wait_ms text, OUT stale text[], OUT duplicates text[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    written_at bigint;
    all_new boolean;
    handed kurier.new_delivery[];
    waiting kurier.new_delivery[];
BEGIN
    SELECT array_agg(cached.id) INTO stale FROM (SELECT unnest(o_id), unnest(o_version)) cached (id, version)
    WHERE cached.version IS DISTINCT FROM (SELECT version FROM kurier.orgs WHERE id = cached.id);
    IF stale IS NOT NULL THEN
        RETURN;
    END IF;
    lock_wait_ms := set_config('lock_timeout', lock_wait_ms, true);
    written_at := kurier.write_position();
    WITH stored AS (
        INSERT INTO kurier.events AS e (org_id, seq, position, id, type, request_id, version, status, data)
        SELECT unnest(e_org), unnest(e_seq), written_at, unnest(e_id), unnest(e_type), nullif(unnest(e_request), ''),
            nullif(unnest(e_version), 0), nullif(unnest(e_status), ''), unnest(e_data)
        ON CONFLICT (id, org_id) DO UPDATE SET type = CASE
            WHEN e.type = excluded.type AND e.request_id IS NOT DISTINCT FROM excluded.request_id
                AND (e.data IS NULL OR e.data = excluded.data) THEN e.type
            ELSE kurier.refuse_changed_event(e.id) END
        RETURNING org_id, id, seq, xmax = 0 AS is_new)
    SELECT bool_and(is_new), array_agg(org_id || '/' || id) FILTER (WHERE NOT is_new AND seq <> ALL (e_seq))
    INTO all_new, duplicates FROM stored;

    SELECT array_agg(d) FILTER (WHERE (d).leased), array_agg(d) FILTER (WHERE NOT (d).leased) INTO handed, waiting
    FROM (SELECT (unnest(d_seq), unnest(d_endpoint), unnest(d_due), unnest(d_lane), unnest(d_weight), unnest(d_leased),
        unnest(d_thin), unnest(d_org), unnest(d_type), nullif(unnest(d_order_key), ''))::kurier.new_delivery) planned (d)
    WHERE all_new OR written_at = (SELECT position FROM kurier.events WHERE (org_id, seq) = ((d).org_id, (d).event_seq));
    IF handed IS NOT NULL THEN
        INSERT INTO kurier.handoffs VALUES (handoff_id, handed);
    END IF;
    IF waiting IS NOT NULL THEN
        CALL kurier.enqueue(waiting);
    END IF;
END $$;
-- +goose StatementEnd

-- Takes the deliveries that have a result out of the hand-offs. A success enters the log as
-- delivered, and its number among the results is returned. One that is given the code 0 is unpacked.
-- +goose StatementBegin
CREATE FUNCTION kurier.settle_handoffs(
    r_org text[], r_seq bigint[], r_endpoint bigint[], r_code bigint[], r_ended timestamptz[], ids bigint[], OUT settled bigint[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_hashjoin = on SET enable_nestloop = off AS $$
DECLARE
    failed kurier.new_delivery[];
BEGIN
    PERFORM FROM kurier.handoffs WHERE id = ANY(ids) ORDER BY id FOR UPDATE;
    WITH matched AS MATERIALIZED (
        SELECT id, d, n, code, ended_at FROM (SELECT id, unnest(deliveries) d FROM kurier.handoffs WHERE id = ANY(ids)) packed
        LEFT JOIN (SELECT unnest(r_org) org_id, unnest(r_seq) seq, unnest(r_endpoint) endpoint_id, unnest(r_code) code,
            unnest(r_ended) ended_at, generate_series(1, cardinality(r_org)) n) r
        ON (r.org_id, r.seq, r.endpoint_id) = ((d).org_id, (d).event_seq, (d).endpoint_id)),
    running AS MATERIALIZED (SELECT id, array_agg(d) AS deliveries FROM matched WHERE n IS NULL GROUP BY id),
    shortened AS (
        UPDATE kurier.handoffs h SET deliveries = running.deliveries FROM running WHERE h.id = ANY(ids) AND h.id = running.id),
    emptied AS (DELETE FROM kurier.handoffs WHERE id = ANY(ids) AND id NOT IN (SELECT id FROM running)),
    logged AS (
        INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin, status, class, attempt_count,
            last_status_code, last_attempt_at, delivered_at)
        SELECT (d).org_id, (d).event_seq, (d).endpoint_id, (d).type, (d).thin, 'delivered', '2xx', 1, code, ended_at, ended_at
        FROM matched WHERE code > 0 ORDER BY n)
    SELECT array_agg(n) FILTER (WHERE code > 0), array_agg(d) FILTER (WHERE code = 0) INTO settled, failed FROM matched;
    IF failed IS NOT NULL THEN
        CALL kurier.enqueue(failed);
    END IF;
END $$;
-- +goose StatementEnd

-- Locks those of the requests that exist, in the order given, and returns them by their number in
-- that order. Of one that is to get another status, it leaves out the decision and the metadata.
-- +goose StatementBegin
CREATE FUNCTION kurier.lock_requests(r_org text[], r_id text[], r_new_status text[], lock_wait_ms text)
RETURNS TABLE (n bigint, place tid, status text, version bigint, event_seq bigint,
    occurred_at timestamptz, created_at timestamptz, updated_at timestamptz, decision bytea, metadata bytea)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    lock_wait_ms := set_config('lock_timeout', lock_wait_ms, true);
    RETURN QUERY
        SELECT k.n, r.ctid, r.status, r.version, r.event_seq, r.occurred_at, r.created_at, r.updated_at,
            CASE WHEN k.new_status IN ('', r.status) THEN r.decision END, CASE WHEN k.new_status IN ('', r.status) THEN r.metadata END
        FROM unnest(r_org, r_id, r_new_status) WITH ORDINALITY k (org_id, id, new_status, n),
        LATERAL (SELECT ctid, * FROM kurier.requests WHERE (org_id, id) = (k.org_id, k.id) FOR UPDATE) r;
END $$;
-- +goose StatementEnd

-- Writes requests: new ones, which have no place, and those that lock_requests found at theirs.
-- Unchanged ones are written too, since an answer of "no change" must also wait for a synchronous replica.
-- +goose StatementBegin
CREATE PROCEDURE kurier.store_requests(
    r_place text[], r_changed boolean[], r_org text[], r_id text[], r_status text[], r_version bigint[], r_event_seq bigint[],
    r_occurred timestamptz[], r_created timestamptz[], r_updated timestamptz[], r_decision bytea[], r_metadata bytea[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    written_at bigint := kurier.write_position();
BEGIN
    WITH given AS MATERIALIZED (
        SELECT nullif(unnest(r_place), '')::tid place, unnest(r_changed) changed, unnest(r_org) org_id, unnest(r_id) id,
            unnest(r_status) status, unnest(r_version) AS version, unnest(r_event_seq) event_seq, unnest(r_occurred) occurred_at,
            unnest(r_created) created_at, unnest(r_updated) updated_at, unnest(r_decision) decision, unnest(r_metadata) metadata),
    replaced AS (
        UPDATE kurier.requests r SET status = g.status, version = g.version, event_seq = g.event_seq,
            position = CASE WHEN g.changed THEN written_at ELSE r.position END,
            occurred_at = g.occurred_at, updated_at = g.updated_at,
            decision = CASE WHEN g.changed THEN g.decision ELSE r.decision END,
            metadata = CASE WHEN g.changed THEN g.metadata ELSE r.metadata END
        FROM given g WHERE r.ctid = g.place)
    INSERT INTO kurier.requests (org_id, id, status, version, event_seq, position, occurred_at, created_at, updated_at, decision, metadata)
    SELECT org_id, id, status, version, event_seq, written_at, occurred_at, created_at, updated_at, decision, metadata
    FROM given WHERE place IS NULL;
END $$;
-- +goose StatementEnd
