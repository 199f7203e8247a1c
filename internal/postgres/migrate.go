package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"github.com/kurier/kurier/migrations"
)

const (
	versionTable  = "kurier.goose_db_version"
	migrationLock = 0x6b7572696572 // "kurier" in ASCII
)

// Migrate brings the schema up to date. Any number of processes may call it at once.
func (db *DB) Migrate(ctx context.Context) error { return db.MigrateTo(ctx, math.MaxInt64) }

// MigrateTo is [DB.Migrate] that stops at a version, for the restore of an older backup.
func (db *DB) MigrateTo(ctx context.Context, version int64) error {
	return db.migrate(ctx, migrations.FS, version)
}

// LatestVersion returns the version of the schema that this Kurier works with.
func LatestVersion() int64 {
	names, _ := fs.Glob(migrations.FS, "*.sql") // The pattern is well formed, and so are the names.
	version, _ := goose.NumericComponent(names[len(names)-1])
	return version
}

// SchemaVersion returns the version of the database's schema, which is 0 if it has none.
func SchemaVersion(ctx context.Context, q sqlx.QueryerContext) (version int64, _ error) {
	var versioned bool
	err := sqlx.GetContext(ctx, q, &versioned, `SELECT to_regclass($1) IS NOT NULL`, versionTable)
	if err == nil && versioned {
		err = sqlx.GetContext(ctx, q, &version, `SELECT coalesce(max(version_id), 0) FROM `+versionTable)
	}
	if err != nil {
		return 0, fmt.Errorf("read the schema's version: %w", err)
	}
	return version, nil
}

func (db *DB) migrate(ctx context.Context, files fs.FS, upTo int64) error {
	patient, err := newPool(db.config, 0)
	if err != nil {
		return err
	}
	defer patient.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, patient.DB, files,
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	sources := provider.ListSources()
	latest := min(sources[len(sources)-1].Version, upTo)
	for {
		if current, err := db.isCurrent(ctx, latest); current || err != nil {
			return err
		}
		if err := tryMigrating(ctx, patient, provider, latest); err != nil {
			if !errors.Is(err, errMigrating) {
				return fmt.Errorf("migrate the database: %w", err)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// isCurrent reports whether the schema has the latest version, and refuses a database that Kurier cannot use.
func (db *DB) isCurrent(ctx context.Context, latest int64) (bool, error) {
	var encoding string
	if err := db.GetContext(ctx, &encoding, `SELECT current_setting('server_encoding')`); err != nil {
		return false, fmt.Errorf("read the database's encoding: %w", err)
	}
	version, err := SchemaVersion(ctx, db)
	switch {
	case err != nil:
		return false, err
	case encoding != "UTF8":
		return false, fmt.Errorf("the database's encoding is %s, and Kurier needs UTF8: "+
			"create one with CREATE DATABASE kurier TEMPLATE template0 ENCODING 'UTF8'", encoding)
	case version > latest:
		return false, fmt.Errorf("the database has schema version %d, and this Kurier knows only up to %d: run a newer Kurier",
			version, latest)
	}
	return version == latest, nil
}

var errMigrating = errors.New("another process is migrating")

// tryMigrating runs goose while a transaction on another connection holds the lock. It does not queue
// for the lock: behind PgBouncer, those waiting could take every connection from the one that works.
func tryMigrating(ctx context.Context, pool *sqlx.DB, provider *goose.Provider, upTo int64) error {
	lock, err := pool.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // A lost connection frees the lock too.
	var locked, hasSchema bool
	if err := lock.GetContext(ctx, &locked, `SELECT pg_try_advisory_xact_lock($1)`, migrationLock); err != nil {
		return err
	}
	if !locked {
		return errMigrating
	}
	if _, err := lock.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
		return err
	}
	// IF NOT EXISTS would ask for the right to create schemas even of a role that was given this one.
	if err := pool.GetContext(ctx, &hasSchema, `SELECT to_regnamespace('kurier') IS NOT NULL`); err != nil {
		return err
	}
	if !hasSchema {
		if _, err := pool.ExecContext(ctx, `CREATE SCHEMA kurier`); err != nil {
			return err
		}
	}
	_, err = provider.UpTo(ctx, upTo)
	return err
}
