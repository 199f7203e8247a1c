package dashboard_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/templates/paths"
	"github.com/kurier/kurier/web/dashboard"
)

func onlyEndpoint(t *testing.T, s *apptest.Server) *endpoint.Endpoint {
	t.Helper()
	all, err := s.Endpoints.List(t.Context(), "acme")
	require.NoError(t, err)
	require.Len(t, all, 1)
	return all[0]
}

func pauseAsKurier(t *testing.T, s *apptest.Server, e *endpoint.Endpoint) {
	t.Helper()
	require.NoError(t, s.Endpoints.PauseFailing(t.Context(), e.Ref(),
		func(*sqlx.Tx, *endpoint.Endpoint) (bool, error) { return true, nil },
		func(*sqlx.Tx, *endpoint.Endpoint) error { return nil }))
}

func TestEndpointFormKeepsItsInputAndStoresNothingWhenRefused(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	admin := signedIn(t, s, account.Admin, "acme")
	rest := []string{
		"url", "https://hooks.example/kyc", "description", "<b>Live</b>", "event_types", "KYC.request.approved",
		"event_types", "document.*; other", "header_name", "X-Token", "header_value", "typed-value", "thin", "1",
	}

	for cause, fields := range map[string][]string{
		"must start with https://":     {"url", "hooks.example"},
		"port must be between":         {"url", "https://hooks.example:99999"},
		"is required":                  {"url", " "},
		"control character":            {"description", "a\x00b"},
		"may only stand at the end":    {"event_types", "*.approved"},
		"Kurier sets the header":       {"header_name", "webhook-id", "header_value", "x"},
		"is given twice":               {"header_name", "x-token", "header_value", "x"},
		"needs a value":                {"header_name", "X-Empty", "header_value", ""},
		"A header's name has 1 to 128": {"header_name", "", "header_value", "orphan"},
	} {
		refused := admin.post(paths.Endpoints("acme"), append(fields, rest...)...)
		assert.Equal(t, http.StatusUnprocessableEntity, refused.status, cause)
		for _, kept := range []string{cause, `value="kyc.request.approved" checked`, "document.*, other", `value="typed-value"`, `name="thin" value="1" checked`} {
			assert.Contains(t, refused.text, kept, cause)
		}
		assert.NotContains(t, refused.html, "<b>", cause)
	}

	assert.Contains(t, admin.follow(admin.post(paths.Endpoints("acme"), rest...)).text, "Send test event")
	e := onlyEndpoint(t, s)
	assert.EqualValues(t, []string{"KYC.request.approved", "document.*", "other"}, e.EventTypes)
	assert.True(t, e.Thin)
	assert.False(t, e.Ordered)
}

func TestEndpointCredentialsAreNeverShownAgainAndSurviveAnEdit(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	admin, viewer := signedIn(t, s, account.Admin, "acme"), signedIn(t, s, account.Viewer, "acme")
	receiver := apptest.NewReceiver(t, http.StatusOK)
	receiver.Handle(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<i>\xff\x00 "+r.Header.Get("X-Token"))
	})
	url := strings.Replace(receiver.URL, "//", "//url-user:url-password@", 1) + "?key=in-the-query"
	admin.post(paths.Endpoints("acme"), "url", url, "header_name", "X-Token", "header_value", "header-secret")
	e := onlyEndpoint(t, s)
	id := e.ID.String()

	saved := admin.post(paths.Endpoint("acme", id), "url", e.URL(), "description", "Edited", "header_name", "X-Token", "header_value", "")
	assert.Equal(t, paths.Endpoint("acme", id), saved.location())
	assert.True(t, onlyEndpoint(t, s).SendsLike(e))

	tested := admin.post(paths.TestEndpoint("acme", id))
	assert.Contains(t, tested.text, "Test event failed: 403 Forbidden")
	assert.NotContains(t, tested.html, "<i>")
	assert.Equal(t, "header-secret", receiver.Got()[0].Header.Get("X-Token"))

	forViewer := []answer{viewer.get(paths.Webhooks("acme")), viewer.get(paths.Endpoint("acme", id) + "?after=correction")}
	forAdmin := []answer{admin.get(paths.Endpoint("acme", id)), admin.get(paths.EditEndpoint("acme", id)), admin.get(paths.EndpointSecret("acme", id)), tested}
	for _, page := range append(forAdmin, forViewer...) {
		assert.Equal(t, http.StatusOK, page.status)
		assert.NotRegexp(t, `url-user|url-password|header-secret`, page.text)
		assert.NotContains(t, page.text, string(e.Secret()))
	}
	assert.Contains(t, forAdmin[0].text, "in-the-query")
	for _, page := range forViewer {
		assert.Contains(t, page.text, "Edited")
		assert.NotRegexp(t, `in-the-query|X-Token|/(new|edit|pause|test|secret|retry)["?]`, page.text)
	}

	admin.post(paths.Endpoint("acme", id), "header_name", "", "header_value", "")
	assert.Empty(t, onlyEndpoint(t, s).Headers())
}

