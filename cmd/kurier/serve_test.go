package main

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/web/receiver"
)

const firstOperatorLink = `(http://\S+/links/\S+)\n`

func addUser(t *testing.T, settings kuriertest.Settings, args ...string) (output string, exitCode int) {
	t.Helper()
	return kuriertest.Run(t, settings, testPassword+"\n", append([]string{"user", "add", "--password-stdin"}, args...)...)
}

// The steps share one data folder, since creating a database is the slowest part.
func TestTheLifeOfADataFolder(t *testing.T) {
	t.Parallel()
	dataDir := filepath.Join(t.TempDir(), "data")
	bare := kuriertest.Settings{"KURIER_DATA_DIR": dataDir}
	settings := bare.With(kuriertest.Settings{"KURIER_PLATFORM_KEY": kuriertest.PlatformKey, "KURIER_ALLOW_NETWORKS": "127.0.0.1"})

	t.Log("the first start needs no setting, and its link works once")
	server := kuriertest.Serve(t, bare)
	link := server.AwaitOutput(firstOperatorLink)
	require.Equal(t, http.StatusSeeOther, postForm(t, link, url.Values{"email": {"first@platform.example"}, "password": {testPassword}}))
	assert.Equal(t, http.StatusNotFound, postForm(t, link, url.Values{"email": {"second@platform.example"}, "password": {testPassword}}))
	assert.False(t, canSignIn(t, server, "second@platform.example"))
	keyFile := filepath.Join(dataDir, keyFileName)
	info, err := os.Stat(keyFile)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	t.Log("user add works beside serve, and a second serve does not")
	output, code := addUser(t, bare, "--email", " Beside@Platform.example ", "--role", "Operator")
	require.Zero(t, code, output)
	assert.True(t, canSignIn(t, server, "beside@platform.example"))
	assert.Contains(t, refusedStart(t, bare, "KURIER_DATA_DIR"), "another `kurier serve`")
	server.Stop()

	t.Log("user add works without serve, and a restart keeps everyone")
	output, code = addUser(t, bare, "--email", "alone@platform.example", "--role", "operator")
	require.Zero(t, code, output)
	server = kuriertest.Serve(t, settings)
	assert.True(t, canSignIn(t, server, "first@platform.example"))
	assert.True(t, canSignIn(t, server, "alone@platform.example"))
	assert.NotRegexp(t, firstOperatorLink, server.Output())
	hook := apptest.NewReceiver(t, http.StatusOK)
	server.AddOrg(t, "acme")
	endpoint := server.AddEndpoint(t, "acme", hook.URL)
	server.Kill()

	t.Log("a wrong or missing key stops the start, and no new one is made")
	refusedStart(t, settings.With(kuriertest.Settings{"KURIER_ENCRYPTION_KEY": secret.NewKey()}), "KURIER_ENCRYPTION_KEY")
	require.NoError(t, os.Rename(keyFile, keyFile+".away"))
	assert.Contains(t, refusedStart(t, settings, "KURIER_ENCRYPTION_KEY"), keyFile)
	assert.NoFileExists(t, keyFile)

	t.Log("with the key back, the endpoint from before the crash signs with its secret")
	server = kuriertest.Serve(t, settings.With(kuriertest.Settings{"KURIER_ENCRYPTION_KEY_FILE": keyFile + ".away"}))
	require.NoError(t, server.Publish("acme", "evt_1"))
	got := hook.Await(t, 1)[0]
	assert.NoError(t, receiver.Verifier{Secrets: []string{endpoint.Secret}}.Verify(got.Header, got.Body))
	server.Stop()
}

func TestCommandsMakeNoInstallationInAWrongFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	for _, args := range [][]string{
		{"backup", filepath.Join(dir, "kurier.backup")},
		{"rotate-key"},
		{"resend", "--org", "acme", "--request-id", "req_1"},
		{"user", "reset-two-step", "--email", "a@acme.example"},
		{"user", "reset-sso", "--email", "a@acme.example"},
	} {
		mustRefuse(t, kuriertest.Settings{"KURIER_DATA_DIR": dir}, "holds no installation", args...)
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestUserAddNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	settings := kuriertest.OnDatabase(pgtest.MigratedURL(t))
	for want, args := range map[string][]string{
		"email":   {"--email", "nobody", "--role", "operator"},
		"role":    {"--email", "a@acme.example", "--role", "chief"},
		"org":     {"--email", "a@acme.example", "--role", "owner"},
		"nowhere": {"--email", "a@acme.example", "--role", "owner", "--org", "nowhere"},
	} {
		output, code := addUser(t, settings, args...)
		assert.Positive(t, code, args)
		assert.Contains(t, output, want)
		assert.NotContains(t, output, testPassword)
	}
}

func TestTwoProcessesStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	settings := kuriertest.OnDatabase(pgtest.URL(t))
	first, second := kuriertest.Launch(t, settings), kuriertest.Launch(t, settings)
	first.AwaitReady()
	second.AwaitReady()

	hook := apptest.NewReceiver(t, http.StatusOK)
	first.AddOrg(t, "acme")
	first.AddEndpoint(t, "acme", hook.URL)
	require.NoError(t, second.Publish("acme", "evt_1"))
	assert.Equal(t, "evt_1", hook.Await(t, 1)[0].EventID())
	refusedStart(t, settings.With(kuriertest.Settings{"KURIER_ENCRYPTION_KEY": secret.NewKey()}), "KURIER_ENCRYPTION_KEY")
}

func TestReadinessFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	network := pgtest.NewProxy(t, pgtest.MigratedURL(t))
	server := kuriertest.Serve(t, kuriertest.OnDatabase(network.URL()))
	server.AddOrg(t, "acme")
	for name, fail := range map[string]func(){"cut": network.Cut, "silent": network.Silence} {
		fail()
		for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK} {
			status, err := server.Status(path)
			require.NoError(t, err)
			assert.Equal(t, want, status, "%s while the database is %s", path, name)
		}
		network.Restore()
		server.AwaitReady()
		kuriertest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, server.Publish("acme", "evt_"+name)) })
	}
}
