package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

// applyChanges writes the changes, and returns the work that they made due.
func applyChanges(ctx context.Context, tx *sqlx.Tx, changes []Change, rows map[Key]*queueRow, now time.Time) ([]Backlog, error) {
	var due []Backlog
	finished, scheduled, logged := postgres.NewArrays(1), postgres.NewArrays(7), postgres.NewArrays(13)
	ended, bulks := newTurns(), bulkTally{}
	for _, c := range changes {
		c.AddTo(logged).Text(string(c.Status)).Int(int64(c.round)).Int(int64(c.attempts)).Text(string(c.Class())).
			Int(int64(c.StatusCode)).Text(string(c.Fault)).Text(c.Error).Text(c.Location).Time(c.EndedAt()).Time(c.due)
		row := rows[c.Key]
		if row == nil {
			continue
		}
		if c.due.IsZero() {
			finished.Text(row.Place)
		} else {
			scheduled.Text(row.Place).Time(c.due).Time(c.notBefore).Int(int64(c.attempts)).Int(int64(c.lane)).Int(int64(c.bulk)).Text(c.orderKey)
			due = append(due, Backlog{Ref: c.EndpointRef(), Lane: c.lane, Due: c.due})
		}
		if c.Status != Pending {
			bulks.add(c.Org, row.Bulk, c.Status == Delivered)
			if c.orderKey == "" {
				ended.end(c.Key, row.OrderKey)
			}
		}
	}
	if err := postgres.ExecEach(ctx, tx, finished.For(unqueueFinished), scheduled.For(scheduleNext), logged.For(updateLog)); err != nil {
		return nil, fmt.Errorf("update deliveries: %w", err)
	}
	if err := bulks.store(ctx, tx); err != nil {
		return nil, err
	}
	woken, err := ended.wakeNext(ctx, tx, now)
	return append(due, woken...), err
}

const (
	unqueueFinished = `DELETE FROM kurier.queue WHERE ctid = ANY($1::text[]::tid[])`
	scheduleNext    = `
		UPDATE kurier.queue q SET token = NULL, due = c.due, not_before = c.not_before, attempts = c.attempts,
			lane = c.lane, bulk_id = nullif(c.bulk_id, 0), order_key = nullif(c.order_key, ''), planned_due = NULL,
			early_attempts = CASE WHEN q.planned_due IS NOT NULL AND q.attempts = c.attempts THEN q.early_attempts + 1 ELSE 0 END
		FROM unnest($1::text[]::tid[], $2::timestamptz[], $3::timestamptz[], $4::bigint[], $5::bigint[], $6::bigint[], $7::text[])
			c (place, due, not_before, attempts, lane, bulk_id, order_key)
		WHERE q.ctid = c.place`
)

var updateLog = `
	UPDATE kurier.deliveries d SET status = c.status, attempt_count = greatest(d.attempt_count, c.attempts), class = c.class,
		last_status_code = c.code, last_fault = c.fault, last_error = c.error, last_location = c.location,
		last_attempt_at = c.ended_at, next_attempt_at = c.due,
		delivered_at = CASE WHEN c.status = 'delivered' THEN c.ended_at ELSE d.delivered_at END
	FROM (SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::text[]), unnest($5::bigint[]),
		unnest($6::bigint[]), unnest($7::text[]), unnest($8::bigint[]), unnest($9::text[]), unnest($10::text[]),
		unnest($11::text[]), unnest($12::timestamptz[]), unnest($13::timestamptz[]))
		c (org_id, event_seq, endpoint_id, status, round, attempts, class, code, fault, error, location, ended_at, due)
	WHERE ` + byKey("d", "c") + ` AND d.round = c.round AND d.status NOT IN ('delivered', 'cancelled')`
