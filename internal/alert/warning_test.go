package alert_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
)

// oneLongWait makes a delivery's first failure begin its last wait, which outlasts the test.
var oneLongWait = apptest.Schedule(1000 * time.Hour)

// succeed also moves the clock a little, since an event's time is less precise than an attempt's.
func (f *fixture) succeed() {
	f.attempt(200, delivery.Delivered)
	f.DB.Advance(10 * time.Millisecond)
}

func TestOneWarningForEachOutage(t *testing.T) {
	f := newFixture(t, oneLongWait)
	f.Peer(t)
	assert.Contains(t, f.mail(f.attempt(503, delivery.Failed)).Subject, "one attempt is left")
	f.DB.Advance(48 * time.Hour)
	f.attempt(503, delivery.Failed)
	require.Equal(t, 1, f.queued(alert.KindLastWait))

	f.succeed()
	f.mail(f.attempt(503, delivery.Failed))
	require.Equal(t, 2, f.queued(alert.KindLastWait))

	for range 5 {
		f.succeed()
		f.attempt(503, delivery.Failed)
		f.queued(alert.KindLastWait)
	}
	assert.Equal(t, 4, f.queued(alert.KindLastWait), "at most three in a day")
}

func TestRejectingSomeEventsIsNoNewOutage(t *testing.T) {
	f := newFixture(t, apptest.Schedule(time.Hour, 1000*time.Hour))
	for range 3 {
		rejected := f.attempt(400, delivery.Failed)
		f.succeed()
		f.receiver.Answer(400)
		f.DB.Advance(2 * time.Hour)
		f.Await(t, org, rejected, delivery.Failed, 2)
		assert.Equal(t, 1, f.queued(alert.KindLastWait))
	}
}

func TestAWarningOpensNoWindow(t *testing.T) {
	f := newFixture(t, apptest.Schedule(time.Minute))
	id := f.attempt(503, delivery.Failed)
	f.mail("one attempt is left")
	f.DB.Advance(2 * time.Minute)
	assert.Contains(t, f.mail("a webhook delivery is exhausted").Text, id)
}

func TestFiveDaysOfFailuresPauseAnEndpoint(t *testing.T) {
	f := newFixture(t)
	failAfter := func(wait time.Duration) (pauses int) {
		f.DB.Advance(wait)
		f.exhaust()
		return f.queued(alert.KindPaused)
	}
	require.Zero(t, failAfter(0))
	f.DB.Advance(6 * 24 * time.Hour)
	require.Zero(t, f.queued(alert.KindPaused), "it merely had no traffic")
	f.succeed()
	require.Zero(t, failAfter(0), "the success restarted the clock")
	require.Zero(t, failAfter(health.PauseAfter-time.Hour))
	require.Equal(t, 1, failAfter(time.Hour))

	assert.Contains(t, f.mail("Kurier paused").Link(), "/endpoints/"+f.endpoint.ID.String())
	paused, err := f.Endpoints.Get(t.Context(), f.endpoint.Ref())
	require.NoError(t, err)
	assert.True(t, paused.PausedByKurier)

	f.ChangeEndpoint(t, f.endpoint, endpoint.Change{Paused: new(false)})
	require.Equal(t, 1, f.queued(alert.KindPaused))
	require.Equal(t, 1, failAfter(6*24*time.Hour), "the first failure since the resume")
	require.Equal(t, 2, failAfter(health.PauseAfter))
	f.Await(t, org, f.Publish(t, org), delivery.Held, 0)
}
