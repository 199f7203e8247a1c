package kyc_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kyc"
)

func TestPagesOfUpdatedRequestsEndEarlyAndSkipNothing(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	// The newest 20,000 are unchanged but for one, and too many of the older ones have changed to be sorted.
	now := s.DB.Now()
	_, err := s.DB.ExecContext(t.Context(), `
		INSERT INTO kurier.requests (org_id, id, status, version, event_seq, position, occurred_at, created_at, updated_at)
		SELECT 'acme', 'r_' || n, CASE WHEN n IN (5, 20005) THEN 'review' ELSE 'approved' END, 1, 1, 1, at, at,
			CASE WHEN n = 5 OR n > 20000 THEN $1 ELSE at END
		FROM generate_series(1, 30100) n, LATERAL (SELECT $1::timestamptz - n * interval '1 second' AS at) made`, now)
	require.NoError(t, err)

	var pages [][]string
	cursor := ""
	for range 2 {
		var requests []kyc.Request
		requests, cursor, err = s.Requests.List(t.Context(), "acme", kyc.Filter{UpdatedAfter: now.Add(-time.Millisecond)}, cursor, 4)
		require.NoError(t, err)
		var ids []string
		for _, r := range requests {
			ids = append(ids, r.ID)
		}
		pages = append(pages, ids)
	}
	assert.Equal(t, [][]string{{"r_5", "r_20001", "r_20002"}, {"r_20003", "r_20004", "r_20005", "r_20006"}}, pages)
}
