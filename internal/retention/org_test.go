package retention_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
)

func TestADeletedOrganisationLeavesNothing(t *testing.T) {
	t.Parallel()
	s, hook, _ := apptest.Acme(t, http.StatusOK, apptest.Schedule(time.Millisecond))
	s.AddOrg(t, "other")
	s.AddEndpoint(t, "other", apptest.NewReceiver(t, http.StatusOK).URL)
	others := s.Await(t, "other", s.Publish(t, "other"), delivery.Delivered, 1)
	publishMany(t, s, 1100)
	s.AwaitCount(t, "acme", delivery.Delivered, 1100)
	hook.Answer(http.StatusBadGateway)
	exhausted := s.Await(t, "acme", s.SetStatus(t, "acme", "req_2", "approved"), delivery.Exhausted, 2)
	retry(t, s, exhausted)
	s.Await(t, "acme", exhausted.EventID, delivery.Exhausted, 2)

	t.Log("another process has the organisation in its cache, and an attempt in flight")
	peer, answer, before := s.Peer(t), hook.Hold(), len(hook.Got())
	peer.Publish(t, "acme")
	hook.Await(t, before+1)
	require.NoError(t, s.Accounts.DeleteOrg(t.Context(), account.CommandLine, "acme"))
	_, err := peer.Events.Publish(t.Context(), "acme", event.Draft{Type: "document.uploaded", Data: []byte(`{}`)})
	require.ErrorIs(t, err, account.ErrNoOrg)
	require.NoError(t, s.History.PurgeOrgs(t.Context()))
	_, err = s.Accounts.CreateOrg(t.Context(), account.CommandLine, account.NewOrg{ID: "acme", Name: "New", OwnerEmail: "a@b.example"})
	require.Error(t, err, "the ID is not free yet")

	apptest.Eventually(t, func(c *assert.CollectT) {
		s.DB.Advance(time.Minute)
		require.NoError(c, s.History.PurgeOrgs(t.Context()))
		assert.Zero(c, count(c, s, "orgs WHERE id = 'acme'"))
	})
	answer <- http.StatusOK
	peer.Stop()
	assert.Equal(t, []string{"audit_log"}, tablesWith(t, s, "acme"))
	assert.Equal(t, 1, count(t, s, "audit_log r WHERE r::text LIKE '%acme%'"), "the platform's note of the deletion")
	s.Await(t, "other", others.EventID, delivery.Delivered, 1)

	t.Log("the ID is free, and its new owner inherits nothing")
	s.AddOrg(t, "acme")
	s.Publish(t, "acme")
	require.NoError(t, s.History.PurgeOrgs(t.Context()))
	assert.Equal(t, 1, count(t, s, "events WHERE org_id = 'acme'"))
	assert.Zero(t, count(t, s, "deliveries WHERE org_id = 'acme'"))
}

func TestEveryTableIsEmptiedOfADeletedOrganisation(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	_, err := s.DB.ExecContext(t.Context(), `
		CREATE TABLE kurier.future (org_id text, name text, PRIMARY KEY (org_id, name));
		INSERT INTO kurier.future SELECT org, n FROM unnest('{acme,other}'::text[]) org, generate_series(1, 2500) n`)
	require.NoError(t, err)
	require.NoError(t, s.Accounts.DeleteOrg(t.Context(), account.CommandLine, "acme"))
	apptest.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, s.History.PurgeOrgs(t.Context()))
		assert.Equal(c, 2500, count(c, s, "future"))
	})
	assert.Zero(t, count(t, s, "future WHERE org_id = 'acme'"))
}
