package postgres_test

import (
	"context"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/problem"
)

const shortSilence = time.Second

func openImpatient(t *testing.T, address string) *postgres.DB {
	t.Helper()
	db, err := postgres.OpenWithSilenceLimit(t.Context(), address, shortSilence)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func exec(t *testing.T, db *postgres.DB, statement string, args ...any) error {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement, args...)
	return err
}

func get[T any](t *testing.T, db *postgres.DB, query string) (value T) {
	t.Helper()
	require.NoError(t, db.GetContext(t.Context(), &value, query))
	return value
}

func requireUnavailable(t *testing.T, err error) {
	t.Helper()
	require.Equal(t, problem.New(problem.Unavailable, "problem.unavailable"), postgres.Problem(err), "%v", err)
}

func TestOpenTakesURLsAndPairs(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	parsed, err := url.Parse(proxy.URL())
	require.NoError(t, err)
	pairs := "host=127.0.0.1 user=kurier port=" + parsed.Port() + " dbname=" + parsed.Path[1:]
	for _, address := range []string{proxy.URL(), " " + proxy.URL() + "\n", pairs} {
		assert.WithinDuration(t, time.Now(), pgtest.Connect(t, address).Now(), time.Minute)
	}
	_, err = postgres.Open(t.Context(), proxy.URL()+"?sslmode=require")
	require.ErrorContains(t, err, "sslmode=disable")
}

func TestAddressDefaults(t *testing.T) {
	t.Parallel()
	for address, mode := range map[string]pq.SSLMode{
		"postgres://u@localhost/d?binary_parameters=no&connect_timeout=0": pq.SSLModeDisable,
		"postgres://u@[::1]:5432/d":                                       pq.SSLModeDisable,
		"postgres://u@db.example/d":                                       "", // which lib/pq takes as "require"
		"host=localhost,db.example":                                       "",
		"host=localhost hostaddr=192.0.2.1":                               "",
		"postgres://u@localhost/d?sslmode=verify-full":                    pq.SSLModeVerifyFull,
	} {
		config, err := postgres.ParseAddress(address)
		require.NoError(t, err, address)
		assert.Equal(t, mode, config.SSLMode, address)
		assert.True(t, config.BinaryParameters, address)
		assert.Positive(t, config.ConnectTimeout, address)
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"postgres://u:hunter%2@localhost/d",
		"postgres://u:hunter/2@localhost/d",
		"postgres://u:12/hunter@localhost/d",
		"postgres://u:12#hunter@localhost/d",
		"postgres://u:12?hunter@localhost/d",
		"postgres://u:hunter@localhost/d?sslmode=hunter",
		"mysql://u:hunter@localhost/d?tls=true",
		"u:hunter@localhost/d",
		"host=localhost password=my hunter",
	} {
		_, err := postgres.ParseAddress(address)
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "hunter", address)
	}

	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	_, err := postgres.Open(t.Context(), strings.Replace(proxy.URL(), "kurier@", "stranger:hunter@", 1))
	require.ErrorContains(t, err, "stranger")
	assert.NotContains(t, err.Error(), "hunter")
}

func TestSilentServerFailsAndRecovers(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	db := openImpatient(t, proxy.URL()+"?connect_timeout=1")
	proxy.Silence()
	requireUnavailable(t, exec(t, db, `SELECT $1::int`, 1))                        // on the pooled connection
	requireUnavailable(t, db.Tx(t.Context(), func(*sqlx.Tx) error { return nil })) // on a new one
	proxy.Restore()
	assert.Equal(t, 1, get[int](t, db, `SELECT 1`))
}

func TestLostConnectionFailsAndRecovers(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	db := pgtest.Connect(t, proxy.URL())
	requireUnavailable(t, db.Tx(t.Context(), func(*sqlx.Tx) error {
		proxy.Cut()
		return nil
	}))
	requireUnavailable(t, exec(t, db, `SELECT 1`))
	proxy.Restore()
	assert.Equal(t, 1, get[int](t, db, `SELECT 1`))
}

func TestIdleAndPatientConnectionsOutlastTheSilenceLimit(t *testing.T) {
	t.Parallel()
	db := openImpatient(t, pgtest.URL(t))
	backend := get[int](t, db, `SELECT pg_backend_pid()`)
	patient, err := db.Patient(t.Context())
	require.NoError(t, err)
	defer patient.Close()
	require.NoError(t, exec(t, patient, `SELECT pg_sleep($1)`, 1.5*shortSilence.Seconds()))
	assert.Equal(t, backend, get[int](t, db, `SELECT pg_backend_pid()`))
}

func TestContextEndsTheWaitForAConnectionButNotTheCommit(t *testing.T) {
	t.Parallel()
	db := pgtest.Connect(t, pgtest.URL(t))
	db.SetMaxOpenConns(1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, db.Tx(ctx, func(tx *sqlx.Tx) error {
		brief, stop := context.WithTimeout(ctx, 10*time.Millisecond)
		defer stop()
		requireUnavailable(t, db.Tx(brief, func(*sqlx.Tx) error { return nil }))
		_, err := tx.ExecContext(ctx, `CREATE TABLE kept ()`)
		cancel()
		return err
	}))
	require.NoError(t, exec(t, db, `TABLE kept`))
}
