package postgres_test

import (
	"os"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/postgres/private"
	"github.com/kurier/kurier/internal/problem"
)

// ownServer is for tests that change the whole server's settings.
func ownServer(t *testing.T) *postgres.DB {
	t.Helper()
	dir, err := os.MkdirTemp("", "kurier-ready-") //nolint:usetesting // As root, PostgreSQL's user could not enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	server, err := private.Start(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	return pgtest.Connect(t, server.URL())
}

// alterSystem waits until readiness fails with the reason, or succeeds if that is empty.
func alterSystem(t *testing.T, db *postgres.DB, change, reason string) {
	t.Helper()
	db.MustExec(`ALTER SYSTEM ` + change)
	db.MustExec(`SELECT pg_reload_conf()`)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		if err := db.Ready(t.Context()); reason == "" {
			assert.NoError(c, err)
		} else {
			assert.ErrorContains(c, err, reason)
		}
	}, 30*time.Second, 20*time.Millisecond, change)
}

func TestReadinessSaysWhyWritesWouldFail(t *testing.T) {
	t.Parallel()
	db := ownServer(t)
	alterSystem(t, db, `SET synchronous_standby_names = '*'`, "synchronous replica")
	alterSystem(t, db, `RESET ALL`, "")
	alterSystem(t, db, `SET default_transaction_read_only = on`, "does not take writes")
	alterSystem(t, db, `RESET ALL`, "")
}

func TestNoWriteJoinsThoseThatWaitForAReplica(t *testing.T) {
	t.Parallel()
	db := ownServer(t)
	db.MustExec(`CREATE TABLE notes (n int)`)
	run := func(statement string) error {
		return db.Tx(t.Context(), func(tx *sqlx.Tx) error { _, err := tx.Exec(statement); return err })
	}
	const write = `INSERT INTO notes VALUES (1)`
	alterSystem(t, db, `SET synchronous_standby_names = '*'`, "synchronous replica")
	require.NoError(t, db.Writable(), "a replica that only restarts is waited for")

	db.Advance(time.Minute)
	waited := make(chan error, 1)
	go func() { // Commits wait only once the server has taken up the setting, which Ready's answer may precede.
		err := run(write)
		for err == nil && db.Writable() == nil {
			err = run(write)
		}
		waited <- err
	}()
	require.Eventually(t, func() bool { return db.Ready(t.Context()) != nil && db.Writable() != nil }, 30*time.Second, 20*time.Millisecond)
	assert.Equal(t, problem.Unavailable, postgres.Problem(run(write)).Kind)
	assert.Equal(t, problem.Unavailable, postgres.Problem(db.Writable()).Kind)
	require.NoError(t, run(`SELECT FROM notes`))

	db.MustExec(`ALTER SYSTEM RESET ALL`)
	db.MustExec(`SELECT pg_reload_conf()`)
	require.NoError(t, <-waited)
	alterSystem(t, db, `RESET ALL`, "")
	require.NoError(t, run(write))
}
