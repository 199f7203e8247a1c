package retention_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
)

const day = 24 * time.Hour

// count takes a table's name, and may take a condition after it.
func count(t require.TestingT, s *apptest.Server, rows string, args ...any) (n int) {
	require.NoError(t, s.DB.GetContext(context.Background(), &n, `SELECT count(*) FROM kurier.`+rows, args...))
	return n
}

func eventIDs(t *testing.T, s *apptest.Server) (ids []string) {
	t.Helper()
	require.NoError(t, s.DB.SelectContext(t.Context(), &ids, `SELECT id FROM kurier.events ORDER BY seq`))
	return ids
}

// tablesWith returns the tables of the catalogue that have the text in any column of any row.
func tablesWith(t *testing.T, s *apptest.Server, text string) (found []string) {
	t.Helper()
	var tables []string
	require.NoError(t, s.DB.SelectContext(t.Context(), &tables, `SELECT tablename FROM pg_tables WHERE schemaname = 'kurier' ORDER BY 1`))
	for _, table := range tables {
		if count(t, s, table+` r WHERE strpos(r::text, $1) > 0 OR strpos(r::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0`, text) > 0 {
			found = append(found, table)
		}
	}
	return found
}

func expireAfter(t *testing.T, s *apptest.Server, wait time.Duration) {
	t.Helper()
	s.DB.Advance(wait)
	require.NoError(t, s.History.Expire(t.Context()))
}

func retry(t *testing.T, s *apptest.Server, d delivery.Delivery) {
	t.Helper()
	retried, err := s.Deliveries.RetryNow(t.Context(), account.CommandLine, d.Key, delivery.RetryOptions{SendAgain: true})
	require.NoError(t, err)
	require.True(t, retried)
}

// publishMany publishes events of acme's request req_1.
func publishMany(t *testing.T, s *apptest.Server, total int) {
	t.Helper()
	draft := event.Draft{Type: "document.uploaded", RequestID: "req_1", Data: []byte(`{}`)}
	for drafts := range slices.Chunk(slices.Repeat([]event.Draft{draft}, total), 1000) {
		_, err := s.Events.PublishBatch(t.Context(), "acme", drafts)
		require.NoError(t, err)
	}
}

// lock holds what the statement locks, to stop another transaction at a known point.
func lock(t *testing.T, s *apptest.Server, statement string) (release func()) {
	t.Helper()
	tx, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), statement)
	require.NoError(t, err)
	return func() { require.NoError(t, tx.Rollback()) }
}

// awaitBlocked waits until a statement that is similar to the pattern waits for a lock.
func awaitBlocked(t *testing.T, s *apptest.Server, pattern string) {
	t.Helper()
	apptest.Eventually(t, func(c *assert.CollectT) {
		var blocked bool
		require.NoError(c, s.DB.GetContext(t.Context(), &blocked, `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock' AND query SIMILAR TO $1)`, pattern))
		assert.True(c, blocked, pattern)
	})
}
