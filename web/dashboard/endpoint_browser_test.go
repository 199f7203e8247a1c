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
	"github.com/kurier/kurier/internal/sender"
	"github.com/kurier/kurier/templates/paths"
)

func TestAdminConnectsMendsAndDeletesAnEndpoint(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Schedule(time.Hour))
	s.AddOrg(t, "acme")
	s.AddUser(t, "admin@acme.example", account.Admin, "acme")
	wrong, right := apptest.NewReceiver(t, http.StatusNotFound), apptest.NewReceiver(t, http.StatusOK)
	b := browsertest.New(t, s.URL)
	b.SignIn("admin@acme.example", apptest.Password)
	b.Tour("endpoints-empty", paths.Webhooks("acme"))

	b.Click("Add endpoint")
	b.Fill("url", "hooks.example")
	b.Click("kyc.request.approved")
	b.Fill("header_name", "X-Token")
	b.Fill("header_value", "open sesame")
	b.Click("Add header")
	b.WaitFor(`document.activeElement.name === "header_name" && document.activeElement.value === ""`)
	b.ClickIn("[data-row]:nth-child(2)", "Remove header")
	b.ClickIn("main form", "Add endpoint")
	b.WaitText("The URL must start with https://")
	b.Click("Sample payload: kyc.request.approved")
	b.WaitText(`"type": "kyc.request.approved"`)
	b.Check("endpoint-new")
	b.Fill("url", wrong.URL)
	b.ClickIn("main form", "Add endpoint")

	b.Click("Reveal secret")
	e := onlyEndpoint(t, s)
	b.WaitText(string(e.Secret()))
	b.Click("Python")
	b.WaitText("hmac.compare_digest")
	b.Click("Send test event")
	b.WaitText("Test event failed: 404 Not Found")
	b.Click("Request and response")
	b.Check("endpoint-connect")
	s.Await(t, "acme", s.SetStatus(t, "acme", "req_1", "approved"), delivery.Failed, 1)

	b.Click("Edit endpoint")
	b.Fill("url", right.URL)
	b.Click("Save")
	b.ClickIn(".banner", "Send test event")
	b.WaitText("Test event delivered: 200 OK")
	assert.Equal(t, "open sesame", right.Got()[0].Header.Get("X-Token"))
	b.Check("endpoint-corrected")
	b.Click("Retry 1 undelivered")
	b.ClickIn("main form[method=post]", "Retry")
	s.AwaitCount(t, "acme", delivery.Delivered, 1)

	b.Open(paths.EndpointSecret("acme", e.ID.String()))
	b.Click("Rotate secret")
	b.Click("Rotate secret")
	b.WaitText("The old secret also signs until")
	b.Click("Revoke old secret")
	b.Click("Revoke old secret")
	b.WaitText("The old secret is revoked")

	b.Click("Pause")
	b.WaitText("This endpoint is paused")
	held := s.SetStatus(t, "acme", "req_2", "approved")
	s.Await(t, "acme", held, delivery.Held, 0)
	b.Click("Resume")
	b.WaitText("The endpoint is resumed")
	s.Await(t, "acme", held, delivery.Delivered, 1)

	s.SetStatus(t, "acme", "req_3", "rejected")
	s.ChangeEndpoint(t, e, endpoint.Change{EventTypes: &[]string{}})
	b.Click("Count events")
	b.ClickIn("main form[method=post]", "")
	s.AwaitCount(t, "acme", delivery.Delivered, 3)

	b.Open(paths.EditEndpoint("acme", e.ID.String()))
	b.Click("Delete endpoint")
	b.WaitText("This cannot be undone")
	b.Click("Delete endpoint")
	b.WaitText("No endpoint yet")
}

// weekOfAttempts has a daily rhythm, a quiet night, and whatever trouble makes of each attempt.
func weekOfAttempts(now time.Time, trouble func(ago time.Duration, attempt *delivery.Attempt)) (attempts []delivery.Attempt) {
	for i, ago := 0, 160*time.Hour; ago > time.Minute; i++ {
		attempt := delivery.Attempt{StartedAt: now.Add(-ago), Duration: time.Duration(60+i*i%170) * time.Millisecond}
		attempt.StatusCode = http.StatusOK
		trouble(ago, &attempt)
		if hours := int(ago.Hours()); hours < 17 || hours > 19 {
			attempts = append(attempts, attempt)
		}
		ago -= time.Duration(30+int(ago.Hours())%24*8+i%7*9) * time.Second
	}
	return attempts
}

func TestEndpointPagesReadWellWithAWeekOfResults(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	owner := s.AddOrg(t, "acme")
	s.AddUser(t, owner, account.Owner, "acme")
	add := func(url, description string, types ...string) *endpoint.Endpoint {
		e := s.AddEndpoint(t, "acme", url)
		s.ChangeEndpoint(t, e, endpoint.Change{Description: &description, EventTypes: &types, Headers: &[]endpoint.Header{{Name: "Authorization", Value: "Bearer 1"}}})
		return e
	}
	failing := add("https://user:pass@api.acme.example/integrations/certivant/webhooks?tenant=eu", "Onboarding, production", "kyc.request.*")
	noteHistory(t, s, failing, weekOfAttempts(s.DB.Now(), func(ago time.Duration, attempt *delivery.Attempt) {
		switch {
		case ago < 20*time.Minute:
			attempt.StatusCode, attempt.Duration = http.StatusServiceUnavailable, attempt.Duration*5
		case ago > 2*time.Hour && ago < 3*time.Hour:
			attempt.Outcome = delivery.Outcome{Fault: sender.FaultProtocol}
		case ago < 4*time.Hour:
			attempt.Duration *= 6
		}
	})...)
	healthy := add("https://crm.acme.example/hooks", "CRM", "kyc.request.approved", "kyc.request.rejected", "document.*")
	noteHistory(t, s, healthy, weekOfAttempts(s.DB.Now(), func(time.Duration, *delivery.Attempt) {})...)
	add("https://staging.acme.example/hooks", "")
	id := failing.ID.String()
	_, err := s.Endpoints.RotateSecret(t.Context(), account.CommandLine, failing.Ref(), "", false)
	require.NoError(t, err)

	b := browsertest.New(t, s.URL)
	b.SignIn(owner, apptest.Password)
	b.Tour("endpoint", paths.Endpoint("acme", id))
	b.Tour("endpoint-week", paths.Endpoint("acme", id)+"?span=7d")
	b.Click("1 hour")
	b.Click("Show the figures as a table")
	noteHistory(t, s, failing, delivery.Attempt{StartedAt: s.DB.Now(), Duration: time.Millisecond, Outcome: delivery.Outcome{StatusCode: http.StatusNotFound}})
	b.WaitText("Every attempt is failing: 404 Not Found")
	assert.Contains(t, b.Text("#activity details"), "No answer", "a live update leaves the table open")
	b.Check("endpoint-hour")
	b.Tour("endpoint-edit", paths.EditEndpoint("acme", id))
	b.Tour("endpoint-secret", paths.EndpointSecret("acme", id))
	b.Tour("endpoint-rotate", paths.RotateSecret("acme", id))
	b.Tour("endpoint-delete", paths.DeleteEndpoint("acme", id))
	pauseAsKurier(t, s, add("https://legacy.acme.example/kyc/callback", "Old back office"))
	b.Tour("endpoints", paths.Webhooks("acme"))
	assert.Contains(t, b.Text("tbody tr"), "Failing", "what needs attention comes first")
}
