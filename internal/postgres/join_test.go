package postgres_test

import (
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestJoinByKeyLooksUpEachKeyInATableLastSeenEmpty(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t)
	const fill = `INSERT INTO work SELECT 'acme', generate_series(1, 5000)`
	for _, statement := range []string{
		`CREATE TABLE work (org_id text, seq bigint, PRIMARY KEY (org_id, seq)) WITH (vacuum_truncate = false, autovacuum_enabled = false)`,
		fill, `DELETE FROM work`, `VACUUM ANALYZE work`, fill,
	} {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	keys := postgres.NewArrays(2)
	for seq := range 100 {
		keys.Text("acme").Int(int64(seq + 1))
	}
	var plan []string
	require.NoError(t, db.LookupTx(t.Context(), func(tx *sqlx.Tx) error {
		return tx.SelectContext(t.Context(), &plan, `EXPLAIN ANALYZE DELETE FROM work w
			USING unnest($1::text[], $2::bigint[]) k (org_id, seq) WHERE `+postgres.JoinByKey("w", "k", "seq"), keys.Args()...)
	}))
	assert.Regexp(t, `Index Scan using work_pkey .* rows=1(\.00)? loops=100\)`, strings.Join(plan, "\n"))
}
