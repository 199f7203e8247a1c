package dashboard_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/browsertest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/signing"
	"github.com/kurier/kurier/templates/paths"
)

func TestAdminSetsAnEndpointsOptions(t *testing.T) {
	t.Parallel()
	s, receiver, e := apptest.Acme(t, http.StatusOK)
	s.AddUser(t, "admin@acme.example", account.Admin, "acme")
	s.SetStatus(t, "acme", "req_1", "review")
	s.SetStatus(t, "acme", "req_2", "approved")
	b, options := browsertest.New(t, s.URL), paths.EndpointOptions("acme", e.ID.String())
	b.SignIn("admin@acme.example", apptest.Password)
	b.Open(options)

	b.Fill("Attempts a second", " 20 ")
	b.Click("Catch up on recovery")
	b.Click("Save pace")
	b.WaitText("saved")
	b.Fill("Condition", `data.status = "approved"`)
	b.Click("Preview")
	b.WaitText("Line 1, column 13")
	b.Fill("Condition", `data.status == "approved"`)
	b.Click("Preview")
	b.WaitText("Not sent")
	b.Click("Set OAuth 2 client credentials")
	b.Check("endpoint-options")
	b.Click("Save filter")
	b.WaitGone("Not sent")

	b.Click("Set a user name and password")
	b.Fill("User name", "kurier")
	b.Fill("Password", "open sesame")
	b.ClickIn("details[open]", "Save")
	b.ClickIn(".banner", "Send test event")
	b.WaitText("Test event delivered")
	assert.Equal(t, "Basic a3VyaWVyOm9wZW4gc2VzYW1l", receiver.Await(t, 3)[2].Header.Get("Authorization"))
	b.Check("endpoint-with-options")
	saved := onlyEndpoint(t, s)
	assert.Equal(t, []any{20, true, `data.status == "approved"`}, []any{saved.RateLimit, saved.CatchUp, saved.Filter})
	b.Tour("endpoint-options-set", options)
}

func TestOptionsAreReadAsTypedAndSecretsNotRepeated(t *testing.T) {
	t.Parallel()
	s, _, e := apptest.Acme(t, http.StatusOK)
	admin, id := signedIn(t, s, account.Admin, "acme"), e.ID.String()
	options := paths.EndpointOptions("acme", id)
	const key = "-----BEGIN PRIVATE KEY-----\nc2VzYW1l\n-----END PRIVATE KEY-----"
	for want, form := range map[string][]string{
		"whole number":      {"rate_limit", "fast"},
		"BEGIN CERTIFICATE": {"client_certificate", key, "client_key", key},
		"must start with":   {"auth.type", "oauth2", "auth.token_url", "login", "auth.client_secret", "c2VzYW1l"},
		"in the future":     {"paused_until", ""},
	} {
		refused := admin.post(options, form...)
		assert.Equal(t, http.StatusUnprocessableEntity, refused.status)
		assert.Contains(t, refused.text, want)
		assert.NotContains(t, refused.text, "c2VzYW1l")
	}

	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	until := s.DB.Now().Add(time.Hour).Truncate(time.Minute)
	paused := admin.with("Cookie", "kurier_zone=Asia/Tokyo").post(options, "paused_until", until.In(tokyo).Format("2006-01-02T15:04"))
	assert.Contains(t, admin.follow(paused).text, "Resumes by itself")
	assert.WithinDuration(t, until, *onlyEndpoint(t, s).PausedUntil, 0)

	imported := signing.NewSecret()
	assert.Equal(t, http.StatusUnprocessableEntity, admin.post(paths.RotateSecret("acme", id), "secret", "short").status)
	admin.post(paths.RotateSecret("acme", id), "secret", string(imported))
	assert.Equal(t, imported, onlyEndpoint(t, s).Secret())
}

func TestThinCoversOlderDeliveriesAndTheLogShowsEachBody(t *testing.T) {
	t.Parallel()
	s, receiver, e := apptest.Acme(t, http.StatusBadGateway, apptest.Schedule(time.Hour))
	admin := signedIn(t, s, account.Admin, "acme")
	receipt, err := s.Events.Publish(t.Context(), "acme", event.Draft{Type: "person.added", Data: []byte(`{"born":"1970-03-04"}`)})
	require.NoError(t, err)
	id := s.Await(t, "acme", receipt.ID, delivery.Failed, 1).String()

	s.ChangeEndpoint(t, e, endpoint.Change{Thin: new(true)})
	s.DB.Advance(70 * time.Minute)
	_, err = s.Deliveries.RetryNow(t.Context(), account.CommandLine, s.Await(t, "acme", receipt.ID, delivery.Exhausted, 2).Key, delivery.RetryOptions{})
	require.NoError(t, err)
	s.Await(t, "acme", receipt.ID, delivery.Failed, 1)

	got := receiver.Await(t, 3)
	for i, place := range []string{"1", "2", "3"} {
		assert.Equal(t, string(got[i].Body), admin.get(paths.With(paths.Payload("acme", id), "attempt", place)).html)
	}
	assert.Contains(t, string(got[0].Body), "born")
	assert.NotContains(t, string(got[1].Body)+string(got[2].Body), "born")
	page := admin.get(paths.Delivery("acme", id)).text
	assert.Contains(t, page, "as sent (with data)")
	assert.NotContains(t, page, "born")
}
