package delivery

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

// The deliveries that a batch of publishes sends from memory are committed together, as one row of
// kurier.handoffs. One that succeeds goes from there into the log, and so is written once. Any other
// is unpacked: it becomes a pending delivery with a leased queue row, like one that was claimed.
//
// Unpacking is harmless at any time, so whatever must see every delivery unpacks first, before it
// locks the queue. The routines are in the migrations.

// HandOffID names a hand-off, and sorts by its time.
type HandOffID ident.ID

const (
	// packedFor is how long the sweep leaves a hand-off to its results.
	packedFor = time.Second
	// Frequent callers leave hand-offs beyond recentHandOff to the sweep. Under an old snapshot,
	// looking further back would mean reading every removed one again.
	recentHandOff = time.Minute
)

// settleHandOffs returns the results that have finished their deliveries, and those that are the
// queue's business, each in the order given.
func settleHandOffs(ctx context.Context, tx *sqlx.Tx, results []*Result, sets map[string]*endpoint.Set) (settled, queued []*Result, _ error) {
	var handed []*Result
	rows, ids := postgres.NewArrays(5), map[int64]bool{}
	for _, r := range results {
		if r.HandOff == 0 {
			continue
		}
		code := 0
		if r.Succeeded() && sets[r.Org].Find(r.Endpoint) != nil { // A deletion has cancelled the delivery.
			code = r.StatusCode
		}
		r.AddTo(rows).Int(int64(code)).Time(r.EndedAt())
		handed, ids[int64(r.HandOff)] = append(handed, r), true
	}
	if len(handed) == 0 {
		return nil, results, nil
	}
	var numbers pq.Int64Array
	err := tx.GetContext(ctx, &numbers, `SELECT kurier.settle_handoffs($1, $2, $3, $4, $5, $6)`,
		rows.Args(pq.Int64Array(slices.Collect(maps.Keys(ids))))...)
	if err != nil {
		return nil, nil, fmt.Errorf("settle hand-offs: %w", err)
	}
	slices.Sort(numbers)
	for _, r := range results {
		if len(numbers) > 0 && r == handed[numbers[0]-1] {
			settled, numbers = append(settled, r), numbers[1:]
		} else {
			queued = append(queued, r)
		}
	}
	return settled, queued, nil
}

// unpack takes the hand-offs that meet the condition. Run it in a LookupTx.
func unpack(ctx context.Context, tx *sqlx.Tx, condition string, args ...any) error {
	_, err := tx.ExecContext(ctx, `SELECT kurier.unpack_handoffs(ARRAY(SELECT id FROM kurier.handoffs WHERE `+condition+`))`, args...)
	if err != nil {
		return fmt.Errorf("unpack hand-offs: %w", err)
	}
	return nil
}

const ofOrgUpTo = `EXISTS (SELECT FROM unnest(deliveries) WHERE org_id = $1 AND event_seq <= $2)`

// Unpack makes sure that the log and the queue have all deliveries of the organisation's events up to the given one.
func Unpack(ctx context.Context, tx *sqlx.Tx, org string, upTo ident.ID) error {
	return unpack(ctx, tx, ofOrgUpTo, org, upTo)
}

// UnpackOld moves slow attempts into the queue, and those of a process that has died.
func (s *Store) UnpackOld(ctx context.Context) error {
	return s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return unpack(ctx, tx, `id < $1 FOR UPDATE SKIP LOCKED`, ident.Floor(s.db.Now().Add(-packedFor)))
	})
}

// showHandOffs lets a reader of the log see what was just published. The log must stay readable
// while writes are stuck, so this waits for no replica and only briefly for a lock, and may fail.
func (s *Store) showHandOffs(ctx context.Context, org string) {
	err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = '1s'`); err != nil {
			return err
		}
		return unpack(ctx, tx, ofOrgUpTo+` AND id > $3`, org, int64(math.MaxInt64), s.recentHandOffs())
	})
	if err != nil {
		slog.DebugContext(ctx, "the log is shown without the attempts that have just begun", "error", err)
	}
}

// unpackForClaim lets an order or a limit that is new take account of the attempts from before it.
func (s *Store) unpackForClaim(ctx context.Context, tx *sqlx.Tx, wants []Want) error {
	var endpoints pq.Int64Array
	for _, want := range wants {
		if want.Limited || !want.OrderedSince.IsZero() {
			endpoints = append(endpoints, int64(want.Endpoint))
		}
	}
	if len(endpoints) == 0 {
		return nil
	}
	return unpack(ctx, tx, `EXISTS (SELECT FROM unnest(deliveries) WHERE endpoint_id = ANY($1)) AND id > $2`, endpoints, s.recentHandOffs())
}

func (s *Store) recentHandOffs() ident.ID { return ident.Floor(s.db.Now().Add(-recentHandOff)) }
