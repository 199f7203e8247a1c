-- Gives the pages beside the log something to show: a fifth of the exhausted deliveries go back to
-- waiting for a retry, and each of those brings an email and ten audit entries. It returns how many wait.
WITH waiting AS (
    UPDATE kurier.deliveries SET status = 'failed', next_attempt_at = now() + interval '1 day'
    WHERE status = 'exhausted' AND hashint8(event_seq) % 5 = 0 RETURNING *),
queued AS (
    INSERT INTO kurier.queue (org_id, event_seq, endpoint_id, due, attempts, lane, weight, thin)
    SELECT org_id, event_seq, endpoint_id, next_attempt_at, 1, 1, 1, false FROM waiting),
mailed AS (
    INSERT INTO kurier.mails (org_id, kind, recipient, language, content, message_id, created_at, due_at, sent_at)
    SELECT w.org_id, m.kind, m.recipient, m.language, m.content, w.org_id || w.event_seq, w.last_attempt_at, w.last_attempt_at, now()
    FROM waiting w, (SELECT * FROM kurier.mails LIMIT 1) m),
audited AS (
    INSERT INTO kurier.audit_log (org_id, actor_kind, actor_name, action, target, detail, at)
    SELECT w.org_id, a.actor_kind, a.actor_name, a.action, a.target, a.detail, w.last_attempt_at
    FROM waiting w, (SELECT * FROM kurier.audit_log LIMIT 10) a)
SELECT count(*) FROM waiting
