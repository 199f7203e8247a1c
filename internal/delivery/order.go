package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

// A queue row with an order key, its request's ID, is sent only once no earlier row of its
// endpoint has that key. An ordered endpoint's rows keep the key until they are finished, and a
// bulk retry's rows until their first attempt is over.

const (
	// earlierInOrder says that queue row "earlier" must go before queue row q.
	earlierInOrder = `(earlier.org_id, earlier.endpoint_id, earlier.order_key) = (q.org_id, q.endpoint_id, q.order_key)
		AND earlier.event_seq < q.event_seq`
	// parkFor is only a safety net: the row before wakes a parked one.
	parkFor = 5 * time.Minute
	// lookAgainAfter applies if the row before is being changed at this moment.
	lookAgainAfter = 20 * time.Millisecond
	// headStart lets a row whose turn has come pass the later ones, which are yet to be parked. It is
	// short of what counts as late.
	headStart = LateAfter / 2
)

// parkBlocked gives back the leases that must wait for an earlier row, and returns the others.
// It locks the row before, so that whoever finishes that one afterwards sees the parked one.
func parkBlocked(ctx context.Context, tx *sqlx.Tx, leases []Lease, now time.Time) ([]Lease, error) {
	keys := postgres.NewArrays(3)
	for _, lease := range leases {
		if lease.InOrder {
			lease.AddTo(keys)
		}
	}
	if keys.Rows() == 0 {
		return leases, nil
	}
	var blocked []Key
	err := tx.SelectContext(ctx, &blocked, `
		WITH blocked AS MATERIALIZED (
			SELECT q.ctid, EXISTS (SELECT FROM kurier.queue WHERE ctid = before.ctid FOR SHARE SKIP LOCKED) AS will_be_woken
			FROM unnest($1::text[], $2::bigint[], $3::bigint[]) k (org_id, event_seq, endpoint_id)
			JOIN kurier.queue q ON `+byKey("q", "k")+`,
			LATERAL (SELECT ctid FROM kurier.queue earlier WHERE `+earlierInOrder+` ORDER BY event_seq DESC LIMIT 1) before
			ORDER BY will_be_woken) -- Sorting takes all locks first: a row that this statement has changed cannot be locked.
		UPDATE kurier.queue q SET token = NULL, parked = true, due = CASE WHEN will_be_woken THEN $4::timestamptz ELSE $5 END
		FROM blocked WHERE q.ctid = blocked.ctid RETURNING q.org_id, q.event_seq, q.endpoint_id`,
		keys.Args(now.Add(parkFor), now.Add(lookAgainAfter))...)
	if err != nil {
		return nil, fmt.Errorf("park deliveries that wait their turn: %w", err)
	}
	parked := make(map[Key]bool, len(blocked))
	for _, key := range blocked {
		parked[key] = true
	}
	return slices.DeleteFunc(leases, func(lease Lease) bool { return parked[lease.Key] }), nil
}

// turns collects the rows that have left their order, as organisation, event, endpoint and key.
type turns struct{ *postgres.Arrays }

func newTurns() turns { return turns{postgres.NewArrays(4)} }

func (t turns) end(key Key, orderKey string) {
	if orderKey != "" {
		key.AddTo(t.Arrays).Text(orderKey)
	}
}

// endedTurn is a row that a statement has taken out of its order. One that was in none has no key.
type endedTurn struct {
	Key
	OrderKey string `db:"order_key"`
}

func turnsOf(rows []endedTurn) turns {
	ended := newTurns()
	for _, row := range rows {
		ended.end(row.Key, row.OrderKey)
	}
	return ended
}

// wakeNext makes the row after each ended turn due, if it is parked.
func (t turns) wakeNext(ctx context.Context, tx *sqlx.Tx, now time.Time) (woken []Backlog, _ error) {
	if t.Rows() == 0 {
		return nil, nil
	}
	err := tx.SelectContext(ctx, &woken, `
		UPDATE kurier.queue woken SET due = $5, parked = false
		FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[]) earlier (org_id, event_seq, endpoint_id, order_key),
		LATERAL (SELECT org_id, event_seq, endpoint_id FROM kurier.queue q WHERE `+earlierInOrder+` ORDER BY event_seq LIMIT 1) next
		WHERE `+byKey("woken", "next")+` AND woken.parked
		RETURNING woken.org_id, woken.endpoint_id, woken.lane, woken.due`, t.Args(now.Add(-headStart))...)
	if err != nil {
		return nil, fmt.Errorf("wake deliveries whose turn has come: %w", err)
	}
	return woken, nil
}
