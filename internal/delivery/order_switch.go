package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	// longestPublish is far more than a publish that began before a change of settings can last.
	longestPublish = time.Minute
	// changeReachesAll is how long another process may go on with an endpoint's former settings.
	changeReachesAll = 2 * time.Second
)

// adoptIntoOrder gives order keys to the rows that were queued before their endpoint was ordered,
// for the requests of the leases. So the switch holds at once, however long the queue is.
func adoptIntoOrder(ctx context.Context, tx *sqlx.Tx, wants []Want, leases []Lease) error {
	if !slices.ContainsFunc(wants, func(want Want) bool { return !want.OrderedSince.IsZero() }) {
		return nil
	}
	since, keys := map[endpoint.Ref]time.Time{}, postgres.NewArrays(4)
	for _, want := range wants {
		since[want.Ref] = want.OrderedSince
	}
	for i, lease := range leases {
		if at := since[lease.EndpointRef()]; !at.IsZero() {
			leases[i].InOrder = true
			lease.AddTo(keys).Int(int64(ident.Floor(at.Add(longestPublish))))
		}
	}
	if keys.Rows() == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, `
		WITH request AS MATERIALIZED (
			SELECT DISTINCT k.org_id, k.endpoint_id, k.before, e.request_id
			FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[]) k (org_id, event_seq, endpoint_id, before),
			LATERAL (SELECT request_id FROM kurier.events WHERE (org_id, seq) = (k.org_id, k.event_seq) OFFSET 0) e
			WHERE e.request_id IS NOT NULL)
		UPDATE kurier.queue q SET order_key = r.request_id FROM request r,
		LATERAL (SELECT org_id, seq AS event_seq, r.endpoint_id FROM kurier.events
			WHERE (org_id, request_id) = (r.org_id, r.request_id) AND seq + 0 < r.before OFFSET 0) sibling
		WHERE `+byKey("q", "sibling")+` AND q.order_key IS NULL`, keys.Args()...)
	if err != nil {
		return fmt.Errorf("put waiting deliveries in order: %w", err)
	}
	return nil
}

// DropOrder frees a chunk of the rows of an endpoint that is no longer ordered, and reports whether
// more may be left. The rows of a bulk retry keep their order.
func (s *Store) DropOrder(ctx context.Context, ref endpoint.Ref) (more bool, _ error) {
	var due []Backlog
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		var freed []endedTurn
		now := s.db.Now()
		err := tx.SelectContext(ctx, &freed, `
			WITH keyed AS MATERIALIZED (
				SELECT org_id, event_seq, endpoint_id, order_key FROM kurier.queue
				WHERE (org_id, endpoint_id) = ($1, $2) AND order_key IS NOT NULL AND bulk_id IS NULL
					AND EXISTS (SELECT FROM kurier.endpoints WHERE (org_id, id) = ($1, $2) AND dropping_order)
				ORDER BY order_key, event_seq LIMIT $4 FOR UPDATE)
			UPDATE kurier.queue q SET order_key = NULL, parked = false, due = CASE WHEN parked THEN $3 ELSE due END
			FROM keyed k WHERE `+byKey("q", "k")+` RETURNING k.*`,
			ref.Org, ref.Endpoint, now, chunkSize)
		if err != nil {
			return err
		}
		if more = len(freed) > 0; !more {
			_, err = tx.ExecContext(ctx, `UPDATE kurier.endpoints SET dropping_order = false WHERE (org_id, id) = ($1, $2) AND updated_at < $3`,
				ref.Org, ref.Endpoint, now.Add(-changeReachesAll))
			return err
		}
		due, err = turnsOf(freed).wakeNext(ctx, tx, now)
		due = append(due, Backlog{Ref: ref, Lane: FreshLane, Due: now}, Backlog{Ref: ref, Lane: BacklogLane, Due: now})
		return err
	})
	if err != nil {
		return false, fmt.Errorf("drop the order of %s: %w", ref.Endpoint, err)
	}
	s.wakeAll(due)
	return more, nil
}
