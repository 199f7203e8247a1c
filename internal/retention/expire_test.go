package retention_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/kurier/kurier/internal/event"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/retention"
)

func TestOnlyFinishedHistoryExpires(t *testing.T) {
	t.Parallel()
	s, hook, to := apptest.Acme(t, http.StatusOK, apptest.Schedule(1000*day))
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1", "approved"), delivery.Delivered, 1)
	resent := s.Await(t, "acme", s.Publish(t, "acme"), delivery.Delivered, 1)
	hook.Answer(http.StatusBadGateway)
	failed := s.Await(t, "acme", s.Publish(t, "acme"), delivery.Failed, 1)
	s.AddOrg(t, "unheard")
	s.Publish(t, "unheard")

	expireAfter(t, s, 89*day)
	require.Equal(t, 4, count(t, s, "events"))
	hook.Answer(http.StatusOK)
	retry(t, s, resent)
	s.Await(t, "acme", resent.EventID, delivery.Delivered, 1)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	held := s.Publish(t, "acme")

	expireAfter(t, s, 2*day)
	assert.Equal(t, []string{resent.EventID, failed.EventID, held}, eventIDs(t, s))
	assert.Equal(t, 3, count(t, s, "attempts"))

	expireAfter(t, s, 90*day)
	assert.Equal(t, []string{failed.EventID, held}, eventIDs(t, s))
	for table, want := range map[string]int{"deliveries": 2, "queue": 2, "attempts": 1, "retries": 0, "requests": 1, "retention_kept": 2} {
		assert.Equal(t, want, count(t, s, table), table)
	}
}

func TestTheVersionThatSupersedesStaysWithTheEarlierOne(t *testing.T) {
	t.Parallel()
	s, hook, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(1000*day))
	approved := s.Await(t, "acme", s.SetStatus(t, "acme", "req_1", "approved"), delivery.Failed, 1)
	hook.Answer(http.StatusOK)
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1", "rejected"), delivery.Delivered, 1)
	for _, status := range []string{"review", "approved"} {
		s.Await(t, "acme", s.SetStatus(t, "acme", "req_2", status), delivery.Delivered, 1)
	}

	expireAfter(t, s, 91*day)
	assert.Equal(t, 2, count(t, s, "events"))
	assert.True(t, s.Await(t, "acme", approved.EventID, delivery.Failed, 1).Superseded)

	retry(t, s, approved)
	s.Await(t, "acme", approved.EventID, delivery.Delivered, 1)
	expireAfter(t, s, 91*day)
	assert.Empty(t, eventIDs(t, s))
}

func TestHeldEventsAreNotReadAgainByEachPass(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	publishMany(t, s, 1500)
	require.NoError(t, s.Endpoints.Delete(t.Context(), account.CommandLine, s.AddEndpoint(t, "acme", "http://127.0.0.1:1").Ref()))
	s.ChangeEndpoint(t, to, endpoint.Change{EventTypes: &[]string{"other.type"}})
	publishMany(t, s, 1500)

	expireAfter(t, s, 91*day)
	require.Equal(t, 1500, count(t, s, "events"))
	firstLook := s.DB.Now()
	expireAfter(t, s, time.Hour)
	assert.Equal(t, 1500, count(t, s, "retention_kept WHERE looked_at < $1", firstLook))

	require.NoError(t, s.Endpoints.Delete(t.Context(), account.CommandLine, to.Ref()))
	apptest.Eventually(t, func(c *assert.CollectT) { assert.Zero(c, count(c, s, "queue")) })
	s.DB.Advance(91 * day)
	require.NoError(t, s.History.Tidy(t.Context()))
	assert.Equal(t, 1, count(t, s, "endpoints"), "the log still refers to one")
	expireAfter(t, s, 0)
	require.NoError(t, s.History.Tidy(t.Context()))
	for _, table := range []string{"events", "deliveries", "retention_kept", "endpoints"} {
		assert.Zero(t, count(t, s, table), table)
	}
}

