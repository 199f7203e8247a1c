package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
)

func audited(t *testing.T, s *apptest.Server) (actions []string) {
	t.Helper()
	entries, _, err := s.Accounts.AuditLog(t.Context(), "acme", account.Page{})
	require.NoError(t, err)
	for _, entry := range entries {
		actions = append(actions, entry.Action)
	}
	return actions
}

func TestOrganisationsKeysMembersAndPortalLinks(t *testing.T) {
	t.Parallel()
	s, api := start(t)
	const beta = `{"id":"beta","name":"Beta","owner_email":"Owner@Beta.example","language":"de"}`
	assert.Equal(t, "de", api.must(201, "POST /orgs", beta).text("language"))
	api.must(409, "POST /orgs", beta)
	api.must(200, "PATCH /orgs/beta", `{"name":"Beta AG"}`)
	assert.Equal(t, []string{"Beta AG", "acme Ltd"}, api.all("/orgs?limit=1", "name"))

	api.must(201, "POST /orgs/beta/members", `{"email":"Dev@Beta.example","role":"viewer"}`)
	assert.Equal(t, "admin", api.must(200, "PATCH /orgs/beta/members/DEV@beta.example", `{"role":"admin"}`).text("role"))
	assert.Equal(t, []string{"admin", "owner"}, api.all("/orgs/beta/members?limit=1", "role"))
	api.must(409, "DELETE /orgs/beta/members/owner@beta.example", "")
	api.must(204, "DELETE /orgs/beta/members/dev@beta.example", "")
	api.must(404, "GET /orgs/beta/members/dev@beta.example", "")

	revoked, kept := api.keyOf("beta", "read"), api.keyOf("beta", "read")
	revoked.get("/orgs/beta")
	assert.NotContains(t, api.get("/orgs/beta/keys").body, revoked.key)
	api.must(204, "DELETE /orgs/beta/keys/"+api.all("/orgs/beta/keys?limit=1", "id")[1], "")
	revoked.must(401, "GET /orgs/beta", "")
	kept.get("/orgs/beta")
	api.must(204, "DELETE /orgs/beta", "")
	kept.must(401, "GET /orgs/beta", "")
	api.must(404, "GET /orgs/beta/events", "")

	link := api.must(201, "POST /orgs/acme/portal-links", `{"email":"support@acme.example"}`)
	assert.True(t, strings.HasPrefix(link.text("url"), s.URL+"/"))
	assert.NotEmpty(t, link.text("expires_at"))
	assert.Contains(t, audited(t, s), "portal_link.created")
}

func TestEndpointsKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	s, platform := start(t)
	api, receiver := platform.keyOf("acme", "manage"), apptest.NewReceiver(t, http.StatusOK)
	address := strings.Replace(receiver.URL, "//", "//user:hunter2@", 1) + "?token=abc"
	created := api.must(201, "POST /orgs/acme/endpoints", `{"url":"`+address+`","event_types":["document.*"],"headers":{"x-token":"hunter2"}}`)
	path, secret := "/orgs/acme/endpoints/"+created.text("id"), created.text("secret")
	require.True(t, strings.HasPrefix(secret, "whsec_"))
	assert.Equal(t, map[string]any{"X-Token": "xxxxx"}, created.fields["headers"])

	edited := api.must(200, "PATCH "+path, `{"description":"Main","ordered":true,"thin":true,"paused":true,"headers":{"X-Token":"xxxxx"}}`)
	for _, setting := range []string{"ordered", "thin", "paused"} {
		assert.Equal(t, true, edited.fields[setting], setting)
	}
	assert.Equal(t, []any{"document.*"}, edited.fields["event_types"])
	for _, shown := range []reply{edited, api.get(path), api.get("/orgs/acme/endpoints")} {
		assert.NotContains(t, shown.body, "hunter2")
		assert.NotContains(t, shown.body, "whsec_")
		assert.Contains(t, shown.body, "token=abc")
	}
	assert.Equal(t, receiver.URL, platform.keyOf("acme", "read").get(path).text("url"))

	s.Publish(t, "acme")
	assert.Equal(t, []string{"held"}, api.get("/orgs/acme/deliveries").column("status"))
	api.must(200, "PATCH "+path, `{"paused":false}`)
	assert.Equal(t, "hunter2", receiver.Await(t, 1)[0].Header.Get("X-Token"))

	rotated := api.must(200, "POST "+path+"/rotate-secret", "").text("secret")
	assert.NotEqual(t, secret, rotated)
	assert.Equal(t, rotated, api.get(path+"/secret").text("secret"))
	assert.Contains(t, audited(t, s), "endpoint.secret_revealed")
	assert.NotEmpty(t, api.get(path).text("old_secret_until"))
	api.must(200, "POST "+path+"/rotate-secret", `{"revoke_old":true}`)
	assert.Empty(t, api.get(path).text("old_secret_until"))
	api.must(204, "DELETE "+path, "")
	api.must(404, "GET "+path, "")
}

func TestDeliveries(t *testing.T) {
	t.Parallel()
	s, api := start(t, apptest.Schedule(apptest.Patience*10))
	receiver := apptest.NewReceiver(t, http.StatusOK)
	to := s.AddEndpoint(t, "acme", receiver.URL)
	delivered := s.Publish(t, "acme")
	s.Await(t, "acme", delivered, delivery.Delivered, 1)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down \xff\x00", http.StatusBadGateway) })
	failed := s.SetStatus(t, "acme", "req_1", "approved")
	s.Await(t, "acme", failed, delivery.Failed, 1)

	for query, want := range map[string][]string{
		"status=failed&status=Delivered": {failed, delivered}, "status=failed,held": {failed}, "event_id=" + delivered: {delivered},
		"request_id=req_1": {failed}, "type=document.*": {delivered}, "endpoint_id=" + to.ID.String(): {failed, delivered}, "to=2001-01-01": nil,
	} {
		assert.Equal(t, want, api.all("/orgs/acme/deliveries?limit=1&"+query, "event_id"), query)
	}
	one := api.get("/orgs/acme/deliveries/" + api.get("/orgs/acme/deliveries").column("id")[0])
	assert.Equal(t, json.Number("502"), one.fields["last_status_code"])
	assert.Equal(t, json.Number("1"), one.fields["attempt_count"])
	assert.Equal(t, to.ID.String(), one.text("endpoint_id"))
	assert.NotEmpty(t, one.text("next_attempt_at"))
	require.Len(t, one.fields["attempts"], 1)
	assert.Equal(t, "down \uFFFD\x00\n", one.fields["attempts"].([]any)[0].(map[string]any)["response_body"])
}
