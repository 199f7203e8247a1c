// Package pgtest gives each test a database of its own, on a real PostgreSQL that the tests of a package share.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
)

var (
	shared    = sync.OnceValues(startServer)
	template  = sync.OnceValues(migrateTemplate)
	databases atomic.Int64
)

// Open returns a pool on a new, migrated database. Both go when the test ends.
func Open(t testing.TB) *postgres.DB {
	t.Helper()
	return Connect(t, MigratedURL(t))
}

// Connect returns a pool on the database at address, as another process would have. It is closed when the test ends.
func Connect(t testing.TB, address string) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(context.Background(), address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // The test may have broken its connections on purpose.
	return db
}

// URL returns the address of a new, empty database, which goes when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	return clone(t, "template0")
}

// MigratedURL is URL for a migrated database.
func MigratedURL(t testing.TB) string {
	t.Helper()
	name, err := template()
	require.NoError(t, err)
	return clone(t, name)
}

func clone(t testing.TB, original string) string {
	t.Helper()
	server, err := shared()
	require.NoError(t, err)
	name := fmt.Sprintf("test_%d", databases.Add(1))
	require.NoError(t, server.exec("CREATE DATABASE "+name+" STRATEGY file_copy TEMPLATE "+original))
	t.Cleanup(func() { require.NoError(t, server.exec("DROP DATABASE "+name+" WITH (FORCE)")) })
	return server.address(name)
}

func migrateTemplate() (string, error) {
	const name = "migrated"
	server, err := shared()
	if err != nil {
		return "", err
	}
	if err := server.exec("CREATE DATABASE " + name + " STRATEGY file_copy"); err != nil {
		return "", err
	}
	db, err := postgres.Open(context.Background(), server.address(name))
	if err != nil {
		return "", err
	}
	return name, errors.Join(db.Migrate(context.Background()), db.Close())
}

func (s *server) address(database string) string {
	return (&url.URL{Scheme: "postgres", Path: "/" + database, RawQuery: s.query}).String()
}

func (s *server) exec(statement string) error {
	_, err := s.admin.ExecContext(context.Background(), statement)
	return err
}
