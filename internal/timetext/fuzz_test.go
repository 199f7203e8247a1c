package timetext_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/timetext"
)

func FuzzStartAndEnd(f *testing.F) {
	for _, seed := range []string{"2027-01-02T10:00:00.5Z", "2027-01-02T10:00:00 01:00", "2.1.2027 10:00", "Jan 2, 2027 3:04 pm utc", "1/2/2027", "9999-12-31"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		start, err := timetext.Start("from", text, time.UTC)
		end, endErr := timetext.End("from", text, time.UTC)
		require.Equal(t, err, endErr)
		if err != nil {
			assert.Equal(t, "from", problem.From(err).Field)
			return
		}
		assert.Contains(t, []time.Duration{0, 24 * time.Hour}, end.Sub(start))
		again, err := timetext.Start("from", start.Format(time.RFC3339Nano), time.UTC)
		if _, offset := start.Zone(); max(offset, -offset) <= 24*60*60 { // Go reads "+24:60", but not the "+25:00" that it prints for it.
			require.NoError(t, err)
			assert.True(t, start.Equal(again), "%s came back as %s", start, again)
		}
	})
}
