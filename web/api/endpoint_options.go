package api

import (
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/match"
	"github.com/kurier/kurier/internal/timetext"
)

// EndpointOptions are the settings that most endpoints do without.
type EndpointOptions struct {
	PausedUntil       *string   `json:"paused_until,omitempty" format:"date-time" doc:"Pause now and resume at this time, within 30 days."`
	Filter            *string   `json:"filter,omitempty" doc:"A condition on id, type, request_id and data. An event on which it fails is sent. Empty text removes it."`
	RateLimit         *int      `json:"rate_limit,omitempty" minimum:"0" maximum:"10000" doc:"Attempts a second, over all processes. 0 means no limit."`
	ConcurrencyLimit  *int      `json:"concurrency_limit,omitempty" minimum:"0" maximum:"1000" doc:"Attempts at once, over all processes. 0 means no limit."`
	CatchUp           *bool     `json:"catch_up,omitempty" doc:"Bring long waits forward once the endpoint answers 2xx again."`
	Auth              *authForm `json:"auth,omitempty" doc:"Replaces the authentication."`
	ClientCertificate *string   `json:"client_certificate,omitempty" doc:"PEM, for mutual TLS, with any intermediate certificates. Empty text removes it and its key."`
	ClientKey         string    `json:"client_key,omitempty" doc:"PEM, unless client_certificate holds it too."`
	CACertificates    *string   `json:"ca_certificates,omitempty" doc:"PEM of private authorities to trust for this endpoint. Empty text removes them."`
}

type authForm struct {
	Type         string `json:"type" enum:"none,basic,oauth2"`
	Username     string `json:"username,omitempty" doc:"For basic."`
	Password     string `json:"password,omitempty" doc:"For basic."`
	ClientID     string `json:"client_id,omitempty" doc:"For oauth2."`
	ClientSecret string `json:"client_secret,omitempty" doc:"For oauth2."`
	TokenURL     string `json:"token_url,omitempty" doc:"For oauth2. The rules for an endpoint's URL apply."`
	Scope        string `json:"scope,omitempty" doc:"For oauth2, if the token server needs it."`
	Audience     string `json:"audience,omitempty" doc:"For oauth2, if the token server needs it."`
}

func (o *EndpointOptions) addTo(change *endpoint.Change) error {
	change.Filter, change.RateLimit, change.ConcurrencyLimit, change.CatchUp = o.Filter, o.RateLimit, o.ConcurrencyLimit, o.CatchUp
	change.Auth, change.Authorities = (*endpoint.Auth)(o.Auth), o.CACertificates
	if o.ClientCertificate != nil {
		change.KeyPair = &endpoint.KeyPair{Certificate: *o.ClientCertificate, Key: o.ClientKey}
	} else if o.ClientKey != "" {
		change.KeyPair = &endpoint.KeyPair{Key: o.ClientKey}
	}
	if o.PausedUntil == nil {
		return nil
	}
	until, err := timetext.Start("paused_until", *o.PausedUntil, time.UTC)
	change.PausedUntil = &until
	return err
}

// StoredOptions is all that is shown of [EndpointOptions].
type StoredOptions struct {
	PausedUntil              *time.Time `json:"paused_until" doc:"When a pause ends by itself."`
	Filter                   string     `json:"filter"`
	RateLimit                int        `json:"rate_limit" doc:"Attempts a second. 0 means no limit."`
	ConcurrencyLimit         int        `json:"concurrency_limit" doc:"Attempts at once. 0 means no limit."`
	CatchUp                  bool       `json:"catch_up"`
	AuthType                 string     `json:"auth_type" enum:"none,basic,oauth2" doc:"The credentials are never shown." example:"none"`
	ClientCertificateExpires *time.Time `json:"client_certificate_expires_at" doc:"Null without mutual TLS."`
	PrivateCA                bool       `json:"private_ca"`
}

func showOptions(e *endpoint.Endpoint) StoredOptions {
	return StoredOptions{
		PausedUntil: e.PausedUntil, Filter: e.Filter, RateLimit: e.RateLimit, ConcurrencyLimit: e.ConcurrencyLimit, CatchUp: e.CatchUp,
		AuthType: e.AuthType(), ClientCertificateExpires: e.Identity().CertificateExpiry(), PrivateCA: e.Identity().Authorities != "",
	}
}

type filterTrial struct {
	Filter *string `json:"filter,omitempty" doc:"Without it, the endpoint's own." example:"data.status == 'approved'"`
}

type filterVerdict string

// Schema implements [huma.SchemaProvider].
func (filterVerdict) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Enum: choices(match.Verdicts)}
}

type judgedEvent struct {
	EventID   string        `json:"event_id" example:"upload_981"`
	Type      string        `json:"type" example:"document.uploaded"`
	CreatedAt time.Time     `json:"created_at"`
	Verdict   filterVerdict `json:"verdict" example:"matched"`
	Sent      bool          `json:"sent" doc:"True for every verdict but skipped." example:"true"`
}

type filterPreview struct {
	Data []judgedEvent `json:"data" doc:"Newest first."`
}

func previewFilter(c *call, in *filterTrial) (filterPreview, error) {
	e, err := c.Endpoints.Get(c.ctx, c.endpoint())
	if err != nil {
		return filterPreview{}, err
	}
	if in.Filter == nil {
		in.Filter = &e.Filter
	}
	judged, err := c.Events.PreviewFilter(c.ctx, e, *in.Filter)
	return filterPreview{showEach(judged, func(j event.Judged) judgedEvent {
		return judgedEvent{EventID: j.ID, Type: j.Type, CreatedAt: j.Time(), Verdict: filterVerdict(j.Verdict), Sent: j.Verdict.Sends()}
	})}, err
}
