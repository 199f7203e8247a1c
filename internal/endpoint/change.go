package endpoint

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/kurier/kurier/internal/problem"
)

const (
	maxDescription = 500
	maxEventTypes  = 100
	maxHeaders     = 20
	maxHeaderName  = 128
	maxHeaderBytes = 4096
)

// Change lists the settings to give an endpoint. A nil field stays as it is.
type Change struct {
	// URL keeps the stored credentials if it has [Mask] in their place and the host stays.
	URL         *string
	Description *string
	// EventTypes holds types and patterns such as "kyc.request.*". None means all.
	EventTypes *[]string
	// Headers replaces the custom headers. One whose value is empty or [Mask] keeps its stored value.
	Headers          *[]Header
	Ordered          *bool
	Thin             *bool
	Filter           *string
	RateLimit        *int
	ConcurrencyLimit *int
	CatchUp          *bool
	Auth             *Auth
	KeyPair          *KeyPair
	// Authorities is the PEM of private certificate authorities. Empty text removes them.
	Authorities *string
	// Paused alone pauses with no end, or resumes. PausedUntil pauses until then.
	Paused      *bool
	PausedUntil *time.Time
	// Secret is a signing secret that the receiver already has. Only [Store.Create] reads it.
	Secret string
}

// apply checks the change and makes it, on an endpoint that nothing else holds yet.
func (s *Store) apply(e *Endpoint, change Change, now time.Time) (err error) {
	formerHost := ""
	if e.url != nil {
		formerHost = e.url.Hostname()
	}
	if change.URL != nil {
		if err = s.setURL(e, *change.URL); err != nil {
			return err
		}
	}
	if change.Description != nil {
		if e.Description, err = problem.CleanLine("description", *change.Description, maxDescription); err != nil {
			return err
		}
	}
	if change.EventTypes != nil {
		if e.EventTypes, err = cleanEventTypes(*change.EventTypes); err != nil {
			return err
		}
	}
	if change.Headers != nil {
		if e.confidential.Headers, err = s.cleanHeaders(*change.Headers, e.confidential.Headers); err != nil {
			return err
		}
	}
	if err = s.applyIdentity(e, change, formerHost, now); err != nil {
		return err
	}
	if err = e.applyFlow(change); err != nil {
		return err
	}
	return e.applyPause(change, now)
}

func (s *Store) setURL(e *Endpoint, raw string) error {
	u, err := s.guard.CheckURL(raw)
	if err != nil {
		return err
	}
	if u.User.String() == Mask {
		// Another host could read them, and so reveal them to whoever made the change.
		if e.url == nil || e.url.User == nil || e.url.Hostname() != u.Hostname() {
			return problem.Field("url", "endpoint.credentials_again")
		}
		u.User = e.url.User
	}
	address := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	e.url, e.confidential.URL, e.Address = u, u.String(), address.String()
	return nil
}

var typePattern = regexp.MustCompile(`^[A-Za-z0-9_.:-]{0,128}\*?$`)

// cleanEventTypes also splits entries that hold a typed list.
func cleanEventTypes(entries []string) ([]string, error) {
	patterns := []string{}
	isSeparator := func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }
	for pattern := range strings.FieldsFuncSeq(strings.Join(entries, ","), isSeparator) {
		if !typePattern.MatchString(pattern) {
			return nil, problem.Field("event_types", "endpoint.bad_event_type")
		}
		if !slices.ContainsFunc(patterns, func(seen string) bool { return strings.EqualFold(seen, pattern) }) {
			patterns = append(patterns, pattern)
		}
		if len(patterns) > maxEventTypes {
			return nil, problem.Field("event_types", "endpoint.too_many_event_types", "Max", maxEventTypes)
		}
	}
	// No types means all of them, which a blank entry, such as a script's unset variable, must not ask for.
	if len(patterns) == 0 && len(entries) > 0 {
		return nil, problem.Field("event_types", "endpoint.blank_event_types")
	}
	return patterns, nil
}

func (s *Store) cleanHeaders(given, stored []Header) ([]Header, error) {
	if len(given) > maxHeaders {
		return nil, problem.Field("headers", "endpoint.too_many_headers", "Max", maxHeaders)
	}
	var headers []Header
	for _, header := range given {
		name, value := http.CanonicalHeaderKey(strings.TrimSpace(header.Name)), strings.TrimSpace(header.Value)
		sameName := func(other Header) bool { return other.Name == name }
		if at := slices.IndexFunc(stored, sameName); at >= 0 && (value == "" || value == Mask) {
			value = stored[at].Value
		}
		switch {
		case !httpguts.ValidHeaderFieldName(name) || len(name) > maxHeaderName:
			return nil, problem.Field("headers", "endpoint.bad_header_name")
		case s.signer.Reserved(name):
			return nil, problem.Field("headers", "endpoint.reserved_header", "Name", name)
		case slices.ContainsFunc(headers, sameName):
			return nil, problem.Field("headers", "endpoint.repeated_header", "Name", name)
		case value == "" || value == Mask || len(value) > maxHeaderBytes || !httpguts.ValidHeaderFieldValue(value):
			return nil, problem.Field("headers", "endpoint.bad_header_value", "Name", name, "Max", maxHeaderBytes)
		}
		headers = append(headers, Header{Name: name, Value: value})
	}
	return headers, nil
}

// SendsLike reports whether both send to the same URL with the same custom headers and identity.
func (e *Endpoint) SendsLike(other *Endpoint) bool {
	return e.confidential.URL == other.confidential.URL && slices.Equal(e.Headers(), other.Headers()) &&
		e.Identity() == other.Identity()
}
