package dashboard_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/templates/paths"
	"github.com/kurier/kurier/web/dashboard"
)

func TestEveryRouteKeepsOutThoseBelowItsRole(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "globex")
	nobody, outsider := stranger(t, s), signedIn(t, s, account.Owner, "globex")
	members := map[account.Role]*person{}
	for _, role := range account.MemberRoles {
		members[role] = signedIn(t, s, role, "acme")
	}
	wildcard := regexp.MustCompile(`\{\w+\}`)

	for _, route := range dashboard.Routes() {
		path := wildcard.ReplaceAllString(strings.NewReplacer("{org}", "acme", "{$}", "").Replace(route.Path), "x")
		name := route.Method + " " + route.Path
		if route.Method == http.MethodPost {
			forged := members[account.Owner].with("Sec-Fetch-Site", "cross-site").do(route.Method, path, "")
			assert.Equal(t, http.StatusForbidden, forged.status, "%s from another site", name)
		}
		if route.Least == dashboard.Anyone {
			assert.NotRegexp(t, `^/(orgs|operator)`, path, "%s is public", name)
			continue
		}
		assert.Regexp(t, `^/login`, nobody.do(route.Method, path, "").location(), name)
		if route.Least == dashboard.SignedIn {
			assert.NotRegexp(t, `^/(orgs|operator)`, path, "%s needs no role", name)
			continue
		}
		if strings.Contains(route.Path, "{org}") {
			assert.Equal(t, http.StatusNotFound, outsider.do(route.Method, path, "").status, "%s from another organisation", name)
		}
		for role, member := range members {
			if !role.AtLeast(route.Least) {
				assert.Equal(t, http.StatusForbidden, member.do(route.Method, path, "").status, "%s as %s", name, role)
			}
		}
	}
}

func TestPagesAreGuardedAndAssetsCached(t *testing.T) {
	t.Parallel()
	p := stranger(t, apptest.Start(t))

	page := p.get(paths.Login)
	assert.Equal(t, "no-store", page.header.Get("Cache-Control"))
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.NotContains(t, page.header.Get("Content-Security-Policy"), "unsafe")

	stylesheet := regexp.MustCompile(`/static/\w+/kurier.css`).FindString(page.html)
	asset := p.with("Accept-Encoding", "gzip").get(stylesheet)
	assert.Equal(t, "gzip", asset.header.Get("Content-Encoding"))
	assert.Contains(t, asset.header.Get("Cache-Control"), "immutable")
	assert.Equal(t, "no-store", p.get("/static/older/kurier.css").header.Get("Cache-Control"))
	assert.Equal(t, http.StatusNotFound, p.get("/static/older/missing.css").status)
}

func TestBehindHTTPSTheCookieIsSecure(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, func(c *app.Config) { c.PublicURL = &url.URL{Scheme: "https", Host: "kurier.example"} })
	s.AddUser(t, "operator@platform.example", account.Operator, "")

	entered := stranger(t, s).with("Origin", "https://kurier.example").signIn("operator@platform.example", apptest.Password)

	cookie, err := http.ParseSetCookie(entered.header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.Equal(t, "__Host-kurier", cookie.Name)
	assert.True(t, cookie.Secure && cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.NotEmpty(t, entered.header.Get("Strict-Transport-Security"))
}

func TestBadRequestsGetAPageThatSaysWhy(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	owner, operator := signedIn(t, s, account.Owner, "acme"), signedIn(t, s, account.Operator, "")

	for want, got := range map[string]struct {
		status int
		answer
	}{
		"There is no page":       {http.StatusNotFound, owner.get("/nowhere")},
		"gibt es keine Seite":    {http.StatusNotFound, owner.with("Accept-Language", "de-AT,en;q=0.5").get("/nowhere")},
		"no such organisation":   {http.StatusNotFound, operator.get(paths.Members("a%00b"))},
		"cannot be opened":       {http.StatusMethodNotAllowed, owner.get(paths.Logout)},
		"larger than 32 KiB":     {http.StatusRequestEntityTooLarge, owner.signIn("a@example.com", strings.Repeat("x", 40<<10))},
		"could not be read":      {http.StatusBadRequest, owner.do(http.MethodPost, paths.Profile, "name=%zz")},
		"control character":      {http.StatusUnprocessableEntity, owner.post(paths.Profile, "name", "a\x00b")},
		"This cursor was not":    {http.StatusUnprocessableEntity, owner.get(paths.Audit("acme") + "?cursor=x")},
		"needs the role “Operat": {http.StatusForbidden, owner.get(paths.OperatorKeys)},
	} {
		assert.Equal(t, got.status, got.answer.status, want)
		assert.Contains(t, got.text, want)
	}
}

func TestHTMXGetsFragmentsNoticesAndWholePageRedirects(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, withoutSMTP)
	s.AddOrg(t, "acme")
	admin := signedIn(t, s, account.Admin, "acme")

	fragment := admin.htmx("mails").get(paths.Mail("acme"))
	assert.Regexp(t, `^<div id="mails"`, fragment.html)
	assert.Contains(t, fragment.text, "owner@acme.example")

	other := admin.htmx("mails").get(paths.Members("acme"))
	assert.Equal(t, "body", other.header.Get("HX-Retarget"))
	assert.Contains(t, other.html, "<html")

	refused := admin.htmx("mails").post(paths.Invite("acme"))
	assert.Equal(t, http.StatusForbidden, refused.status)
	assert.Equal(t, "#notices", refused.header.Get("HX-Retarget"))
	assert.NotContains(t, refused.html, "<html")

	s.DB.Advance(account.SessionLife)
	expired := admin.htmx("mails").with("Referer", s.URL+paths.Mail("acme")+"?show=all").get(paths.Mail("acme"))
	assert.Equal(t, paths.With(paths.Login, "next", paths.Mail("acme")+"?show=all"), expired.header.Get("HX-Redirect"))
}

func TestTimesFollowTheBrowsersZone(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	viewer := signedIn(t, s, account.Viewer, "acme")

	for zone, want := range map[string]string{"Asia/Tokyo": "JST</time>", "../nowhere": "UTC</time>"} {
		viewer.client.Jar.SetCookies(s.PublicURL, []*http.Cookie{{Name: "kurier_zone", Value: zone}})
		assert.Contains(t, viewer.get(paths.Members("acme")).html, want)
	}
}

func TestAnOperatorsViewsAreAuditedButNotEachPoll(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	operator, owner := signedIn(t, s, account.Operator, ""), signedIn(t, s, account.Owner, "acme")
	views := func() int { return strings.Count(owner.get(paths.Audit("acme")).text, "Page viewed") }

	for range 3 {
		require.Equal(t, http.StatusOK, operator.htmx("mails").get(paths.Mail("acme")).status)
	}
	assert.Equal(t, 1, views())

	operator.get(paths.Members("acme"))
	s.DB.Advance(16 * time.Minute)
	operator.get(paths.Mail("acme"))
	assert.Equal(t, 3, views())
	assert.Contains(t, operator.get(paths.OperatorAudit).text, "operator@platform.example (operator)")
}
