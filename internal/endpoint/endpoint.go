// Package endpoint keeps the URLs that organisations receive webhooks at, with their
// subscriptions and secrets.
package endpoint

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/match"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/internal/signing"
)

const (
	// MaxPerOrg is how many endpoints an organisation may have.
	MaxPerOrg = 50
	// RotationOverlap is how long a rotated secret goes on signing beside the new one.
	RotationOverlap = 24 * time.Hour
	// Mask stands in for a credential that is never shown again.
	Mask = "xxxxx"

	idPrefix = "ep_"
)

// ErrNotFound is the problem of an endpoint that the organisation does not have.
var ErrNotFound = problem.New(problem.NotFound, "endpoint.not_found")

// ID names an endpoint.
type ID ident.ID

// ParseID reads an ID such as "ep_…", or returns [ErrNotFound].
func ParseID(text string) (ID, error) {
	id, ok := ident.Parse(idPrefix, text)
	if !ok {
		return 0, ErrNotFound
	}
	return ID(id), nil
}

func (id ID) String() string { return ident.ID(id).Text(idPrefix) }

// Ref names an endpoint among those of all organisations.
type Ref struct {
	Org      string `db:"org_id"`
	Endpoint ID     `db:"endpoint_id"`
}

// Endpoint is where an organisation receives webhooks. A loaded one is never changed.
type Endpoint struct {
	Org string `db:"org_id"`
	ID  ID     `db:"id"`
	// Address is the URL without credentials and query: what viewers, emails and logs may see.
	Address     string         `db:"address"`
	Description string         `db:"description"`
	EventTypes  pq.StringArray `db:"event_types"` // none means all
	Ordered     bool           `db:"ordered"`
	Thin        bool           `db:"thin"`
	Filter      string         `db:"filter"` // an expression of package match; empty lets all through
	// RateLimit counts attempts a second, and ConcurrencyLimit those that run at once. 0 means none.
	RateLimit        int  `db:"rate_limit"`
	ConcurrencyLimit int  `db:"concurrency_limit"`
	CatchUp          bool `db:"catch_up"`       // bring long waits forward once it answers again
	DroppingOrder    bool `db:"dropping_order"` // it was ordered, and deliveries may still wait for that
	// OldSecretUntil is when the secret before the last rotation stops signing.
	OldSecretUntil *time.Time `db:"old_secret_until"`
	PausedAt       *time.Time `db:"paused_at"`
	PausedUntil    *time.Time `db:"paused_until"`
	PausedByKurier bool       `db:"paused_by_kurier"` // since it only failed for days
	ResumedAt      *time.Time `db:"resumed_at"`
	UpdatedAt      time.Time  `db:"updated_at"`

	confidential confidential
	url          *url.URL
	keys         []signing.Key                 // newest first
	compiled     func() (*match.Filter, error) // nil without a filter
}

// confidential is stored encrypted, as JSON.
type confidential struct {
	URL       string          `json:"url"`
	Secret    signing.Secret  `json:"secret"`
	OldSecret signing.Secret  `json:"old_secret,omitempty"`
	Headers   []Header        `json:"headers,omitempty"`
	Identity  sender.Identity `json:"identity,omitzero"`
}

// Header is sent with every attempt.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Ref returns the endpoint's full name.
func (e *Endpoint) Ref() Ref { return Ref{Org: e.Org, Endpoint: e.ID} }

// CreatedAt returns when the endpoint was made.
func (e *Endpoint) CreatedAt() time.Time { return ident.ID(e.ID).Time() }

// Paused reports whether the endpoint's deliveries are held.
func (e *Endpoint) Paused() bool { return e.PausedAt != nil }

// Target returns the URL to send to, credentials included. The caller must not change or show it.
func (e *Endpoint) Target() *url.URL { return e.url }

// URL returns the URL as admins see it: with its query, and with its credentials masked.
func (e *Endpoint) URL() string {
	if e.url.User == nil {
		return e.confidential.URL
	}
	masked := *e.url
	masked.User = url.User(Mask) // The user name too, which is often a token.
	return masked.String()
}

// Secret returns the current signing secret.
func (e *Endpoint) Secret() signing.Secret { return e.confidential.Secret }

// Headers returns the custom headers. The caller must not change them, or show their values.
func (e *Endpoint) Headers() []Header { return e.confidential.Headers }

// Keys returns the keys that sign at the given time, newest first.
func (e *Endpoint) Keys(now time.Time) []signing.Key {
	if e.OldSecretUntil == nil || !now.Before(*e.OldSecretUntil) {
		return e.keys[:1]
	}
	return e.keys
}

// Subscribes reports whether events of the type go to the endpoint.
func (e *Endpoint) Subscribes(eventType string) bool {
	return len(e.EventTypes) == 0 ||
		slices.ContainsFunc(e.EventTypes, func(pattern string) bool { return Matches(pattern, eventType) })
}

// RefArrays passes endpoints to a statement as two columns: organisation and endpoint.
func RefArrays(refs []Ref) *postgres.Arrays {
	arrays := postgres.NewArrays(2)
	for _, ref := range refs {
		arrays.Text(ref.Org).Int(int64(ref.Endpoint))
	}
	return arrays
}

var patternToLike = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`)

// LikePatterns returns what "type ILIKE ANY" needs to do the work of [Matches] in SQL.
func LikePatterns(patterns []string) pq.StringArray {
	likes := make(pq.StringArray, len(patterns))
	for i, pattern := range patterns {
		likes[i] = patternToLike.Replace(pattern)
	}
	return likes
}

// Matches reports whether a pattern, a type or a prefix and "*", covers the type, in any letter case.
func Matches(pattern, eventType string) bool {
	prefix, wildcard := strings.CutSuffix(pattern, "*")
	if wildcard && len(eventType) > len(prefix) {
		eventType = eventType[:len(prefix)]
	}
	return strings.EqualFold(prefix, eventType)
}
