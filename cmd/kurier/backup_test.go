package main

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/web/receiver"
)

func mustRun(t *testing.T, settings kuriertest.Settings, args ...string) string {
	t.Helper()
	output, code := kuriertest.Run(t, settings, "", args...)
	require.Zero(t, code, output)
	return output
}

func mustRefuse(t *testing.T, settings kuriertest.Settings, want string, args ...string) {
	t.Helper()
	output, code := kuriertest.Run(t, settings, "", args...)
	require.Positive(t, code, output)
	require.Contains(t, output, want)
}

// allRows returns every table's content, but for what a restore must change.
func allRows(t *testing.T, db *postgres.DB) map[string][]string {
	t.Helper()
	var tables []string
	require.NoError(t, db.SelectContext(t.Context(), &tables, `
		SELECT tablename FROM pg_tables WHERE schemaname = 'kurier' AND tablename NOT IN ('position_offset', 'goose_db_version')`))
	content := map[string][]string{}
	for _, table := range tables {
		var rows []string
		require.NoError(t, db.SelectContext(t.Context(), &rows, `SELECT r::text FROM kurier.`+table+` r ORDER BY 1`))
		content[table] = rows
	}
	return content
}

type eventFeed struct {
	Data       []struct{ ID string }
	NextCursor string `json:"next_cursor"`
}

func TestARestoreHasEveryRowAndKeepsCursors(t *testing.T) {
	t.Parallel()
	settings, file := kuriertest.OnDatabase(pgtest.MigratedURL(t)), filepath.Join(t.TempDir(), "kurier.backup")
	server, hook := kuriertest.Serve(t, settings), apptest.NewReceiver(t, http.StatusOK)
	server.AddOrg(t, "acme")
	server.AddEndpoint(t, "acme", hook.URL)
	server.Must(t, http.MethodPut, "/orgs/acme/kyc/requests/req_1", kuriertest.Object{"status": "approved", "decision": "ä\x00\\"}, nil)
	hook.Await(t, 1)
	var feed eventFeed
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		server.Must(c, http.MethodGet, "/orgs/acme/catch-up/events", nil, &feed)
		assert.Len(c, feed.Data, 1)
	})
	server.Stop()
	source := pgtest.Connect(t, settings["KURIER_DATABASE_URL"])
	assert.Contains(t, mustRun(t, settings, "backup", file), "KURIER_ENCRYPTION_KEY")
	mustRefuse(t, settings, "not empty", "restore", file)

	restored := settings.With(kuriertest.Settings{"KURIER_DATABASE_URL": pgtest.URL(t)})
	mustRefuse(t, restored.With(kuriertest.Settings{"KURIER_ENCRYPTION_KEY": secret.NewKey()}), "KURIER_ENCRYPTION_KEY", "restore", file)
	assert.Contains(t, mustRun(t, restored, "restore", file), "KURIER_ENCRYPTION_KEY")
	assert.Equal(t, allRows(t, source), allRows(t, pgtest.Connect(t, restored["KURIER_DATABASE_URL"])))

	server = kuriertest.Serve(t, restored)
	server.AddOrg(t, "later")
	require.NoError(t, server.Publish("acme", "evt_after"))
	awaitInFeed(t, server, feed.NextCursor, "evt_after")
}

func awaitInFeed(t *testing.T, server *kuriertest.Server, cursor, id string) {
	t.Helper()
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		var feed eventFeed
		server.Must(c, http.MethodGet, "/orgs/acme/catch-up/events?cursor="+url.QueryEscape(cursor), nil, &feed)
		require.Len(c, feed.Data, 1)
		assert.Equal(c, id, feed.Data[0].ID)
	})
}

