package delivery

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
)

// An endpoint with limits gets every lease from a claim that holds the lock on its row. So the
// limits hold over all processes, and a delivery that must wait is not touched at all.

const (
	// paceSlack is how much of its unused rate an endpoint keeps, to make up for a late claim.
	paceSlack = 50 * time.Millisecond
	// busyPause is how soon to look again when all that may run at once is running.
	busyPause = 40 * time.Millisecond
)

// allowance is what a limited endpoint may still send.
type allowance struct {
	endpoint.Ref
	Rate        int       `db:"rate_limit"`
	Concurrency int       `db:"concurrency_limit"`
	NextTurn    time.Time `db:"next_turn"` // when the rate allows the next attempt
	Running     int       `db:"running"`
}

func (a *allowance) interval() time.Duration { return time.Second / time.Duration(a.Rate) }

func (a *allowance) count(now time.Time) int {
	count := math.MaxInt
	if a.Rate > 0 {
		if a.NextTurn.After(now) {
			return 0
		}
		count = 1 + int(now.Sub(a.NextTurn)/a.interval())
	}
	if a.Concurrency > 0 {
		count = min(count, max(a.Concurrency-a.Running, 0))
	}
	return count
}

// allowances is nil if a claim is for no limited endpoint.
type allowances map[endpoint.Ref]*allowance

// lockAllowances waits for other claims of the limited endpoints among the wanted ones.
func (s *Store) lockAllowances(ctx context.Context, tx *sqlx.Tx, wants []Want, leaseFor time.Duration) (allowances, error) {
	if !slices.ContainsFunc(wants, func(want Want) bool { return want.Limited }) {
		return nil, nil
	}
	refs := postgres.NewArrays(2)
	for _, want := range wants {
		if want.Limited {
			refs.Text(want.Org).Int(int64(want.Endpoint))
		}
	}
	const limited = `kurier.endpoints p WHERE (org_id, id) IN (SELECT * FROM unnest($1::text[], $2::bigint[]))`
	if _, err := tx.ExecContext(ctx, `SELECT FROM `+limited+` ORDER BY org_id, id FOR NO KEY UPDATE`, refs.Args()...); err != nil {
		return nil, fmt.Errorf("lock limited endpoints: %w", err)
	}
	// Only a new statement sees the leases of the claim that this one waited for.
	var found []*allowance
	now := s.db.Now()
	err := tx.SelectContext(ctx, &found, `
		SELECT org_id, id AS endpoint_id, rate_limit, concurrency_limit, greatest(next_turn, $3) AS next_turn,
			(SELECT count(*) FROM kurier.queue WHERE concurrency_limit > 0 AND (org_id, endpoint_id) = (p.org_id, p.id)
				AND lane IN ($4, $5) AND due > 'epoch' AND due > $6 AND due < $7 AND token IS NOT NULL) AS running
		FROM `+limited, refs.Args(now.Add(-paceSlack), FreshLane, BacklogLane, now, now.Add(2*leaseFor))...)
	if err != nil {
		return nil, fmt.Errorf("read the endpoints' limits: %w", err)
	}
	all := make(allowances, len(found))
	for _, a := range found {
		all[a.Ref] = a
	}
	return all, nil
}

// trim returns the wants cut down to the limits. Chance decides which lane is served first.
func (all allowances) trim(wants []Want, now time.Time) []Want {
	if all == nil {
		return wants
	}
	wants, given := slices.Clone(wants), map[endpoint.Ref]int{}
	rand.Shuffle(len(wants), func(i, j int) { wants[i], wants[j] = wants[j], wants[i] })
	for i, want := range wants {
		if a := all[want.Ref]; a != nil {
			// The due time was put off by [allowances.spend], so rows may lie before it.
			wants[i].Due, wants[i].Slots = time.Unix(0, 0), min(want.Slots, a.count(now)-given[want.Ref])
			given[want.Ref] += wants[i].Slots
		}
	}
	return wants
}

// spend books the leases, and puts off the lanes that are left until their limits allow more.
func (all allowances) spend(ctx context.Context, tx *sqlx.Tx, leases []Lease, left []Backlog, now time.Time) error {
	if all == nil {
		return nil
	}
	paced := map[*allowance]bool{}
	for _, lease := range leases {
		if a := all[lease.EndpointRef()]; a != nil {
			if a.Running++; a.Rate > 0 {
				a.NextTurn, paced[a] = a.NextTurn.Add(a.interval()), true
			}
		}
	}
	for i, lane := range left {
		if a := all[lane.Ref]; a != nil && a.count(now) == 0 {
			next := a.NextTurn
			if !next.After(now) {
				next = now.Add(busyPause)
			}
			if next.After(lane.Due) {
				left[i].Due = next
			}
		}
	}
	if len(paced) == 0 {
		return nil
	}
	turns := postgres.NewArrays(3)
	for a := range paced {
		turns.Text(a.Org).Int(int64(a.Endpoint)).Time(a.NextTurn)
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE kurier.endpoints p SET next_turn = t.next_turn
		FROM unnest($1::text[], $2::bigint[], $3::timestamptz[]) t (org_id, id, next_turn)
		WHERE (p.org_id, p.id) = (t.org_id, t.id)`, turns.Args()...)
	if err != nil {
		return fmt.Errorf("book the endpoints' rates: %w", err)
	}
	return nil
}
