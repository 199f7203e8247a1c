package kyc_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/problem"
)

func TestPutAnnouncesEachChangeOnce(t *testing.T) {
	t.Parallel()
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	noon := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	for i, step := range []struct {
		status, decision string
		minute           int
		announces        string
		version          int64
	}{
		{"review", "", 0, "kyc.request.review", 1},
		{" Approved ", `{"a":1, "b":12345678901234567890}`, 1, "kyc.request.approved", 2},
		{"approved", `{"b":12345678901234567890,"a":1}`, 5, "", 2},
		{"rejected", "", 3, "conflict", 2},
		{"approved", `{"b":12345678901234567891,"a":1}`, 5, "kyc.request.updated", 3},
		{"rejected", "null", 6, "kyc.request.rejected", 4},
	} {
		saved, err := s.Requests.Put(t.Context(), kyc.Update{
			Org: "acme", ID: "req_1", Status: step.status, Decision: []byte(step.decision), OccurredAt: noon.Add(time.Duration(step.minute) * time.Minute),
		})
		stored, readErr := s.Requests.Get(t.Context(), "acme", "req_1")
		require.NoError(t, readErr)
		assert.Equal(t, step.version, stored.Version, "step %d", i)
		if step.announces == "conflict" {
			assert.True(t, problem.Is(err, problem.Conflict))
			assert.JSONEq(t, `{"a":1, "b":12345678901234567890}`, string(stored.Decision), "a refusal leaves the decision")
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, i == 0, saved.Created)
		require.Equal(t, step.announces == "", saved.EventID == "")
		if saved.EventID != "" {
			assert.Equal(t, step.announces, s.Await(t, "acme", saved.EventID, delivery.Delivered, 1).Type)
			assert.Contains(t, string(receiver.Got()[step.version-1].Body), fmt.Sprintf(`"sequence":%d,"data":%s}`, step.version, stored.JSON()))
		}
	}
	assert.Len(t, receiver.Got(), 4)
}

func TestConcurrentChangesOfOneRequestGetAVersionEach(t *testing.T) {
	t.Parallel()
	const changes = 60
	s, receiver, _ := apptest.Acme(t, http.StatusOK)
	processes := []*apptest.Server{s, s.Peer(t)}
	var platform sync.WaitGroup
	for i := range changes {
		platform.Go(func() {
			_, err := processes[i%2].Requests.Put(t.Context(), kyc.Update{
				Org: "acme", ID: "req_1", Status: string(kyc.Statuses[i%len(kyc.Statuses)]), Metadata: fmt.Append(nil, i),
			})
			assert.NoError(t, err)
		})
	}
	platform.Wait()
	s.AwaitCount(t, "acme", delivery.Delivered, changes)
	rows, _, err := s.Deliveries.List(t.Context(), "acme", delivery.Filter{}, delivery.Page{Limit: changes, OldestFirst: true})
	require.NoError(t, err)
	for i, row := range rows {
		assert.EqualValues(t, i+1, row.Version, "events sort by version")
	}
	stored, err := s.Requests.Get(t.Context(), "acme", "req_1")
	require.NoError(t, err)
	for _, webhook := range receiver.Got() {
		var body struct{ Data json.RawMessage }
		require.NoError(t, json.Unmarshal(webhook.Body, &body))
		assert.Equal(t, webhook.EventID() == rows[changes-1].EventID, string(body.Data) == string(stored.JSON()), "the last event is the request")
	}
}

func TestAChangeThatWasGivenUpOnIsNotMadeLater(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	s.SetStatus(t, "acme", "req_1", "rejected")
	tx, err := s.DB.BeginTxx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), `SELECT FROM kurier.requests FOR UPDATE`)
	require.NoError(t, err)
	_, err = s.Requests.Put(t.Context(), kyc.Update{Org: "acme", ID: "req_1", Status: "approved"})
	require.True(t, problem.Is(err, problem.Unavailable), "%v", err)
	require.NoError(t, tx.Rollback())

	// This waits for the lock behind the late write, and changes nothing unless that one did.
	assert.Empty(t, s.SetStatus(t, "acme", "req_1", "rejected"))
}
