package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

// OfEvents joins a statement's table to the events $2 of organisation $1. Given "= ANY($2)" and
// stale statistics, the planner would read all of the organisation's rows; see [postgres.JoinByKey].
const OfEvents = `(SELECT $1::text AS org, unnest($2::bigint[]) AS seq OFFSET 0) k WHERE org_id = ANY(ARRAY[k.org]) AND event_seq = k.seq`

// Erasure is what [Store.Erase] did to the queue.
type Erasure struct {
	Cancelled int
	Due       []Backlog // what waited behind the cancelled ones, to be woken after the commit
}

// Erase cancels the unfinished deliveries of events that the caller has locked, and removes the
// stored answers, which may echo a payload. Each statement waits for results that are being
// recorded, so that the next one sees them; see [withoutLateAnswers] for those that come later.
func (s *Store) Erase(ctx context.Context, tx *sqlx.Tx, org string, eventSeqs pq.Int64Array) (Erasure, error) {
	if err := Unpack(ctx, tx, org, ident.ID(slices.Max(eventSeqs))); err != nil {
		return Erasure{}, err
	}
	var unqueued []endedTurn
	err := tx.SelectContext(ctx, &unqueued, `DELETE FROM kurier.queue USING `+OfEvents+`
		RETURNING org_id, event_seq, endpoint_id, coalesce(order_key, '') AS order_key`, org, eventSeqs)
	if err != nil {
		return Erasure{}, fmt.Errorf("cancel erased deliveries: %w", err)
	}
	for _, statement := range []string{
		`UPDATE kurier.deliveries SET next_attempt_at = NULL, last_location = '',
			status = CASE WHEN status IN ('pending', 'failed') THEN 'cancelled' ELSE status END`,
		`UPDATE kurier.attempts SET response_head = NULL, response_body = NULL, location = ''`,
	} {
		if _, err := tx.ExecContext(ctx, statement+` FROM `+OfEvents, org, eventSeqs); err != nil {
			return Erasure{}, fmt.Errorf("erase answers: %w", err)
		}
	}
	due, err := turnsOf(unqueued).wakeNext(ctx, tx, s.db.Now())
	return Erasure{Cancelled: len(unqueued), Due: due}, err
}

// withoutLateAnswers returns the results as they may be stored. One that has no queue row loses its
// answer, since its event may have been erased, and is dropped if its delivery has been removed.
func withoutLateAnswers(ctx context.Context, tx *sqlx.Tx, results []*Result, rows map[Key]*queueRow) ([]*Result, error) {
	late := postgres.NewArrays(3)
	for _, r := range results {
		if rows[r.Key] == nil {
			r.ResponseHead, r.ResponseBody, r.Location = nil, nil, ""
			r.AddTo(late)
		}
	}
	if late.Rows() == 0 {
		return results, nil
	}
	var stored []Key
	err := tx.SelectContext(ctx, &stored, `
		SELECT k.* FROM unnest($1::text[], $2::bigint[], $3::bigint[]) k (org_id, event_seq, endpoint_id),
		LATERAL (SELECT FROM kurier.deliveries
			WHERE (org_id, event_seq, endpoint_id) = (k.org_id, k.event_seq, k.endpoint_id) FOR UPDATE) d`, late.Args()...)
	if err != nil {
		return nil, fmt.Errorf("lock the deliveries of late results: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(results), func(r *Result) bool {
		return rows[r.Key] == nil && !slices.Contains(stored, r.Key)
	}), nil
}
