package dispatch_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
)

func eventIDs(webhooks []apptest.Webhook) (ids []string) {
	for _, webhook := range webhooks {
		ids = append(ids, webhook.EventID())
	}
	return ids
}

func awaitParked(t *testing.T, s *apptest.Server, count int) {
	t.Helper()
	apptest.Eventually(t, func(c *assert.CollectT) {
		var parked int
		require.NoError(c, s.DB.GetContext(t.Context(), &parked, `SELECT count(*) FROM kurier.queue WHERE parked`))
		assert.Equal(c, count, parked)
	})
}

func TestOrderIsSwitchedOnAndOffWhileEventsWait(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, 0, apptest.Schedule(time.Hour))
	receiver.AskToWait(time.Hour) // Or the resume would send it.
	first := s.SetStatus(t, "acme", "req_1", "pending")
	s.Await(t, "acme", first, delivery.Failed, 1)
	receiver.Answer(http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	second := s.SetStatus(t, "acme", "req_1", "review")

	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(false), Ordered: new(true)})
	third := s.SetStatus(t, "acme", "req_1", "approved")
	awaitParked(t, s, 2)
	assert.Equal(t, first, s.Await(t, "acme", second, delivery.Pending, 0).WaitsFor)
	assert.Len(t, receiver.Got(), 1)

	s.ChangeEndpoint(t, to, endpoint.Change{Ordered: new(false)})
	s.Await(t, "acme", second, delivery.Delivered, 1)
	s.Await(t, "acme", third, delivery.Delivered, 1)
	s.Await(t, "acme", first, delivery.Failed, 1)
	s.DB.Advance(3 * time.Second)
	require.NoError(t, s.Dispatcher.DoChores(t.Context()))
	chores, err := s.Endpoints.Chores(t.Context(), s.DB.Now())
	require.NoError(t, err)
	assert.Empty(t, chores)
}

func TestOrderOutlastsADeadProcessAndAnExhaustion(t *testing.T) {
	t.Parallel()
	dead, receiver, to := apptest.Acme(t, http.StatusServiceUnavailable, apptest.Schedule(time.Millisecond))
	dead.ChangeEndpoint(t, to, endpoint.Change{Ordered: new(true)})
	dead.Stop()
	first, second := dead.SetStatus(t, "acme", "req_1", "review"), dead.SetStatus(t, "acme", "req_1", "approved")
	leases, _, err := dead.Deliveries.Claim(t.Context(), []delivery.Want{{Backlog: delivery.Backlog{Ref: to.Ref(), Due: to.CreatedAt()}, Slots: 1}}, time.Minute)
	require.NoError(t, err)
	require.Len(t, leases, 1)

	a, b := dead.Peer(t), dead.Peer(t)
	awaitParked(t, a, 1)
	assert.Empty(t, receiver.Got())
	receiver.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Webhook-Id") == first {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	a.DB.Advance(time.Minute)
	b.DB.Advance(time.Minute)
	a.Await(t, "acme", second, delivery.Delivered, 1)
	a.Await(t, "acme", first, delivery.Exhausted, 2)
	assert.Equal(t, []string{first, first, second}, eventIDs(receiver.Got()))
}

