package diagnosis_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/diagnosis"
	"github.com/kurier/kurier/internal/i18n"
	"github.com/kurier/kurier/internal/sender"
)

func TestNamesTheCause(t *testing.T) {
	t.Parallel()
	for outcome, want := range map[delivery.Outcome][2]string{
		{StatusCode: 301, Location: "https://new.example/hook"}: {"301 Moved Permanently", "redirects to https://new.example/hook"},
		{StatusCode: 304}:                {"304 Not Modified", "no usable target"},
		{StatusCode: 401}:                {"401 Unauthorized", "demands authentication"},
		{StatusCode: 404}:                {"404 Not Found", "URL is probably wrong"},
		{StatusCode: 429}:                {"429 Too Many Requests", "limit"},
		{StatusCode: 503}:                {"503 Service Unavailable", "down or overloaded"},
		{StatusCode: 599}:                {"599", "ran into an error"},
		{Fault: sender.FaultDNS}:         {"DNS lookup failed", "does not resolve"},
		{Fault: sender.FaultRefused}:     {"Connection refused", "nothing listens"},
		{Fault: sender.FaultTimeout}:     {"Timed out", "slower than the time-out"},
		{Fault: sender.FaultTLS}:         {"TLS error", "No secure connection"},
		{Fault: sender.FaultCertificate}: {"Invalid certificate", "certificate"},
		{Fault: sender.FaultBlocked}:     {"Address blocked", "private or reserved"},
		{Fault: sender.FaultConnection}:  {"Connection failed", "reset"},
		{Fault: sender.FaultToken}:       {"No access token", "token server"},
		{Fault: sender.FaultProtocol}:    {"Invalid HTTP answer", "not a valid HTTP answer"},
	} {
		found, ok := diagnosis.Of(outcome)
		require.True(t, ok, outcome)
		assert.Equal(t, want[0], diagnosis.Result(i18n.English, outcome))
		assert.Contains(t, found.Cause(i18n.English), want[1])
		assert.NotEqual(t, found.Fix(i18n.English), found.Fix(i18n.German))
	}
}

func TestEveryStatusButASuccessHasADiagnosis(t *testing.T) {
	t.Parallel()
	_, ok := diagnosis.Of(delivery.Outcome{})
	assert.False(t, ok)
	for code := 100; code <= 999; code++ {
		found, ok := diagnosis.Of(delivery.Outcome{StatusCode: code})
		require.Equal(t, code/100 != 2, ok, code)
		if ok {
			assert.NotEqual(t, found.Cause(i18n.English), found.Cause(i18n.German), code)
			assert.NotEqual(t, found.Fix(i18n.English), found.Fix(i18n.German), code)
		}
	}
}
