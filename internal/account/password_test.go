package account

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/problem"
)

func TestOnlyTwoHashesRunAtOnceAndTheRestGiveUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		h, release := NewStore(nil, nil, "", "").hasher, make(chan struct{})
		for range 2 {
			go func() { assert.NoError(t, h.inTurn(t.Context(), func() error { <-release; return nil })) }()
		}
		synctest.Wait()

		_, err := h.matches(t.Context(), "any password", decoyHash)
		assert.True(t, problem.Is(err, problem.Unavailable), "%v", err)

		close(release)
		match, err := h.matches(t.Context(), "any password", decoyHash)
		require.NoError(t, err)
		assert.False(t, match)
	})
}

func TestTheDecoyCostsAsMuchAsARealHash(t *testing.T) {
	t.Parallel()
	h := make(hasher, 1)
	hash, err := h.hash(t.Context(), "Gru\u0308ße aus Köln")
	require.NoError(t, err)

	const parameters = "$argon2id$v=19$m=19456,t=2,p=1$"
	assert.Equal(t, []string{parameters, parameters}, []string{hash[:len(parameters)], decoyHash[:len(parameters)]})
	assert.Len(t, decoyHash, len(hash))
	match, err := h.matches(t.Context(), "Grüße aus Köln", hash)
	require.NoError(t, err)
	assert.True(t, match, "however a keyboard composes its letters")
}
