package delivery

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
)

// Catching up gives a waiting delivery an early attempt once its endpoint has accepted another, or is resumed.
// That attempt is an extra one: if it fails, the delivery returns to its planned time with its count
// unchanged, so no endpoint's behaviour can exhaust it sooner than the schedule says.

const (
	// CatchUpEvery is the time over which one call of [Store.CatchUp] spreads its chunk.
	CatchUpEvery = time.Second
	// CatchUpWhile is how long after an endpoint's last success catching up goes on.
	CatchUpWhile = time.Minute

	catchUpChunk = 50
	// A wait that is shorter than longWait is left to run out.
	longWait = 10 * time.Second
	// earlyBackoff lies between a delivery's first two early attempts. Each further gap is more than twice as long.
	earlyBackoff = 5 * time.Minute
)

// noteAnswers asks for a pass over the queue of each endpoint that catches up, has just accepted a
// webhook, and has deliveries in a long wait.
func noteAnswers(ctx context.Context, tx *sqlx.Tx, changes []Change, sets map[string]*endpoint.Set, now time.Time) error {
	answered := map[endpoint.Ref]bool{}
	for _, c := range changes {
		if to := sets[c.Org].Find(c.Endpoint); to != nil && to.CatchUp && c.Status == Delivered {
			answered[c.EndpointRef()] = true
		}
	}
	if len(answered) == 0 {
		return nil
	}
	refs := endpoint.RefArrays(slices.Collect(maps.Keys(answered)))
	_, err := tx.ExecContext(ctx, `
		UPDATE kurier.endpoints SET answered_at = $3, catch_up_again = true WHERE (org_id, id) IN (
			SELECT org_id, id FROM kurier.endpoints p WHERE (org_id, id) IN (SELECT * FROM unnest($1::text[], $2::bigint[]))
			AND catch_up AND EXISTS (SELECT FROM kurier.queue WHERE (org_id, endpoint_id, lane) = (p.org_id, p.id, $4) AND due > 'epoch' AND due > $5)
			ORDER BY org_id, id FOR NO KEY UPDATE)`, refs.Args(now, BacklogLane, now.Add(longWait))...)
	if err != nil {
		return fmt.Errorf("note recovered endpoints: %w", err)
	}
	return nil
}

// CatchUp brings forward the next chunk of an endpoint's deliveries that are in a long wait and
// were last tried before its latest success.
func (s *Store) CatchUp(ctx context.Context, ref endpoint.Ref) error {
	now := s.db.Now()
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		var answeredAt, after time.Time
		err := tx.QueryRowContext(ctx, `
			UPDATE kurier.endpoints SET catch_up_again = catch_up_again AND caught_up_to IS NOT NULL
			WHERE (org_id, id) = ($1, $2) AND answered_at IS NOT NULL RETURNING answered_at, greatest(caught_up_to, $3)`,
			ref.Org, ref.Endpoint, now.Add(longWait)).Scan(&answeredAt, &after)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			WITH seen AS MATERIALIZED (
				SELECT * FROM kurier.queue WHERE (org_id, endpoint_id, lane) = ($1, $2, $3) AND due > 'epoch' AND due > $4
				ORDER BY due LIMIT $5 FOR UPDATE SKIP LOCKED),
			early AS MATERIALIZED (
				SELECT q.org_id, q.event_seq, q.endpoint_id, q.due AS planned,
					greatest($6, q.not_before, d.last_attempt_at + make_interval(secs => $7 * (2 ^ least(q.early_attempts, 16) - 1)))
						+ make_interval(secs => $8::float8 * row_number() OVER (ORDER BY q.event_seq)) AS due
				FROM seen q JOIN kurier.deliveries d ON `+byKey("d", "q")+`
				WHERE q.token IS NULL AND NOT q.parked AND q.planned_due IS NULL AND d.status = 'failed' AND d.last_attempt_at < $9),
			moved AS (
				UPDATE kurier.queue q SET due = e.due, planned_due = e.planned FROM early e
				WHERE `+byKey("q", "e")+` AND e.due < e.planned),
			shown AS (
				UPDATE kurier.deliveries d SET next_attempt_at = e.due FROM early e
				WHERE `+byKey("d", "e")+` AND e.due < e.planned)
			UPDATE kurier.endpoints SET caught_up_to = CASE WHEN more THEN last END,
				answered_at = CASE WHEN more OR catch_up_again THEN answered_at END
			FROM (SELECT count(*) = $5 AS more, max(due) AS last FROM seen) chunk WHERE (org_id, id) = ($1, $2)`,
			ref.Org, ref.Endpoint, BacklogLane, after, catchUpChunk, now, earlyBackoff.Seconds(), CatchUpEvery.Seconds()/catchUpChunk, answeredAt)
		return err
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) { // Another process may have ended the pass.
		return fmt.Errorf("catch up on %s: %w", ref.Endpoint, err)
	}
	s.Wake(Backlog{Ref: ref, Lane: BacklogLane, Due: now})
	return nil
}