func TestCatchingUpBringsForwardAndBurnsNoAttempt(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusServiceUnavailable, apptest.Schedule(24*time.Hour))
	s.ChangeEndpoint(t, to, endpoint.Change{CatchUp: new(true)})
	rejected := s.Publish(t, "acme")
	publishMany(t, s, "acme", 70)
	s.AwaitCount(t, "acme", delivery.Failed, 71)
	planned := *s.Await(t, "acme", rejected, delivery.Failed, 1).NextAttemptAt
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	throttled := s.Publish(t, "acme")
	s.Await(t, "acme", throttled, delivery.Failed, 1)

	receiver.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Webhook-Id") == rejected {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	s.Publish(t, "acme")
	s.AwaitCount(t, "acme", delivery.Delivered, 71)
	awaitNext := func(id string, status int, wait time.Duration) {
		apptest.Eventually(t, func(c *assert.CollectT) {
			d := s.Await(t, "acme", id, delivery.Failed, 1)
			assert.Equal(c, status, d.StatusCode)
			assert.WithinRange(c, *d.NextAttemptAt, d.LastAttemptAt.Add(wait-time.Millisecond), d.LastAttemptAt.Add(wait+2*time.Second))
		})
	}
	awaitNext(throttled, http.StatusTooManyRequests, time.Hour)

	// The rejected one failed in what would have been its last attempt, and still has that.
	apptest.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, http.StatusBadRequest, s.Await(t, "acme", rejected, delivery.Failed, 1).StatusCode)
	})
	s.Publish(t, "acme")
	awaitNext(rejected, http.StatusBadRequest, 5*time.Minute)
	s.DB.Advance(6 * time.Minute)
	apptest.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, planned, *s.Await(t, "acme", rejected, delivery.Failed, 1).NextAttemptAt)
	})
	s.DB.Advance(27 * time.Hour)
	attempts, err := s.Deliveries.Attempts(t.Context(), s.Await(t, "acme", rejected, delivery.Exhausted, 2).Key)
	require.NoError(t, err)
	var early []bool
	for _, attempt := range attempts {
		early = append(early, attempt.Early)
	}
	assert.Equal(t, []bool{false, true, true, false}, early)
}

func TestLimitsHoldOverProcesses(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{ConcurrencyLimit: new(2)})
	peer := s.Peer(t)
	var running, excess atomic.Int32
	receiver.Handle(func(http.ResponseWriter, *http.Request) {
		if running.Add(1) > 2 {
			excess.Add(1)
		}
		time.Sleep(20 * time.Millisecond)
		running.Add(-1)
	})
	publishMany(t, s, "acme", 8)
	publishMany(t, peer, "acme", 8)
	s.AwaitCount(t, "acme", delivery.Delivered, 16)
	assert.Zero(t, excess.Load())

	s.ChangeEndpoint(t, to, endpoint.Change{ConcurrencyLimit: new(0), RateLimit: new(40)})
	began := time.Now()
	publishMany(t, s, "acme", 22)
	publishMany(t, peer, "acme", 22)
	s.AwaitCount(t, "acme", delivery.Delivered, 60)
	assert.Greater(t, time.Since(began), time.Second)
	assert.Len(t, receiver.Got(), 60)
}

func TestALongLineOfOneRequestIsParkedOnceAndGoesOutInOrder(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
	s.ChangeEndpoint(t, to, endpoint.Change{Ordered: new(true)})
	first := s.SetStatus(t, "acme", "req_1", "pending")
	s.Await(t, "acme", first, delivery.Failed, 1)
	line := make([]event.Draft, 20)
	sent := []string{first, first}
	for i := range line {
		line[i] = event.Draft{ID: fmt.Sprint("e", i), Type: "doc.seen", RequestID: "req_1", Data: []byte("1")}
		sent = append(sent, line[i].ID)
	}
	// It counts the rows that are to be looked at again soon, although nothing else is changing the row before.
	s.DB.MustExec(`
		CREATE SEQUENCE rechecks;
		CREATE FUNCTION recheck() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM nextval(''rechecks''); RETURN NEW; END';
		CREATE TRIGGER recheck AFTER UPDATE ON kurier.queue FOR EACH ROW
			WHEN (NEW.parked AND NEW.due < now() + interval '1 minute') EXECUTE FUNCTION recheck()`)
	_, err := s.Events.PublishBatch(t.Context(), "acme", line)
	require.NoError(t, err)
	awaitParked(t, s, len(line))
	var rechecked bool
	require.NoError(t, s.DB.GetContext(t.Context(), &rechecked, `SELECT is_called FROM rechecks`))
	assert.False(t, rechecked)

	receiver.Answer(http.StatusOK)
	s.DB.Advance(2 * time.Hour)
	s.Await(t, "acme", line[len(line)-1].ID, delivery.Delivered, 1)
	assert.Equal(t, sent, eventIDs(receiver.Got()))
}
