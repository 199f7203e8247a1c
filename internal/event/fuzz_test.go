package event_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kurier/kurier/internal/event"
)

// FuzzDepth wraps a value in arrays, so that it lies near the limit, and lets encoding/json judge.
func FuzzDepth(f *testing.F) {
	for _, seed := range []string{`{"a":[{}]}`, `["[[[[\"[[","\\",[[1]]]`, `[[],[],[],[]]`, `"{{{{"`} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, value string, room uint8) {
		wrapping := event.MaxDepth - int(room%8)
		data := []byte(strings.Repeat("[", wrapping) + value + strings.Repeat("]", wrapping))
		refusal := event.CheckData("data", data)
		if !json.Valid(data) || len(data) > event.MaxDataBytes {
			return
		}
		depth, deepest, decoder := 0, 0, json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		assert.Equal(t, deepest > event.MaxDepth, refusal != nil)
	})
}
