// Package sso asks an OpenID Connect provider who a person is.
package sso

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/loopback"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/secret"
)

const (
	// CallbackPath is where the provider sends people back to.
	CallbackPath = "/login/sso/callback"
	// FlowLife is how long a person may take at the provider.
	FlowLife      = 15 * time.Minute
	discoveryLife = time.Hour
	patience      = 10 * time.Second
)

var (
	errStale    = problem.New(problem.Malformed, "sso.stale")
	errDeclined = problem.New(problem.Unauthenticated, "sso.declined")
	errFailed   = problem.New(http.StatusBadGateway, "sso.failed")
)

// Config names the provider, and Kurier's client there.
type Config struct {
	Issuer       string // empty if there is no provider
	ClientID     string
	ClientSecret string // empty for a public client
}

// CheckIssuer says why a text cannot name a provider.
func CheckIssuer(issuer string) error {
	if u, err := url.Parse(issuer); err == nil && u.Hostname() != "" && u.User == nil && u.RawQuery == "" && u.Fragment == "" {
		if u.Scheme == "https" || u.Scheme == "http" && loopback.Is(u.Hostname()) {
			return nil
		}
	}
	return errors.New("must be an HTTPS URL such as https://accounts.example.com; plain HTTP is for loopback only")
}

// Provider is first called when someone signs in, so its outage hinders nothing else.
type Provider struct {
	config   Config
	callback string
	now      func() time.Time
	client   *http.Client
	known    atomic.Pointer[discovery]
}

type discovery struct {
	*oidc.Provider
	oauth oauth2.Config
	at    time.Time
}

// New returns the provider, or nil if there is none.
func New(config Config, publicURL string, now func() time.Time) *Provider {
	if config.Issuer == "" {
		return nil
	}
	return &Provider{config: config, callback: publicURL + CallbackPath, now: now, client: &http.Client{Timeout: patience}}
}

// Flow ties the provider's answer to the browser that asked. That browser keeps it, encrypted.
type Flow struct {
	State, Nonce, Verifier string
	ExpiresAt              time.Time
}

// Begin returns the provider's page to send the browser to.
func (p *Provider) Begin(ctx context.Context) (page string, _ Flow, _ error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return "", Flow{}, failed(ctx, err)
	}
	flow := Flow{State: secret.NewToken(), Nonce: secret.NewToken(), Verifier: oauth2.GenerateVerifier(), ExpiresAt: p.now().Add(FlowLife)}
	return provider.oauth.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), flow, nil
}

// Finish takes the query with which the browser came back, and returns whom the provider vouches for.
func (p *Provider) Finish(ctx context.Context, flow Flow, answer url.Values) (account.Identity, error) {
	if !p.now().Before(flow.ExpiresAt) || answer.Get("state") != flow.State {
		return account.Identity{}, errStale
	}
	if answer.Get("error") == "access_denied" {
		return account.Identity{}, errDeclined
	}
	if answer.Get("code") == "" {
		return account.Identity{}, failed(ctx, fmt.Errorf("no code, and the error %.60q", answer.Get("error")))
	}
	identity, err := p.redeem(oidc.ClientContext(ctx, p.client), flow, answer.Get("code"))
	if err != nil {
		return account.Identity{}, failed(ctx, err)
	}
	return identity, nil
}

func (p *Provider) redeem(ctx context.Context, flow Flow, code string) (identity account.Identity, _ error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return identity, err
	}
	tokens, err := provider.oauth.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its text may quote the client's secret.
		return identity, fmt.Errorf("redeem the code: status %d, error %.60q", refusal.Response.StatusCode, refusal.ErrorCode)
	} else if err != nil {
		return identity, fmt.Errorf("redeem the code: %w", err)
	}
	signed, _ := tokens.Extra("id_token").(string) // None fails the check below.
	token, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, signed)
	if err != nil {
		return identity, fmt.Errorf("check the ID token: %w", err)
	}
	if token.Nonce != flow.Nonce || token.Subject == "" {
		return identity, errors.New("the ID token has another nonce, or no subject")
	}
	var claims struct {
		Email    string `json:"email"`
		Verified any    `json:"email_verified"` // Some providers send it as text.
	}
	if err := token.Claims(&claims); err != nil {
		return identity, fmt.Errorf("read the ID token: %w", err)
	}
	// Some providers keep these claims for their UserInfo endpoint.
	if (claims.Email == "" || claims.Verified == nil) && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil || info.Subject != token.Subject { // The error may quote the access token.
			return identity, errors.New("the UserInfo endpoint did not describe the ID token's subject")
		}
		claims.Email, claims.Verified = info.Email, info.EmailVerified
	}
	return account.Identity{
		Issuer: p.config.Issuer, Subject: token.Subject, Email: claims.Email, Verified: claims.Verified == true || claims.Verified == "true",
	}, nil
}

func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if known := p.known.Load(); known != nil && p.now().Sub(known.at) < discoveryLife {
		return known, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("discover KURIER_OIDC_ISSUER: %w", err)
	}
	known := &discovery{Provider: provider, at: p.now(), oauth: oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: p.callback, Scopes: []string{oidc.ScopeOpenID, "email"},
	}}
	p.known.Store(known)
	return known, nil
}

// failed tells the cause to whoever runs the server, and the person only that it did not work.
func failed(ctx context.Context, cause error) error {
	slog.WarnContext(ctx, "single sign-on failed", "error", fmt.Sprintf("%.500s", cause))
	return errFailed
}
