package private

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres"
)

type starter func(context.Context, string) (*Server, error)

func run(t *testing.T, start starter, dir string) (*Server, *postgres.DB) {
	t.Helper()
	server, err := start(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	db, err := postgres.Open(t.Context(), server.URL())
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return server, db
}

func write(t *testing.T, db *postgres.DB) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), `CREATE TABLE kept AS SELECT 42`)
	require.NoError(t, err)
}

func kept(t *testing.T, db *postgres.DB) bool {
	t.Helper()
	var value int
	return db.GetContext(t.Context(), &value, `TABLE kept`) == nil && value == 42
}

// stoppedWithData returns a data folder that holds a row and is not in use.
func stoppedWithData(t *testing.T) (string, *folder) {
	t.Helper()
	dir := t.TempDir()
	server, db := run(t, StartDisposable, dir)
	write(t, db)
	require.NoError(t, server.Stop())
	return dir, server.folder
}

func TestFirstStartInAnAwkwardFolder(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), `my data, "it's" $HOME`, strings.Repeat("long", 40))
	interrupted := filepath.Join(dir, "postgres", "cluster", stagingName)
	require.NoError(t, os.MkdirAll(interrupted, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(interrupted, "PG_VERSION"), []byte("15\n"), 0o600))

	server, db := run(t, Start, dir)
	for setting, want := range map[string]string{
		"fsync": "on", "synchronous_commit": "on", "listen_addresses": "", "jit": "off", "server_encoding": "UTF8",
	} {
		var value string
		require.NoError(t, db.GetContext(t.Context(), &value, `SELECT current_setting($1)`, setting))
		assert.Equal(t, want, value, setting)
	}
	info, err := os.Stat(server.folder.dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())

	write(t, db)
	_, err = db.ExecContext(t.Context(), `SELECT $1::int`, "passport-number")
	require.ErrorContains(t, err, "passport-number")
	require.NoError(t, server.Stop())
	assert.NoFileExists(t, server.folder.pidFile())
	log, err := os.ReadFile(server.folder.logFile())
	require.NoError(t, err)
	assert.Contains(t, string(log), "shut down")
	assert.NotContains(t, string(log), "passport-number")

	_, db = run(t, Start, dir)
	assert.True(t, kept(t, db))
}

func TestCommandsJoinServeButASecondServeIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, db := run(t, StartDisposable, dir)
	_, err := Start(t.Context(), dir)
	require.ErrorContains(t, err, "another `kurier serve` is using this folder")

	command, commandDB := run(t, Attach, dir)
	write(t, commandDB)
	require.NoError(t, command.Stop())
	assert.True(t, kept(t, db))
}

func TestCommandsShareAServerAndServeWaitsForThem(t *testing.T) {
	t.Parallel()
	dir, _ := stoppedWithData(t)
	first, _ := run(t, Attach, dir)
	second, db := run(t, Attach, dir)

	served := make(chan *Server, 1)
	go func() {
		server, err := Start(t.Context(), dir)
		assert.NoError(t, err)
		served <- server
	}()
	go func() { assert.NoError(t, first.Stop()) }()
	_, err := db.ExecContext(t.Context(), `SELECT pg_sleep(0.3)`)
	require.NoError(t, err, "the first command stopped the server under the second")
	assert.Empty(t, served)
	require.NoError(t, second.Stop())

	server := <-served
	require.NotNil(t, server)
	_, db = run(t, func(context.Context, string) (*Server, error) { return server, nil }, dir)
	assert.True(t, kept(t, db))
}

func TestKilledPostgresIsStartedAgain(t *testing.T) {
	t.Parallel()
	server, db := run(t, StartDisposable, t.TempDir())
	write(t, db)
	pid := server.folder.recordedPID()
	require.Positive(t, pid)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	require.Eventually(t, func() bool {
		now := server.folder.recordedPID()
		return now > 0 && now != pid && kept(t, db)
	}, time.Minute, 20*time.Millisecond)
}

func TestStalePIDOfAnotherProgramIsIgnored(t *testing.T) {
	t.Parallel()
	dir, f := stoppedWithData(t)
	require.NoError(t, os.WriteFile(f.pidFile(), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600))
	_, db := run(t, StartDisposable, dir)
	assert.True(t, kept(t, db))
}

func TestUnusableDataIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	dir, f := stoppedWithData(t)
	for _, damage := range []struct{ file, content, message string }{
		{"PG_VERSION", "99\n", "written by PostgreSQL 99"},
		{"PG_VERSION", "", "no readable PG_VERSION"},
		{"postgresql.conf", "no_such_setting = 1\n", "no_such_setting"},
	} {
		path := filepath.Join(f.dataDir(), damage.file)
		original, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, []byte(damage.content), 0o600))
		_, err = Start(t.Context(), dir)
		require.ErrorContains(t, err, damage.message)
		require.NoError(t, os.WriteFile(path, original, 0o600))
	}
	_, db := run(t, StartDisposable, dir)
	assert.True(t, kept(t, db))
}

func TestInterruptedFirstStartCanBeRepeated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_ = poll(ctx, func() (bool, error) {
			_, err := os.Stat(filepath.Join(dir, "postgres", "cluster", stagingName))
			return err == nil, nil
		})
		cancel()
	}()
	_, err := Start(ctx, dir)
	require.ErrorIs(t, err, context.Canceled)
	_, db := run(t, StartDisposable, dir)
	write(t, db)
}
