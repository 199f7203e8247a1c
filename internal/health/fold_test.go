package health_test

import (
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/sender"
)

type fixture struct {
	*health.Store
	t     *testing.T
	db    *postgres.DB
	ref   endpoint.Ref
	start time.Time
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	db := pgtest.Open(t)
	_, err := db.ExecContext(t.Context(), `
		INSERT INTO kurier.orgs (id, name, version, created_at) VALUES ('acme', 'Acme', 1, 'epoch');
		INSERT INTO kurier.endpoints (org_id, id, address, description, event_types, ordered, thin, paused_by_kurier, updated_at)
		SELECT 'acme', id, '', '', '{}', false, false, false, 'epoch' FROM generate_series(1, 2) id`)
	require.NoError(t, err)
	return &fixture{Store: health.NewStore(db), t: t, db: db, ref: endpoint.Ref{Org: "acme", Endpoint: 1}, start: db.Now()}
}

// result ends that long after the fixture's start.
func (f *fixture) result(after time.Duration, status int, took time.Duration) *delivery.Result {
	result := &delivery.Result{Key: delivery.Key{Org: f.ref.Org, ID: delivery.ID{Endpoint: f.ref.Endpoint}}}
	result.StartedAt, result.Duration, result.StatusCode = f.start.Add(after-took), took, status
	if status == 0 {
		result.Fault = sender.FaultRefused
	}
	return result
}

func (f *fixture) note(results ...*delivery.Result) {
	assert.NoError(f.t, f.db.Tx(f.t.Context(), func(tx *sqlx.Tx) error { return health.Note(f.t.Context(), tx, results) }))
}

func (f *fixture) fold(results ...*delivery.Result) health.Health {
	f.note(results...)
	_, err := f.Fold(f.t.Context())
	assert.NoError(f.t, err)
	found, err := f.Of(f.t.Context(), f.ref)
	assert.NoError(f.t, err)
	return found
}

func (f *fixture) answer(second, status int) health.Health {
	return f.fold(f.result(time.Duration(second)*time.Second, status, time.Millisecond))
}

func TestStatusFollowsResults(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, health.Healthy, f.answer(-9, 200).Status)
	assert.Equal(t, health.Degraded, f.answer(-8, 500).Status)
	f.answer(-7, 500)
	failing := f.answer(-6, 503)
	assert.Equal(t, health.Failing, failing.Status)
	assert.Equal(t, f.start.Add(-8*time.Second), failing.FailingSince)
	assert.Equal(t, 503, failing.LastFailure.StatusCode)

	summaries, err := f.Summaries(t.Context(), []string{"acme", "none"})
	require.NoError(t, err)
	assert.Equal(t, map[health.Status]int{health.Failing: 1, health.NoTraffic: 1}, summaries["acme"].ByStatus)
	assert.Equal(t, health.Failing, summaries["acme"].Status())
	assert.Equal(t, health.NoTraffic, summaries["none"].Status())

	recovered := f.answer(-5, 200)
	assert.Equal(t, health.Healthy, recovered.Status)
	assert.Equal(t, f.start.Add(-5*time.Second), recovered.RecoveredAt)
	assert.Zero(t, recovered.FailingSince)

	f.answer(-4, 400)
	assert.Equal(t, health.Degraded, f.answer(-3, 200).Status, "it rejects some events and accepts others")
	f.db.Advance(20 * time.Minute)
	assert.Equal(t, health.Healthy, f.answer(1190, 200).Status)

	_, err = f.db.ExecContext(t.Context(), `UPDATE kurier.endpoints SET paused_at = 'epoch' WHERE id = 2`)
	require.NoError(t, err)
	all, err := f.OfOrg(t.Context(), "acme")
	require.NoError(t, err)
	assert.Equal(t, health.Paused, all[2].Status)
	_, err = f.Of(t.Context(), endpoint.Ref{Org: "other", Endpoint: 1})
	assert.ErrorIs(t, err, endpoint.ErrNotFound)
}

