package ident_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/ident"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"ep_0000000000001", "EP_7VVVVVVVVVVVV", "ep_8000000000000", "ep_-000000000001", "a\n", ""} {
		f.Add(seed)
	}
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_:-"
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := ident.Parse("ep_", text); ok {
			assert.Equal(t, strings.ToLower(text), id.Text("ep_"))
			assert.LessOrEqual(t, ident.Floor(id.Time()), id)
		}
		assert.Equal(t, text != "" && len(text) <= 128 && strings.Trim(text, allowed) == "", ident.Valid(text))
	})
}
