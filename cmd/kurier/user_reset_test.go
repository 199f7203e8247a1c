package main

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestSignInIsResetBesideAServerWhoseProviderIsDown(t *testing.T) {
	t.Parallel()
	const email = "operator@platform.example"
	down, address := httptest.NewServer(nil), pgtest.MigratedURL(t)
	defer down.Close() // It answers every call with 404.
	settings := kuriertest.OnDatabase(address).With(kuriertest.Settings{
		"KURIER_OIDC_ISSUER": down.URL, "KURIER_OIDC_CLIENT_ID": "kurier", "KURIER_OIDC_CLIENT_SECRET": leak,
	})
	server := kuriertest.Serve(t, settings)
	output, code := addUser(t, settings, "--email", email, "--role", "operator")
	require.Zero(t, code, output)
	_, err := pgtest.Connect(t, address).ExecContext(t.Context(), `
		WITH lost AS (UPDATE kurier.users SET totp_secret = 'lost')
		INSERT INTO kurier.identities (email, issuer, subject) VALUES ($1, $2, 'old')`, email, down.URL)
	require.NoError(t, err)

	for command, again := range map[string]string{"reset-two-step": "has no two-step sign-in", "reset-sso": "has not used single sign-on"} {
		output, code = kuriertest.Run(t, settings, "", "user", command, "--email", " Operator@platform.example")
		require.Zero(t, code, output)
		output, code = kuriertest.Run(t, settings, "", "user", command, "--email", email)
		assert.Positive(t, code)
		assert.Contains(t, output, again)
	}
	assert.True(t, canSignIn(t, server, email))
}

func TestHalfOrUnsafeOpenIDConnectSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	settings := kuriertest.Settings{"KURIER_DATA_DIR": t.TempDir(), "KURIER_OIDC_CLIENT_SECRET": leak}
	assert.Contains(t, refusedStart(t, settings, "KURIER_OIDC_ISSUER"), "KURIER_OIDC_CLIENT_ID")
	refusedStart(t, settings.With(kuriertest.Settings{"KURIER_OIDC_ISSUER": "http://id.example", "KURIER_OIDC_CLIENT_ID": "kurier"}), "KURIER_OIDC_ISSUER")
}
