package pgtest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestEachTestHasItsOwnDatabase(t *testing.T) {
	t.Parallel()
	for range 2 {
		_, err := pgtest.Open(t).ExecContext(t.Context(), `CREATE TABLE kurier.mine ()`)
		require.NoError(t, err)
	}
	var empty bool
	require.NoError(t, pgtest.Connect(t, pgtest.URL(t)).GetContext(t.Context(), &empty, `SELECT to_regnamespace('kurier') IS NULL`))
	require.True(t, empty)
}
