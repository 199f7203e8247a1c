package retention_test

import (
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/retention"
)

const personal = "passport-X1234567"

func decide(t *testing.T, s *apptest.Server, status string) (eventID string) {
	t.Helper()
	data := []byte(`"` + personal + `"`)
	saved, err := s.Requests.Put(t.Context(), kyc.Update{Org: "acme", ID: "req_1", Status: status, Decision: data, Metadata: data})
	require.NoError(t, err)
	return saved.EventID
}

// echo answers with personal data, once ready is closed or if it is nil.
func echo(status int, ready <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if ready != nil {
			<-ready
		}
		w.Header().Set("X-Seen", personal)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, personal)
	}
}

func eraseRequest(t *testing.T, s *apptest.Server) retention.Erased {
	t.Helper()
	erased, err := s.History.EraseRequest(t.Context(), account.CommandLine, "acme", "req_1")
	assert.NoError(t, err)
	return erased
}

func TestErasingARequestLeavesBareRows(t *testing.T) {
	t.Parallel()
	s, hook, _ := apptest.Acme(t, http.StatusOK, apptest.Schedule(day))
	hook.Handle(echo(http.StatusOK, nil))
	delivered := s.Await(t, "acme", decide(t, s, "review"), delivery.Delivered, 1)
	hook.Handle(echo(http.StatusBadGateway, nil))
	failed := s.Await(t, "acme", decide(t, s, "approved"), delivery.Failed, 1)
	require.Equal(t, []string{"attempts", "events", "requests"}, tablesWith(t, s, personal))
	var eventCursor, requestCursor string
	apptest.Eventually(t, func(c *assert.CollectT) {
		events, next, _, err := s.Events.CatchUp(t.Context(), "acme", time.Time{}, "", 10)
		require.NoError(c, err)
		require.Len(c, events, 2)
		eventCursor = next
		_, requestCursor, _, err = s.Requests.CatchUp(t.Context(), "acme", time.Time{}, "", 10)
		require.NoError(c, err)
	})

	assert.Equal(t, retention.Erased{Events: 2, Cancelled: 1}, eraseRequest(t, s))
	assert.Zero(t, eraseRequest(t, s))
	assert.Empty(t, tablesWith(t, s, personal))
	assert.Equal(t, 2, count(t, s, "audit_log WHERE action = 'request.erased' AND target = 'req_1'"))
	assert.Equal(t, http.StatusBadGateway, s.Await(t, "acme", failed.EventID, delivery.Cancelled, 1).StatusCode)
	assert.True(t, s.Await(t, "acme", delivered.EventID, delivery.Delivered, 1).Erased)
	for _, d := range []delivery.Delivery{delivered, failed} {
		retried, err := s.Deliveries.RetryNow(t.Context(), account.CommandLine, d.Key, delivery.RetryOptions{SendAgain: true})
		require.NoError(t, err)
		assert.False(t, retried)
	}
	apptest.Eventually(t, func(c *assert.CollectT) {
		events, _, _, err := s.Events.CatchUp(t.Context(), "acme", time.Time{}, eventCursor, 10)
		require.NoError(c, err)
		assert.Len(c, events, 2)
		requests, _, _, err := s.Requests.CatchUp(t.Context(), "acme", time.Time{}, requestCursor, 10)
		require.NoError(c, err)
		require.Len(c, requests, 1)
		assert.Equal(c, kyc.Status("approved"), requests[0].Status)
		assert.EqualValues(c, 3, requests[0].Version)
	})
}

func TestErasingAnEventWakesTheOneBehindIt(t *testing.T) {
	t.Parallel()
	s, hook, to := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(day))
	s.ChangeEndpoint(t, to, endpoint.Change{Ordered: new(true)})
	first := s.Await(t, "acme", decide(t, s, "review"), delivery.Failed, 1)
	second := decide(t, s, "approved")
	apptest.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, 1, count(c, s, "queue WHERE parked AND due > $1", s.DB.Now().Add(time.Minute)))
	})
	hook.Answer(http.StatusOK)

	_, err := s.History.EraseEvent(t.Context(), account.CommandLine, "acme", first.EventID)
	require.NoError(t, err)
	s.Await(t, "acme", second, delivery.Delivered, 1)
	assert.Equal(t, []string{"events", "requests"}, tablesWith(t, s, personal), "the later version stays")

	_, err = s.History.EraseEvent(t.Context(), account.CommandLine, "acme", second)
	require.NoError(t, err)
	assert.Empty(t, tablesWith(t, s, personal))
}

