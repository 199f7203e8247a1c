package dispatch_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/signing"
)

// verifies reports whether both outside verifiers accept the webhook, and fails if they disagree.
func verifies(t *testing.T, webhook apptest.Webhook, secret signing.Secret) bool {
	t.Helper()
	standard, err := standardwebhooks.NewWebhook(string(secret))
	require.NoError(t, err)
	accepted := standard.Verify(webhook.Body, webhook.Header) == nil
	assert.Equal(t, accepted, stripe.ValidatePayload(webhook.Body, webhook.Header.Get("X-Certivant-Signature-V2"), string(secret)) == nil)
	return accepted
}

func publishMany(t *testing.T, s *apptest.Server, org string, count int) {
	t.Helper()
	drafts := make([]event.Draft, count)
	for i := range drafts {
		drafts[i] = event.Draft{Type: "bulk.item", Data: []byte(`{}`)}
	}
	_, err := s.Events.PublishBatch(t.Context(), org, drafts)
	assert.NoError(t, err)
}

func assertEachOnce(t *testing.T, webhooks []apptest.Webhook, count int) {
	t.Helper()
	ids := map[string]bool{}
	for _, webhook := range webhooks {
		ids[webhook.EventID()] = true
	}
	assert.Len(t, ids, count, "events that arrived")
	assert.Equal(t, count, len(webhooks), "webhooks that arrived") //nolint:testifylint // Len would print them all.
}

func TestSignaturesThroughARotation(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusOK)
	next := func() apptest.Webhook {
		s.Await(t, "acme", s.Publish(t, "acme"), delivery.Delivered, 1)
		return receiver.Got()[len(receiver.Got())-1]
	}
	rotate := func(revokeOld bool) signing.Secret {
		rotated, err := s.Endpoints.RotateSecret(t.Context(), account.CommandLine, to.Ref(), "", revokeOld)
		require.NoError(t, err)
		return rotated.Secret()
	}
	first := to.Secret()
	assert.True(t, verifies(t, next(), first))

	second, during := rotate(false), next()
	assert.True(t, verifies(t, during, first))
	assert.True(t, verifies(t, during, second))

	s.DB.Advance(endpoint.RotationOverlap)
	after := next()
	assert.False(t, verifies(t, after, first))
	assert.True(t, verifies(t, after, second))

	third, revoked := rotate(true), next()
	assert.False(t, verifies(t, revoked, second))
	assert.True(t, verifies(t, revoked, third))
}

func TestCredentialsAreSentButNotStored(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, 0)
	receiver.Handle(func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) })
	s.ChangeEndpoint(t, to, endpoint.Change{
		URL:     new(strings.Replace(receiver.URL, "//", "//alice-user:open-sesame@", 1)),
		Headers: &[]endpoint.Header{{Name: "x-api-key", Value: "custom-value"}},
	})
	row := s.Await(t, "acme", s.Publish(t, "acme"), delivery.Delivered, 1)
	sent := http.Request{Header: receiver.Got()[0].Header}
	_, password, _ := sent.BasicAuth()
	assert.Equal(t, "open-sesame", password)
	assert.Equal(t, "custom-value", sent.Header.Get("X-Api-Key"))

	attempts, err := s.Deliveries.Attempts(t.Context(), row.Key)
	require.NoError(t, err)
	stored := fmt.Sprintf("%s %s %s", attempts[0].URL, attempts[0].RequestHead(row.EventID, row.Type), attempts[0].ResponseBody)
	assert.Contains(t, stored, "X-Api-Key: "+endpoint.Mask)
	for _, hidden := range []string{"alice-user", "open-sesame", "custom-value", strings.TrimPrefix(sent.Header.Get("Authorization"), "Basic ")} {
		assert.NotContains(t, stored, hidden)
	}
}

func TestPauseHoldsAndResumeSends(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	publishMany(t, s, "acme", 300)
	s.AwaitCount(t, "acme", delivery.Held, 300)
	require.NoError(t, s.Dispatcher.Sweep(t.Context()))
	_, _, err := s.Dispatcher.SendTest(t.Context(), to.Ref())
	require.NoError(t, err)
	require.Len(t, receiver.Got(), 1, "only the test event goes to a paused endpoint")
	assert.Equal(t, event.TestType, receiver.Got()[0].Header.Get("X-Certivant-Event-Type"))

	s.Peer(t).ChangeEndpoint(t, to, endpoint.Change{Paused: new(false)})
	s.AwaitCount(t, "acme", delivery.Delivered, 300)
	assertEachOnce(t, receiver.Got()[1:], 300)
}

func TestResumeSendsWhatHadFailedButKeepsToRetryAfter(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(24*time.Hour))
	failed := s.Publish(t, "acme")
	s.Await(t, "acme", failed, delivery.Failed, 1)
	receiver.AskToWait(time.Hour)
	putOff := s.Publish(t, "acme")
	s.Await(t, "acme", putOff, delivery.Failed, 1)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	s.AwaitCount(t, "acme", delivery.Held, 2)

	receiver.Answer(http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(false)})
	s.Await(t, "acme", failed, delivery.Delivered, 2)
	row := s.Await(t, "acme", putOff, delivery.Failed, 1)
	assert.WithinDuration(t, row.LastAttemptAt.Add(time.Hour), *row.NextAttemptAt, time.Second)
}

