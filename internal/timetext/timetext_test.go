package timetext_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/timetext"
)

func TestSpellings(t *testing.T) {
	zone := time.FixedZone("", 3600)
	for want, spellings := range map[string][]string{
		"2027-01-31T13:30:00Z": {
			"2027-01-31T13:30:00Z", "2027-01-31t13:30:00.000z", "2027-01-31T14:30", " 2027-01-31  14:30:00 ", "31.1.2027, 14:30",
			"2027-01-31T15:30:00+02:00", "2027-01-31T15:30:00 02:00", "2027-01-31 13:30 UTC", "2027-01-31 08:30:00 -0500",
			"2027-01-31 13:30:00+00", "Jan 31, 2027 2:30 pm", "31 January 2027 14:30", "2027/01/31 14:30",
		},
		"2027-01-30T23:00:00Z": {"2027-01-31", "31.01.2027"},
	} {
		for _, text := range spellings {
			got, err := timetext.Start("from", text, zone)
			require.NoError(t, err, text)
			assert.Equal(t, want, got.UTC().Format(time.RFC3339), text)
		}
	}
	end, err := timetext.End("to", "2027-01-31", time.UTC)
	require.NoError(t, err)
	assert.Equal(t, "2027-02-01T00:00:00Z", end.Format(time.RFC3339))

	for text, cause := range map[string]string{"01/02/2027": "day or the month", "2027-02-30": "not a time", "soon": "not a time"} {
		_, err := timetext.Start("from", text, zone)
		assert.ErrorContains(t, err, "from: ")
		assert.ErrorContains(t, err, cause)
	}
}