func TestABusyInstallationMovesToADataFolder(t *testing.T) {
	t.Parallel()
	settings := kuriertest.OnDatabase(pgtest.MigratedURL(t)).With(kuriertest.Settings{"KURIER_ATTEMPT_TIMEOUT": "5m"})
	server, hook := kuriertest.Serve(t, settings), apptest.NewReceiver(t, http.StatusOK)
	hook.Hold()
	server.AddOrg(t, "acme")
	server.AddOrg(t, "busy")
	endpoint := server.AddEndpoint(t, "acme", hook.URL)
	server.AddEndpoint(t, "busy", apptest.NewReceiver(t, http.StatusOK).URL)
	require.NoError(t, server.Publish("acme", "evt_in_flight"))
	hook.Await(t, 1)

	file := filepath.Join(t.TempDir(), "kurier.backup")
	busy, stop := context.WithCancel(t.Context())
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for n := 0; busy.Err() == nil; n++ {
			assert.NoError(t, server.Publish("busy", "evt_"+strconv.Itoa(n)))
		}
	})
	mustRun(t, settings, "backup", file)
	stop()
	publishing.Wait()
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	require.NoError(t, server.Publish("acme", "evt_lost"))
	var feed eventFeed
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		server.Must(c, http.MethodGet, "/orgs/acme/catch-up/events", nil, &feed)
		assert.Len(c, feed.Data, 2)
	})
	hook.Await(t, 2)
	server.Kill()
	hook.Answer(http.StatusOK)

	t.Log("a restore without the key leaves the folder fit for a second try")
	dataDir := filepath.Join(t.TempDir(), "data")
	keyFile := filepath.Join(dataDir, keyFileName)
	moved := settings.With(kuriertest.Settings{"KURIER_DATABASE_URL": "", "KURIER_ENCRYPTION_KEY": "", "KURIER_DATA_DIR": dataDir})
	mustRefuse(t, moved, "no installation", "backup", file)
	mustRefuse(t, moved, keyFile, "restore", file)
	require.NoError(t, os.Mkdir(dataDir, 0o700))
	require.NoError(t, os.WriteFile(keyFile, []byte(settings["KURIER_ENCRYPTION_KEY"]), 0o600))
	mustRun(t, moved, "restore", file)

	t.Log("what was leased goes out, and a cursor from after the backup misses nothing")
	server = kuriertest.Serve(t, moved)
	got := hook.Await(t, 3)[2]
	assert.Equal(t, "evt_in_flight", got.EventID())
	require.NoError(t, receiver.Verifier{Secrets: []string{endpoint.Secret}}.Verify(got.Header, got.Body))
	require.NoError(t, server.Publish("acme", "evt_after"))
	awaitInFeed(t, server, feed.NextCursor, "evt_after")
	kuriertest.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, server.Deliveries(c, "busy", "status=pending")) })
	assert.Contains(t, mustRun(t, moved, "backup", file), keyFile)

	t.Log("the folder's key is rotated beside the running server")
	require.Contains(t, mustRun(t, moved, "rotate-key"), keyFile+retiredSuffix)
	signsAsBefore := func(id string) {
		server.Must(t, http.MethodPatch, "/orgs/acme/endpoints/"+endpoint.ID, kuriertest.Object{"description": id}, nil)
		awaitSigned(t, server, hook, endpoint, id)
	}
	signsAsBefore("evt_rotated")

	t.Log("a rotation that is cut short before its commit loses nothing")
	server.Stop()
	_, err = replaceKeyFile(keyFile, keyFile+retiredSuffix+"cut-short")
	require.NoError(t, err)
	server = kuriertest.Serve(t, moved)
	assert.Contains(t, server.Output(), "rotate-key")
	signsAsBefore("evt_cut_short")
	mustRun(t, moved, "rotate-key")
	retired, err := filepath.Glob(keyFile + retiredSuffix + "*")
	require.NoError(t, err)
	require.Len(t, retired, 3)
	for _, path := range retired {
		require.NoError(t, os.Remove(path))
	}
	mustRun(t, moved, "rotate-key")
	signsAsBefore("evt_finished")
	server.Stop()
}
