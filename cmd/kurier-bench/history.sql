-- Fills one organisation ($1) with $2 finished deliveries over the last 30 days, three versions to a
-- request. Most are delivered; one in 200 is exhausted, and a few have a rare type or a rare answer.
WITH targets AS (SELECT array_agg(id ORDER BY id) AS ids FROM kurier.endpoints WHERE org_id = $1),
made AS MATERIALIZED (
    SELECT n, at, (extract(epoch FROM at) * 1e6)::bigint << 11 AS seq, 'req_old_' || n / 3 AS request_id, n % 3 + 1 AS version,
        (ARRAY['pending', 'review', CASE WHEN n % 150000 = 2 THEN 'expired' ELSE 'approved' END])[n % 3 + 1] AS status,
        ids[n / 3 % cardinality(ids) + 1] AS endpoint_id,
        CASE WHEN n % 100000 = 7 THEN 302 WHEN n % 200 = 7 THEN 503 ELSE 200 END AS code
    FROM targets, generate_series(0, $2::bigint - 1) n,
        LATERAL (SELECT now() - interval '30 days' + interval '29 days' * n / $2::bigint AS at) t),
events AS (
    INSERT INTO kurier.events (org_id, seq, position, id, type, request_id, version, status, data)
    SELECT $1, seq, n + 1, 'evt_old_' || n, 'kyc.request.' || status, request_id, version, status,
        convert_to('{"id":"' || request_id || '","status":"' || status || '"}', 'UTF8') FROM made),
requests AS (
    INSERT INTO kurier.requests (org_id, id, status, version, event_seq, position, occurred_at, created_at, updated_at)
    SELECT $1, request_id, status, version, seq, n + 1, at, at, at FROM made WHERE version = 3),
attempts AS (
    INSERT INTO kurier.attempts (org_id, event_seq, endpoint_id, token, started_at, duration_ns, retry_after_ns, round, number,
        status_code, fault, error, location, url, brand, signed_at, macs, masked_headers)
    SELECT $1, seq, endpoint_id, seq, at, 2e7, 0, 1, 1, code, '', '', '', 'http://127.0.0.1/ok', 'Certivant', 0, sha256('') || sha256(''), '' FROM made)
INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin, status, class, attempt_count, last_status_code,
    last_attempt_at, delivered_at)
SELECT $1, seq, endpoint_id, 'kyc.request.' || status, false, CASE code WHEN 200 THEN 'delivered' ELSE 'exhausted' END,
    code / 100 || 'xx', 1, code, at, CASE code WHEN 200 THEN at END FROM made
