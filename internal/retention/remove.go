package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/ident"
)

// removable picks, of the locked events $2, those with no delivery that is unfinished or was
// touched since $3. A delivered version of a request stays for as long as an earlier one does,
// since it is what marks that one as superseded.
const removable = `
	WITH finished AS MATERIALIZED (
		SELECT k.seq, d.reached FROM unnest($2::bigint[]) k (seq), LATERAL (
			SELECT bool_or(status IN ('pending', 'failed') OR greatest(last_attempt_at, retried_at) >= $3) AS live,
				bool_or(delivered_at IS NOT NULL) AS reached
			FROM kurier.deliveries WHERE (org_id, event_seq) = ($1, k.seq)) d
		WHERE d.live IS NOT TRUE)
	SELECT f.seq FROM finished f WHERE f.reached IS NOT TRUE OR (
		SELECT true FROM kurier.events e, LATERAL (
			SELECT FROM kurier.events earlier WHERE (earlier.org_id, earlier.request_id) = ($1, e.request_id)
				AND earlier.seq < e.seq AND earlier.version IS NOT NULL AND earlier.seq NOT IN (SELECT seq FROM finished) LIMIT 1) staying
		WHERE (e.org_id, e.seq) = ($1, f.seq) AND e.version IS NOT NULL) IS NULL`

// removeOrKeep removes those of the old events that may go, and lists the others as kept.
//
// A retry locks the event before all else, so none can begin between the check and the removal. A
// late result locks its delivery, so attempts are removed by a statement after that of the deliveries.
func (s *Store) removeOrKeep(ctx context.Context, tx *sqlx.Tx, org string, seqs pq.Int64Array, now time.Time) error {
	if len(seqs) == 0 {
		return nil
	}
	cutoff := now.Add(-s.keep)
	var locked, removed pq.Int64Array
	// The time is checked again, since the retention may have been raised since an event was listed.
	err := tx.GetContext(ctx, &locked, `
		SELECT ARRAY(SELECT k.seq FROM unnest($2::bigint[]) k (seq),
			LATERAL (SELECT FROM kurier.events WHERE (org_id, seq) = ($1, k.seq) FOR UPDATE SKIP LOCKED) e WHERE k.seq < $3)`,
		org, seqs, ident.Floor(cutoff))
	if err != nil {
		return fmt.Errorf("lock events: %w", err)
	}
	if err := delivery.Unpack(ctx, tx, org, ident.Floor(cutoff)); err != nil {
		return err
	}
	if err := tx.GetContext(ctx, &removed, `SELECT ARRAY(`+removable+`)`, org, locked, cutoff); err != nil {
		return fmt.Errorf("find finished events: %w", err)
	}
	_, err = tx.ExecContext(ctx, `
		WITH events AS (DELETE FROM kurier.events WHERE ctid = ANY(ARRAY(
			SELECT (SELECT ctid FROM kurier.events WHERE (org_id, seq) = ($1, k.seq)) FROM unnest($2::bigint[]) k (seq))))
		DELETE FROM kurier.deliveries USING `+delivery.OfEvents, org, removed)
	if err != nil {
		return fmt.Errorf("remove events: %w", err)
	}
	_, err = tx.ExecContext(ctx, `
		WITH attempts AS (DELETE FROM kurier.attempts USING `+delivery.OfEvents+`),
		retries AS (DELETE FROM kurier.retries USING `+delivery.OfEvents+`),
		unlisted AS (DELETE FROM kurier.retention_kept USING `+delivery.OfEvents+`)
		INSERT INTO kurier.retention_kept (org_id, event_seq, looked_at)
		SELECT $1, k.seq, $4 FROM (SELECT unnest($3::bigint[]) EXCEPT SELECT unnest($2::bigint[])) k (seq)
		WHERE (SELECT true FROM kurier.events WHERE (org_id, seq) = ($1, k.seq))
		ON CONFLICT (org_id, event_seq) DO UPDATE SET looked_at = $4`, org, removed, seqs, now)
	if err != nil {
		return fmt.Errorf("remove attempts: %w", err)
	}
	return nil
}