func TestErasureReachesEveryEventOfOneOrganisation(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	publishMany(t, s, 450)
	s.AddOrg(t, "other")
	foreign := s.SetStatus(t, "other", "req_1", "approved")

	assert.Equal(t, retention.Erased{Events: 450, Cancelled: 450}, eraseRequest(t, s))
	assert.Equal(t, 1, count(t, s, "events WHERE data IS NOT NULL"))
	for _, id := range []string{foreign, "", "bad\x00id"} {
		_, err := s.History.EraseEvent(t.Context(), account.CommandLine, "acme", id)
		require.ErrorIs(t, err, event.ErrNotFound)
		_, err = s.History.EraseRequest(t.Context(), account.CommandLine, "acme", id)
		require.ErrorIs(t, err, kyc.ErrNotFound)
	}
}

func TestAnAnswerAfterTheErasureIsNotStored(t *testing.T) {
	t.Parallel()
	s, hook, _ := apptest.Acme(t, http.StatusOK)
	ready := make(chan struct{})
	hook.Handle(echo(http.StatusOK, ready))
	id := decide(t, s, "approved")
	hook.Await(t, 1)
	eraseRequest(t, s)
	close(ready)
	apptest.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, count(c, s, "attempts")) })
	assert.Empty(t, tablesWith(t, s, personal))
	s.Await(t, "acme", id, delivery.Cancelled, 0)
}

func TestErasureWaitsForAnAnswerThatIsBeingStored(t *testing.T) {
	t.Parallel()
	for name, ordered := range map[string]bool{"handed off": false, "claimed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, hook, to := apptest.Acme(t, http.StatusOK)
			s.ChangeEndpoint(t, to, endpoint.Change{Ordered: &ordered})
			hook.Handle(echo(http.StatusOK, nil))
			release := lock(t, s, `LOCK TABLE kurier.health_intake IN SHARE MODE`)
			id := decide(t, s, "approved")
			awaitBlocked(t, s, "%INSERT INTO kurier.health_intake%")
			var erasing sync.WaitGroup
			erasing.Go(func() { eraseRequest(t, s) })
			awaitBlocked(t, s, "%(unpack_handoffs|DELETE FROM kurier.queue)%")
			release()
			erasing.Wait()
			s.Await(t, "acme", id, delivery.Delivered, 1)
			assert.Empty(t, tablesWith(t, s, personal))
		})
	}
}

func TestErasureCancelsARetryThatHasJustBegun(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusOK)
	d := s.Await(t, "acme", decide(t, s, "approved"), delivery.Delivered, 1)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	release := lock(t, s, `LOCK TABLE kurier.retries IN SHARE MODE`)
	var racing sync.WaitGroup
	racing.Go(func() { retry(t, s, d) })
	awaitBlocked(t, s, "%chosen AS MATERIALIZED%")
	racing.Go(func() { eraseRequest(t, s) })
	awaitBlocked(t, s, "%SET data = NULL%")
	release()
	racing.Wait()
	s.Await(t, "acme", d.EventID, delivery.Cancelled, 0)
	assert.Zero(t, count(t, s, "queue"))
}

func TestErasureReachesWhatWasPublishedInSQL(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.Stop() // Nothing drains the intake.
	_, err := s.DB.ExecContext(t.Context(), `SELECT kurier.put_request('acme', 'req_1', 'approved', $1::text),
		kurier.publish('acme', 'document.uploaded', $1::text, 'evt_1')`, `"`+personal+`"`)
	require.NoError(t, err)
	require.Equal(t, []string{"intake"}, tablesWith(t, s, personal))

	eraseRequest(t, s)
	_, err = s.History.EraseEvent(t.Context(), account.CommandLine, "acme", "evt_1")
	require.NoError(t, err)
	assert.Empty(t, tablesWith(t, s, personal))
}
