package api_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/ident"
)

// awaitFeed polls, since any open transaction on the database server holds a feed back.
func awaitFeed(t *testing.T, api client, path string, want ...string) {
	t.Helper()
	apptest.Eventually(t, func(try *assert.CollectT) { assert.Equal(try, want, api.in(try).all(path, "id")) })
}

// mark returns a time after all that has happened and before all that will.
func mark(s *apptest.Server, gap time.Duration) string {
	s.DB.Advance(gap)
	defer s.DB.Advance(gap)
	return s.DB.Now().Format(time.RFC3339Nano)
}

func TestCatchUpDoesNotSkipALateCommit(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	const events, requests = "/orgs/acme/catch-up/events?limit=1", "/orgs/acme/catch-up/requests?limit=1"
	first := s.SetStatus(t, "acme", "first", "pending")
	awaitFeed(t, api, events, first)
	eventCursor, requestCursor := api.get(events).text("next_cursor"), api.get(requests).text("next_cursor")

	late, err := s.DB.BeginTxx(t.Context(), nil)
	require.NoError(t, err)
	_, err = late.ExecContext(t.Context(), `
		WITH event AS (INSERT INTO kurier.events (org_id, seq, position, id, type, data) VALUES ('acme', $1, kurier.write_position(), 'late', 't', '1'))
		INSERT INTO kurier.requests VALUES ('acme', 'late', 'review', 1, $1, kurier.write_position(), $2, $2, $2)`, s.DB.NewID(), s.DB.Now())
	require.NoError(t, err)
	quick := s.SetStatus(t, "acme", "quick", "approved")
	for path, cursor := range map[string]string{events: eventCursor, requests: requestCursor} {
		meanwhile := api.get(path + "&cursor=" + cursor)
		assert.Empty(t, meanwhile.rows())
		assert.Equal(t, cursor, meanwhile.text("next_cursor"))
	}
	require.NoError(t, late.Commit())

	again := s.SetStatus(t, "acme", "first", "rejected")
	apptest.Eventually(t, func(try *assert.CollectT) {
		assert.Equal(try, []string{"late", quick, again}, api.in(try).get("/orgs/acme/catch-up/events?cursor="+eventCursor).column("id"))
		assert.Equal(try, []string{"late", "quick", "first"}, api.in(try).get("/orgs/acme/catch-up/requests?cursor="+requestCursor).column("id"))
	})
}

func TestACustomerWhoWasDownPastExhaustionRecoversFromTheAPI(t *testing.T) {
	t.Parallel()
	s, platform := start(t, apptest.Schedule(time.Millisecond))
	customer := platform.keyOf("acme", "read")
	s.SetStatus(t, "acme", "untouched", "approved")
	s.SetStatus(t, "acme", "reversed", "approved")
	s.DB.Advance(time.Hour)
	s.SetStatus(t, "acme", "just_before", "approved")
	outage := mark(s, time.Second)
	s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusBadGateway).URL)
	missed := []string{
		s.SetStatus(t, "acme", "new", "pending"), s.SetStatus(t, "acme", "reversed", "rejected"), s.SetStatus(t, "acme", "new", "approved"),
	}
	s.AwaitCount(t, "acme", delivery.Exhausted, 3)

	awaitFeed(t, customer, "/orgs/acme/catch-up/events?limit=2&from="+outage, missed...)
	awaitFeed(t, customer, "/orgs/acme/catch-up/requests?limit=1&from="+outage, "reversed", "new")
	assert.Equal(t, []string{"rejected", "approved"}, customer.all("/orgs/acme/catch-up/requests?from="+outage, "status"))
	assert.Equal(t, []string{"approved", "rejected"}, customer.all("/kyc/requests?limit=1&updated_after="+outage, "status"))

	history, err := s.Requests.History(t.Context(), "acme", "reversed")
	require.NoError(t, err)
	require.Len(t, history, 2)
	assert.Equal(t, missed[1], history[0].ID)
}

func TestRequestFilters(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	s.SetStatus(t, "acme", "a_1", "pending")
	s.SetStatus(t, "acme", "a_2", "review")
	then := mark(s, time.Second)
	s.SetStatus(t, "acme", "b_1", "pending")
	s.SetStatus(t, "acme", "a_1", "approved")
	for query, want := range map[string][]string{
		"": {"b_1", "a_2", "a_1"}, "status=Approved&status=review,review": {"a_2", "a_1"}, "q=a_": {"a_2", "a_1"}, "q=%25": nil,
		"created_after=" + then: {"b_1"}, "created_before=" + then: {"a_2", "a_1"},
		"updated_after=" + then: {"b_1", "a_1"}, "q=a&status=approved&updated_after=" + then: {"a_1"},
	} {
		assert.Equal(t, want, api.all("/orgs/acme/kyc/requests?limit=1&"+query, "id"), query)
	}

	const changed = "/orgs/acme/kyc/requests?limit=1&updated_after=2001-01-01"
	cursor := api.get(changed).text("next_cursor")
	s.SetStatus(t, "acme", "a_2", "rejected")
	assert.Equal(t, []string{"rejected"}, api.get(changed+"&cursor="+cursor).column("status"), "a change between two pages")
}

func TestListsFindRareRowsAmongMany(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	const many = 20_100
	rare := s.SetStatus(t, "acme", "r_old", "review")
	_, err := s.DB.ExecContext(t.Context(), fmt.Sprintf(`
		WITH events AS (INSERT INTO kurier.events (org_id, seq, position, id, type, data)
			SELECT 'acme', $1::bigint + n, 1, 'e' || n, 't', '1' FROM generate_series(1, %[1]d) n)
		INSERT INTO kurier.requests SELECT 'acme', 'r_' || n, 'approved', 1, 1, 1, $2, $2, $2 FROM generate_series(1, %[1]d) n`, many),
		ident.Floor(s.DB.Now().Add(time.Second)), s.DB.Now().Add(time.Second))
	require.NoError(t, err)

	assert.Equal(t, []string{rare}, api.all("/orgs/acme/events?type=KYC.request.*", "id"))
	assert.Equal(t, []string{rare}, api.all("/orgs/acme/events?request_id=r_old&type=kyc.request.review", "id"))
	assert.Equal(t, []string{"r_old"}, api.all("/orgs/acme/kyc/requests?q=r_&status=review&updated_after=2001-01-01", "id"))
	assert.Equal(t, []string{"r_9999", "r_9998"}, api.get("/orgs/acme/kyc/requests?limit=2&updated_after=2001-01-01").column("id"))
}
