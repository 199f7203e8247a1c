package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/secret"
)

func TestOnlyTheSameKeyAndOwnerOpenASecret(t *testing.T) {
	box, err := secret.NewBox(secret.NewKey() + "\n")
	require.NoError(t, err)
	other, err := secret.NewBox(secret.NewKey())
	require.NoError(t, err)
	sealed := box.Seal([]byte("plain"), "acme/1")

	opened, err := box.Open(sealed, "acme/1")
	require.NoError(t, err)
	assert.Equal(t, "plain", string(opened))
	_, err = box.Open(sealed, "acme/2")
	assert.Error(t, err)
	_, err = other.Open(sealed, "acme/1")
	assert.Error(t, err)
	_, err = secret.NewBox("c2hvcnQ=")
	assert.ErrorContains(t, err, "32 bytes")
}
