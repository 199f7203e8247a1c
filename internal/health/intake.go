package health

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
)

// intakeChunk bounds the batches of one fold, and so its memory.
const intakeChunk = 500

// Note stores a batch of results as one row, in the transaction that records them.
func Note(ctx context.Context, tx *sqlx.Tx, results []*delivery.Result) error {
	arrays := postgres.NewArrays(8)
	for _, r := range results {
		arrays.Text(r.Org).Int(int64(r.Endpoint)).Int(r.EndedAt().UnixMicro()).Int(int64(r.Duration)).Int(int64(r.StatusCode)).
			Text(string(r.Fault)).Text(r.Error).Text(r.Location)
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.health_intake (org_ids, endpoint_ids, ended_micros, durations_ns, status_codes, faults, errors, locations)
		VALUES ($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::text[], $7::text[], $8::text[])`, arrays.Args()...)
	if err != nil {
		return fmt.Errorf("note results for health: %w", err)
	}
	return nil
}

// takeIntake removes the oldest batches that no other fold has, and sorts their results by endpoint.
func takeIntake(ctx context.Context, tx *sqlx.Tx) (updates map[endpoint.Ref]*Update, batches int, _ error) {
	rows, err := tx.QueryContext(ctx, `
		WITH taken AS (
			DELETE FROM kurier.health_intake WHERE id = ANY(ARRAY(
				SELECT id FROM kurier.health_intake ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING *)
		SELECT id, unnest(org_ids), unnest(endpoint_ids), unnest(ended_micros), unnest(durations_ns), unnest(status_codes),
			unnest(faults), unnest(errors), unnest(locations) FROM taken`, intakeChunk)
	if err != nil {
		return nil, 0, fmt.Errorf("take noted results: %w", err)
	}
	defer rows.Close()
	updates = map[endpoint.Ref]*Update{}
	var (
		batch, lastBatch, id, micros, nanos, code int64
		org                                       string
		outcome                                   delivery.Outcome
	)
	for rows.Next() {
		if err := rows.Scan(&batch, &org, &id, &micros, &nanos, &code, &outcome.Fault, &outcome.Error, &outcome.Location); err != nil {
			return nil, 0, fmt.Errorf("read noted result: %w", err)
		}
		if batch != lastBatch {
			batches, lastBatch = batches+1, batch
		}
		ref := endpoint.Ref{Org: org, Endpoint: endpoint.ID(id)}
		if updates[ref] == nil {
			updates[ref] = &Update{Ref: ref}
		}
		outcome.StatusCode = int(code)
		updates[ref].gather(time.UnixMicro(micros).UTC(), time.Duration(nanos), outcome)
	}
	return updates, batches, rows.Err()
}

// LastSuccesses returns when each endpoint last succeeded, or the zero time, in the order given.
// Unlike a [State], it includes results that are recorded and not yet folded.
func LastSuccesses(ctx context.Context, q sqlx.QueryerContext, refs []endpoint.Ref) ([]time.Time, error) {
	rows, err := q.QueryContext(ctx, `
		SELECT max(n) - 1, max(at) FROM (
			SELECT org_id, id, n, (SELECT last_success_at FROM kurier.health_states WHERE (org_id, endpoint_id) = (k.org_id, k.id)) AS at
			FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY k (org_id, id, n)
			UNION ALL
			SELECT r.org_id, r.id, NULL, timestamptz 'epoch' + r.micros * interval '1 microsecond'
			FROM kurier.health_intake, unnest(org_ids, endpoint_ids, ended_micros, status_codes) r (org_id, id, micros, code)
			WHERE r.code BETWEEN 200 AND 299 AND r.id = ANY($2::bigint[])
		) successes GROUP BY org_id, id HAVING max(n) IS NOT NULL`, endpoint.RefArrays(refs).Args()...)
	if err != nil {
		return nil, fmt.Errorf("read last successes: %w", err)
	}
	defer rows.Close()
	times := make([]time.Time, len(refs))
	for rows.Next() {
		index, at := 0, time.Time{}
		if err := rows.Scan(&index, orZero{&at}); err != nil {
			return nil, fmt.Errorf("read last success: %w", err)
		}
		times[index] = at
	}
	return times, rows.Err()
}
