// Package app puts Kurier's features together, for the server and the commands alike.
package app

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/alert"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/dispatch"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/intake"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/resend"
	"github.com/kurier/kurier/internal/retention"
	"github.com/kurier/kurier/internal/retry"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/internal/sso"
)

// Config is an installation's settings, already checked.
type Config struct {
	DB             *postgres.DB
	Box            *secret.Box
	PublicURL      *url.URL // with no path
	TrustedProxies []netip.Prefix
	PlatformKey    string
	OIDC           sso.Config
	Brand          string
	Schedule       retry.Schedule
	Sending        sender.Config
	SMTP           *mail.Server // nil if mail has to wait
	MailFrom       string
	MailWindow     time.Duration
	APIRateLimit   int // calls a minute for each organisation key
	Retention      time.Duration
	Version        string
}

// App holds the features. The API, the dashboard and the commands call them directly.
type App struct {
	Config
	Accounts   *account.Store
	SSO        *sso.Provider // nil without OpenID Connect
	Mail       *mail.Sender
	Endpoints  *endpoint.Store
	Deliveries *delivery.Store
	Resend     *resend.Tool
	Events     *event.Store
	Requests   *kyc.Store
	Intake     *intake.Store
	Health     *health.Store
	Alerts     *alert.Store
	History    *retention.Store
	Dispatcher *dispatch.Dispatcher
}

// New wires the features and starts nothing.
func New(config Config) (*App, error) {
	a, db := &App{Config: config}, config.DB
	signer, err := signing.NewSigner(a.Brand)
	if err != nil {
		return nil, fmt.Errorf("KURIER_BRAND: %w", err)
	}
	a.Accounts = account.NewStore(db, a.Box, a.PublicURL.String(), a.PlatformKey)
	a.SSO = sso.New(a.OIDC, a.PublicURL.String(), db.Now)
	if a.Mail, err = mail.NewSender(db, a.SMTP, a.MailFrom, a.Accounts.MintLink); err != nil {
		return nil, fmt.Errorf("KURIER_MAIL_FROM: %w", err)
	}
	a.Endpoints = endpoint.NewStore(db, a.Box, a.Sending.Guard, signer)
	a.Deliveries = delivery.NewStore(db, a.Endpoints)
	a.Resend = resend.New(db, a.Endpoints, a.Deliveries)
	a.Dispatcher = dispatch.New(dispatch.Config{
		DB: db, Endpoints: a.Endpoints, Deliveries: a.Deliveries,
		Sender: sender.New(a.Sending), Signer: signer, Schedule: a.Schedule, Timeout: a.Sending.Timeout,
	})
	a.Deliveries.Wake = a.Dispatcher.Wake
	a.Events = event.NewStore(db, a.Endpoints, a.Dispatcher)
	a.Health = health.NewStore(db)
	a.Alerts = alert.NewStore(db, a.Endpoints, a.PublicURL.String(), a.MailWindow)
	a.Health.Watch = a.Alerts.Notice
	a.Requests = kyc.NewStore(db, a.Events)
	a.Intake = intake.NewStore(db, a.Events, a.Requests)
	a.History = retention.NewStore(db, a.Deliveries, a.Retention)
	return a, nil
}

// Run does the background work until ctx ends, and then finishes what is under way.
func (a *App) Run(ctx context.Context) {
	var running, watcher sync.WaitGroup
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx)) // The last results need it too.
	watcher.Go(func() { a.DB.WatchReplica(watching) })
	for _, run := range []func(context.Context){
		a.Dispatcher.Run, a.Intake.Run, a.Deliveries.RunBulks, a.Health.Run, a.History.Run, a.Alerts.Run, a.Accounts.Run, a.Mail.Run,
	} {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
	stopWatching()
	watcher.Wait()
}
