package health

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/periodic"
)

// A fold costs about the same for one result of an endpoint as for many. So after a fold of many
// endpoints Run rests restFactor times as long as it took, which keeps its share of a core small.
// The limit per endpoint keeps a slow database from making a small installation's health stale.
const (
	shortestRest    = time.Second
	longestRest     = 30 * time.Second
	restFactor      = 25
	restPerEndpoint = 10 * time.Millisecond
	purgeEvery      = time.Minute
)

// Update is what one fold learnt about an endpoint.
type Update struct {
	endpoint.Ref
	State // after the fold
	// HTTPError is the fold's latest 4xx or 5xx, if it has one.
	HTTPError Failure
	// SawSlow says that an attempt took longer than [SlowMedian].
	SawSlow bool
	// OutageSince is when an outage began that ended in this fold, or zero.
	OutageSince time.Time
	// Turn is nil unless the fold began or ended an outage that is worth a webhook.
	Turn *Turn

	outage      outage
	samples     []sample
	lastFailure Failure
}

// Failure is a failed attempt. The zero value is none.
type Failure struct {
	At time.Time
	delivery.Outcome
}

type sample struct {
	at    time.Time
	took  time.Duration
	class delivery.Class
}

func (u *Update) gather(at time.Time, took time.Duration, outcome delivery.Outcome) {
	class := outcome.Class()
	u.samples = append(u.samples, sample{at: at, took: took, class: class})
	u.SawSlow = u.SawSlow || took > SlowMedian
	if class != delivery.Class2xx && at.After(u.lastFailure.At) {
		u.lastFailure = Failure{At: at, Outcome: outcome}
	}
	if (class == delivery.Class4xx || class == delivery.Class5xx) && at.After(u.HTTPError.At) {
		u.HTTPError = Failure{At: at, Outcome: outcome}
	}
}

// applyTo also leaves the samples sorted by time.
func (u *Update) applyTo(stored stateRow) {
	u.State = stored.State
	if u.lastFailure.At.After(u.LastFailureAt) {
		u.LastFailure = u.lastFailure.Outcome
	}
	slices.SortFunc(u.samples, func(a, b sample) int { return a.at.Compare(b.at) })
	for _, s := range u.samples {
		if s.class == delivery.Class2xx {
			u.OutageSince = later(u.OutageSince, u.succeed(s.at))
		} else {
			u.fail(s.at, stored.resumedAt)
		}
	}
	u.outage = stored.outage
	u.Turn = u.outage.advance(u.State)
}

// Run folds and purges until ctx ends. What is left unfolded waits in the database.
func (s *Store) Run(ctx context.Context) {
	var purging sync.WaitGroup
	defer purging.Wait()
	purging.Go(func() { periodic.Run(ctx, "purge health roll-ups", purgeEvery, nil, s.Purge) })
	trouble := periodic.Trouble{Job: "fold health"}
	for ctx.Err() == nil {
		start := time.Now()
		endpoints, err := s.Fold(ctx)
		trouble.Note(ctx, err)
		periodic.Sleep(ctx, max(shortestRest, min(restFactor*time.Since(start), time.Duration(endpoints)*restPerEndpoint, longestRest)))
	}
}

// Fold turns the noted results into states and roll-ups, and returns how many updates it made.
// Any number of processes may fold at once.
func (s *Store) Fold(ctx context.Context) (updated int, _ error) {
	var waiting bool
	if err := s.db.GetContext(ctx, &waiting, `SELECT min(id) IS NOT NULL FROM kurier.health_intake`); err != nil {
		return 0, fmt.Errorf("look for noted results: %w", err)
	}
	for waiting {
		err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
			updates, batches, err := takeIntake(ctx, tx)
			waiting, updated = batches == intakeChunk, updated+len(updates)
			if err != nil || len(updates) == 0 {
				return err
			}
			return s.apply(ctx, tx, updates)
		})
		if err != nil {
			return updated, fmt.Errorf("fold results: %w", err)
		}
	}
	return updated, nil
}

func (s *Store) apply(ctx context.Context, tx *sqlx.Tx, byEndpoint map[endpoint.Ref]*Update) error {
	stored, err := lockStates(ctx, tx, slices.SortedFunc(maps.Keys(byEndpoint), compareRefs))
	if err != nil {
		return err
	}
	updates := make([]*Update, len(stored))
	for i, row := range stored {
		updates[i] = byEndpoint[row.Ref]
		updates[i].applyTo(row)
	}
	if err := saveStates(ctx, tx, updates); err != nil {
		return err
	}
	if err := rollUp(ctx, tx, updates); err != nil {
		return err
	}
	return s.Watch(ctx, tx, updates)
}

// compareRefs is the order in which to lock endpoints' rows.
func compareRefs(a, b endpoint.Ref) int {
	return cmp.Or(cmp.Compare(a.Org, b.Org), cmp.Compare(a.Endpoint, b.Endpoint))
}
