package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/postgres"
)

// RetryOptions qualify a Retry now.
type RetryOptions struct {
	// Round is the round that the person saw. If the delivery has moved on, nothing happens, so
	// that a double click sends once. Zero means whichever is current.
	Round int
	// SendAgain lets a delivered one go out again.
	SendAgain bool
}

// RetryNow sends a failed or exhausted delivery at once, with the full schedule ahead of it. If
// an attempt is running, that one counts if it succeeds. It returns false if there was nothing to do.
func (s *Store) RetryNow(ctx context.Context, by account.Actor, key Key, options RetryOptions) (retried bool, _ error) {
	var due []Backlog
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		found, err := lockCandidates(ctx, tx, key.Org, []ID{key.ID})
		if err != nil {
			return err
		}
		if len(found) == 0 || found[0].neverSent() {
			return ErrNotFound
		}
		c := found[0]
		retried = (c.CanRetry() || (options.SendAgain && c.CanSendAgain())) && (options.Round == 0 || options.Round == c.Round)
		if !retried {
			return nil
		}
		now := s.db.Now()
		if due, err = beginRounds(ctx, tx, found, ManualRetry{Actor: by, At: now}); err != nil {
			return err
		}
		return account.Audit(ctx, tx, account.Entry{
			Org: key.Org, Actor: by, Action: "delivery.retried", Target: key.String(), Detail: c.EventID, At: now,
		})
	})
	if err != nil {
		return false, err
	}
	s.wakeAll(due)
	return retried, nil
}

// candidate is a delivery, or an event that never had one, that a person may want sent.
type candidate struct {
	Delivery
	RetriedAt       *time.Time `db:"retried_at"`
	PayloadBytes    int        `db:"payload_bytes"`
	EndpointOrdered bool       `db:"ordered"`
}

func (c *candidate) neverSent() bool { return c.Round == 0 }

const wantedIDs = `unnest($2::bigint[], $3::bigint[]) k (event_seq, endpoint_id)`

// lockCandidates locks the events against erasure and retention, and then takes the locks in the
// order of [Store.Record]: the queue, then the log.
func lockCandidates(ctx context.Context, tx *sqlx.Tx, org string, sorted []ID) ([]candidate, error) {
	seqs, endpoints := splitIDs(sorted)
	_, err := tx.ExecContext(ctx, `SELECT count(*) FROM unnest($2::bigint[]) k (seq),
		LATERAL (SELECT FROM kurier.events WHERE (org_id, seq) = ($1, k.seq) FOR KEY SHARE) locked`, org, seqs)
	if err != nil {
		return nil, fmt.Errorf("lock events: %w", err)
	}
	for _, table := range []string{"kurier.queue", "kurier.deliveries"} {
		_, err := tx.ExecContext(ctx, `SELECT count(*) FROM `+wantedIDs+`, LATERAL (SELECT FROM `+table+`
			WHERE (org_id, event_seq, endpoint_id) = ($1, k.event_seq, k.endpoint_id) FOR UPDATE) locked`, org, seqs, endpoints)
		if err != nil {
			return nil, fmt.Errorf("lock %s: %w", table, err)
		}
	}
	return readCandidates(ctx, tx, org, sorted)
}

func readCandidates(ctx context.Context, tx *sqlx.Tx, org string, ids []ID) (found []candidate, _ error) {
	seqs, endpoints := splitIDs(ids)
	err := tx.SelectContext(ctx, &found, `
		SELECT e.org_id, k.event_seq, k.endpoint_id, coalesce(`+shownStatus+`, '') AS status, coalesce(d.round, 0) AS round,
			coalesce(d.thin, false) OR p.thin AS thin, d.delivered_at, d.retried_at,
			e.id AS event_id, e.type, coalesce(e.request_id, '') AS request_id, `+isSuperseded+` AS superseded,
			e.data IS NULL AS erased, coalesce(octet_length(e.data), 0) AS payload_bytes,
			p.deleted_at IS NOT NULL AS endpoint_deleted, p.ordered
		FROM `+wantedIDs+`
		CROSS JOIN LATERAL (SELECT * FROM kurier.events WHERE (org_id, seq) = ($1, k.event_seq) OFFSET 0) e
		CROSS JOIN LATERAL (SELECT * FROM kurier.endpoints WHERE (org_id, id) = ($1, k.endpoint_id) OFFSET 0) p
		LEFT JOIN LATERAL (SELECT * FROM kurier.deliveries
			WHERE (org_id, event_seq, endpoint_id) = ($1, k.event_seq, k.endpoint_id) OFFSET 0) d ON true
		ORDER BY k.event_seq, k.endpoint_id`, org, seqs, endpoints)
	if err != nil {
		return nil, fmt.Errorf("read deliveries to retry: %w", err)
	}
	return found, nil
}

