package delivery_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/ident"
)

func TestCountsOfALargeSelection(t *testing.T) {
	t.Parallel()
	s, _, to := apptest.Acme(t, http.StatusOK)
	// Each request has two versions, of which only the later was delivered.
	start := s.DB.Now().Add(-time.Hour).Truncate(time.Second)
	_, err := s.DB.ExecContext(t.Context(), `
		WITH made AS (INSERT INTO kurier.events (org_id, seq, position, id, type, request_id, version, data)
			SELECT 'acme', $1::bigint + n, 1, 'e' || n, 't', 'r' || n / 2, n % 2 + 1, '1' FROM generate_series(0, 2 * $3::int + 1) n
			RETURNING seq, version = 2 AS delivered)
		INSERT INTO kurier.deliveries (org_id, event_seq, endpoint_id, type, thin, status, delivered_at)
		SELECT 'acme', seq, $2, 't', false, CASE WHEN delivered THEN 'delivered' ELSE 'exhausted' END,
			CASE WHEN delivered THEN $4::timestamptz END FROM made`, ident.Floor(start), to.ID, delivery.MaxCount, start)
	require.NoError(t, err)

	matches := func(filter delivery.Filter) delivery.Tally {
		tally, err := s.Deliveries.Matches(t.Context(), "acme", delivery.Selection{Filter: filter})
		require.NoError(t, err)
		return tally
	}
	assert.Equal(t, delivery.Tally{Count: delivery.MaxCount, More: true}, matches(delivery.Filter{}))
	assert.Zero(t, matches(delivery.Filter{Statuses: []delivery.Status{delivery.Delivered}}))
	assert.Zero(t, matches(delivery.Filter{To: start}))

	preview, err := s.Deliveries.Preview(t.Context(), "acme", delivery.Selection{IncludeSuperseded: true}, 1500)
	require.NoError(t, err)
	assert.Equal(t, delivery.Preview{Count: 2000, Superseded: 2000, More: true}, preview, "each counts once toward the limit")
}
