package app_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/postgres/private"
)

func TestReadinessSaysWhyWritesWouldFail(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "kurier-ready-") //nolint:usetesting // As root, PostgreSQL's user could not enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	server, err := private.Start(t.Context(), dir) // The settings below are the whole server's.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	a := &app.App{Config: app.Config{DB: pgtest.Connect(t, server.URL())}}

	awaitAfter := func(change string, check func(c *assert.CollectT)) {
		a.DB.MustExec(`ALTER SYSTEM ` + change)
		a.DB.MustExec(`SELECT pg_reload_conf()`)
		require.EventuallyWithT(t, check, 30*time.Second, 20*time.Millisecond, change)
	}
	for setting, want := range map[string]string{
		`synchronous_standby_names = '*'`:    "synchronous replica",
		`default_transaction_read_only = on`: "does not take writes",
	} {
		awaitAfter(`SET `+setting, func(c *assert.CollectT) { assert.ErrorContains(c, a.Ready(t.Context()), want) })
		awaitAfter(`RESET ALL`, func(c *assert.CollectT) { assert.NoError(c, a.Ready(t.Context())) })
	}
}