func TestRetriesRacingWithExpiryKeepTheirEvents(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusOK)
	publishMany(t, s, 100)
	s.AwaitCount(t, "acme", delivery.Delivered, 100)
	rows, _, err := s.Deliveries.List(t.Context(), "acme", delivery.Filter{}, delivery.Page{Limit: 100})
	require.NoError(t, err)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	s.DB.Advance(91 * day)

	var racing sync.WaitGroup
	retried := make([]bool, len(rows))
	for i, row := range rows {
		racing.Go(func() {
			var err error
			if retried[i], err = s.Deliveries.RetryNow(t.Context(), account.CommandLine, row.Key, delivery.RetryOptions{SendAgain: true}); err != nil {
				assert.ErrorIs(t, err, delivery.ErrNotFound)
			}
		})
		if i == 10 {
			racing.Go(func() { assert.NoError(t, s.History.Expire(t.Context())) })
		}
	}
	racing.Wait()
	for i, row := range rows {
		want := map[bool]int{true: 1}[retried[i]]
		assert.Equal(t, want, count(t, s, "events WHERE seq = $1", row.EventSeq))
		assert.Equal(t, want, count(t, s, "queue WHERE event_seq = $1", row.EventSeq))
	}
}

func TestExpiryLeavesAnEventThatIsBeingRecovered(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	id := s.Publish(t, "acme")
	hook := apptest.NewReceiver(t, http.StatusOK)
	to := s.AddEndpoint(t, "acme", hook.URL)
	s.DB.Advance(91 * day)

	release := lock(t, s, `LOCK TABLE kurier.queue IN SHARE MODE`)
	selection := delivery.Selection{Filter: delivery.Filter{Endpoints: []endpoint.ID{to.ID}}, IncludeNeverSent: true}
	var recovering sync.WaitGroup
	recovering.Go(func() {
		_, err := s.Deliveries.StartBulk(t.Context(), account.CommandLine, "acme", selection)
		assert.NoError(t, err)
	})
	awaitBlocked(t, s, "%chosen AS MATERIALIZED%")
	expireAfter(t, s, 0)
	release()
	recovering.Wait()
	s.Await(t, "acme", id, delivery.Delivered, 1)

	s.DB.Advance(91 * day)
	require.NoError(t, s.History.Tidy(t.Context()))
	assert.Zero(t, count(t, s, "bulk_retries"))
}

func TestTidyKeepsAuditEntriesLongerThanMail(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	apptest.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, count(c, s, "mails WHERE sent_at IS NOT NULL")) })

	s.DB.Advance(91 * day)
	require.NoError(t, s.History.Tidy(t.Context()))
	for table, want := range map[string]int{"mails": 0, "links": 0, "audit_log": 1, "members": 1} {
		assert.Equal(t, want, count(t, s, table), table)
	}
	s.DB.Advance(retention.AuditLife)
	require.NoError(t, s.History.Tidy(t.Context()))
	assert.Zero(t, count(t, s, "audit_log"))
}

func TestOneOrganisationsTroubleHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "other")
	stuck := s.Publish(t, "acme")
	s.Publish(t, "other")
	s.DB.MustExec(`
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''stuck''; END';
		CREATE TRIGGER refuse BEFORE DELETE ON kurier.events FOR EACH ROW WHEN (OLD.org_id = 'acme') EXECUTE FUNCTION refuse()`)

	s.DB.Advance(91 * day)
	require.ErrorContains(t, s.History.Expire(t.Context()), "remove old events of acme")
	assert.Equal(t, []string{stuck}, eventIDs(t, s))
}

func TestAnEventInAHandOffOutlastsTheRetention(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	s.Stop()
	s.HandOver(t, "acme", time.Minute, event.Draft{ID: "in_flight", Type: "item", Data: []byte(`{}`)})
	expireAfter(t, s, 100*day)
	assert.Equal(t, []string{"in_flight"}, eventIDs(t, s))
	assert.Equal(t, 1, count(t, s, "queue"))
}
