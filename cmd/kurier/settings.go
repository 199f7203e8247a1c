package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/mail"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/internal/sso"
)

const minPlatformKey = 32

// settings are an installation's. They are taken as text and checked by config, so that each
// error names its variable and none quotes a secret.
type settings struct {
	Listen         string `env:"KURIER_LISTEN" default:"127.0.0.1:8080" help:"The address to serve HTTP on."`
	PublicURL      string `env:"KURIER_PUBLIC_URL" placeholder:"URL" help:"Where people reach Kurier; all links in email use it. Default: from the listen address."`
	TrustedProxies string `env:"KURIER_TRUSTED_PROXIES" placeholder:"CIDRS" help:"The reverse proxies whose X-Forwarded-For is believed."`
	MetricsListen  string `env:"KURIER_METRICS_LISTEN" placeholder:"ADDRESS" help:"A private address for /metrics and /debug/pprof/, such as 127.0.0.1:9464. Default: none."`

	DatabaseURL   string `env:"KURIER_DATABASE_URL" placeholder:"URL" help:"A PostgreSQL to use. Default: a private one in the data folder."`
	DataDir       string `env:"KURIER_DATA_DIR" placeholder:"DIR" help:"The folder of the private database. Default: the user's data folder; /var/lib/kurier for root."`
	EncryptionKey string `env:"KURIER_ENCRYPTION_KEY" placeholder:"KEY" help:"Base64 of 32 bytes. Required with a database URL; otherwise generated into the data folder."`
	PreviousKey   string `env:"KURIER_PREVIOUS_ENCRYPTION_KEY" name:"previous-encryption-key" placeholder:"KEY" help:"The key before that one, during a rotation."`
	PlatformKey   string `env:"KURIER_PLATFORM_KEY" placeholder:"KEY" help:"A platform key of 32 characters or more, beside those made in the dashboard."`

	OIDCIssuer       string `env:"KURIER_OIDC_ISSUER" name:"oidc-issuer" placeholder:"URL" help:"An OpenID Connect provider through which invited people can sign in."`
	OIDCClientID     string `env:"KURIER_OIDC_CLIENT_ID" name:"oidc-client-id" placeholder:"ID" help:"Kurier's client ID at that provider."`
	OIDCClientSecret string `env:"KURIER_OIDC_CLIENT_SECRET" name:"oidc-client-secret" placeholder:"SECRET" help:"Its secret; none for a public client."`

	SMTPURL    string `env:"KURIER_SMTP_URL" name:"smtp-url" placeholder:"URL" help:"smtp://user:pass@host:587 or smtps://…. With none, mail waits in the queue."`
	MailFrom   string `env:"KURIER_MAIL_FROM" placeholder:"ADDRESS" help:"The sender of Kurier's email."`
	MailWindow string `env:"KURIER_MAIL_WINDOW" default:"10m" help:"Exhaustions within this time of an email go into one digest; 0 sends one email each."`

	RetrySchedule  string `env:"KURIER_RETRY_SCHEDULE" default:"5s,30s,5m,1h,24h" help:"The waits between attempts."`
	AttemptTimeout string `env:"KURIER_ATTEMPT_TIMEOUT" default:"10s" help:"How long an endpoint has to answer."`
	AllowNetworks  string `env:"KURIER_ALLOW_NETWORKS" placeholder:"CIDRS" help:"Private networks that endpoints may be in. Only these may use plain HTTP."`
	EgressProxy    string `env:"KURIER_EGRESS_PROXY" placeholder:"URL" help:"An HTTP proxy to send all webhooks through, for a fixed source address."`
	Brand          string `env:"KURIER_BRAND" default:"Certivant" help:"The name in headers such as X-Certivant-Signature-V2."`

	APIRateLimit string `env:"KURIER_API_RATE_LIMIT" name:"api-rate-limit" default:"600" help:"API calls a minute for each organisation key."`
	Retention    string `env:"KURIER_RETENTION" default:"90d" help:"How long finished history is kept."`
	LogLevel     string `env:"KURIER_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
	LogFormat    string `env:"KURIER_LOG_FORMAT" default:"text" help:"text or json."`
}

// config checks the settings, and reports all that are bad at once. It leaves the database and
// the encryption key to open.
func (s *settings) config() (c app.Config, _ error) {
	var faults []error
	check := func(name string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", name, err))
		}
	}
	var err error
	c = app.Config{
		PlatformKey: strings.TrimSpace(s.PlatformKey), Brand: strings.TrimSpace(s.Brand), MailFrom: s.MailFrom, Version: buildVersion(),
	}
	if c.PlatformKey != "" && len(c.PlatformKey) < minPlatformKey {
		check("KURIER_PLATFORM_KEY", fmt.Errorf("must have %d characters or more", minPlatformKey))
	}
	c.SMTP, err = mail.ParseSMTPURL(s.SMTPURL)
	check("KURIER_SMTP_URL", err)
	_, err = mail.NewSender(nil, c.SMTP, c.MailFrom, nil)
	check("KURIER_MAIL_FROM", err)
	_, err = signing.NewSigner(c.Brand)
	check("KURIER_BRAND", err)
	if s.PublicURL == "" && c.SMTP != nil && !c.SMTP.IsLoopback() {
		check("KURIER_PUBLIC_URL", errors.New("is required with an SMTP server that is not on this machine, so that links in email work"))
	}
	if s.PublicURL == "" {
		c.PublicURL, err = urlOfListener(s.Listen)
		check("KURIER_LISTEN", err)
	} else {
		c.PublicURL, err = parsePublicURL(s.PublicURL)
		check("KURIER_PUBLIC_URL", err)
	}
	c.TrustedProxies, err = parseNetworks(s.TrustedProxies)
	check("KURIER_TRUSTED_PROXIES", err)
	c.OIDC = sso.Config{
		Issuer: strings.TrimSpace(s.OIDCIssuer), ClientID: strings.TrimSpace(s.OIDCClientID), ClientSecret: strings.TrimSpace(s.OIDCClientSecret),
	}
	if c.OIDC != (sso.Config{}) {
		check("KURIER_OIDC_ISSUER", sso.CheckIssuer(c.OIDC.Issuer))
		if c.OIDC.ClientID == "" {
			check("KURIER_OIDC_CLIENT_ID", errors.New("is required for OpenID Connect"))
		}
	}
	c.MailWindow, err = parseDuration(s.MailWindow, 0, 6*time.Hour)
	check("KURIER_MAIL_WINDOW", err)
	check("KURIER_RETRY_SCHEDULE", c.Schedule.UnmarshalText([]byte(s.RetrySchedule)))
	c.Sending.Timeout, err = parseDuration(s.AttemptTimeout, 10*time.Millisecond, 5*time.Minute)
	check("KURIER_ATTEMPT_TIMEOUT", err)
	allowed, err := parseNetworks(s.AllowNetworks)
	check("KURIER_ALLOW_NETWORKS", err)
	c.Sending.Guard = sender.NewGuard(allowed)
	c.Sending.Proxy, err = sender.ParseProxy(s.EgressProxy)
	check("KURIER_EGRESS_PROXY", err)
	if c.APIRateLimit, err = strconv.Atoi(strings.TrimSpace(s.APIRateLimit)); err != nil || c.APIRateLimit < 1 {
		check("KURIER_API_RATE_LIMIT", fmt.Errorf("%q is not a whole number above 0", s.APIRateLimit))
	}
	c.Retention, err = parseDuration(s.Retention, time.Second, 36500*day)
	check("KURIER_RETENTION", err)
	return c, errors.Join(faults...)
}

func (s *settings) logHandler() (slog.Handler, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(strings.TrimSpace(s.LogLevel))) != nil {
		return nil, fmt.Errorf("KURIER_LOG_LEVEL: %q is not debug, info, warn or error", s.LogLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); strings.ToLower(strings.TrimSpace(s.LogFormat)) {
	case "text":
		return slog.NewTextHandler(os.Stderr, options), nil
	case "json":
		return slog.NewJSONHandler(os.Stderr, options), nil
	default:
		return nil, fmt.Errorf("KURIER_LOG_FORMAT: %q is not text or json", s.LogFormat)
	}
}
