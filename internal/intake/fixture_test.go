package intake_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/intake"
)

// call runs one of the functions, and returns the event's ID.
func call(t *testing.T, q sqlx.QueryerContext, function string, args ...any) (id string) {
	t.Helper()
	require.NoError(t, sqlx.GetContext(t.Context(), q, &id, "SELECT kurier."+function, args...))
	return id
}

// begin opens a transaction of the platform.
func begin(t *testing.T, s *apptest.Server) *sqlx.Tx {
	t.Helper()
	tx, err := s.DB.BeginTxx(context.Background(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() }) // Most tests have ended it.
	return tx
}

// idle returns an installation in which nothing drains unless the test does.
func idle(t *testing.T) *apptest.Server {
	t.Helper()
	s, _, _ := apptest.Acme(t, http.StatusOK)
	s.Stop()
	return s
}

func count(t require.TestingT, s *apptest.Server, rows string) (n int) {
	require.NoError(t, s.DB.Get(&n, "SELECT count(*) FROM kurier."+rows))
	return n
}

func awaitDrained(t *testing.T, s *apptest.Server) {
	t.Helper()
	apptest.Eventually(t, func(c *assert.CollectT) { assert.Zero(c, count(c, s, "intake WHERE refused_at IS NULL")) })
}

// history lists a request's events as "version type".
func history(t *testing.T, s *apptest.Server, request string) (events []string) {
	t.Helper()
	require.NoError(t, s.DB.Select(&events, `SELECT concat_ws(' ', version, type) FROM kurier.events WHERE request_id = $1 ORDER BY seq`, request))
	return events
}

func refusals(t *testing.T, s *apptest.Server) []intake.Refusal {
	t.Helper()
	found, _, err := s.Intake.Refusals(t.Context(), i18n.English, "", 10)
	require.NoError(t, err)
	return found
}

func bodyEnd(data string) string { return fmt.Sprintf(`,"data":%s}`, data) }
