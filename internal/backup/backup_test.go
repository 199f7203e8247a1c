package backup_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/event"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/backup"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

const started = `UPDATE kurier.key_check SET sealed = 'check';
	INSERT INTO kurier.orgs (id, name, version, created_at) VALUES ('acme', 'Acme', 1, now());`

func exec(t *testing.T, db *postgres.DB, statements string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statements)
	require.NoError(t, err)
}

func query(t *testing.T, db *postgres.DB, statement string) (text string) {
	t.Helper()
	require.NoError(t, db.GetContext(t.Context(), &text, statement))
	return text
}

func write(t *testing.T, db *postgres.DB) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "kurier.backup")
	_, err := backup.Write(t.Context(), db, path)
	require.NoError(t, err)
	return path
}

func restore(t *testing.T, path string, db *postgres.DB) error {
	t.Helper()
	file, err := backup.Open(t.Context(), path)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.Restore(t.Context(), db)
	return err
}

func TestUnknownTablesAndOddValuesSurvive(t *testing.T) {
	t.Parallel()
	const future = `CREATE TABLE kurier.zoo (id serial PRIMARY KEY, "Odd name" text, raw bytea, tags text[], twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE TABLE kurier.animals (zoo int REFERENCES kurier.zoo);`
	source, target := pgtest.Open(t), pgtest.Open(t)
	exec(t, source, started+future+`CREATE TABLE public.platform AS SELECT 1;
		INSERT INTO kurier.zoo ("Odd name", raw, tags) VALUES (NULL, NULL, NULL), ('', '', '{}'), ('\N', '\x005cff', '{NULL,"a,b"}'), (E'ä\t\r\n\\.\n', '', '{}');
		INSERT INTO kurier.zoo (raw) SELECT convert_to(repeat(md5(n::text), 100), 'UTF8') FROM generate_series(1, 500) n;
		INSERT INTO kurier.animals VALUES (3)`)
	path := write(t, source)

	require.ErrorContains(t, restore(t, path, target), "zoo")
	assert.Equal(t, "0", query(t, target, `SELECT count(*) FROM kurier.orgs WHERE id = 'acme'`), "a failure leaves nothing")

	exec(t, target, future)
	require.NoError(t, restore(t, path, target))
	const zoo = `SELECT md5(string_agg(z::text, '' ORDER BY id)) || (SELECT zoo FROM kurier.animals) FROM kurier.zoo z`
	assert.Equal(t, query(t, source, zoo), query(t, target, zoo))
	assert.Equal(t, "505", query(t, target, `INSERT INTO kurier.zoo DEFAULT VALUES RETURNING id`))
	assert.Equal(t, "true", query(t, target, `SELECT to_regclass('public.platform') IS NULL`))
	assert.ErrorIs(t, restore(t, path, target), backup.ErrNotEmpty)
}

func TestAnOlderBackupIsMigrated(t *testing.T) {
	t.Parallel()
	source, target := pgtest.Connect(t, pgtest.URL(t)), pgtest.Connect(t, pgtest.URL(t))
	require.NoError(t, source.MigrateTo(t.Context(), 4))
	exec(t, source, started)
	require.NoError(t, restore(t, write(t, source), target))
	version, err := postgres.SchemaVersion(t.Context(), target)
	require.NoError(t, err)
	assert.Equal(t, postgres.LatestVersion(), version)
	assert.Equal(t, "Acme", query(t, target, `SELECT name FROM kurier.orgs WHERE id = 'acme' AND purged_at IS NULL`))
}

func TestBadFilesAreRefused(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t)
	exec(t, db, started)
	path := write(t, db)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	refuses := func(content []byte, want string) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		_, err := backup.Open(t.Context(), path)
		require.ErrorContains(t, err, want)
	}
	for _, length := range []int{14, 20, len(whole) / 2, len(whole) - 4, len(whole) - 1} {
		refuses(whole[:length], "truncated or damaged")
	}
	whole[len(whole)-1]++
	refuses(whole, "truncated or damaged")
	refuses(nil, "not a backup")
	refuses([]byte("PGDMP and so on and so forth"), "not a backup")

	exec(t, db, `INSERT INTO kurier.goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	_, err = backup.Open(t.Context(), write(t, db))
	assert.ErrorContains(t, err, "newer Kurier")
}

func TestAFailedBackupChangesNoFile(t *testing.T) {
	t.Parallel()
	db := pgtest.Open(t)
	dir := t.TempDir()
	_, err := backup.Write(t.Context(), db, filepath.Join(dir, "unstarted"))
	require.ErrorContains(t, err, "no installation")

	exec(t, db, started)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = backup.Write(ended, db, filepath.Join(dir, "interrupted"))
	require.Error(t, err)
	_, err = backup.Write(t.Context(), db, dir)
	require.ErrorContains(t, err, "not a plain file")
	key := filepath.Join(dir, "encryption.key")
	require.NoError(t, os.WriteFile(key, []byte("key"), 0o600))
	_, err = backup.Write(t.Context(), db, key)
	require.ErrorContains(t, err, "choose another name")

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestARestoredHandOffIsDueAtOnce(t *testing.T) {
	t.Parallel()
	source, _, _ := apptest.Acme(t, http.StatusOK)
	source.Stop()
	exec(t, source.DB, `UPDATE kurier.key_check SET sealed = 'check'`)
	source.HandOver(t, "acme", time.Hour, event.Draft{Type: "item", Data: []byte(`{}`)})
	target := pgtest.Open(t)
	require.NoError(t, restore(t, write(t, source.DB), target))
	assert.Equal(t, "1", query(t, target, `SELECT count(*) FROM kurier.queue WHERE token IS NULL AND due < now() + interval '1 minute'`))
}
