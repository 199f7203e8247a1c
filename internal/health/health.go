// Package health says how each endpoint is doing, from the results of real attempts. Results are
// noted cheaply as they are recorded, and folded into states and roll-ups in the background.
package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
)

// Store folds results and reads health.
type Store struct {
	db *postgres.DB
	// Watch is called in each fold's transaction, which holds the locks of the updated endpoints.
	Watch func(context.Context, *sqlx.Tx, []*Update) error
}

// NewStore returns a store that nothing watches.
func NewStore(db *postgres.DB) *Store {
	return &Store{db: db, Watch: func(context.Context, *sqlx.Tx, []*Update) error { return nil }}
}

// Status is an endpoint's health in a word.
type Status string

// The statuses of an endpoint.
const (
	NoTraffic Status = "no_traffic" // no attempt yet
	Healthy   Status = "healthy"
	Degraded  Status = "degraded" // some attempts fail while others succeed
	Failing   Status = "failing"
	Paused    Status = "paused"
)

// Statuses lists them all, the one that most needs attention first.
var Statuses = []Status{Failing, Paused, Degraded, Healthy, NoTraffic}

// Health is how one endpoint is doing.
type Health struct {
	Status Status
	State
	// LastHour carries the notices: see [Tally.Slow] and [Tally.HTTPErrors].
	LastHour Tally
	LastDay  Tally
}

// OfOrg returns the health of each of the organisation's endpoints.
func (s *Store) OfOrg(ctx context.Context, org string) (map[endpoint.ID]Health, error) {
	return s.read(ctx, `p.org_id = $1`, org)
}

// Of returns one endpoint's health, or [endpoint.ErrNotFound].
func (s *Store) Of(ctx context.Context, ref endpoint.Ref) (Health, error) {
	all, err := s.read(ctx, `p.org_id = $1 AND p.id = $2`, ref.Org, ref.Endpoint)
	if err == nil && len(all) == 0 {
		err = endpoint.ErrNotFound
	}
	return all[ref.Endpoint], err
}

func (s *Store) read(ctx context.Context, condition string, args ...any) (map[endpoint.ID]Health, error) {
	rows, err := readStates(ctx, s.db, condition, args...)
	if err != nil {
		return nil, err
	}
	now, refs := s.db.Now(), make([]endpoint.Ref, len(rows))
	for i, row := range rows {
		refs[i] = row.Ref
	}
	hours, err := Totals(ctx, s.db, refs, Hour, now)
	if err != nil {
		return nil, err
	}
	days, err := Totals(ctx, s.db, refs, Day, now)
	if err != nil {
		return nil, err
	}
	all := make(map[endpoint.ID]Health, len(rows))
	for i, row := range rows {
		all[row.Endpoint] = Health{Status: row.status(now), State: row.State, LastHour: hours[i], LastDay: days[i]}
	}
	return all, nil
}

// Summary is the health of an organisation's endpoints together. The zero value has no endpoints.
type Summary struct {
	Endpoints     int
	ByStatus      map[Status]int
	FailingSince  time.Time // of the endpoint that has been failing longest, or zero
	LastAttemptAt time.Time // or zero
}

// Status returns the status that most needs attention.
func (s Summary) Status() Status {
	if at := slices.IndexFunc(Statuses, func(status Status) bool { return s.ByStatus[status] > 0 }); at >= 0 {
		return Statuses[at]
	}
	return NoTraffic
}

// Summaries sums up a page of organisations. Those without endpoints are left out.
func (s *Store) Summaries(ctx context.Context, orgs []string) (map[string]Summary, error) {
	rows, err := readStates(ctx, s.db, `p.org_id = ANY($1)`, pq.StringArray(orgs))
	if err != nil {
		return nil, fmt.Errorf("sum up organisations: %w", err)
	}
	now, summaries := s.db.Now(), map[string]Summary{}
	for _, row := range rows {
		summary, status := summaries[row.Org], row.status(now)
		if summary.ByStatus == nil {
			summary.ByStatus = map[Status]int{}
		}
		summary.Endpoints++
		summary.ByStatus[status]++
		summary.LastAttemptAt = later(summary.LastAttemptAt, row.LastAttemptAt())
		if status == Failing {
			summary.FailingSince = earliestSet(summary.FailingSince, row.FailingSince)
		}
		summaries[row.Org] = summary
	}
	return summaries, nil
}
