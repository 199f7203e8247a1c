package dashboard_test

import (
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/templates/paths"
)

func TestSignInLeadsOnToThePageThatWasAskedFor(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	email := s.AddOrg(t, "acme")
	s.AddUser(t, email, account.Owner, "acme")
	p, wanted := stranger(t, s), paths.Members("acme")+"?a=1&b=2"

	assert.Contains(t, p.follow(p.get(wanted)).text, `value="`+wanted+`"`)
	wrong := p.post(paths.Login, "email", email, "password", "not the password", "next", wanted)
	assert.Equal(t, http.StatusUnauthorized, wrong.status)
	assert.Contains(t, wrong.text, `value="`+email+`"`)
	assert.Contains(t, wrong.text, `value="`+wanted+`"`)
	assert.NotContains(t, wrong.text, "not the password")

	assert.Equal(t, wanted, p.post(paths.Login, "email", " Owner@ACME.example ", "password", apptest.Password, "next", wanted).location())
	assert.Equal(t, paths.Webhooks("acme"), p.get(paths.Home).location())
	for _, next := range []string{"https://other.example", "//other.example", `/\other.example`, "/\t/other.example"} {
		assert.Equal(t, paths.Home, p.get(paths.With(paths.Login, "next", next)).location(), next)
	}
}

func TestSigningOutEndsTheSessionAndNotOnlyTheCookie(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	operator, twin := signedIn(t, s, account.Operator, ""), stranger(t, s)
	twin.client.Jar.SetCookies(s.PublicURL, operator.client.Jar.Cookies(s.PublicURL))
	require.Equal(t, http.StatusOK, twin.get(paths.Profile).status)

	assert.Contains(t, operator.follow(operator.post(paths.Logout)).text, "You are signed out.")

	assert.NotContains(t, operator.get(paths.Login).text, "You are signed out.", "a notice is shown once")
	assert.Equal(t, http.StatusSeeOther, twin.get(paths.Profile).status)
}

func TestTheSignInPageIsHardenedAndHintsAtNoAccount(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddUser(t, "known@platform.example", account.Operator, "")
	clock := regexp.MustCompile(`data-now="[^"]*"`)
	page := func(path, name string) string {
		got := stranger(t, s).post(path, "email", name+"@platform.example", "password", "a wrong guess")
		assert.Empty(t, got.header.Get("Set-Cookie"))
		assert.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"))
		assert.Equal(t, "same-origin", got.header.Get("Referrer-Policy"), "a link's token stays on this site")
		assert.Regexp(t, `form-action 'self';.*frame-ancestors 'none'`, got.header.Get("Content-Security-Policy"))
		return strconv.Itoa(got.status) + clock.ReplaceAllString(strings.ReplaceAll(got.html, name+"@", "@"), "")
	}

	for _, path := range []string{paths.Login, paths.LoginLink, paths.ForgotPassword} {
		assert.Equal(t, page(path, "known"), page(path, "other"), path)
	}
}

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	t.Parallel()
	for proxies, want := range map[string]int{"127.0.0.0/8": http.StatusUnauthorized, "10.0.0.0/8": http.StatusTooManyRequests} {
		s := apptest.Start(t, func(c *app.Config) { c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix(proxies)} })
		from := func(forwardedFor string) int {
			return stranger(t, s).with("X-Forwarded-For", forwardedFor).signIn("someone@acme.example", "a wrong guess").status
		}
		for i := range 10 {
			require.Equal(t, http.StatusUnauthorized, from("203.0.113."+strconv.Itoa(i)+", 198.51.100.1"))
		}
		assert.Equal(t, http.StatusTooManyRequests, from("198.51.100.1"), proxies)
		assert.Equal(t, want, from("198.51.100.2"), proxies)
	}
}