func TestEndpointRoutesRefuseViewersAndForeignIDs(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	s.AddOrg(t, "globex")
	owner, viewer := signedIn(t, s, account.Owner, "acme"), signedIn(t, s, account.Viewer, "acme")
	receiver := apptest.NewReceiver(t, http.StatusOK)
	own, foreign := s.AddEndpoint(t, "acme", receiver.URL), s.AddEndpoint(t, "globex", receiver.URL)

	for _, route := range dashboard.Routes() {
		if !strings.Contains(route.Path, "{endpoint}") {
			continue
		}
		path := func(id string) string {
			return strings.NewReplacer("{org}", "acme", "{endpoint}", id).Replace(route.Path)
		}
		for _, id := range []string{foreign.ID.String(), "ep_", "%00"} {
			assert.Equal(t, http.StatusNotFound, owner.do(route.Method, path(id), "").status, "%s %s", route.Method, path(id))
		}
		if route.Method == http.MethodPost || route.Path != paths.Endpoint("{org}", "{endpoint}") {
			assert.Equal(t, http.StatusForbidden, viewer.do(route.Method, path(own.ID.String()), "").status, "%s %s", route.Method, route.Path)
		}
	}
	assert.Empty(t, receiver.Got())
}

func TestEndpointSecretIsRevealedOnRecordRotatedAndRevoked(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, func(c *app.Config) { c.Brand = "Id-Check" })
	s.AddOrg(t, "acme")
	admin := signedIn(t, s, account.Admin, "acme")
	first := s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL)
	id := first.ID.String()
	signers := func() int { return len(onlyEndpoint(t, s).Keys(s.DB.Now())) }

	revealed := admin.post(paths.EndpointSecret("acme", id))
	assert.Contains(t, revealed.text, string(first.Secret()))
	assert.Equal(t, "no-store", revealed.header.Get("Cache-Control"))
	assert.Contains(t, admin.get(paths.Audit("acme")).text, "Revealed a signing secret")
	assert.Contains(t, revealed.text, "function verifyIdCheckSignature(")
	for _, language := range []string{"Node.js", "Python", "Go"} {
		page := admin.get(paths.With(paths.EndpointSecret("acme", id), "code", language)).text
		assert.Contains(t, page, `"X-Id-Check-Signature-V2"`, language)
		assert.NotContains(t, page, "Certivant", language)
	}

	assert.Contains(t, admin.follow(admin.post(paths.RotateSecret("acme", id))).text, "also signs until")
	assert.NotEqual(t, first.Secret(), onlyEndpoint(t, s).Secret())
	assert.Equal(t, 2, signers())
	assert.Contains(t, admin.get(paths.RotateSecret("acme", id)).text, "Rotating again ends it")
	assert.NotContains(t, admin.follow(admin.post(paths.RevokeOldSecret("acme", id))).text, "also signs until")
	assert.Equal(t, 1, signers())
	admin.post(paths.RotateSecret("acme", id), "revoke_old", "true")
	assert.Equal(t, 1, signers())

	admin.post(paths.RotateSecret("acme", id), "revoke_old", "0")
	assert.Equal(t, 2, signers())
	assert.Equal(t, http.StatusUnprocessableEntity, admin.post(paths.RotateSecret("acme", id), "revoke_old", "later").status)
	assert.Equal(t, 2, signers())
	s.DB.Advance(endpoint.RotationOverlap + time.Second)
	assert.NotContains(t, signedIn(t, s, account.Owner, "acme").get(paths.EndpointSecret("acme", id)).text, "also signs until")
}

func TestOnlyAPauseByKurierPutsABannerOnEveryPage(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	admin, viewer := signedIn(t, s, account.Admin, "acme"), signedIn(t, s, account.Viewer, "acme")
	e := s.AddEndpoint(t, "acme", apptest.NewReceiver(t, http.StatusOK).URL)
	const banner = "Kurier paused an endpoint"

	pauseAsKurier(t, s, e)
	for _, path := range []string{paths.Webhooks("acme"), paths.Members("acme"), paths.Deliveries("acme")} {
		assert.Contains(t, viewer.get(path).text, banner, path)
	}
	assert.NotContains(t, admin.follow(admin.post(paths.ResumeEndpoint("acme", e.ID.String()))).text, banner)
	paused := admin.follow(admin.post(paths.PauseEndpoint("acme", e.ID.String())))
	assert.Contains(t, paused.text, "This endpoint is paused")
	assert.NotContains(t, paused.text, banner)
}
