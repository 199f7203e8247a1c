package endpoint_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/problem"
)

func TestSecretsAreStoredEncryptedAndKeptOnEdit(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	e := s.AddEndpoint(t, "acme", " https://user:url-password@hooks.test/kyc?token=query-token ")
	s.ChangeEndpoint(t, e, endpoint.Change{Headers: &[]endpoint.Header{{Name: " x-key ", Value: "header-value"}}})
	assert.Equal(t, "https://xxxxx@hooks.test/kyc?token=query-token", e.URL())
	assert.Equal(t, "https://hooks.test/kyc", e.Address)

	var stored string
	require.NoError(t, s.DB.GetContext(t.Context(), &stored, `
		SELECT (SELECT e::text || encode(sealed, 'escape') FROM kurier.endpoints e) || (SELECT string_agg(a::text, '') FROM kurier.audit_log a)`))
	for _, hidden := range []string{"url-password", "query-token", "header-value", string(e.Secret())} {
		assert.NotContains(t, stored, hidden)
	}

	edited, err := s.Endpoints.Update(t.Context(), account.CommandLine, e.Ref(), endpoint.Change{
		URL: new("https://xxxxx@hooks.test/v2"), Headers: &[]endpoint.Header{{Name: "X-Key"}},
	})
	require.NoError(t, err)
	assert.Equal(t, "https://user:url-password@hooks.test/v2", edited.Target().String())
	assert.Equal(t, []endpoint.Header{{Name: "X-Key", Value: "header-value"}}, edited.Headers())
	assert.Equal(t, e.Secret(), edited.Secret())
}

func TestABadChangeNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	e := s.AddEndpoint(t, "acme", "https://user:password@hooks.test/")
	headers := func(list ...endpoint.Header) endpoint.Change { return endpoint.Change{Headers: &list} }
	for field, changes := range map[string][]endpoint.Change{
		"url":         {{URL: new("ftp://hooks.test")}, {URL: new("https://xxxxx@elsewhere.test/")}},
		"description": {{Description: new("a\x00")}, {Description: new(strings.Repeat("x", 501))}},
		"event_types": {{EventTypes: &[]string{"kyc.*.approved"}}},
		"headers": {
			headers(endpoint.Header{Name: "Webhook-Id", Value: "1"}), headers(endpoint.Header{Name: "A B", Value: "1"}),
			headers(endpoint.Header{Name: "A", Value: "1\r\nB: 2"}), headers(endpoint.Header{Name: "A"}),
			headers(endpoint.Header{Name: "A", Value: "1"}, endpoint.Header{Name: "a", Value: "2"}),
		},
	} {
		for _, change := range changes {
			change.Paused = new(true)
			_, err := s.Endpoints.Update(t.Context(), account.CommandLine, e.Ref(), change)
			require.True(t, problem.Is(err, problem.Invalid), "%s: %v", field, err)
			assert.Equal(t, field, problem.From(err).Field)
		}
	}
	stored, err := s.Endpoints.Get(t.Context(), e.Ref())
	require.NoError(t, err)
	assert.False(t, stored.Paused())
	_, err = s.Endpoints.Get(t.Context(), endpoint.Ref{Org: "other", Endpoint: e.ID})
	assert.ErrorIs(t, err, endpoint.ErrNotFound)
}

func TestTheLimitHoldsUnderConcurrency(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	var admins sync.WaitGroup
	var refused atomic.Int32
	for range endpoint.MaxPerOrg + 5 {
		admins.Go(func() {
			_, err := s.Endpoints.Create(t.Context(), account.CommandLine, "acme", endpoint.Change{URL: new("https://hooks.test/")})
			if err != nil && assert.ErrorContains(t, err, "50 endpoints") {
				refused.Add(1)
			}
		})
	}
	admins.Wait()
	assert.EqualValues(t, 5, refused.Load())
}

func TestAChangeReachesEveryProcess(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.AddOrg(t, "acme")
	e, peer := s.AddEndpoint(t, "acme", "https://hooks.test/"), s.Peer(t)
	isPaused := func(process *apptest.Server) bool {
		set, err := process.Endpoints.Cached(t.Context(), "acme")
		return assert.NoError(t, err) && set.Find(e.ID).Paused()
	}
	require.False(t, isPaused(s) || isPaused(peer))
	s.ChangeEndpoint(t, e, endpoint.Change{Paused: new(true)})
	assert.True(t, isPaused(s), "at once where it was saved")
	apptest.Eventually(t, func(c *assert.CollectT) { assert.True(c, isPaused(peer)) })
}
