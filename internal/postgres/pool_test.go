package postgres_test

import (
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestOneSilentConnectionCondemnsTheIdleOnes(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	db, err := postgres.OpenWithSilenceLimit(t.Context(), proxy.URL(), 2*time.Second)
	require.NoError(t, err)
	defer db.Close()
	var idle []*sqlx.Conn
	for range 8 {
		conn, err := db.Connx(t.Context())
		require.NoError(t, err)
		idle = append(idle, conn)
	}
	for _, conn := range idle {
		require.NoError(t, conn.Close())
	}

	proxy.Strand()
	require.Error(t, db.SyncClock(t.Context()))
	for range idle {
		require.NoError(t, db.SyncClock(t.Context()))
		require.NoError(t, db.Tx(t.Context(), func(*sqlx.Tx) error { return nil }))
	}
}
