package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/sender"
)

// FuzzSettings gives one text to each parser of a setting. What one accepts must mean the same when it is printed and read again.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{
		"90 D", "1h30m", "65535d", "10.0.0.1/8; ::1", "fe80::1%eth0", "https://Webhooks.example.com/", "[::]:80", "smtps://user:pass@mail.example:465",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if duration, err := parseDuration(text, time.Second, 36500*day); err == nil {
			again, err := parseDuration(duration.String(), time.Second, 36500*day)
			require.NoError(t, err)
			assert.Equal(t, duration, again)
		}
		networks, _ := parseNetworks(text)
		for _, network := range networks {
			again, err := parseNetworks(network.String())
			require.NoError(t, err)
			assert.Equal(t, network, again[0])
		}
		if public, err := parsePublicURL(text); err == nil {
			again, err := parsePublicURL(public.String())
			require.NoError(t, err)
			assert.Equal(t, public, again)
		}
		_, _ = urlOfListener(text)

		const password = "s3cret-of-the-test"
		if _, err := mail.ParseSMTPURL("smtp://user:" + password + text); err != nil {
			assert.NotContains(t, err.Error(), password)
		}
		if _, err := sender.ParseProxy("http://user:" + password + text); err != nil {
			assert.NotContains(t, err.Error(), password)
		}
	})
}
