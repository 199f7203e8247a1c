package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/postgres"
)

// Record stores attempts and their deliveries' next states in one transaction, in which it also
// calls alongside with the changes. Results that were stored by an earlier call change nothing,
// so after an error the caller can pass the same results again.
func (s *Store) Record(ctx context.Context, results []*Result, alongside func(*sqlx.Tx, []Change) error) error {
	// Locks taken in one order cannot deadlock.
	slices.SortStableFunc(results, func(a, b *Result) int { return cmp.Or(cmp.Compare(a.Org, b.Org), a.compare(b.ID)) })
	var due []Backlog
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		rows, err := lockQueueRows(ctx, tx, results)
		if err != nil {
			return err
		}
		results, err := withoutLateAnswers(ctx, tx, results, rows)
		if err != nil || len(results) == 0 {
			return err
		}
		if isNew, err := insertAttempts(ctx, tx, results); err != nil || !isNew {
			return err
		}
		now := s.db.Now()
		changes := settleAll(results, rows, now)
		if due, err = applyChanges(ctx, tx, changes, rows, now); err != nil {
			return err
		}
		if err := noteAnswers(ctx, tx, changes, rows, now); err != nil {
			return err
		}
		return alongside(tx, changes)
	})
	if err != nil {
		return fmt.Errorf("record %d attempts: %w", len(results), err)
	}
	s.wakeAll(due)
	return nil
}

func (s *Store) wakeAll(due []Backlog) {
	for _, backlog := range due {
		s.Wake(backlog)
	}
}

func lockQueueRows(ctx context.Context, tx *sqlx.Tx, results []*Result) (map[Key]*queueRow, error) {
	keys := postgres.NewArrays(3)
	for _, r := range results {
		r.AddTo(keys)
	}
	found, err := tx.QueryContext(ctx, `
		SELECT k.n, coalesce(q.token, 0), q.round, q.lane, coalesce(q.bulk_id, 0), coalesce(q.order_key, ''),
			p.ordered, p.deleted_at IS NOT NULL, p.catch_up, q.planned_due
		FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY k (org_id, event_seq, endpoint_id, n),
		LATERAL (SELECT * FROM kurier.queue WHERE (org_id, event_seq, endpoint_id) = (k.org_id, k.event_seq, k.endpoint_id) FOR UPDATE) q,
		LATERAL (SELECT * FROM kurier.endpoints WHERE (org_id, id) = (k.org_id, k.endpoint_id) OFFSET 0) p`, keys.Args()...)
	if err != nil {
		return nil, fmt.Errorf("lock queue rows: %w", err)
	}
	defer found.Close()
	rows := make(map[Key]*queueRow, len(results))
	for found.Next() {
		row, n := &queueRow{}, 0
		err := found.Scan(&n, &row.Token, &row.Round, &row.Lane, &row.Bulk, &row.OrderKey, &row.EndpointOrdered, &row.EndpointDeleted,
			&row.EndpointCatchesUp, &row.PlannedDue)
		if err != nil {
			return nil, fmt.Errorf("read queue row: %w", err)
		}
		rows[results[n-1].Key] = row
	}
	return rows, found.Err()
}

