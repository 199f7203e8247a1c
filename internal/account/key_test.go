package account_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/problem"
)

func TestAKeyFromCreationToRevocation(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	otherProcess := account.NewStore(f.db, nil, publicURL, "")
	created, token, err := f.CreateKey(ctx, cli, "acme", "backend", []account.Scope{" Manage"})
	require.NoError(t, err)
	assert.Equal(t, "kur_org_…"+token[len(token)-4:], created.Hint)
	assert.Zero(t, f.rows("api_keys k, kurier.audit_log a WHERE k::text || a::text LIKE '%"+token+"%'"))

	for _, store := range []*account.Store{f.Store, otherProcess} {
		key, err := store.Authenticate(ctx, token)
		require.NoError(t, err)
		assert.Equal(t, "acme", key.Org)
		assert.Equal(t, []account.Scope{account.Read, account.Manage}, key.Scopes())
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	require.Error(t, f.RecordKeyUse(ended))
	require.NoError(t, f.RecordKeyUse(ctx), "it stores what the failed call could not")
	stored, err := f.Key(ctx, "acme", created.ID.String())
	require.NoError(t, err)
	require.NotNil(t, stored.LastUsedAt)
	assert.WithinRange(t, *stored.LastUsedAt, created.CreatedAt, f.db.Now())

	requireProblem(t, f.RevokeKey(ctx, cli, "globex", created.ID.String()), problem.NotFound, "")
	require.NoError(t, f.RevokeKey(ctx, cli, "acme", created.ID.String()))
	_, err = f.Authenticate(ctx, token)
	require.ErrorIs(t, err, account.ErrBadKey)
	assert.Eventually(t, func() bool {
		_, err := otherProcess.Authenticate(ctx, token)
		return errors.Is(err, account.ErrBadKey)
	}, 30*time.Second, 50*time.Millisecond)
}

func TestPlatformKeys(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	_, made, err := f.CreateKey(ctx, cli, account.Platform, "publisher", nil)
	require.NoError(t, err)
	for _, token := range []string{made, platformKey} {
		key, err := f.Authenticate(ctx, token)
		require.NoError(t, err)
		assert.True(t, key.IsPlatform() && key.Manage)
	}
	for _, token := range []string{"", platformKey, made + "x", "kur_org_\x00"} {
		_, err := account.NewStore(f.db, nil, publicURL, "").Authenticate(ctx, token)
		require.ErrorIs(t, err, account.ErrBadKey)
	}
}

func TestKeysAreCheckedAndListedPerOrg(t *testing.T) {
	t.Parallel()
	f, ctx := setUp(t), t.Context()
	for _, key := range [][2]string{{"acme", "first"}, {account.Platform, "publisher"}, {"acme", "second"}} {
		_, _, err := f.CreateKey(ctx, cli, key[0], key[1], nil)
		require.NoError(t, err)
	}
	_, _, err := f.CreateKey(ctx, cli, "acme", "third", []account.Scope{"publish"})
	requireProblem(t, err, problem.Invalid, "scopes")
	_, _, err = f.CreateKey(ctx, cli, "nope", "third", nil)
	require.ErrorIs(t, err, account.ErrNoOrg)

	newest, next, err := f.Keys(ctx, "acme", account.Page{Limit: 1})
	require.NoError(t, err)
	rest, next, err := f.Keys(ctx, "acme", account.Page{Limit: 1, Cursor: next})
	require.NoError(t, err)
	assert.Equal(t, []string{"second", "first", ""}, []string{newest[0].Name, rest[0].Name, next})
	assert.False(t, newest[0].Manage)
}
