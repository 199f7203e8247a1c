package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/porttest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/secret"
)

// leak is part of every secret in these tests.
const leak = "hunter2"

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// refusedStart runs serve, and requires that it stops with an error that names the setting.
func refusedStart(t *testing.T, settings kuriertest.Settings, name string) (output string) {
	t.Helper()
	server := kuriertest.Launch(t, settings)
	require.Positive(t, server.Wait(), "exit code")
	output = server.Output()
	assert.Contains(t, output, name)
	assert.NotContains(t, output, leak)
	assert.NotContains(t, output, "goroutine ")
	return output
}

func TestABadSettingStopsTheStartBeforeAnythingIsCreated(t *testing.T) {
	t.Parallel()
	taken := httptest.NewServer(nil)
	t.Cleanup(taken.Close)
	closed := porttest.Closed(t)
	withKey := kuriertest.Settings{"KURIER_ENCRYPTION_KEY": secret.NewKey()}
	for _, bad := range []struct {
		name, value string
		others      kuriertest.Settings
	}{
		{"KURIER_LISTEN", "8080", nil},
		{"KURIER_LISTEN", taken.Listener.Addr().String(), nil},
		{"KURIER_PUBLIC_URL", "webhooks.example.com", nil},
		{"KURIER_PUBLIC_URL", "https://example.com/kurier", nil},
		{"KURIER_PUBLIC_URL", "https://me:" + leak + "@example.com", nil},
		{"KURIER_TRUSTED_PROXIES", "nginx", nil},
		{"KURIER_DATABASE_URL", "mysql://me:" + leak + "@" + closed + "/kurier", withKey},
		{"KURIER_DATABASE_URL", "postgres://me:" + leak + "%zz@" + closed + "/kurier", withKey},
		{"KURIER_DATABASE_URL_FILE", writeFile(t, " \n"), nil},
		{"KURIER_DATA_DIR", writeFile(t, "not a folder"), nil},
		{"KURIER_ENCRYPTION_KEY", leak, nil},
		{"KURIER_ENCRYPTION_KEY", "", kuriertest.Settings{"KURIER_DATABASE_URL": "postgres://me:" + leak + "@" + closed}},
		{"KURIER_PLATFORM_KEY", leak, nil},
		{"KURIER_PLATFORM_KEY_FILE", filepath.Join(t.TempDir(), "missing"), nil},
		{"KURIER_PLATFORM_KEY_FILE", writeFile(t, leak), kuriertest.Settings{"KURIER_PLATFORM_KEY": kuriertest.PlatformKey}},
		{"KURIER_SMTP_URL", "imap://me:" + leak + "@localhost", nil},
		{"KURIER_SMTP_URL", "smtp://me:" + leak + "@localhost:port", nil},
		{"KURIER_MAIL_FROM", "nobody", kuriertest.Settings{"KURIER_SMTP_URL": "smtp://" + closed}},
		{"KURIER_MAIL_WINDOW", "-1m", nil},
		{"KURIER_RETRY_SCHEDULE", "5s,soon", nil},
		{"KURIER_ATTEMPT_TIMEOUT", "10", nil},
		{"KURIER_ALLOW_NETWORKS", "10.0.0.0/33", nil},
		{"KURIER_EGRESS_PROXY", "ftp://me:" + leak + "@localhost", nil},
		{"KURIER_BRAND", "Two Words", nil},
		{"KURIER_API_RATE_LIMIT", "0", nil},
		{"KURIER_RETENTION", "forever", nil},
		{"KURIER_RETENTION", "65535d", nil},
		{"KURIER_LOG_LEVEL", "loud", nil},
		{"KURIER_LOG_FORMAT", "xml", nil},
	} {
		t.Run(bad.name, func(t *testing.T) {
			dataDir := filepath.Join(t.TempDir(), "data")
			refusedStart(t, kuriertest.Settings{"KURIER_DATA_DIR": dataDir, bad.name: bad.value}.With(bad.others), bad.name)
			assert.NoDirExists(t, dataDir)
		})
	}
}

func TestAllBadSettingsAreReportedAtOnce(t *testing.T) {
	t.Parallel()
	settings := kuriertest.Settings{"KURIER_DATA_DIR": t.TempDir(), "KURIER_RETENTION": "x", "KURIER_LOG_LEVEL": "x", "KURIER_BRAND": "a b"}
	output := refusedStart(t, settings, "KURIER_RETENTION")
	assert.Contains(t, output, "KURIER_LOG_LEVEL")
	assert.Contains(t, output, "KURIER_BRAND")
}

func TestARemoteMailServerNeedsAPublicURL(t *testing.T) {
	t.Parallel()
	_, err := (&settings{Listen: "127.0.0.1:8080", SMTPURL: "smtp://mail.invalid"}).config()
	assert.ErrorContains(t, err, "KURIER_PUBLIC_URL")
}

func TestEmptySettingsMeanTheDefaultAndFilesHoldSecrets(t *testing.T) {
	t.Parallel()
	server := kuriertest.Serve(t, kuriertest.Settings{
		"KURIER_DATABASE_URL_FILE":   writeFile(t, pgtest.MigratedURL(t)+"\n"),
		"KURIER_ENCRYPTION_KEY_FILE": writeFile(t, secret.NewKey()+"\r\n"),
		"KURIER_PLATFORM_KEY_FILE":   writeFile(t, kuriertest.PlatformKey+"\n"),
		"KURIER_PLATFORM_KEY":        "",
		"KURIER_DATA_DIR":            t.TempDir(),
		"KURIER_RETRY_SCHEDULE":      "",
		"KURIER_ATTEMPT_TIMEOUT":     " ",
		"KURIER_BRAND":               "",
		"KURIER_SMTP_URL_FILE":       "",
		"KURIER_RETENTION":           " 30 D ",
		"KURIER_LOG_FORMAT":          "JSON",
	})
	status, _ := server.Call(http.MethodGet, "/orgs/acme/deliveries", nil, nil)
	assert.Equal(t, http.StatusUnauthorized, status)
	server.Key = kuriertest.PlatformKey
	server.AddOrg(t, "acme")
	assert.Contains(t, server.Output(), `"msg":"serving"`)
	assert.NotContains(t, server.Output(), kuriertest.PlatformKey)
}
