package delivery_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
)

func TestAPauseInMidFlightLetsTheAttemptCountAndHoldsTheNext(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusOK, apptest.Schedule(time.Millisecond))
	running := receiver.Hold()
	s.Publish(t, "acme")
	s.Publish(t, "acme")
	receiver.Await(t, 2)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(true)})
	running <- http.StatusOK
	running <- http.StatusBadGateway
	s.AwaitCount(t, "acme", delivery.Delivered, 1)
	held, _, err := s.Deliveries.List(t.Context(), "acme", delivery.Filter{Statuses: []delivery.Status{delivery.Held}}, delivery.Page{Limit: 2})
	require.NoError(t, err)
	require.Len(t, held, 1)
	s.Await(t, "acme", held[0].EventID, delivery.Held, 1)
	s.DB.Advance(time.Minute)
	require.NoError(t, s.Dispatcher.Sweep(t.Context()))
	assert.Len(t, receiver.Got(), 2)

	receiver.Answer(http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{Paused: new(false)})
	s.Await(t, "acme", held[0].EventID, delivery.Delivered, 2)
	assert.Len(t, receiver.Got(), 3)
}

func TestARotationInMidFlightSignsTheNextAttempt(t *testing.T) {
	t.Parallel()
	s, receiver, to := apptest.Acme(t, http.StatusOK, apptest.Schedule(time.Millisecond))
	running := receiver.Hold()
	id := s.Publish(t, "acme")
	receiver.Await(t, 1)
	rotated, err := s.Endpoints.RotateSecret(t.Context(), admin, to.Ref(), "", true)
	require.NoError(t, err)
	receiver.Answer(http.StatusOK)
	running <- http.StatusUnauthorized
	s.Await(t, "acme", id, delivery.Delivered, 2)

	var signedBy [][2]bool
	for _, webhook := range receiver.Got() {
		verifies := func(e *endpoint.Endpoint) bool {
			return stripe.ValidatePayload(webhook.Body, webhook.Header.Get("X-Certivant-Signature-V2"), string(e.Secret())) == nil
		}
		signedBy = append(signedBy, [2]bool{verifies(to), verifies(rotated)})
	}
	assert.Equal(t, [][2]bool{{true, false}, {false, true}}, signedBy)
}

func TestCancellingABulkRetryLetsItsRunningAttemptsCount(t *testing.T) {
	t.Parallel()
	const count = 200 // more than an endpoint's window
	s, receiver, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
	publishMany(t, s, count)
	s.AwaitCount(t, "acme", delivery.Failed, count)
	running := receiver.Hold()
	bulk := startBulk(t, s, delivery.Selection{})
	receiver.Await(t, count+1)
	require.NoError(t, s.Deliveries.CancelBulk(t.Context(), admin, "acme", bulk.ID))
	apptest.Eventually(t, func(c *assert.CollectT) {
		now, err := s.Deliveries.Bulk(t.Context(), "acme", bulk.ID)
		require.NoError(c, err)
		require.Equal(c, delivery.BulkCancelled, now.State)
		require.Equal(c, count+now.Remaining, len(receiver.Got())) //nolint:testifylint // Len would print them all.
		bulk = now
	})
	sent := bulk.Remaining
	require.Less(t, sent, count)
	for range sent {
		running <- http.StatusOK
	}
	assert.Equal(t, sent, awaitBulk(t, s, bulk).Delivered)
	s.AwaitCount(t, "acme", delivery.Delivered, sent)
	s.AwaitCount(t, "acme", delivery.Failed, count-sent)
}

func TestCancellingABulkRetryRevivesNoCancelledDelivery(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Millisecond))
	id := s.Publish(t, "acme")
	row := s.Await(t, "acme", id, delivery.Exhausted, 2)
	s.Stop()
	bulk := startBulk(t, s, delivery.Selection{})
	require.NoError(t, s.Endpoints.Delete(t.Context(), admin, to.Ref()))
	s.Await(t, "acme", id, delivery.Cancelled, 0)

	require.NoError(t, s.Deliveries.CancelBulk(t.Context(), admin, "acme", bulk.ID))
	_, err := s.Deliveries.WorkOnBulks(t.Context())
	require.NoError(t, err)
	require.NoError(t, s.Dispatcher.Sweep(t.Context()))
	after, err := s.Deliveries.Get(t.Context(), row.Key)
	require.NoError(t, err)
	assert.Equal(t, delivery.Cancelled, after.Status)
	awaitBulk(t, s, bulk)
}
