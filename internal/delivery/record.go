package delivery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
)

// Record stores attempts and their deliveries' next states in one transaction, in which it also
// calls alongside with the changes. Results that were stored by an earlier call change nothing,
// so after an error the caller can pass the same results again.
func (s *Store) Record(ctx context.Context, results []*Result, alongside func(*sqlx.Tx, []Change) error) error {
	// Locks taken in one order cannot deadlock.
	slices.SortStableFunc(results, func(a, b *Result) int { return cmp.Or(cmp.Compare(a.Org, b.Org), a.compare(b.ID)) })
	orgs := make([]string, len(results))
	for i, r := range results {
		orgs[i] = r.Org
	}
	sets, err := s.endpoints.CachedAll(ctx, orgs)
	if err != nil {
		return fmt.Errorf("record %d attempts: %w", len(results), err)
	}
	var due []Backlog
	err = s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		// A plan for the very values would copy their arrays several times, and be no better.
		if _, err := tx.ExecContext(ctx, `SET LOCAL plan_cache_mode = force_generic_plan`); err != nil {
			return err
		}
		settled, queued, err := settleHandOffs(ctx, tx, results, sets)
		if err != nil {
			return err
		}
		rows, err := lockQueueRows(ctx, tx, queued)
		if err != nil {
			return err
		}
		if queued, err = withoutLateAnswers(ctx, tx, queued, rows); err != nil {
			return err
		}
		if isNew, err := insertAttempts(ctx, tx, slices.Concat(settled, queued)); err != nil || !isNew {
			return err
		}
		now := s.db.Now()
		changes := settleAll(queued, rows, now)
		if due, err = applyChanges(ctx, tx, changes, rows, now); err != nil {
			return err
		}
		changes = slices.Grow(changes, len(settled))
		for _, r := range settled {
			changes = append(changes, Change{Result: r, Status: Delivered})
		}
		if err := noteAnswers(ctx, tx, changes, sets, now); err != nil {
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
	rows := make(map[Key]*queueRow, len(results))
	if len(results) == 0 {
		return rows, nil
	}
	keys := postgres.NewArrays(3)
	for _, r := range results {
		r.AddTo(keys)
	}
	found, err := tx.QueryContext(ctx, `
		SELECT k.n, q.ctid, coalesce(q.token, 0), q.round, q.lane, coalesce(q.bulk_id, 0), coalesce(q.order_key, ''), q.planned_due
		FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY k (org_id, event_seq, endpoint_id, n),
		LATERAL (SELECT ctid, token, round, lane, bulk_id, order_key, planned_due FROM kurier.queue
			WHERE (org_id, event_seq, endpoint_id) = (k.org_id, k.event_seq, k.endpoint_id) FOR UPDATE) q`, keys.Args()...)
	if err != nil {
		return nil, fmt.Errorf("lock queue rows: %w", err)
	}
	defer found.Close()
	for found.Next() {
		row, n := &queueRow{}, 0
		if err := found.Scan(&n, &row.Place, &row.Token, &row.Round, &row.Lane, &row.Bulk, &row.OrderKey, &row.PlannedDue); err != nil {
			return nil, fmt.Errorf("read queue row: %w", err)
		}
		rows[results[n-1].Key] = row
	}
	if err := found.Err(); err != nil {
		return nil, fmt.Errorf("lock queue rows: %w", err)
	}
	return rows, readEndpointFlags(ctx, tx, rows)
}

// readEndpointFlags reads each endpoint once, however many of the rows it has.
func readEndpointFlags(ctx context.Context, tx *sqlx.Tx, rows map[Key]*queueRow) error {
	flags := map[endpoint.Ref]endpointFlags{}
	for key := range rows {
		flags[key.EndpointRef()] = endpointFlags{}
	}
	var flagged []struct {
		endpoint.Ref
		endpointFlags
	}
	err := tx.SelectContext(ctx, &flagged, `
		SELECT k.*, p.* FROM unnest($1::text[], $2::bigint[]) k (org_id, endpoint_id), LATERAL (
			SELECT ordered, deleted_at IS NOT NULL AS deleted FROM kurier.endpoints
			WHERE (org_id, id) = (k.org_id, k.endpoint_id) OFFSET 0) p
		WHERE p.ordered OR p.deleted`, endpoint.RefArrays(slices.Collect(maps.Keys(flags))).Args()...)
	if err != nil {
		return fmt.Errorf("read the endpoints of results: %w", err)
	}
	for _, p := range flagged {
		flags[p.Ref] = p.endpointFlags
	}
	for key, row := range rows {
		row.Endpoint = flags[key.EndpointRef()]
	}
	return nil
}

func insertAttempts(ctx context.Context, tx *sqlx.Tx, results []*Result) (isNew bool, _ error) {
	if len(results) == 0 {
		return false, nil
	}
	attempts := postgres.NewArrays(22)
	for _, r := range results {
		r.AddTo(attempts).Int(int64(r.Token)).Time(r.StartedAt).Int(int64(r.Duration)).Int(int64(r.RetryAfter)).
			Int(int64(r.Round)).Int(int64(r.Number)).Bool(r.Thin).Bool(r.Early).Int(int64(r.StatusCode)).Text(string(r.Fault)).
			Text(r.Error).Text(r.Location).Text(r.URL).Text(r.Brand).Int(r.SignedAt).Text(r.MaskedHeaders).
			Bytes(r.MACs).Bytes(r.ResponseHead).Bytes(r.ResponseBody)
	}
	inserted, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.attempts (org_id, event_seq, endpoint_id, token, started_at, duration_ns, retry_after_ns, round, number,
			thin, early, status_code, fault, error, location, url, brand, signed_at, masked_headers, macs, response_head, response_body)
		SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::timestamptz[]),
			unnest($6::bigint[]), unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::bigint[]), unnest($10::boolean[]),
			unnest($11::boolean[]), unnest($12::bigint[]), unnest($13::text[]), unnest($14::text[]), unnest($15::text[]),
			unnest($16::text[]), unnest($17::text[]), unnest($18::bigint[]), unnest($19::text[]),
			unnest($20::bytea[]), unnest($21::bytea[]), unnest($22::bytea[])
		WHERE NOT EXISTS (SELECT FROM kurier.attempts -- The batch is stored whole or not at all.
			WHERE (org_id, event_seq, endpoint_id, token) = ($23, $24, $25, $26))`,
		attempts.Args(results[0].Org, results[0].EventSeq, results[0].Endpoint, results[0].Token)...)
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
