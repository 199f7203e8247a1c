// Package apptest runs the whole of Kurier inside a test, on loopback, with a database and an
// SMTP inbox of its own.
package apptest

import (
	"context"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/retry"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/web"
)

const (
	// PlatformKey is valid on every test server.
	PlatformKey = "platform-key-of-the-tests-0123456789"
	// Password is that of every test user.
	Password = "correct horse battery"
	// Patience is how long a test waits for something that should happen at once.
	Patience = 30 * time.Second
)

// Server is one process of Kurier.
type Server struct {
	*app.App
	URL         string
	DatabaseURL string
	Inbox       *mailtest.Server
	// Stop shuts the server down gracefully. The test's end calls it too.
	Stop func()
}

// Option changes the settings, which are otherwise the defaults with loopback allowed.
type Option func(*app.Config)

// Schedule sets the waits between attempts.
func Schedule(waits ...time.Duration) Option { return func(c *app.Config) { c.Schedule = waits } }

// Start runs a new installation.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	box, err := secret.NewBox(secret.NewKey())
	require.NoError(t, err)
	inbox := mailtest.Start(t)
	smtp, err := mail.ParseSMTPURL(inbox.URL())
	require.NoError(t, err)
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	return start(t, pgtest.MigratedURL(t), inbox, app.Config{
		Box: box, PlatformKey: PlatformKey, Brand: "Certivant", Schedule: retry.Default,
		Sending: sender.Config{Guard: sender.NewGuard(loopback), Timeout: sender.DefaultTimeout}, SMTP: smtp,
		MailWindow: 10 * time.Minute, APIRateLimit: 600, Retention: 90 * 24 * time.Hour, Version: "test",
	}, options)
}

// Peer runs another process of the same installation. Its clock starts unmoved.
func (s *Server) Peer(t testing.TB, options ...Option) *Server {
	t.Helper()
	return start(t, s.DatabaseURL, s.Inbox, s.Config, options)
}

func start(t testing.TB, databaseURL string, inbox *mailtest.Server, config app.Config, options []Option) *Server {
	t.Helper()
	listener := httptest.NewUnstartedServer(nil)
	config.DB = pgtest.Connect(t, databaseURL)
	config.PublicURL = &url.URL{Scheme: "http", Host: listener.Listener.Addr().String()}
	for _, option := range options {
		option(&config)
	}
	a, err := app.New(config)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	listener.Config = web.NewServer(a)
	listener.Start()
	s := &Server{App: a, URL: listener.URL, DatabaseURL: databaseURL, Inbox: inbox, Stop: sync.OnceFunc(func() {
		listener.Close()
		cancel()
		running.Wait()
	})}
	t.Cleanup(s.Stop)
	return s
}

// Eventually waits until the checks pass.
func Eventually(t testing.TB, checks func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, checks, Patience, 15*time.Millisecond)
}
