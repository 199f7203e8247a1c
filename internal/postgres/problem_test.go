package postgres_test

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/problem"
)

func TestProblem(t *testing.T) {
	t.Parallel()
	db := pgtest.Connect(t, pgtest.URL(t))

	own := problem.Field("name", "problem.required")
	assert.Same(t, own, postgres.Problem(fmt.Errorf("save: %w", own)))

	badText := problem.New(problem.Invalid, "problem.bad_text")
	assert.Equal(t, badText, postgres.Problem(exec(t, db, `SELECT $1::text`, "a\x00b")))
	assert.Equal(t, badText, postgres.Problem(exec(t, db, `SELECT $1::text`, "\xff")))
	assert.Equal(t, badText, postgres.Problem(exec(t, db, `SELECT $1::jsonb`, `"\u0000"`)))

	for _, statement := range []string{
		`SET TRANSACTION READ ONLY; CREATE TABLE t ()`,
		`SET LOCAL statement_timeout = 1; SELECT pg_sleep(60)`,
		`SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)`,
		`DO $$ BEGIN RAISE too_many_connections; END $$`,
	} {
		requireUnavailable(t, exec(t, db, statement))
	}

	assert.Nil(t, postgres.Problem(nil))
	for _, err := range []error{
		errors.New("a bug"),
		&net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}, // of some other peer
		exec(t, db, `SELECT 1/0`),
		exec(t, db, `SELECT $1::int`, 1, 2),
	} {
		require.Error(t, err)
		assert.Nil(t, postgres.Problem(err), "%v", err)
	}
}
