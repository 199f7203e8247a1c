package delivery

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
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

func unpackWhere(condition string) string {
	return `SELECT kurier.unpack_handoffs(ARRAY(SELECT id FROM kurier.handoffs WHERE ` + condition + `))`
}

// Unpack makes sure that the log and the queue have all deliveries of the organisation's events up
// to the given one. Run it in a short LookupTx, since other results of those hand-offs wait for it.
func Unpack(ctx context.Context, tx *sqlx.Tx, org string, upTo ident.ID) error {
	_, err := tx.ExecContext(ctx, unpackWhere(`EXISTS (SELECT FROM unnest(deliveries) WHERE org_id = $1 AND event_seq <= $2)`), org, upTo)
	if err != nil {
		return fmt.Errorf("unpack hand-offs: %w", err)
	}
	return nil
}

// unpackApart is a transaction of its own. If a crash undoes it nothing is lost, so its commit waits for no replica.
func (s *Store) unpackApart(ctx context.Context, condition string) error {
	err := s.db.LookupScript(ctx, `SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = '1s'; `+unpackWhere(condition))
	if err != nil {
		return fmt.Errorf("unpack hand-offs: %w", err)
	}
	return nil
}

// recentWith is the condition for recent hand-offs that have such a delivery.
func (s *Store) recentWith(delivery string) string {
	return fmt.Sprintf(`id > %d AND EXISTS (SELECT FROM unnest(deliveries) WHERE %s)`, ident.Floor(s.db.Now().Add(-recentHandOff)), delivery)
}

// UnpackOld moves slow attempts into the queue, and those of a process that has died.
func (s *Store) UnpackOld(ctx context.Context) error {
	return s.unpackApart(ctx, fmt.Sprintf(`id < %d FOR UPDATE SKIP LOCKED`, ident.Floor(s.db.Now().Add(-packedFor))))
}

// showHandOffs lets a reader of the log see what was just published. It may fail, because the log
// must stay readable while the recording of a result is stuck.
func (s *Store) showHandOffs(ctx context.Context, org string) {
	condition := s.recentWith(`org_id = ` + pq.QuoteLiteral(org))
	if s.db.Writable() != nil { // A commit that waits for a replica keeps its locks.
		condition += ` FOR UPDATE SKIP LOCKED`
	}
	if err := s.unpackApart(ctx, condition); err != nil {
		slog.DebugContext(ctx, "the log is shown without the attempts that have just begun", "error", err)
	}
}

// unpackForClaim lets an order or a limit that is new take account of the attempts from before it.
// Later hand-offs do not matter: a limited endpoint gets none, and an ordered one only outside the order.
func (s *Store) unpackForClaim(ctx context.Context, wants []Want) error {
	var endpoints []string
	for _, want := range wants {
		if want.Limited || s.db.Now().Sub(want.OrderedSince) < recentHandOff {
			endpoints = append(endpoints, strconv.FormatInt(int64(want.Endpoint), 10))
		}
	}
	if len(endpoints) == 0 {
		return nil
	}
	return s.unpackApart(ctx, s.recentWith(`endpoint_id IN (`+strings.Join(endpoints, ", ")+`)`))
}

// withoutHandedOff drops the deliveries that are in a hand-off. Of the others, each one whose event
// the caller has seen is in the log by now, or was never made.
func withoutHandedOff(ctx context.Context, tx *sqlx.Tx, org string, ids []ID) ([]ID, error) {
	var packed []ID
	err := tx.SelectContext(ctx, &packed, `SELECT event_seq, endpoint_id FROM kurier.handoffs, unnest(deliveries) WHERE org_id = $1`, org)
	if err != nil {
		return nil, fmt.Errorf("read hand-offs: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id ID) bool { return slices.Contains(packed, id) }), nil
}
