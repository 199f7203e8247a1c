package delivery_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/delivery"
)

func FuzzParseID(f *testing.F) {
	for _, seed := range []string{delivery.ID{EventSeq: 1 << 61, Endpoint: 7}.String(), "DLV_", "dlv_İİİİİİİİİİİİİ", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := delivery.ParseID(text); err == nil {
			assert.Equal(t, strings.ToLower(text), id.String())
		} else {
			assert.ErrorIs(t, err, delivery.ErrNotFound)
		}
	})
}