func TestAMailedLinkSurvivesAScannerAndWorksOnce(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	email, p := s.AddOrg(t, "acme"), stranger(t, s)

	for _, address := range []string{email, "unknown@acme.example"} {
		asked := p.post(paths.LoginLink, "email", address, "next", paths.Keys("acme"))
		assert.Contains(t, asked.text, "If "+address+" has an account, a link is on its way.")
	}
	link := s.Inbox.Wait(t, email, "sign-in link for").Link()

	scanned := stranger(t, s).get(link)
	assert.Equal(t, http.StatusOK, scanned.status)
	assert.Empty(t, scanned.header.Get("Set-Cookie"))
	assert.Contains(t, p.follow(p.post(link)).text, "No keys yet")
	used := stranger(t, s).post(link)
	assert.Equal(t, http.StatusNotFound, used.status)
	assert.Contains(t, used.text, "This link no longer works")
}

func TestWithoutSMTPNoMailIsPromised(t *testing.T) {
	t.Parallel()
	p := stranger(t, apptest.Start(t, withoutSMTP))
	for _, path := range []string{paths.LoginLink, paths.ForgotPassword} {
		assert.Contains(t, p.post(path, "email", "someone@acme.example").text, "no mail server")
		assert.Equal(t, http.StatusUnprocessableEntity, p.post(path, "email", "someone").status)
	}
}

func TestAResetPasswordSignsOutElsewhere(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	elsewhere, p := signedIn(t, s, account.Admin, "acme"), stranger(t, s)
	p.post(paths.ForgotPassword, "email", "admin@acme.example", "next", paths.Profile)
	link := s.Inbox.Wait(t, "admin@acme.example", "new password").Link()

	assert.Contains(t, p.post(link, "password", "short").text, "A password has 8 to")
	assert.Contains(t, p.follow(p.post(link, "password", "a longer password")).text, "Your new password is set.")

	assert.Equal(t, http.StatusSeeOther, elsewhere.get(paths.Profile).status)
	assert.Equal(t, http.StatusSeeOther, elsewhere.signIn("admin@acme.example", "a longer password").status)
}

func TestAPortalLinkOpensOneOrganisationInItsLanguage(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	link, _, err := s.Accounts.CreatePortalLink(t.Context(), account.CommandLine, "acme", account.PortalGuest{Name: "Support", Language: "de"})
	require.NoError(t, err)
	p, member := stranger(t, s), signedIn(t, s, account.Admin, "acme")

	assert.Contains(t, member.get(link).text, "Webhooks von acme Ltd", "it asks before it ends a member's sign-in")
	assert.Equal(t, http.StatusOK, p.do(http.MethodHead, link, "").status)
	assert.Equal(t, paths.Deliveries("acme"), p.get(link).location())
	assert.Equal(t, http.StatusNotFound, stranger(t, s).get(link).status)
	assert.Contains(t, p.get(paths.Members("acme")).text, "Mitglieder")
	assert.NotContains(t, p.get(paths.Profile).html, `type="password"`)
	assert.Equal(t, http.StatusForbidden, p.post(paths.Password, "password", "a longer password").status)
}

func TestProfile(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	p, elsewhere := signedIn(t, s, account.Operator, ""), stranger(t, s)
	elsewhere.signIn("operator@platform.example", apptest.Password)

	p.post(paths.LogoutOthers)
	assert.Equal(t, http.StatusSeeOther, elsewhere.get(paths.Profile).status)
	assert.Contains(t, p.post(paths.Password, "current_password", "wrong", "password", "a longer password").text, "not your current password")
	changed := p.post(paths.Password, "current_password", apptest.Password, "password", "a longer password")
	assert.Contains(t, p.follow(changed).text, "Your new password is set.")

	saved := p.with("Accept-Language", "en").follow(p.post(paths.Profile, "name", `<b>"Ops"</b>`, "language", "de"))
	assert.Contains(t, saved.text, "Ihr Profil ist gespeichert.")
	assert.Contains(t, saved.text, `<b>"Ops"</b>`)
	assert.NotContains(t, saved.html, "<b>")
}
