package delivery_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/problem"
)

var admin = account.Actor{Kind: account.ByUser, Name: "admin@acme.example"}

func retryNow(t *testing.T, s *apptest.Server, key delivery.Key, options delivery.RetryOptions) bool {
	t.Helper()
	retried, err := s.Deliveries.RetryNow(t.Context(), admin, key, options)
	assert.NoError(t, err)
	return retried
}

func startBulk(t *testing.T, s *apptest.Server, selection delivery.Selection) *delivery.Bulk {
	t.Helper()
	bulk, err := s.Deliveries.StartBulk(t.Context(), admin, "acme", selection)
	require.NoError(t, err)
	return bulk
}

func awaitBulk(t *testing.T, s *apptest.Server, bulk *delivery.Bulk) (finished *delivery.Bulk) {
	t.Helper()
	apptest.Eventually(t, func(c *assert.CollectT) {
		var err error
		finished, err = s.Deliveries.Bulk(t.Context(), bulk.Org, bulk.ID)
		require.NoError(c, err)
		assert.True(c, finished.Finished(), "%+v", finished)
	})
	return finished
}

func publishMany(t *testing.T, s *apptest.Server, count int) {
	t.Helper()
	for ; count > 0; count -= event.MaxBatch {
		drafts := make([]event.Draft, min(count, event.MaxBatch))
		for i := range drafts {
			drafts[i] = event.Draft{Type: "bulk.item", Data: []byte(`{}`)}
		}
		_, err := s.Events.PublishBatch(t.Context(), "acme", drafts)
		require.NoError(t, err)
	}
}

func TestRetryNowStartsOverWithCurrentSettings(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusNotFound, apptest.Schedule(time.Millisecond))
	id := s.Publish(t, "acme")
	row := s.Await(t, "acme", id, delivery.Exhausted, 2)
	mended := apptest.NewReceiver(t, http.StatusOK)
	s.ChangeEndpoint(t, to, endpoint.Change{URL: &mended.URL})
	rotated, err := s.Endpoints.RotateSecret(t.Context(), admin, to.Ref(), "", true)
	require.NoError(t, err)

	var clicks sync.WaitGroup
	var retries atomic.Int32
	for range 8 {
		clicks.Go(func() {
			if retryNow(t, s, row.Key, delivery.RetryOptions{}) {
				retries.Add(1)
			}
		})
	}
	clicks.Wait()
	s.Await(t, "acme", id, delivery.Delivered, 1)
	assert.EqualValues(t, 1, retries.Load())
	require.Len(t, mended.Got(), 1)
	webhook := mended.Got()[0]
	assert.Equal(t, "1", webhook.Header.Get("X-Certivant-Attempt"))
	require.NoError(t, stripe.ValidatePayload(webhook.Body, webhook.Header.Get("X-Certivant-Signature-V2"), string(rotated.Secret())))

	attempts, err := s.Deliveries.Attempts(t.Context(), row.Key)
	require.NoError(t, err)
	var history []string
	for _, attempt := range attempts {
		history = append(history, fmt.Sprintf("%d.%d %d", attempt.Round, attempt.Number, attempt.StatusCode))
	}
	assert.Equal(t, []string{"1.1 404", "1.2 404", "2.1 200"}, history)
	asked, err := s.Deliveries.ManualRetries(t.Context(), row.Key)
	require.NoError(t, err)
	require.Len(t, asked, 1)
	assert.Equal(t, admin, asked[0].Actor)

	assert.False(t, retryNow(t, s, row.Key, delivery.RetryOptions{SendAgain: true, Round: 1}), "a stale form does nothing")
	assert.True(t, retryNow(t, s, row.Key, delivery.RetryOptions{SendAgain: true, Round: 2}))
	mended.Await(t, 2)
}

func TestRetryNowAdoptsARunningAttempt(t *testing.T) {
	t.Parallel()
	for answer, sent := range map[int]int{http.StatusOK: 2, http.StatusBadGateway: 3} {
		s, receiver, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
		id := s.Publish(t, "acme")
		row := s.Await(t, "acme", id, delivery.Failed, 1)
		running := receiver.Hold()
		s.DB.Advance(2 * time.Hour)
		receiver.Await(t, 2)
		receiver.Answer(http.StatusOK)

		require.True(t, retryNow(t, s, row.Key, delivery.RetryOptions{}))
		assert.True(t, s.Await(t, "acme", id, delivery.Pending, 0).Sending)
		running <- answer
		s.Await(t, "acme", id, delivery.Delivered, 1)
		assert.Len(t, receiver.Got(), sent)
	}
}

func TestBulkRetryLeavesOutWhatIsSuperseded(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Millisecond))
	approval, other := s.SetStatus(t, "acme", "req_1", "approved"), s.SetStatus(t, "acme", "req_2", "approved")
	s.AwaitCount(t, "acme", delivery.Exhausted, 2)
	receiver.Answer(http.StatusOK)
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1", "rejected"), delivery.Delivered, 1)
	assert.True(t, s.Await(t, "acme", approval, delivery.Exhausted, 2).Superseded)
	preview, err := s.Deliveries.Preview(t.Context(), "acme", delivery.Selection{}, delivery.MaxCount)
	require.NoError(t, err)
	assert.Equal(t, delivery.Preview{Count: 1, Superseded: 1}, preview)

	before := len(receiver.Got())
	bulk := awaitBulk(t, s, startBulk(t, s, delivery.Selection{}))
	assert.Equal(t, []int{1, 1, 1}, []int{bulk.Queued, bulk.Delivered, bulk.Superseded})
	require.Len(t, receiver.Got()[before:], 1)
	assert.Equal(t, other, receiver.Got()[before].EventID())

	awaitBulk(t, s, startBulk(t, s, delivery.Selection{IncludeSuperseded: true}))
	s.Await(t, "acme", approval, delivery.Delivered, 1)
}

