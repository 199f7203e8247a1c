package kuriertest

import (
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/secret"
)

// PlatformKey is the platform key in the settings that [OnDatabase] returns.
const PlatformKey = "platform-key-of-the-tests-0123456789"

// Settings are environment variables, by their full names.
type Settings map[string]string

// OnDatabase returns the settings of a new installation on the database at address, with
// [PlatformKey], and with endpoints allowed on loopback.
func OnDatabase(address string) Settings {
	return Settings{
		"KURIER_DATABASE_URL":   address,
		"KURIER_ENCRYPTION_KEY": secret.NewKey(),
		"KURIER_PLATFORM_KEY":   PlatformKey,
		"KURIER_ALLOW_NETWORKS": "127.0.0.0/8",
	}
}

// With returns a copy with the changes.
func (s Settings) With(changes Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, changes)
	return merged
}

// Server is a running `kurier serve`, with a client that uses the platform key of its settings.
type Server struct {
	*Process
	*Client
}

// Serve runs `kurier serve`, and waits until it is ready.
func Serve(t testing.TB, settings Settings) *Server {
	t.Helper()
	server := Launch(t, settings)
	server.AwaitReady()
	return server
}

// Launch runs `kurier serve`, on a free port unless the settings name one. Its client has a URL
// once [Server.AwaitReady] has returned.
func Launch(t testing.TB, settings Settings) *Server {
	t.Helper()
	process := Start(t, Settings{"KURIER_LISTEN": "127.0.0.1:0"}.With(settings), "", "serve")
	return &Server{Process: process, Client: NewClient(t, "", settings["KURIER_PLATFORM_KEY"])}
}

// AwaitReady waits until /readyz answers with a 200. It reads the port from the log at level info,
// or else from the greeting.
func (s *Server) AwaitReady() {
	s.t.Helper()
	if s.URL == "" {
		s.URL = "http://" + s.AwaitOutput(`(?:msg=serving address=|"msg":"serving","address":"|ready at http://)([\d.]+:\d+)\D`)
	}
	Eventually(s.t, func(c *assert.CollectT) {
		status, err := s.Status("/readyz")
		require.NoError(c, err)
		assert.Equal(c, http.StatusOK, status, "/readyz")
	})
}

// Eventually waits until the checks pass.
func Eventually(t testing.TB, checks func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, checks, Patience, 50*time.Millisecond)
}
