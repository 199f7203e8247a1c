package sender

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/url"
	"sync"
	"time"
)

// forgetClientAfter keeps the secrets of changed and deleted endpoints from staying in memory.
const forgetClientAfter = time.Hour

// Identity is how Kurier proves itself to one endpoint, and whom it trusts there.
type Identity struct {
	Auth Auth `json:"auth,omitzero"`
	// The rest is PEM, from [CleanKeyPair] and [CleanAuthorities].
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
	Authorities string `json:"authorities,omitempty"`
}

// AuthType is the way that the Authorization header is filled.
type AuthType string

// The types of authentication. The zero value is none.
const (
	AuthBasic  AuthType = "basic"
	AuthOAuth2 AuthType = "oauth2"
)

// Auth holds Basic credentials, or an OAuth 2 client's ID and secret.
type Auth struct {
	Type     AuthType `json:"type"`
	Name     string   `json:"name"`
	Secret   string   `json:"secret"`
	TokenURL string   `json:"token_url,omitempty"`
	Scope    string   `json:"scope,omitempty"`
	Audience string   `json:"audience,omitempty"`
}

// client is what one owner's identity has built up: its connections and its token.
type client struct {
	*Sender
	identity Identity
	tokens   *tokenSource // nil without OAuth 2
	usedAt   time.Time
}

type clients struct {
	mu      sync.Mutex
	byOwner map[string]*client
}

// SendAs is [Sender.Send] with an identity. Owners share no token, and no connection or TLS
// session that was made with a certificate or an authority of their own.
func (s *Sender) SendAs(ctx context.Context, owner string, identity Identity, request Request) Result {
	c, err := s.client(owner, identity)
	switch auth := identity.Auth; {
	case err != nil:
		return Result{Fault: FaultTLS, Error: "the stored client certificate cannot be used"}
	case auth.Type == AuthOAuth2:
		return c.sendWithToken(ctx, request)
	case auth.Type == AuthBasic:
		token := basicToken(url.UserPassword(auth.Name, auth.Secret))
		request = request.authorized("Basic "+token, token, auth.Secret, auth.Name)
	}
	return c.Send(ctx, request)
}

func (s *Sender) client(owner string, identity Identity) (*client, error) {
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	c := s.clients.byOwner[owner]
	if c == nil || c.identity != identity {
		c = &client{Sender: s, identity: identity}
		if identity.Certificate != "" || identity.Authorities != "" {
			config, err := identity.tlsConfig(s.config.RootCAs)
			if err != nil {
				return nil, err
			}
			c.Sender = newSender(s.config, config)
		}
		if identity.Auth.Type == AuthOAuth2 {
			c.tokens = newTokenSource(c.Sender, identity.Auth)
		}
		s.clients.byOwner[owner] = c // The connections of the one before close once they are idle.
	}
	c.usedAt = time.Now()
	return c, nil
}

// ForgetIdle drops the identities that have not been used for a long time.
func (s *Sender) ForgetIdle() {
	s.clients.mu.Lock()
	defer s.clients.mu.Unlock()
	maps.DeleteFunc(s.clients.byOwner, func(_ string, c *client) bool { return time.Since(c.usedAt) > forgetClientAfter })
}

// tlsConfig trusts the private authorities beside the usual ones, which a token server may need.
func (id Identity) tlsConfig(roots *x509.CertPool) (*tls.Config, error) {
	config := newTLSConfig(roots)
	if id.Authorities != "" {
		if roots != nil {
			config.RootCAs = roots.Clone()
		} else if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil { // A system may have none.
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM([]byte(id.Authorities))
	}
	if id.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
		if err != nil {
			return nil, err
		}
		// Unlike Certificates, this offers it even to a server that names other issuers.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}