// beginRounds queues locked candidates for a new round, in the order given, and returns the lanes
// that have become due. A running attempt keeps its lease, and so is adopted.
func beginRounds(ctx context.Context, tx *sqlx.Tx, chosen []candidate, asked ManualRetry) (due []Backlog, _ error) {
	lane := FreshLane
	if asked.Bulk != 0 {
		lane = BacklogLane
	}
	rows, lanes := postgres.NewArrays(9), map[Backlog]bool{}
	for i, c := range chosen {
		orderKey := ""
		if c.EndpointOrdered || asked.Bulk != 0 {
			orderKey = c.RequestID
		}
		c.AddTo(rows).Text(c.Type).Bool(c.Thin).Int(int64(c.Round + 1)).Int(int64(Weight(c.PayloadBytes))).Text(orderKey).
			Time(asked.At.Add(time.Duration(i) * time.Microsecond))
		if backlog := (Backlog{Ref: c.EndpointRef(), Lane: lane, Due: asked.At}); !lanes[backlog] {
			lanes[backlog], due = true, append(due, backlog)
		}
	}
	_, err := tx.ExecContext(ctx, `
		WITH chosen AS MATERIALIZED (
			SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::boolean[], $6::bigint[], $7::bigint[],
				$8::text[], $9::timestamptz[]) c (org_id, event_seq, endpoint_id, type, thin, round, weight, order_key, due)),
		noted AS (
			INSERT INTO kurier.retries (org_id, event_seq, endpoint_id, round, actor_kind, actor_name, asked_at, bulk_id,
				former_status, former_attempt_count, former_next_attempt_at, former_not_before)
			SELECT c.org_id, c.event_seq, c.endpoint_id, c.round, $10, $11, $12, nullif($13::bigint, 0),
				d.status, coalesce(d.attempt_count, 0), coalesce(q.planned_due, d.next_attempt_at), q.not_before
			FROM chosen c LEFT JOIN kurier.deliveries d ON `+byKey("d", "c")+`
			LEFT JOIN kurier.queue q ON `+byKey("q", "c")+`),
		logged AS (
			INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin, round, next_attempt_at, retried_at)
			SELECT org_id, event_seq, endpoint_id, type, thin, round, $12, $12 FROM chosen
			ON CONFLICT (org_id, event_seq, endpoint_id) DO UPDATE SET status = 'pending', attempt_count = 0,
				thin = excluded.thin, round = excluded.round, next_attempt_at = $12, retried_at = $12)
		INSERT INTO kurier.queue AS q (org_id, event_seq, endpoint_id, due, bulk_id, round, lane, weight, thin, order_key)
		SELECT org_id, event_seq, endpoint_id, due, nullif($13, 0), round, $14, weight, thin, nullif(order_key, '') FROM chosen
		ON CONFLICT (org_id, event_seq, endpoint_id) DO UPDATE SET attempts = 0, not_before = NULL, planned_due = NULL, parked = false,
			bulk_id = excluded.bulk_id, round = excluded.round, lane = excluded.lane, thin = excluded.thin,
			order_key = coalesce(excluded.order_key, q.order_key),
			due = CASE WHEN q.token IS NOT NULL AND q.due > $12 THEN q.due ELSE excluded.due END,
			token = CASE WHEN q.due > $12 THEN q.token END`,
		rows.Args(asked.Kind, asked.Name, asked.At, asked.Bulk, lane)...)
	if err != nil {
		return nil, fmt.Errorf("queue %d deliveries again: %w", len(chosen), err)
	}
	return due, nil
}
