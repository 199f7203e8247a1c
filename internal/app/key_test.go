package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/secret"
)

func TestRotationChangesAllSecretsOrNone(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	owner := s.AddOrg(t, "acme")
	s.AddUser(t, owner, account.Owner, "acme")
	to := s.AddEndpoint(t, "acme", "http://127.0.0.1:1/hook")
	next, err := secret.NewBox(secret.NewKey())
	require.NoError(t, err)
	rotateWith := func(appSecret []byte) error {
		_, err := s.DB.ExecContext(t.Context(), `UPDATE kurier.users SET totp_secret = $1`, appSecret)
		require.NoError(t, err)
		_, err = s.RotateKey(t.Context(), account.CommandLine, func() (*secret.Box, error) { return next, nil })
		return err
	}

	require.Error(t, rotateWith([]byte("damaged")))
	_, err = s.Endpoints.Get(t.Context(), to.Ref())
	require.NoError(t, err, "the old key still fits")

	require.NoError(t, rotateWith(s.Box.Seal([]byte("shared"), account.TOTPOwner(owner))))
	stored, err := s.Peer(t, func(c *app.Config) { c.Box = next }).Endpoints.Get(t.Context(), to.Ref())
	require.NoError(t, err)
	assert.Equal(t, to.Secret(), stored.Secret())
	var sealed []byte
	require.NoError(t, s.DB.GetContext(t.Context(), &sealed, `SELECT totp_secret FROM kurier.users`))
	shared, err := next.Open(sealed, account.TOTPOwner(owner))
	require.NoError(t, err)
	assert.Equal(t, "shared", string(shared))
}

func TestRotationKnowsEveryEncryptedColumn(t *testing.T) {
	t.Parallel()
	var columns []string
	require.NoError(t, pgtest.Open(t).SelectContext(t.Context(), &columns, `
		SELECT table_name || '.' || column_name FROM information_schema.columns
		WHERE table_schema = 'kurier' AND data_type = 'bytea' AND column_name NOT LIKE '%hash' AND column_name NOT IN (
			'subject', 'attachment', 'data', 'decision', 'metadata', 'macs', 'response_head', 'response_body', 'tally')`))
	assert.ElementsMatch(t, []string{"endpoints.sealed", "key_check.sealed", "users.totp_secret"}, columns,
		"an encrypted column belongs in App.RotateKey, and a plain one in this query")
}