func TestDeletionCancelsForGood(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, 0)
	answers := receiver.Hold()
	publishMany(t, s, "acme", 20)
	receiver.Await(t, 8)
	require.NoError(t, s.Endpoints.Delete(t.Context(), account.CommandLine, to.Ref()))
	s.AwaitCount(t, "acme", delivery.Cancelled, 20)
	for range 8 {
		answers <- http.StatusOK
	}
	apptest.Eventually(t, func(c *assert.CollectT) {
		var attempts, queued int
		require.NoError(c, s.DB.QueryRowContext(t.Context(),
			`SELECT (SELECT count(*) FROM kurier.attempts), (SELECT count(*) FROM kurier.queue)`).Scan(&attempts, &queued))
		assert.Equal(c, 8, attempts, "attempts in mid-flight enter the history")
		assert.Zero(c, queued)
	})
	s.AwaitCount(t, "acme", delivery.Cancelled, 20)
	assert.Len(t, receiver.Got(), 8)
}

func TestAnEndpointMadeElsewhereGetsTheNextEvent(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	peer, deliveries := s.Peer(t), 0
	for endpoints := 2; endpoints <= 10; endpoints++ {
		peer.AddEndpoint(t, "acme", receiver.URL)
		s.Publish(t, "acme")
		deliveries += endpoints
	}
	s.AwaitCount(t, "acme", delivery.Delivered, deliveries)
}

func TestAHangingEndpointHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s, hanging, _ := apptest.Acme(t, 0, func(c *app.Config) { c.Sending.Timeout = time.Minute })
	hanging.Hold()
	healthy := apptest.NewReceiver(t, http.StatusOK)
	s.AddEndpoint(t, "acme", healthy.URL)
	publishMany(t, s, "acme", 500)
	s.AwaitCount(t, "acme", delivery.Delivered, 500)
	assert.Len(t, hanging.Await(t, 8), 8, "the window stays at its smallest")
	s.AwaitCount(t, "acme", delivery.Pending, 500) // Waiting for a slot uses up no attempt.
}

func TestTwoProcessesSendEachEventOnce(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	var publishers sync.WaitGroup
	for _, process := range []*apptest.Server{s, s.Peer(t)} {
		for range 4 {
			publishers.Go(func() { publishMany(t, process, "acme", 150) })
		}
	}
	publishers.Wait()
	s.AwaitCount(t, "acme", delivery.Delivered, 1200)
	assertEachOnce(t, receiver.Got(), 1200)
}

func TestALateSuccessStillDelivers(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, 0, apptest.Schedule(time.Hour), func(c *app.Config) { c.Sending.Timeout = time.Minute })
	late := receiver.Hold()
	id := s.Publish(t, "acme")
	receiver.Await(t, 1)
	receiver.Answer(http.StatusInternalServerError)
	s.DB.Advance(2 * time.Minute) // The lease runs out.
	s.Await(t, "acme", id, delivery.Failed, 1)

	late <- http.StatusOK
	row := s.Await(t, "acme", id, delivery.Delivered, 1)
	attempts, err := s.Deliveries.Attempts(t.Context(), row.Key)
	require.NoError(t, err)
	assert.Len(t, attempts, 2)
}

func TestResultsOutlastAnOutageOfTheDatabase(t *testing.T) {
	t.Parallel()
	first, receiver, _ := apptest.Acme(t, 0)
	first.Stop()
	proxy := pgtest.NewProxy(t, first.DatabaseURL)
	s := first.Peer(t, func(c *app.Config) { c.DB = pgtest.Connect(t, proxy.URL()) })
	answer := receiver.Hold()
	id := s.Publish(t, "acme")
	receiver.Await(t, 1)

	proxy.Cut()
	answer <- http.StatusOK
	_, err := s.Events.Publish(t.Context(), "acme", event.Draft{Type: "lost", Data: []byte(`1`)})
	require.Error(t, err)
	proxy.Restore()
	s.Await(t, "acme", id, delivery.Delivered, 1)
	assert.Len(t, receiver.Got(), 1)
}

func TestOrderedEndpointKeepsEachRequestInOrder(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusServiceUnavailable, apptest.Schedule(time.Hour))
	s.ChangeEndpoint(t, to, endpoint.Change{Ordered: new(true)})
	blocker := s.SetStatus(t, "acme", "req_stuck", "review")
	s.Await(t, "acme", blocker, delivery.Failed, 1)
	receiver.Answer(http.StatusOK)
	waiting := s.SetStatus(t, "acme", "req_stuck", "approved")
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_other", "approved"), delivery.Delivered, 1)
	assert.Equal(t, blocker, s.Await(t, "acme", waiting, delivery.Pending, 0).WaitsFor)

	_, err := s.Deliveries.RetryNow(t.Context(), account.CommandLine, s.Await(t, "acme", blocker, delivery.Failed, 1).Key, delivery.RetryOptions{})
	require.NoError(t, err)
	s.Await(t, "acme", waiting, delivery.Delivered, 1)

	var inFlight, overlaps atomic.Int32
	receiver.Handle(func(http.ResponseWriter, *http.Request) {
		if inFlight.Add(1) > 1 {
			overlaps.Add(1)
		}
		time.Sleep(time.Millisecond)
		inFlight.Add(-1)
	})
	before, processes := len(receiver.Got()), []*apptest.Server{s, s.Peer(t)}
	var published, arrived []string
	for i := range 20 {
		published = append(published, processes[i%2].SetStatus(t, "acme", "req_busy", []string{"review", "approved"}[i%2]))
	}
	for _, webhook := range receiver.Await(t, before+20)[before:] {
		arrived = append(arrived, webhook.EventID())
	}
	assert.Equal(t, published, arrived)
	assert.Zero(t, overlaps.Load())
}
