package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

// Lane is one of an endpoint's two queues.
type Lane int

// The lanes, in the order that they are served.
const (
	FreshLane   Lane = iota // new events, and Retry now
	BacklogLane             // scheduled retries, bulk retries, and events that came during a pause
	Lanes
)

// Weight returns how many of the dispatcher's slots a payload of the size takes while it is sent,
// so that a bound on slots is also one on memory.
func Weight(payloadBytes int) int { return 1 + payloadBytes/(32<<10) }

// Backlog says when the first row of a lane falls due.
type Backlog struct {
	endpoint.Ref
	Lane Lane      `db:"lane"`
	Due  time.Time `db:"due"`
}

// Want asks for due rows of a lane, none of which is due before Due, up to a total weight.
type Want struct {
	Backlog
	Slots int
	// Limited says that the endpoint has a rate or concurrency limit.
	Limited bool
	// OrderedSince is a time at which the endpoint was ordered already, or zero if it is not ordered.
	OrderedSince time.Time
}

// Lease is the right to make one attempt, until a time. Its token fences the result.
type Lease struct {
	Key
	Token    ident.ID  `db:"token"`
	Until    time.Time `db:"due"`
	Lane     Lane      `db:"lane"`
	Round    int       `db:"round"`
	Attempts int       `db:"attempts"` // made before this one, in the round
	Weight   int       `db:"weight"`
	Thin     bool      `db:"thin"`
	InOrder  bool      `db:"in_order"`
	Early    bool      `db:"early"` // ahead of the schedule, to catch up
	HandOff  HandOffID // 0 if the lease was claimed
}

// Claim leases due rows, among them those whose last lease ran out. It also returns when each
// wanted lane that has rows left is next due.
func (s *Store) Claim(ctx context.Context, wants []Want, leaseFor time.Duration) (leases []Lease, left []Backlog, _ error) {
	const (
		wanted = `unnest($1::text[], $2::bigint[], $3::bigint[], $4::timestamptz[], $5::bigint[])
			w (org_id, endpoint_id, lane, floor, slots)`
		// The floor spares the scan the dead rows at the start of the lane.
		inLane = `kurier.queue WHERE (org_id, endpoint_id, lane) = (w.org_id, w.endpoint_id, w.lane)
			AND due > 'epoch' AND due >= w.floor`
	)
	if err := s.unpackForClaim(ctx, wants); err != nil {
		return nil, nil, err
	}
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		limits, err := s.lockAllowances(ctx, tx, wants, leaseFor)
		if err != nil {
			return err
		}
		now, lanes := s.db.Now(), postgres.NewArrays(5)
		for _, want := range limits.trim(wants, now) {
			lanes.Text(want.Org).Int(int64(want.Endpoint)).Int(int64(want.Lane)).Time(want.Due).Int(int64(want.Slots))
		}
		// A lease that a crash of the database forgets costs a duplicate at worst, so the commit need not wait.
		err = tx.SelectContext(ctx, &leases, `
			UPDATE kurier.queue SET due = $7, token = $8, parked = false
			WHERE ctid = ANY(ARRAY(
				SELECT picked.ctid FROM `+wanted+`, LATERAL (
					SELECT ctid, sum(weight) OVER (ROWS UNBOUNDED PRECEDING) - weight AS taken FROM (
						SELECT ctid, weight FROM `+inLane+` AND due <= $6 ORDER BY due LIMIT w.slots FOR UPDATE SKIP LOCKED) due
				) picked WHERE picked.taken < w.slots))
			AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL
			RETURNING org_id, event_seq, endpoint_id, token, due, lane, round, attempts, weight, thin,
				order_key IS NOT NULL AS in_order, coalesce(planned_due > $6, false) AS early`,
			lanes.Args(now, now.Add(leaseFor), s.db.NewID())...)
		if err != nil {
			return err
		}
		if err := adoptIntoOrder(ctx, tx, wants, leases); err != nil {
			return err
		}
		if leases, err = parkBlocked(ctx, tx, leases, now); err != nil {
			return err
		}
		err = tx.SelectContext(ctx, &left, `
			SELECT w.org_id, w.endpoint_id, w.lane, first.due
			FROM `+wanted+`, LATERAL (SELECT due FROM `+inLane+` AND (token IS NULL OR due <= $6) ORDER BY due LIMIT 1) first`,
			lanes.Args(now)...)
		if err != nil {
			return err
		}
		return limits.spend(ctx, tx, leases, left, now)
	})
	if err != nil {
		return nil, nil, fmt.Errorf("claim deliveries: %w", err)
	}
	return leases, left, nil
}

// GiveBack ends a lease that was not used, so that its row is due again.
func (s *Store) GiveBack(ctx context.Context, lease Lease) error {
	now := s.db.Now()
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, unpackWhere(`id = $1`), lease.HandOff); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			UPDATE kurier.queue SET token = NULL, due = $5 WHERE (org_id, event_seq, endpoint_id, token) = ($1, $2, $3, $4)`,
			lease.Org, lease.EventSeq, lease.Endpoint, lease.Token, now)
		return err
	})
	if err != nil {
		return fmt.Errorf("give back the lease of %s: %w", lease.ID, err)
	}
	s.Wake(Backlog{Ref: lease.EndpointRef(), Lane: lease.Lane, Due: now})
	return nil
}

// Sweep returns every lane that has rows, whichever process put them there. It skips through the
// index, so its cost follows the number of such lanes and not the backlog.
func (s *Store) Sweep(ctx context.Context) (lanes []Backlog, _ error) {
	const first = `SELECT org_id, endpoint_id, lane, due FROM kurier.queue WHERE due > 'epoch' %s
		ORDER BY org_id, endpoint_id, lane, due LIMIT 1`
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return tx.SelectContext(ctx, &lanes, `
			WITH RECURSIVE found AS ((`+fmt.Sprintf(first, "")+`) UNION ALL
				SELECT next.* FROM found, LATERAL (`+
			fmt.Sprintf(first, `AND (org_id, endpoint_id, lane) > (found.org_id, found.endpoint_id, found.lane)`)+`) next)
			SELECT * FROM found`)
	})
	if err != nil {
		return nil, fmt.Errorf("sweep the queue: %w", err)
	}
	return lanes, nil
}

// CancelDeleted takes a chunk of a deleted endpoint's deliveries off the queue, and returns how
// many. It does nothing to an endpoint that still exists.
func (s *Store) CancelDeleted(ctx context.Context, ref endpoint.Ref) (cancelled int, _ error) {
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return tx.GetContext(ctx, &cancelled, `
			WITH removed AS (
				DELETE FROM kurier.queue WHERE ctid = ANY(ARRAY(
					SELECT ctid FROM kurier.queue WHERE (org_id, endpoint_id) = ($1, $2) AND due > 'epoch'
					AND NOT EXISTS (SELECT FROM kurier.endpoints WHERE (org_id, id) = ($1, $2) AND deleted_at IS NULL)
					ORDER BY lane, due LIMIT 1000 FOR UPDATE SKIP LOCKED))
				RETURNING org_id, event_seq, endpoint_id),
			marked AS (
				UPDATE kurier.deliveries d SET status = 'cancelled', next_attempt_at = NULL FROM removed r
				WHERE `+byKey("d", "r")+`)
			SELECT count(*) FROM removed`, ref.Org, ref.Endpoint)
	})
	if err != nil {
		return 0, fmt.Errorf("cancel the deliveries of %s: %w", ref.Endpoint, err)
	}
	return cancelled, nil
}
