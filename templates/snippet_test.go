//go:build faults

// These tests need node and python3.

package templates_test

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/templates"
)

func TestSnippetsAcceptOnlyFreshSignedWebhooks(t *testing.T) {
	const brand = "Id-Check"
	signer, err := signing.NewSigner(brand)
	require.NoError(t, err)
	secret, other := signing.NewSecret(), signing.NewSecret()
	message := signing.Message{EventID: "evt_1", Type: "a.b", Attempt: 1, Body: []byte(`{"id":"evt_1","type":"a.b","data":{"name": "Müller"}}`)}
	signed := func(age time.Duration, keys ...signing.Key) string {
		header := http.Header{}
		signer.Sign(header, message, keys, time.Now().Add(-age))
		return header.Get("X-Id-Check-Signature-V2")
	}

	for _, snippet := range templates.Snippets(brand) {
		t.Run(snippet.Language, func(t *testing.T) {
			t.Parallel()
			url := serve(t, snippet, secret)
			post := func(signature string, body []byte) int {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
				require.NoError(t, err)
				request.Header.Set("X-Id-Check-Signature-V2", signature)
				response, err := http.DefaultClient.Do(request)
				require.NoError(t, err)
				defer response.Body.Close()
				return response.StatusCode
			}
			for _, keys := range [][]signing.Key{{secret.Key()}, {other.Key(), secret.Key()}, {secret.Key(), other.Key()}} {
				assert.Equal(t, http.StatusNoContent, post(signed(0, keys...), message.Body))
			}
			good := signed(0, secret.Key())
			assert.Equal(t, http.StatusUnauthorized, post(good, append([]byte(" "), message.Body...)))
			for _, bad := range []string{
				signed(0, other.Key()), signed(time.Hour, secret.Key()), signed(-time.Hour, secret.Key()),
				good[:len(good)-2], good[:len(good)-2] + "é", "", "t=,v1=", "t=abc,v1=zz",
			} {
				assert.Equal(t, http.StatusUnauthorized, post(bad, message.Body), bad)
			}
		})
	}
}

// serve runs a snippet until the test ends, and returns its URL.
func serve(t *testing.T, snippet templates.Snippet, secret signing.Secret) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), snippet.File)
	require.NoError(t, os.WriteFile(file, []byte(snippet.Source), 0o600))
	program := strings.Fields(snippet.Command)[0]
	if program == "go" { // Killing go run would leave its child behind.
		program = file + ".exe"
		output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, file).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().String()
	require.NoError(t, free.Close())

	server := exec.CommandContext(t.Context(), program, file)
	server.Env = append(os.Environ(), "WEBHOOK_SECRET="+string(secret), "PORT="+strings.TrimPrefix(address, "127.0.0.1:"))
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	require.Eventually(t, func() bool {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && connection.Close() == nil
	}, 30*time.Second, 20*time.Millisecond)
	return "http://" + address
}