func TestBulkRetrySendsEachRequestOldestFirst(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
	published := map[string][]string{}
	for _, status := range []string{"pending", "review", "approved", "rejected"} {
		for _, request := range []string{"req_1", "req_2", "req_3"} {
			published[request] = append(published[request], s.SetStatus(t, "acme", request, status))
		}
	}
	s.AwaitCount(t, "acme", delivery.Failed, 12)
	receiver.Handle(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Certivant-Event-Type"), "review") {
			w.WriteHeader(http.StatusBadRequest) // A failure does not hold up the rest.
		}
	})
	bulk := awaitBulk(t, s, startBulk(t, s, delivery.Selection{}))
	assert.Equal(t, []int{9, 3}, []int{bulk.Delivered, bulk.Failed})
	arrived := map[string][]string{}
	for _, webhook := range receiver.Got()[12:] {
		_, rest, _ := strings.Cut(string(webhook.Body), `"request_id":"`)
		arrived[rest[:5]] = append(arrived[rest[:5]], webhook.EventID())
	}
	assert.Equal(t, published, arrived)
}

func TestTwoBulkRetriesSendOnceAndOutliveTheirProcess(t *testing.T) {
	t.Parallel()
	const count = 1100 // more than a chunk
	s, receiver, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
	publishMany(t, s, count)
	s.AwaitCount(t, "acme", delivery.Failed, count)
	s.Stop()
	selection := delivery.Selection{AsOf: s.DB.Now()}
	first := startBulk(t, s, selection)
	selection.IncludeSuperseded = true // The very same selection would lead to the first.
	second := startBulk(t, s, selection)

	next := s.Peer(t)
	first, second = awaitBulk(t, next, first), awaitBulk(t, next, second)
	assert.Equal(t, count, first.Failed+second.Failed)
	assert.Equal(t, 2*count, len(receiver.Got())) //nolint:testifylint // Len would print them all.
}

func TestCancellingABulkRetryPutsRowsBack(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
	exhausted := s.Publish(t, "acme")
	s.Await(t, "acme", exhausted, delivery.Failed, 1)
	s.DB.Advance(2 * time.Hour)
	s.Await(t, "acme", exhausted, delivery.Exhausted, 2)
	failed := s.Publish(t, "acme")
	before := s.Await(t, "acme", failed, delivery.Failed, 1)
	s.Stop()

	bulk := startBulk(t, s, delivery.Selection{})
	s.AwaitCount(t, "acme", delivery.Pending, 2)
	require.NoError(t, s.Deliveries.CancelBulk(t.Context(), admin, "acme", bulk.ID))
	_, err := s.Deliveries.WorkOnBulks(t.Context())
	require.NoError(t, err)
	assert.Equal(t, delivery.BulkCancelled, awaitBulk(t, s, bulk).State)
	s.Await(t, "acme", exhausted, delivery.Exhausted, 2)
	assert.Equal(t, before.NextAttemptAt, s.Await(t, "acme", failed, delivery.Failed, 1).NextAttemptAt)

	receiver.Answer(http.StatusOK)
	next := s.Peer(t)
	next.DB.Advance(4 * time.Hour)
	next.Await(t, "acme", failed, delivery.Delivered, 2)
}

func TestRecoverSendsWhatWasNeverSent(t *testing.T) {
	t.Parallel()
	s, receiver := apptest.Start(t, apptest.Schedule(time.Hour)), apptest.NewReceiver(t, http.StatusBadGateway)
	s.AddOrg(t, "acme")
	s.SetStatus(t, "acme", "req_too_old", "approved")
	since := s.DB.Now()
	missed := s.SetStatus(t, "acme", "req_missed", "approved")
	s.SetStatus(t, "acme", "req_reversed", "approved")
	s.Publish(t, "acme") // of a type that the endpoint does not want
	to := s.AddEndpoint(t, "acme", receiver.URL)
	s.ChangeEndpoint(t, to, endpoint.Change{EventTypes: &[]string{"kyc.request.*"}})
	failed := s.SetStatus(t, "acme", "req_failed", "approved")
	s.Await(t, "acme", failed, delivery.Failed, 1)
	receiver.Answer(http.StatusOK)
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_reversed", "rejected"), delivery.Delivered, 1)

	selection := delivery.Selection{Filter: delivery.Filter{Endpoints: []endpoint.ID{to.ID}, From: since}, IncludeNeverSent: true}
	byType := selection
	byType.Filter.Types = []string{"kyc.request.rejected"}
	_, err := s.Deliveries.Preview(t.Context(), "acme", byType, delivery.MaxCount)
	require.True(t, problem.Is(err, problem.Invalid), "a filter that would be ignored is refused: %v", err)

	preview, err := s.Deliveries.Preview(t.Context(), "acme", selection, delivery.MaxCount)
	require.NoError(t, err)
	assert.Equal(t, delivery.Preview{Count: 2, NeverSent: 1, Superseded: 1}, preview)
	assert.Equal(t, 2, awaitBulk(t, s, startBulk(t, s, selection)).Delivered)
	s.Await(t, "acme", missed, delivery.Delivered, 1)
	s.Await(t, "acme", failed, delivery.Delivered, 1)
	assert.Len(t, receiver.Got(), 4)
}
