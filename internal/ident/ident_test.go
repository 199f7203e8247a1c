package ident_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/ident"
)

func TestIDsRiseAndKeepTheirTime(t *testing.T) {
	var sequence ident.Sequence
	now := time.Date(2027, 1, 2, 10, 0, 0, 123456000, time.UTC)
	last := sequence.Next(now)
	assert.Equal(t, now, last.Time())
	for range 5000 {
		next := sequence.Next(now.Add(-time.Second)) // Even when the clock steps back.
		require.Less(t, last.Text("x_"), next.Text("x_"))
		last = next
	}
	parsed, ok := ident.Parse("x_", strings.ToUpper(last.Text("x_")))
	assert.True(t, ok)
	assert.Equal(t, last, parsed)
	for _, text := range []string{"", "x_", "x_1", "y_0000000000001", "x_-000000000001", "x_vvvvvvvvvvvvv"} {
		_, ok := ident.Parse("x_", text)
		assert.False(t, ok, text)
	}
}

func TestValid(t *testing.T) {
	assert.True(t, ident.Valid("Az09_:-"+strings.Repeat("x", 121)))
	for _, text := range []string{"", "a b", "a\n", "ü", "a.b", strings.Repeat("x", 129)} {
		assert.False(t, ident.Valid(text), text)
	}
}
