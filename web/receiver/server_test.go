package receiver_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/web/receiver"
)

// integration is a real Kurier whose organisation "acme" has endpoints that lead to one inbox.
type integration struct {
	*customer
	kurier *apptest.Server
	routes *http.ServeMux // the test says what stands between the socket and the inbox
}

func integrate(t *testing.T, endpoints int, config receiver.InboxConfig) integration {
	t.Helper()
	i := integration{kurier: apptest.Start(t, apptest.Schedule(time.Hour)), routes: http.NewServeMux()}
	server := httptest.NewServer(i.routes)
	t.Cleanup(server.Close)
	i.kurier.AddOrg(t, "acme")
	for n := range endpoints {
		added := i.kurier.AddEndpoint(t, "acme", fmt.Sprint(server.URL, "/", n))
		config.Verifier.Secrets = append(config.Verifier.Secrets, string(added.Secret()))
	}
	i.customer = newCustomer(t, config)
	return i
}

// failFirst lets fault have the first webhook, and the inbox all others.
func (i integration) failFirst(fault http.HandlerFunc) {
	var came atomic.Int64
	i.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if came.Add(1) == 1 {
			fault(w, r)
		} else {
			i.ServeHTTP(w, r)
		}
	})
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestALostAnswerLeavesOneEffect(t *testing.T) {
	t.Parallel()
	i := integrate(t, 1, receiver.InboxConfig{})
	i.failFirst(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.StatusOK, answer(i, r).Code)
		i.drain()
		panic(http.ErrAbortHandler)
	})
	id := i.kurier.Publish(t, "acme")
	assert.Zero(t, i.kurier.Await(t, "acme", id, delivery.Failed, 1).StatusCode)
	require.Equal(t, []string{"acme/" + id}, i.effects())

	i.kurier.DB.Advance(2 * time.Hour)
	i.kurier.Await(t, "acme", id, delivery.Delivered, 2)
	assert.Zero(t, i.drain())
	assert.Equal(t, []string{"acme/" + id}, i.effects())
}

func TestFiftyConcurrentCopiesLeaveOneEffect(t *testing.T) {
	t.Parallel()
	const copies = endpoint.MaxPerOrg
	i := integrate(t, copies, receiver.InboxConfig{})
	var came atomic.Int64
	together := make(chan struct{})
	i.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if came.Add(1) == copies {
			close(together)
		}
		select {
		case <-together:
			i.ServeHTTP(w, r)
			i.drain() // So each copy also brings a worker that competes for the event.
		case <-time.After(apptest.Patience):
			t.Error("the copies did not come at the same time")
		}
	})
	id := i.kurier.Publish(t, "acme")
	i.kurier.AwaitCount(t, "acme", delivery.Delivered, copies)
	assert.Equal(t, []string{"acme/" + id}, i.effects())
}

func TestALateApprovalDoesNotUndoARejection(t *testing.T) {
	t.Parallel()
	var applied []string
	i := integrate(t, 1, receiver.InboxConfig{Handle: func(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
		if !job.Stale {
			applied = append(applied, job.Status)
		}
		return recordEffect(ctx, tx, job)
	}})
	i.failFirst(unavailable)
	approval := i.kurier.SetStatus(t, "acme", "req_1", "approved")
	i.kurier.Await(t, "acme", approval, delivery.Failed, 1)
	rejection := i.kurier.SetStatus(t, "acme", "req_1", "rejected")
	i.kurier.Await(t, "acme", rejection, delivery.Delivered, 1)
	i.drain()

	i.kurier.DB.Advance(2 * time.Hour)
	i.kurier.Await(t, "acme", approval, delivery.Delivered, 2)
	i.drain()
	assert.Equal(t, []string{"acme/" + rejection, "acme/" + approval + " stale"}, i.effects())
	assert.Equal(t, []string{"rejected"}, applied)
}

func TestAnEventFromTheCatchUpFeedAndItsWebhookLeaveOneEffect(t *testing.T) {
	t.Parallel()
	i := integrate(t, 1, receiver.InboxConfig{})
	i.failFirst(unavailable)
	id := i.kurier.SetStatus(t, "acme", "req_1", "approved")
	i.kurier.Await(t, "acme", id, delivery.Failed, 1)

	var feed struct{ Data []json.RawMessage }
	apptest.Eventually(t, func(c *assert.CollectT) { // The feed waits for writes that are still open.
		request, err := http.NewRequest(http.MethodGet, i.kurier.URL+"/api/v1/orgs/acme/catch-up/events", nil)
		require.NoError(c, err)
		request.Header.Set("Authorization", "Bearer "+apptest.PlatformKey)
		response, err := http.DefaultClient.Do(request)
		require.NoError(c, err)
		defer response.Body.Close()
		require.NoError(c, json.NewDecoder(response.Body).Decode(&feed))
		require.Len(c, feed.Data, 1)
	})
	require.NoError(t, i.Add(t.Context(), feed.Data[0]))
	require.ErrorIs(t, i.Add(t.Context(), []byte(`{}`)), receiver.ErrMalformed)
	assert.Equal(t, 1, i.drain())

	i.kurier.DB.Advance(2 * time.Hour)
	i.kurier.Await(t, "acme", id, delivery.Delivered, 2)
	assert.Zero(t, i.drain())
	assert.Equal(t, []string{"acme/" + id}, i.effects())
}
