package endpoint

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/sender"
)

// NoAuth is the type that removes an endpoint's authentication.
const NoAuth = "none"

// Auth is an endpoint's authentication as it is typed. Type says which of the other fields count.
type Auth struct {
	Type                   string
	Username, Password     string
	ClientID, ClientSecret string
	TokenURL               string
	Scope, Audience        string
}

// KeyPair is a client certificate and its key as they are pasted. An empty one removes them.
type KeyPair struct{ Certificate, Key string }

// Identity returns how Kurier proves itself to the endpoint. The caller must not show its secrets.
func (e *Endpoint) Identity() sender.Identity { return e.confidential.Identity }

// AuthType returns the type of the endpoint's authentication, which may be [NoAuth].
func (e *Endpoint) AuthType() string { return cmp.Or(string(e.Identity().Auth.Type), NoAuth) }

// TokenAddress returns the OAuth 2 token URL without its query, or nothing.
func (e *Endpoint) TokenAddress() string {
	address, _, _ := strings.Cut(e.Identity().Auth.TokenURL, "?")
	return address
}

// applyIdentity comes after the URL and the headers, which it checks the identity against.
func (s *Store) applyIdentity(e *Endpoint, change Change, formerHost string, now time.Time) (err error) {
	identity := &e.confidential.Identity
	if change.Auth != nil {
		if identity.Auth, err = s.cleanAuth(*change.Auth); err != nil {
			return err
		}
	} else if identity.Auth.Type != "" && e.url.Hostname() != formerHost {
		// Another host could read the credentials, and so reveal them to whoever made the change.
		return problem.Field("url", "identity.other_host")
	}
	isAuthorization := func(header Header) bool { return header.Name == "Authorization" }
	if identity.Auth.Type != "" && (e.url.User != nil || slices.ContainsFunc(e.Headers(), isAuthorization)) {
		return problem.Field("auth", "identity.twice")
	}
	if pair := change.KeyPair; pair != nil {
		if strings.TrimSpace(pair.Certificate+pair.Key) == "" {
			identity.Certificate, identity.Key = "", ""
		} else if identity.Certificate, identity.Key, err = sender.CleanKeyPair(pair.Certificate, pair.Key, now); err != nil {
			return err
		}
	}
	if text := change.Authorities; text != nil {
		if strings.TrimSpace(*text) == "" {
			identity.Authorities = ""
		} else if identity.Authorities, err = sender.CleanAuthorities(*text); err != nil {
			return err
		}
	}
	if (identity.Certificate != "" || identity.Authorities != "") && e.url.Scheme != "https" {
		return problem.Field("url", "identity.needs_https")
	}
	return nil
}

func (s *Store) cleanAuth(typed Auth) (auth sender.Auth, err error) {
	line := func(field, text string, required bool) string {
		if err == nil {
			if text, err = problem.CleanLine("auth."+field, text, maxHeaderBytes); err == nil && required && text == "" {
				err = problem.Field("auth."+field, "problem.required")
			}
		}
		return text
	}
	switch auth.Type = sender.AuthType(strings.ToLower(strings.TrimSpace(typed.Type))); auth.Type {
	case NoAuth:
		return sender.Auth{}, nil
	case sender.AuthBasic:
		auth.Name, auth.Secret = line("username", typed.Username, true), line("password", typed.Password, false)
		if strings.Contains(auth.Name, ":") {
			return auth, problem.Field("auth.username", "identity.colon")
		}
	case sender.AuthOAuth2:
		u, refused := s.guard.CheckURL(typed.TokenURL)
		if refused != nil {
			return auth, problem.From(refused).At("auth.token_url")
		}
		if u.User != nil {
			return auth, problem.Field("auth.token_url", "identity.token_url_credentials")
		}
		auth.TokenURL = u.String()
		auth.Name, auth.Secret = line("client_id", typed.ClientID, true), line("client_secret", typed.ClientSecret, true)
		auth.Scope = strings.Join(strings.Fields(strings.ReplaceAll(line("scope", typed.Scope, false), ",", " ")), " ")
		auth.Audience = line("audience", typed.Audience, false)
	default:
		return auth, problem.Field("auth.type", "identity.bad_type")
	}
	return auth, err
}
