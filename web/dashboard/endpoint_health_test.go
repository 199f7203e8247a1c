package dashboard_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/templates/paths"
)

// noteHistory gives an endpoint's health a past without sending anything.
func noteHistory(t *testing.T, s *apptest.Server, e *endpoint.Endpoint, attempts ...delivery.Attempt) {
	t.Helper()
	var results []*delivery.Result
	for _, attempt := range attempts {
		results = append(results, &delivery.Result{Key: delivery.Key{Org: e.Org, ID: delivery.ID{Endpoint: e.ID}}, Attempt: attempt})
	}
	require.NoError(t, s.DB.Tx(t.Context(), func(tx *sqlx.Tx) error { return health.Note(t.Context(), tx, results) }))
	awaitHealth(t, s, e, func(found health.Health) bool { return !found.LastAttemptAt().IsZero() })
}

func awaitHealth(t *testing.T, s *apptest.Server, e *endpoint.Endpoint, wanted func(health.Health) bool) {
	t.Helper()
	apptest.Eventually(t, func(c *assert.CollectT) {
		_, err := s.Health.Fold(t.Context())
		require.NoError(c, err)
		found, err := s.Health.Of(t.Context(), e.Ref())
		require.NoError(c, err)
		assert.True(c, wanted(found), "health is %s", found.Status)
	})
}

func TestEndpointHealthFollowsRealResultsAndNotTestEvents(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	s.AddOrg(t, "acme")
	admin := signedIn(t, s, account.Admin, "acme")
	receiver := apptest.NewReceiver(t, http.StatusNotFound)
	e := s.AddEndpoint(t, "acme", receiver.URL)
	id := e.ID.String()
	assert.NotContains(t, admin.get(paths.Webhooks("acme")).text, "Healthy")

	s.Await(t, "acme", s.Publish(t, "acme"), delivery.Failed, 1)
	awaitHealth(t, s, e, func(found health.Health) bool { return found.Status == health.Failing })
	receiver.Answer(http.StatusOK)
	assert.Contains(t, admin.htmx("test-result").post(paths.TestEndpoint("acme", id)).text, "Test event delivered: 200 OK")
	for _, path := range []string{paths.Webhooks("acme"), paths.Endpoint("acme", id)} {
		page := admin.get(path).text
		assert.Contains(t, page, "Failing", path)
		assert.Contains(t, page, "404 Not Found", path)
		assert.NotContains(t, page, "Healthy", path)
	}

	admin.post(paths.PauseEndpoint("acme", id))
	assert.Contains(t, admin.get(paths.DeleteEndpoint("acme", id)).text, "1 unfinished delivery will be cancelled")
	resumed := admin.follow(admin.post(paths.ResumeEndpoint("acme", id)))
	assert.Contains(t, resumed.text, "The endpoint is resumed")
	assert.Contains(t, resumed.text, paths.BulkRetry("acme")+"?all=1&endpoint_id="+id)

	s.Await(t, "acme", s.Publish(t, "acme"), delivery.Delivered, 1)
	awaitHealth(t, s, e, func(found health.Health) bool { return found.Status == health.Healthy })
	assert.Contains(t, admin.htmx("endpoint-badge").get(paths.Endpoint("acme", id)).text, "Healthy")
}

func TestEndpointChartsCoverTheirPeriodInTheViewersZone(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	viewer := signedIn(t, s, account.Viewer, "acme").with("Cookie", "kurier_zone=Asia/Kathmandu")
	e := s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL)
	attempt := func(ago, took time.Duration, status int) delivery.Attempt {
		return delivery.Attempt{StartedAt: s.DB.Now().Add(-ago), Duration: took, Outcome: delivery.Outcome{StatusCode: status}}
	}
	noteHistory(t, s, e, attempt(72*time.Hour, time.Second, 500), attempt(5*time.Hour, time.Second, 200),
		attempt(4*time.Hour, time.Second, 200), attempt(time.Minute, 40*time.Millisecond, 200))
	page := func(span string) string {
		return viewer.get(paths.With(paths.Endpoint("acme", e.ID.String()), "span", span)).text
	}

	hour, day, week := page("1h"), page("nonsense"), page("7d")
	assert.Contains(t, hour, "Attempts by outcome. Delivered: 1, error: 0")
	assert.NotRegexp(t, `above 500|with a 4xx or 5xx`, hour)
	assert.Contains(t, day, "Attempts by outcome. Delivered: 3, error: 0")
	assert.Contains(t, day, "above 500\u00a0ms")
	assert.Contains(t, week, "1 attempt was answered with a 4xx or 5xx")
	assert.Contains(t, week, "75%")
	// Kathmandu is 5:45 ahead: hours of UTC start at a quarter to, while the axis keeps to round local times.
	assert.Regexp(t, `<td class="lead">\d+ \w+ \d\d:45<`, day)
	assert.Contains(t, day, ">06:00</text>")
	assert.NotRegexp(t, `style=|NaN|Inf%`, hour+day+week)
}

func TestOwnersChooseTheirEmailsAboutAnEndpoint(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	email := s.AddOrg(t, "acme")
	owner, admin := signedIn(t, s, account.Owner, "acme"), signedIn(t, s, account.Admin, "acme")
	e := s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL)
	path := paths.EndpointEmails("acme", e.ID.String())

	assert.Contains(t, owner.follow(owner.post(path, "slow", "1", "recovery", "1")).text, `name="recovery" value="1" checked`)
	choices, err := s.Alerts.Choices(t.Context(), e.Ref(), email)
	require.NoError(t, err)
	assert.Equal(t, alert.Choices{Slow: true, Recovery: true}, choices)
	assert.NotContains(t, admin.get(paths.Endpoint("acme", e.ID.String())).text, path)
	assert.Equal(t, http.StatusForbidden, admin.post(path, "slow", "1").status)
}
