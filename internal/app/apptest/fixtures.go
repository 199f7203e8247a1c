package apptest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
)

// AddOrg makes an organisation and returns its owner's address, owner@ORG.example.
func (s *Server) AddOrg(t testing.TB, org string) (owner string) {
	t.Helper()
	owner = "owner@" + org + ".example"
	_, err := s.Accounts.CreateOrg(t.Context(), account.CommandLine, account.NewOrg{ID: org, Name: org + " Ltd", OwnerEmail: owner})
	require.NoError(t, err)
	return owner
}

// AddUser lets someone sign in with [Password]. An operator has no organisation.
func (s *Server) AddUser(t testing.TB, email string, role account.Role, org string) {
	t.Helper()
	require.NoError(t, s.Accounts.AddUser(t.Context(), account.CommandLine,
		account.NewUser{Email: email, Role: role, Org: org, Password: Password}))
}

// AddEndpoint adds an endpoint for all event types.
func (s *Server) AddEndpoint(t testing.TB, org, url string) *endpoint.Endpoint {
	t.Helper()
	added, err := s.Endpoints.Create(t.Context(), account.CommandLine, org, endpoint.Change{URL: &url})
	require.NoError(t, err)
	return added
}

// ChangeEndpoint changes, pauses or resumes an endpoint.
func (s *Server) ChangeEndpoint(t testing.TB, e *endpoint.Endpoint, change endpoint.Change) {
	t.Helper()
	_, err := s.Endpoints.Update(t.Context(), account.CommandLine, e.Ref(), change)
	require.NoError(t, err)
}

// Publish publishes an event of the type "document.uploaded", and returns its ID.
func (s *Server) Publish(t testing.TB, org string) string {
	t.Helper()
	receipt, err := s.Events.Publish(t.Context(), org, event.Draft{Type: "document.uploaded", Data: []byte(`{"pages":2}`)})
	require.NoError(t, err)
	return receipt.ID
}

// SetStatus changes a request's status, and returns the event's ID.
func (s *Server) SetStatus(t testing.TB, org, request, status string) string {
	t.Helper()
	saved, err := s.Requests.Put(t.Context(), kyc.Update{Org: org, ID: request, Status: status})
	require.NoError(t, err)
	return saved.EventID
}

// Await waits until an event's only delivery has the status and attempt count, and returns it.
func (s *Server) Await(t testing.TB, org, eventID string, status delivery.Status, attempts int) (found delivery.Delivery) {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) {
		rows, _, err := s.Deliveries.List(context.Background(), org, delivery.Filter{EventIDs: []string{eventID}}, delivery.Page{Limit: 2})
		require.NoError(c, err)
		require.Len(c, rows, 1)
		require.Equal(c, status, rows[0].Status)
		require.Equal(c, attempts, rows[0].AttemptCount)
		found = rows[0]
	})
	return found
}

// AwaitCount waits until the organisation has that many deliveries of the status.
func (s *Server) AwaitCount(t testing.TB, org string, status delivery.Status, count int) {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) {
		counts, err := s.Deliveries.Counts(context.Background(), org, delivery.Filter{}, status)
		require.NoError(c, err)
		assert.Equal(c, count, counts[status], "%s deliveries", status)
	})
}

// Acme starts an installation with the organisation "acme", whose one endpoint answers with the status.
func Acme(t testing.TB, status int, options ...Option) (*Server, *Receiver, *endpoint.Endpoint) {
	t.Helper()
	s, receiver := Start(t, options...), NewReceiver(t, status)
	s.AddOrg(t, "acme")
	return s, receiver, s.AddEndpoint(t, "acme", receiver.URL)
}
