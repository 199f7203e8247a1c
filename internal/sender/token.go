package sender

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"
)

// TokenTime is how much longer than the time-out an attempt with OAuth 2 may take. It also bounds a token call.
const TokenTime = 5 * time.Second

// tokenErrorCodes are all that is repeated of a token server's answer, which may quote the secret.
var tokenErrorCodes = []string{
	"invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "unauthorized_client", "unsupported_grant_type", "access_denied",
}

type token struct {
	*oauth2.Token
	accepted atomic.Bool // by the endpoint, at least once
}

// tokenSource keeps one client's token. Attempts that need a new one share a call.
type tokenSource struct {
	sender  *Sender
	config  clientcredentials.Config
	current atomic.Pointer[token]
	calls   singleflight.Group
}

func newTokenSource(s *Sender, auth Auth) *tokenSource {
	source := &tokenSource{sender: s, config: clientcredentials.Config{
		ClientID: auth.Name, ClientSecret: auth.Secret, TokenURL: auth.TokenURL, Scopes: strings.Fields(auth.Scope),
	}}
	if auth.Audience != "" {
		source.config.EndpointParams = url.Values{"audience": {auth.Audience}}
	}
	return source
}

// sendWithToken drops a token that gets a 401. If that token had worked before, it has most likely
// just been revoked, which should not cost an attempt: the request goes again with a new one.
func (c *client) sendWithToken(ctx context.Context, request Request) Result {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, c.timeout+TokenTime)
	defer cancel()
	for resent := false; ; resent = true {
		used, err := c.tokens.get(ctx)
		if err != nil {
			return Result{Fault: FaultToken, Error: "no access token: " + err.Error(), Duration: time.Since(start)}
		}
		waited := time.Since(start)
		result := c.Send(ctx, request.authorized("Bearer "+used.AccessToken, used.AccessToken, c.identity.Auth.Secret))
		result.Duration += waited
		if result.Status != http.StatusUnauthorized {
			if result.Delivered() {
				used.accepted.Store(true)
			}
			return result
		}
		c.tokens.current.CompareAndSwap(used, nil)
		if resent || !used.accepted.Load() {
			return result
		}
	}
}

// get returns a token, or an error in Kurier's own words.
func (s *tokenSource) get(ctx context.Context) (*token, error) {
	if known := s.valid(); known != nil {
		return known, nil
	}
	call := s.calls.DoChan("", func() (any, error) {
		if known := s.valid(); known != nil { // Another call has just ended.
			return known, nil
		}
		return s.fetch(context.WithoutCancel(ctx))
	})
	select {
	case done := <-call:
		fetched, _ := done.Val.(*token)
		return fetched, done.Err
	case <-ctx.Done():
		return nil, errors.New("the token server did not answer before the attempt's deadline")
	}
}

func (s *tokenSource) valid() *token {
	if known := s.current.Load(); known != nil && known.Valid() {
		return known
	}
	return nil
}

func (s *tokenSource) fetch(ctx context.Context) (*token, error) {
	limit := min(s.sender.timeout, TokenTime)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	guarded := &http.Client{Transport: s.sender.transport, CheckRedirect: stay}
	got, err := s.config.Token(context.WithValue(ctx, oauth2.HTTPClient, guarded))
	if err == nil && httpguts.ValidHeaderFieldValue(got.AccessToken) {
		fetched := &token{Token: &oauth2.Token{AccessToken: got.AccessToken, Expiry: got.Expiry}} // without the raw answer
		s.current.Store(fetched)
		return fetched, nil
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if slices.Contains(tokenErrorCodes, refusal.ErrorCode) {
			return nil, fmt.Errorf("the token server answered %d (%s)", refusal.Response.StatusCode, refusal.ErrorCode)
		}
		return nil, fmt.Errorf("the token server answered %d", refusal.Response.StatusCode)
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the token server did not answer within %s", limit)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("at the token server, %w", s.sender.explain(ctx, failed.Err, 0))
	}
	return nil, errors.New("the token server's answer holds no usable token")
}
