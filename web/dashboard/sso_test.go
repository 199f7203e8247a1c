package dashboard_test

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/sso"
	"github.com/kurier/kurier/templates/paths"
)

// provider is an OpenID Connect provider on loopback, beside a Kurier with the organisation "acme".
type provider struct {
	*mockoidc.MockOIDC
	kurier *apptest.Server
	down   atomic.Bool
}

func startWithProvider(t *testing.T) *provider {
	t.Helper()
	mock, err := mockoidc.NewServer(nil)
	require.NoError(t, err)
	id := &provider{MockOIDC: mock}
	require.NoError(t, id.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if id.down.Load() {
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, id.Start(listener, nil))
	t.Cleanup(func() { assert.NoError(t, id.Server.Close()) })
	// Under another name it is another site, which matters for cookies.
	id.Server.Addr = strings.Replace(id.Server.Addr, "127.0.0.1", "localhost", 1)
	id.down.Store(true)
	id.kurier = apptest.Start(t, func(c *app.Config) {
		c.OIDC = sso.Config{Issuer: id.Issuer(), ClientID: id.ClientID, ClientSecret: id.ClientSecret}
	})
	id.down.Store(false)
	id.kurier.AddOrg(t, "acme")
	return id
}

func verified(subject, email string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: subject, Email: email, EmailVerified: true}
}

// visit takes a person to the provider, and returns the address to which that sends them back.
func (id *provider) visit(p *person, user mockoidc.User) (callback string) {
	p.t.Helper()
	id.QueueUser(user)
	page, err := url.Parse(p.get(paths.With(paths.LoginSSO, "next", paths.Members("acme"))).location())
	require.NoError(p.t, err)
	require.Equal(p.t, "S256", page.Query().Get("code_challenge_method"))
	atProvider := *p
	atProvider.base = id.Addr()
	return atProvider.get(page.String()).location()
}

// altered is a user whose ID token the provider words differently.
type altered struct {
	*mockoidc.MockUser
	changes jwt.MapClaims
}

func (a altered) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims := jwt.MapClaims{
		"iss": base.Issuer, "aud": base.Audience, "sub": base.Subject, "exp": base.ExpiresAt, "nonce": base.Nonce, "email": a.Email, "email_verified": true,
	}
	maps.Copy(claims, a.changes)
	return claims, nil
}

func (a altered) Userinfo([]string) ([]byte, error) {
	return []byte(`{"sub":"` + a.Subject + `","email":"` + a.Email + `","email_verified":true}`), nil
}

func TestSingleSignOnLetsInOnlyTheInvited(t *testing.T) {
	t.Parallel()
	id := startWithProvider(t)
	s, owner := id.kurier, verified("1", "Owner@acme.example")
	s.AddUser(t, "kim@platform.example", account.Operator, "")
	s.AddUser(t, "former@acme.example", account.Admin, "acme")
	require.NoError(t, s.Accounts.RemoveMember(t.Context(), account.CommandLine, "acme", "former@acme.example"))

	for _, c := range []struct {
		name    string
		user    mockoidc.User
		refusal string
	}{
		{"an invited owner", owner, ""},
		{"an operator", verified("2", "kim@platform.example"), ""},
		{"claims only in UserInfo", altered{owner, jwt.MapClaims{"email": nil, "email_verified": nil}}, ""},
		{"a claim as text", altered{owner, jwt.MapClaims{"email_verified": "true"}}, ""},
		{"a stranger", verified("3", "stranger@acme.example"), "is not invited"},
		{"a removed member", verified("4", "former@acme.example"), "is not invited"},
		{"a reassigned address", verified("5", owner.Email), "tied to another account"},
		{"an unverified address", &mockoidc.MockUser{Subject: "1", Email: owner.Email}, "has not confirmed"},
		{"a lookalike address", verified("2", "\u212Aim@platform.example"), "has not confirmed"},
		{"another subject in UserInfo", altered{owner, jwt.MapClaims{"email": nil, "sub": "6"}}, "does not work"},
		{"another nonce", altered{owner, jwt.MapClaims{"nonce": "other"}}, "does not work"},
		{"another client", altered{owner, jwt.MapClaims{"aud": "other"}}, "does not work"},
		{"another issuer", altered{owner, jwt.MapClaims{"iss": "https://other.example"}}, "does not work"},
		{"an expired token", altered{owner, jwt.MapClaims{"exp": 1}}, "does not work"},
	} {
		p := stranger(t, s)
		back := p.get(id.visit(p, c.user))
		assert.Contains(t, back.text, c.refusal, c.name)
		assert.Equal(t, c.refusal == "", back.location() == paths.Members("acme"), c.name)
		assert.Equal(t, c.refusal == "", p.get(paths.Profile).status == http.StatusOK, c.name)
	}

	require.NoError(t, s.Accounts.ForgetIdentity(t.Context(), account.CommandLine, owner.Email))
	p := stranger(t, s)
	assert.Equal(t, paths.Members("acme"), p.get(id.visit(p, verified("5", owner.Email))).location())
}

func TestTheProvidersAnswerWorksOnceInTheBrowserThatAsked(t *testing.T) {
	t.Parallel()
	id := startWithProvider(t)
	owner, p, other := verified("1", "owner@acme.example"), stranger(t, id.kurier), stranger(t, id.kurier)

	callback := id.visit(p, owner)
	assert.Contains(t, other.get(callback).text, "another browser")
	assert.Contains(t, other.get(sso.CallbackPath+"?code=x&state=").text, "another browser")
	id.visit(other, owner)
	assert.Contains(t, other.get(callback).text, "another browser")
	assert.Equal(t, http.StatusSeeOther, p.get(callback).status)
	assert.Equal(t, http.StatusBadRequest, p.get(callback).status)

	declined := other.get(id.visit(other, owner) + "&error=access_denied")
	assert.Contains(t, declined.text, "did not let you in")
	assert.Contains(t, declined.text, `value="`+paths.Members("acme")+`"`, "a password leads on to the same page")

	callback = id.visit(other, owner)
	id.kurier.DB.Advance(sso.FlowLife)
	assert.Contains(t, other.get(callback).text, "has expired")
}

func TestAProviderThatIsDownHindersNothingElse(t *testing.T) {
	t.Parallel()
	id := startWithProvider(t)
	p := stranger(t, id.kurier)
	id.down.Store(true)

	assert.Contains(t, p.get(paths.LoginSSO).text, "does not work right now")
	signedIn(t, id.kurier, account.Admin, "acme")

	id.down.Store(false)
	assert.Equal(t, paths.Members("acme"), p.get(id.visit(p, verified("1", "owner@acme.example"))).location())

	without := stranger(t, id.kurier.Peer(t, func(c *app.Config) { c.OIDC = sso.Config{} }))
	assert.NotContains(t, without.get(paths.Login).text, "single sign-on")
	assert.Equal(t, http.StatusNotFound, without.get(paths.LoginSSO).status)
}

func TestSingleSignOnInChromium(t *testing.T) {
	t.Parallel()
	id := startWithProvider(t)
	nextCode := signedIn(t, id.kurier, account.Admin, "acme").turnOnTwoStep(id.kurier)
	id.QueueUser(verified("1", "admin@acme.example"))
	b := browsertest.New(t, id.kurier.URL)

	b.Tour("single-sign-on", paths.Members("acme"))
	b.Click("Use single sign-on")
	b.Fill("code", nextCode())
	b.Click("Sign in")

	b.WaitText("owner@acme.example")
	assert.Equal(t, paths.Members("acme"), b.Location())
}