func insertAttempts(ctx context.Context, tx *sqlx.Tx, results []*Result) (isNew bool, _ error) {
	attempts := postgres.NewArrays(17)
	var thin, early pq.Int64Array
	for _, r := range results {
		r.AddTo(attempts).Int(int64(r.Token)).Time(r.StartedAt).Int(int64(r.Duration)).Int(int64(r.RetryAfter)).
			Int(int64(r.Round)).Int(int64(r.Number)).Int(int64(r.StatusCode)).Text(string(r.Fault)).Text(r.Error).
			Text(r.Location).Text(r.URL).Bytes(r.RequestHead).Bytes(r.ResponseHead).Bytes(r.ResponseBody)
		// Few attempts are thin or early, so these list their places in the batch.
		if r.Thin {
			thin = append(thin, int64(attempts.Rows()))
		}
		if r.Early {
			early = append(early, int64(attempts.Rows()))
		}
	}
	inserted, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.attempts (org_id, event_seq, endpoint_id, token, started_at, duration_ns, retry_after_ns,
			round, number, status_code, fault, error, location, url, request_head, response_head, response_body, thin, early)
		SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::timestamptz[]),
			unnest($6::bigint[]), unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::bigint[]), unnest($10::bigint[]),
			unnest($11::text[]), unnest($12::text[]), unnest($13::text[]), unnest($14::text[]),
			unnest($15::bytea[]), unnest($16::bytea[]), unnest($17::bytea[]),
			generate_series(1, $22::bigint) = ANY(coalesce($23::bigint[], '{}')),
			generate_series(1, $22::bigint) = ANY(coalesce($24::bigint[], '{}'))
		WHERE NOT EXISTS (SELECT FROM kurier.attempts -- The batch is stored whole or not at all.
			WHERE (org_id, event_seq, endpoint_id, token) = ($18, $19, $20, $21))`,
		attempts.Args(results[0].Org, results[0].EventSeq, results[0].Endpoint, results[0].Token, len(results), thin, early)...)
	if err != nil {
		return false, fmt.Errorf("insert attempts: %w", err)
	}
	count, err := inserted.RowsAffected()
	return count > 0, err
}

// settleAll returns at most one change a delivery. Two results of one delivery meet in a batch
// only if a lease ran out. At most one of them holds the lease, and a success outranks it.
func settleAll(sorted []*Result, rows map[Key]*queueRow, now time.Time) []Change {
	changes := make([]Change, 0, len(sorted))
	for _, r := range sorted {
		change, counts := settle(r, rows[r.Key], now)
		last := len(changes) - 1
		switch {
		case !counts:
		case last < 0 || changes[last].Key != r.Key:
			changes = append(changes, change)
		case change.Status == Delivered:
			changes[last] = change
		}
	}
	return changes
}

// applyChanges writes the changes, and returns the work that they made due.
func applyChanges(ctx context.Context, tx *sqlx.Tx, changes []Change, rows map[Key]*queueRow, now time.Time) ([]Backlog, error) {
	var due []Backlog
	arrays, ended, bulks := postgres.NewArrays(17), newTurns(), bulkTally{}
	for _, c := range changes {
		c.AddTo(arrays).Text(string(c.Status)).Int(int64(c.round)).Int(int64(c.attempts)).
			Text(string(c.Class())).Int(int64(c.StatusCode)).Text(string(c.Fault)).Text(c.Error).Text(c.Location).Time(c.EndedAt()).
			Time(c.due).Time(c.notBefore).Int(int64(c.lane)).Int(int64(c.bulk)).Text(c.orderKey)
		if !c.due.IsZero() {
			due = append(due, Backlog{Ref: c.EndpointRef(), Lane: c.lane, Due: c.due})
		}
		if row := rows[c.Key]; row != nil && c.Status != Pending {
			bulks.add(c.Org, row.Bulk, c.Status == Delivered)
			if c.orderKey == "" {
				ended.end(c.Key, row.OrderKey)
			}
		}
	}
	_, err := tx.ExecContext(ctx, `
		WITH change AS MATERIALIZED (
			SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::bigint[], $6::bigint[],
				$7::text[], $8::bigint[], $9::text[], $10::text[], $11::text[], $12::timestamptz[],
				$13::timestamptz[], $14::timestamptz[], $15::bigint[], $16::bigint[], $17::text[])
			c (org_id, event_seq, endpoint_id, status, round, attempts, class, code, fault, error, location, ended_at,
				due, not_before, lane, bulk_id, order_key)),
		finished AS (
			DELETE FROM kurier.queue q USING change c
			WHERE (q.org_id, q.event_seq, q.endpoint_id) = (c.org_id, c.event_seq, c.endpoint_id) AND c.due IS NULL AND q.round = c.round),
		scheduled AS (
			UPDATE kurier.queue q SET token = NULL, due = c.due, not_before = c.not_before, attempts = c.attempts,
				lane = c.lane, bulk_id = nullif(c.bulk_id, 0), order_key = nullif(c.order_key, ''), planned_due = NULL,
				early_attempts = CASE WHEN q.planned_due IS NOT NULL AND q.attempts = c.attempts THEN q.early_attempts + 1 ELSE 0 END
			FROM change c WHERE (q.org_id, q.event_seq, q.endpoint_id) = (c.org_id, c.event_seq, c.endpoint_id) AND c.due IS NOT NULL)
		UPDATE kurier.deliveries d SET status = c.status, attempt_count = greatest(d.attempt_count, c.attempts), class = c.class,
			last_status_code = c.code, last_fault = c.fault, last_error = c.error, last_location = c.location,
			last_attempt_at = c.ended_at, next_attempt_at = c.due,
			delivered_at = CASE WHEN c.status = 'delivered' THEN c.ended_at ELSE d.delivered_at END
		FROM change c WHERE (d.org_id, d.event_seq, d.endpoint_id) = (c.org_id, c.event_seq, c.endpoint_id)
			AND d.round = c.round AND d.status NOT IN ('delivered', 'cancelled')`, arrays.Args()...)
	if err != nil {
		return nil, fmt.Errorf("update deliveries: %w", err)
	}
	if err := bulks.store(ctx, tx); err != nil {
		return nil, err
	}
	woken, err := ended.wakeNext(ctx, tx, now)
	return append(due, woken...), err
}
