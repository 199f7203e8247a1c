package postgres_test

import (
	"fmt"
	"net/url"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func steps(statements ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i, statement := range statements {
		files[fmt.Sprintf("%05d_step.sql", i+1)] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + statement)}
	}
	return files
}

// migrateTogether has several pools migrate one empty database at once.
func migrateTogether(t *testing.T, address string) {
	t.Helper()
	pools := make([]*postgres.DB, 6)
	for i := range pools {
		pools[i] = pgtest.Connect(t, address)
	}
	var group sync.WaitGroup
	for _, db := range pools {
		group.Go(func() { assert.NoError(t, db.Migrate(t.Context())) })
	}
	group.Wait()
	db := pools[0]
	assert.True(t, get[bool](t, db, `SELECT count(*) > 1 AND count(*) = count(DISTINCT version_id) FROM kurier.goose_db_version`))
	assert.Zero(t, get[int](t, db, `SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`))
	assert.Zero(t, get[int](t, db, `SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
		WHERE locktype = 'advisory' AND datname = current_database()`))
}

func TestPoolsMigrateTogether(t *testing.T) {
	t.Parallel()
	migrateTogether(t, pgtest.URL(t))
}

func TestMigrationOutlastsTheSilenceLimit(t *testing.T) {
	t.Parallel()
	db := openImpatient(t, pgtest.URL(t)+"&idle_in_transaction_session_timeout=1000")
	require.NoError(t, db.MigrateFrom(t.Context(), steps(`CREATE TABLE kurier.slow AS SELECT 1 FROM pg_sleep(1.5);`)))
	assert.Equal(t, 1, get[int](t, db, `TABLE kurier.slow`))
}

func TestFailedMigrationLeavesNothingAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	db := pgtest.Connect(t, pgtest.URL(t))
	require.ErrorContains(t, db.MigrateFrom(t.Context(), steps("CREATE TABLE kurier.a ();\nSELECT 1/0;")), "division by zero")
	require.NoError(t, db.MigrateFrom(t.Context(), steps(`CREATE TABLE kurier.a ();`)))
}

func TestCurrentSchemaNeedsNoWrite(t *testing.T) {
	t.Parallel()
	db := pgtest.Connect(t, pgtest.MigratedURL(t)+"&default_transaction_read_only=on")
	require.NoError(t, db.Migrate(t.Context()))
}

func TestMigrateRefusesANewerDatabase(t *testing.T) {
	t.Parallel()
	db := pgtest.Connect(t, pgtest.URL(t))
	require.NoError(t, db.MigrateFrom(t.Context(), steps(`SELECT 1;`, `SELECT 2;`)))
	require.ErrorContains(t, db.MigrateFrom(t.Context(), steps(`SELECT 1;`)), "run a newer Kurier")
}

func TestMigrateRefusesAnotherEncoding(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(pgtest.URL(t))
	require.NoError(t, err)
	admin := pgtest.Connect(t, address.String())
	address.Path += "_latin"
	require.NoError(t, exec(t, admin, `CREATE DATABASE `+address.Path[1:]+` TEMPLATE template0 ENCODING 'LATIN1'`))
	require.ErrorContains(t, pgtest.Connect(t, address.String()).Migrate(t.Context()), "LATIN1")
}

func TestMigrateNeedsOnlyItsOwnSchema(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(pgtest.URL(t))
	require.NoError(t, err)
	role := address.Path[1:] + "_role"
	require.NoError(t, exec(t, pgtest.Connect(t, address.String()), `CREATE ROLE `+role+` LOGIN; CREATE SCHEMA kurier AUTHORIZATION `+role))
	query := address.Query()
	query.Set("user", role)
	address.RawQuery = query.Encode()
	require.NoError(t, pgtest.Connect(t, address.String()).Migrate(t.Context()))
}
