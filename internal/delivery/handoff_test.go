package delivery_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
)

// inFlight is a stopped server with one hand-off, whose events belong to one request.
type inFlight struct {
	*apptest.Server
	t      *testing.T
	to     *endpoint.Endpoint
	leases []delivery.Lease
}

var draft = event.Draft{Type: "item", RequestID: "req_1", Data: []byte(`{}`)}

func handOver(t *testing.T, events int) inFlight {
	t.Helper()
	s, _, to := apptest.Acme(t, http.StatusOK)
	s.Stop()
	return inFlight{Server: s, t: t, to: to, leases: s.HandOver(t, "acme", time.Hour, slices.Repeat([]event.Draft{draft}, events)...)}
}

func resultOf(lease delivery.Lease, status int, at time.Time) *delivery.Result {
	result := &delivery.Result{Key: lease.Key, Token: lease.Token, HandOff: lease.HandOff}
	result.Round, result.Number, result.StartedAt = lease.Round, lease.Attempts+1, at
	result.StatusCode, result.MACs = status, []byte{}
	return result
}

func (f inFlight) record(results ...*delivery.Result) {
	require.NoError(f.t, f.Deliveries.Record(f.t.Context(), results, func(*sqlx.Tx, []delivery.Change) error { return nil }))
}

type places struct{ Packed, Logged, Queued, Attempts int }

func (f inFlight) places() (found places) {
	require.NoError(f.t, f.DB.GetContext(f.t.Context(), &found, `SELECT
		(SELECT count(*) FROM kurier.handoffs, unnest(deliveries)) AS packed, (SELECT count(*) FROM kurier.deliveries) AS logged,
		(SELECT count(*) FROM kurier.queue) AS queued, (SELECT count(*) FROM kurier.attempts) AS attempts`))
	return found
}

func (f inFlight) claim(want delivery.Want) []delivery.Lease {
	want.Backlog, want.Slots = delivery.Backlog{Ref: f.to.Ref(), Due: time.Unix(1, 0)}, 10
	leases, _, err := f.Deliveries.Claim(f.t.Context(), []delivery.Want{want}, time.Hour)
	require.NoError(f.t, err)
	return leases
}

func TestEachResultTakesOnlyItsOwnDeliveryFromAHandOff(t *testing.T) {
	t.Parallel()
	f := handOver(t, 4)
	now := f.DB.Now()
	success, failure := resultOf(f.leases[1], http.StatusAccepted, now), resultOf(f.leases[2], http.StatusBadGateway, now)
	failure.RetryAt = now.Add(time.Minute)
	for range 2 {
		f.record(failure, success)
		assert.Equal(t, places{Packed: 2, Logged: 2, Queued: 1, Attempts: 2}, f.places())
	}

	unpacked, err := f.Deliveries.Get(t.Context(), f.leases[0].Key)
	require.NoError(t, err)
	assert.True(t, unpacked.Sending)
	f.record(resultOf(f.leases[0], http.StatusAccepted, now))
	assert.Equal(t, places{Logged: 4, Queued: 2, Attempts: 3}, f.places())

	rows, _, err := f.Deliveries.List(t.Context(), "acme", delivery.Filter{}, delivery.Page{Limit: 2, OldestFirst: true})
	require.NoError(t, err)
	rows[0].Key, rows[0].EventID = rows[1].Key, rows[1].EventID
	assert.Equal(t, rows[0], rows[1], "a success reads the same by either way")
}

func TestADeadProcessesHandOffIsClaimedAfterItsLease(t *testing.T) {
	t.Parallel()
	f := handOver(t, 2)
	f.DB.Advance(59 * time.Minute)
	require.NoError(t, f.Deliveries.UnpackOld(t.Context()))
	assert.Empty(t, f.claim(delivery.Want{}))
	f.DB.Advance(time.Minute)
	assert.Len(t, f.claim(delivery.Want{}), 2)
}

func TestEachReaderOfTheLogSeesAHandOffAtOnce(t *testing.T) {
	t.Parallel()
	f := handOver(t, 1)
	unmatched, err := f.Deliveries.Unmatched(t.Context(), "acme", []string{"req_1"})
	require.NoError(t, err)
	assert.Empty(t, unmatched)

	f.HandOver(t, "acme", time.Hour, draft)
	counts, err := f.Deliveries.Counts(t.Context(), "acme", delivery.Filter{}, delivery.Pending)
	require.NoError(t, err)
	assert.Equal(t, 2, counts[delivery.Pending])

	f.HandOver(t, "acme", time.Hour, draft)
	preview, err := f.Deliveries.Preview(t.Context(), "acme",
		delivery.Selection{Filter: delivery.Filter{Endpoints: []endpoint.ID{f.to.ID}}, IncludeNeverSent: true}, 10)
	require.NoError(t, err)
	assert.Zero(t, preview, "it is no event that was never sent")
}

func TestTheLogIsReadableWhileAHandOffIsStuck(t *testing.T) {
	t.Parallel()
	f := handOver(t, 2)
	f.record(resultOf(f.leases[0], http.StatusOK, f.DB.Now()))
	stuck, err := f.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = stuck.ExecContext(t.Context(), `SELECT FROM kurier.handoffs FOR UPDATE`)
	require.NoError(t, err)

	rows, _, err := f.Deliveries.List(t.Context(), "acme", delivery.Filter{}, delivery.Page{Limit: 10})
	require.NoError(t, err)
	assert.Len(t, rows, 1)
	require.NoError(t, stuck.Rollback())
}

func TestANewOrderOrLimitCountsAttemptsInAHandOff(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]endpoint.Change{"order": {Ordered: new(true)}, "limit": {ConcurrencyLimit: new(1)}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := handOver(t, 1)
			f.ChangeEndpoint(t, f.to, change)
			assert.Empty(t, f.HandOver(t, "acme", time.Hour, draft), "it is queued")
			want := delivery.Want{Limited: change.ConcurrencyLimit != nil}
			if change.Ordered != nil {
				want.OrderedSince = f.DB.Now()
			}
			assert.Empty(t, f.claim(want))
			f.record(resultOf(f.leases[0], http.StatusOK, f.DB.Now()))
			assert.Len(t, f.claim(want), 1)
		})
	}
}
