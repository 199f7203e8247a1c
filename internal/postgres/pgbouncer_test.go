//go:build faults

package postgres_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestPoolsMigrateTogetherBehindPgBouncer(t *testing.T) {
	t.Parallel()
	migrateTogether(t, pgtest.PgBouncer(t, pgtest.URL(t)))
}

func TestEachQueryGetsItsOwnResultBehindPgBouncer(t *testing.T) {
	t.Parallel()
	db := pgtest.Connect(t, pgtest.PgBouncer(t, pgtest.URL(t))+"?binary_parameters=no")
	var group sync.WaitGroup
	for worker := range 32 {
		// The statements differ, so that one run with another's parameters gives a wrong sum.
		query := fmt.Sprintf(`SELECT $1::int + %d`, 1000*worker)
		group.Go(func() {
			for i := range 30 {
				var alone, inTx int
				assert.NoError(t, db.GetContext(t.Context(), &alone, query, i))
				assert.NoError(t, db.Tx(t.Context(), func(tx *sqlx.Tx) error { return tx.GetContext(t.Context(), &inTx, query, i) }))
				assert.Equal(t, 1000*worker+i, alone)
				assert.Equal(t, alone, inTx)
			}
		})
	}
	group.Wait()
}