func TestFoldsInAnyOrderAgree(t *testing.T) {
	for name, order := range map[string][]int{
		"123": {1, 2, 3}, "132": {1, 3, 2}, "213": {2, 1, 3}, "231": {2, 3, 1}, "312": {3, 1, 2}, "321": {3, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			var found health.Health
			for _, second := range order {
				found = f.answer(second-10, map[int]int{1: 404, 2: 200, 3: 503}[second])
			}
			assert.Equal(t, health.Degraded, found.Status)
			assert.Equal(t, f.start.Add(-8*time.Second), found.LastSuccessAt)
			assert.Equal(t, f.start.Add(-7*time.Second), found.FailingSince)
			assert.Equal(t, 503, found.LastFailure.StatusCode)
			assert.Equal(t, 3, found.LastHour.Attempts())
		})
	}
}

func TestConcurrentFoldsCountEachResultOnce(t *testing.T) {
	f := newFixture(t)
	var folding sync.WaitGroup
	for range 4 {
		folding.Go(func() {
			for range 10 {
				f.answer(0, 200)
			}
		})
	}
	folding.Wait()
	assert.Equal(t, 41, f.answer(0, 200).LastDay.Succeeded())
}

func TestSeriesAndPurge(t *testing.T) {
	f := newFixture(t)
	results := []*delivery.Result{f.result(-3*time.Hour, 404, time.Second), f.result(-72*time.Hour, 0, 0), f.result(-200*time.Hour, 500, 0)}
	for i := 1; i <= 100; i++ {
		results = append(results, f.result(0, 200, time.Duration(i)*4*time.Millisecond))
	}
	found := f.fold(results...)
	assert.InEpsilon(t, 200*time.Millisecond, found.LastHour.Median(), 0.05)
	assert.InEpsilon(t, 380*time.Millisecond, found.LastHour.P95(), 0.05)
	assert.Zero(t, found.LastHour.HTTPErrors())
	assert.Equal(t, 1, found.LastDay.HTTPErrors())

	require.NoError(t, f.Purge(t.Context()))
	for span, want := range map[health.Span]int{health.Hour: 100, health.Day: 101, health.Week: 102} {
		series, err := f.Series(t.Context(), f.ref, span)
		require.NoError(t, err)
		assert.Equal(t, want, series.Total.Attempts(), span)
		for _, point := range series.Points {
			assert.Equal(t, point.Start.Equal(f.start.Truncate(series.Step)), point.Succeeded() == 100, point.Start)
		}
	}
	var kept int
	require.NoError(t, f.db.GetContext(t.Context(), &kept, `SELECT count(*) FROM kurier.health_rollups`))
	assert.Equal(t, 4, kept, "one minute and three hours")
}

func TestSlowMeansAbove500ms(t *testing.T) {
	f := newFixture(t)
	assert.False(t, f.fold(f.result(0, 200, 500*time.Millisecond)).LastHour.Slow())
	assert.True(t, f.fold(f.result(0, 200, 501*time.Millisecond), f.result(0, 200, 501*time.Millisecond)).LastHour.Slow())
	assert.True(t, f.fold(f.result(0, 0, 0), f.result(0, 0, 0)).LastHour.Slow(), "refused connections are not quick answers")
}

func TestASuccessNotYetFoldedPreventsAPause(t *testing.T) {
	f := newFixture(t)
	f.fold(f.result(-health.PauseAfter, 500, 0), f.result(0, 500, 0))
	overdue, err := health.Overdue(t.Context(), f.db)
	require.NoError(t, err)
	require.Equal(t, []endpoint.Ref{f.ref}, overdue)

	f.note(f.result(time.Second, 200, 0))
	require.NoError(t, f.db.Tx(t.Context(), func(tx *sqlx.Tx) error {
		_, still, err := health.StillOverdue(t.Context(), tx, f.ref)
		assert.False(t, still)
		return err
	}))
}
