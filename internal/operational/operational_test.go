package operational_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/operational"
	"github.com/kurier/kurier/internal/problem"
)

var threeAttempts = apptest.Schedule(time.Millisecond, time.Millisecond)

// byType waits for that many webhooks, and returns the data of the last one of each type.
func byType(t *testing.T, platform *apptest.Receiver, count int) map[string]operational.Trouble {
	t.Helper()
	found := map[string]operational.Trouble{}
	for _, webhook := range platform.Await(t, count) {
		var body struct {
			Type string
			Data operational.Trouble
		}
		require.NoError(t, json.Unmarshal(webhook.Body, &body))
		assert.NotEmpty(t, webhook.Header.Get("Webhook-Signature"))
		assert.NotRegexp(t, "Jane|whsec_|127.0.0.1", string(webhook.Body))
		found[body.Type] = body.Data
	}
	return found
}

// stored counts the operational events, once all results have been folded.
func stored(t *testing.T, s *apptest.Server) (count int) {
	t.Helper()
	apptest.Eventually(t, func(c *assert.CollectT) {
		_, err := s.Health.Fold(t.Context())
		require.NoError(c, err)
		require.NoError(c, s.DB.Get(&count, `SELECT count(*) FROM kurier.health_intake`))
		assert.Zero(c, count)
	})
	require.NoError(t, s.DB.Get(&count, `SELECT (SELECT count(*) FROM kurier.intake) + count(*) FROM kurier.events WHERE org_id = $1`, account.Operations))
	return count
}

func TestThePlatformHearsOfAWholeOutage(t *testing.T) {
	t.Parallel()
	s, customer, e := apptest.Acme(t, http.StatusBadGateway, threeAttempts)
	platform := apptest.NewReceiver(t, http.StatusOK)
	s.AddEndpoint(t, account.Operations, platform.URL)

	saved, err := s.Requests.Put(t.Context(), kyc.Update{Org: "acme", ID: "req_1", Status: "approved", Metadata: []byte(`"Jane"`)})
	require.NoError(t, err)
	exhausted := s.Await(t, "acme", saved.EventID, delivery.Exhausted, 3)
	got := byType(t, platform, 2)
	assert.Equal(t, operational.Trouble{
		OrgID: "acme", EndpointID: e.ID.String(), DeliveryID: exhausted.String(), EventID: saved.EventID, EventType: "kyc.request.approved",
		RequestID: "req_1", AttemptCount: 3, LastStatusCode: http.StatusBadGateway, OccurredAt: got[operational.EndpointFailing].OccurredAt,
	}, got[operational.DeliveryExhausted])
	since := got[operational.EndpointFailing].FailingSince
	require.NotEmpty(t, since)
	s.AwaitCount(t, account.Operations, delivery.Delivered, 2)

	s.DB.Advance(health.PauseAfter)
	customer.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	s.Publish(t, "acme")
	paused := byType(t, platform, 3)[operational.EndpointPaused]
	assert.Equal(t, since, paused.FailingSince)
	assert.Equal(t, http.StatusServiceUnavailable, paused.LastStatusCode)

	customer.Answer(http.StatusOK)
	s.ChangeEndpoint(t, e, endpoint.Change{Paused: new(false)})
	s.Publish(t, "acme")
	assert.Equal(t, since, byType(t, platform, 4)[operational.EndpointRecovered].FailingSince)
	assert.Equal(t, 4, stored(t, s))
}

func TestNothingIsStoredThatNoEndpointWants(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusBadGateway, threeAttempts)
	s.Await(t, "acme", s.Publish(t, "acme"), delivery.Exhausted, 3)
	assert.Zero(t, stored(t, s))

	platform := s.AddEndpoint(t, account.Operations, apptest.NewReceiver(t, http.StatusOK).URL)
	s.ChangeEndpoint(t, platform, endpoint.Change{EventTypes: &[]string{"endpoint.*"}})
	s.Await(t, "acme", s.Publish(t, "acme"), delivery.Exhausted, 3)
	assert.Zero(t, stored(t, s))
}

func TestTheirOwnFailureMakesAnEmailAndNoLoop(t *testing.T) {
	t.Parallel()
	s, _, _ := apptest.Acme(t, http.StatusBadGateway, threeAttempts)
	s.AddUser(t, "operator@platform.example", account.Operator, "")
	s.AddEndpoint(t, account.Operations, apptest.NewReceiver(t, http.StatusInternalServerError).URL)

	s.Publish(t, "acme")

	s.AwaitCount(t, account.Operations, delivery.Exhausted, 2)
	message := s.Inbox.Wait(t, "operator@platform.example", "will not try again")
	assert.Contains(t, message.Text, "because you are an operator")
	assert.Contains(t, message.Text, "/orgs/"+account.Operations+"/kyc/settings/webhooks/deliveries")
	assert.Equal(t, 2, stored(t, s))
}

func TestNoCustomerCanGetIntoTheOrganisation(t *testing.T) {
	t.Parallel()
	s, ctx, by := apptest.Start(t), t.Context(), account.CommandLine
	const org, email = account.Operations, "someone@acme.example"

	_, err := s.Accounts.CreateOrg(ctx, by, account.NewOrg{ID: org, Name: "Mine", OwnerEmail: email})
	assert.True(t, problem.Is(err, problem.Conflict), err)
	_, _, keyErr := s.Accounts.CreateKey(ctx, by, org, "key", nil)
	_, _, portalErr := s.Accounts.CreatePortalLink(ctx, by, org, account.PortalGuest{Email: email})
	_, editErr := s.Accounts.UpdateOrg(ctx, by, org, account.OrgChange{Name: new("Mine")})
	for _, err := range []error{
		keyErr, portalErr, editErr, s.Accounts.Invite(ctx, by, org, email, account.Owner), s.Accounts.DeleteOrg(ctx, by, org),
		s.Accounts.AddUser(ctx, by, account.NewUser{Email: email, Role: account.Owner, Org: org, Password: apptest.Password}),
	} {
		assert.ErrorContains(t, err, "reserved for operational webhooks")
	}
	paged, _, err := s.Accounts.Orgs(ctx, "", account.Page{})
	require.NoError(t, err)
	named, err := s.Accounts.OrgsByName(ctx, "kurier")
	require.NoError(t, err)
	assert.Empty(t, append(paged, named...))
}
