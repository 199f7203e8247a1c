package alert_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/health"
)

func (f *fixture) choose(choices alert.Choices) {
	require.NoError(f.t, f.Alerts.SetChoices(f.t.Context(), f.endpoint.Ref(), f.owner, choices))
}

// answerIn notes a success that took that long. A real one would take as long as the machine's load allows.
func (f *fixture) answerIn(took time.Duration) {
	result := &delivery.Result{
		Key:     delivery.Key{Org: org, ID: delivery.ID{Endpoint: f.endpoint.ID}},
		Attempt: delivery.Attempt{StartedAt: f.DB.Now().Add(-took), Duration: took, Outcome: delivery.Outcome{StatusCode: http.StatusOK}},
	}
	ctx := f.t.Context()
	require.NoError(f.t, f.DB.Tx(ctx, func(tx *sqlx.Tx) error { return health.Note(ctx, tx, []*delivery.Result{result}) }))
}

func (f *fixture) answerSlowly() { f.answerIn(health.SlowMedian + time.Millisecond) }

func TestChoicesAreOffAtFirstAndForOwnersOnly(t *testing.T) {
	f := newFixture(t)
	f.answerSlowly()
	f.DB.Advance(time.Hour)
	f.exhaust()
	f.succeed()
	assert.Zero(t, f.queued(alert.KindSlow)+f.queued(alert.KindErrors)+f.queued(alert.KindRecovered))

	f.choose(alert.Choices{Errors: true})
	choices, err := f.Alerts.Choices(t.Context(), f.endpoint.Ref(), f.owner)
	require.NoError(t, err)
	assert.Equal(t, alert.Choices{Errors: true}, choices)

	f.AddUser(t, "second@acme.example", account.Owner, org)
	require.NoError(t, f.Accounts.SetRole(t.Context(), account.CommandLine, org, f.owner, account.Admin))
	assert.ErrorContains(t, f.Alerts.SetChoices(t.Context(), f.endpoint.Ref(), f.owner, choices), "owners")
	f.exhaust()
	assert.Zero(t, f.queued(alert.KindErrors), "one owner did not ask, and the other is no longer one")
}

func TestErrorsAndRecoveryAreToldOnce(t *testing.T) {
	f := newFixture(t)
	f.choose(alert.Choices{Errors: true, Recovery: true})
	told := func() [2]int { return [2]int{f.queued(alert.KindErrors), f.queued(alert.KindRecovered)} }
	f.attempt(404, delivery.Exhausted)
	assert.Contains(t, f.mail("answers with errors").Text, "404 Not Found")
	f.DB.Advance(24 * time.Hour)
	f.exhaust()
	require.Equal(t, [2]int{1, 0}, told(), "silence between failures ends nothing")

	f.succeed()
	f.mail("works again")
	for range 3 {
		f.exhaust()
	}
	f.succeed()
	require.Equal(t, [2]int{1, 1}, told(), "flapping is not told")

	f.DB.Advance(2 * time.Hour)
	f.exhaust()
	f.succeed()
	assert.Equal(t, [2]int{2, 2}, told())
}

func TestSlownessIsToldOnceWhileItLasts(t *testing.T) {
	f := newFixture(t)
	f.choose(alert.Choices{Slow: true})
	f.answerSlowly()
	f.mail("endpoint is slow")
	f.DB.Advance(2 * time.Hour)
	f.answerSlowly()
	require.Equal(t, 1, f.queued(alert.KindSlow))

	f.DB.Advance(2 * time.Hour)
	f.answerIn(health.SlowMedian)
	require.Equal(t, 1, f.queued(alert.KindSlow))
	f.DB.Advance(2 * time.Hour)
	f.answerSlowly()
	assert.Equal(t, 2, f.queued(alert.KindSlow))
}
