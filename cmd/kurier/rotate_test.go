package main

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/internal/secret"
	"github.com/kurier/kurier/web/receiver"
)

// awaitSigned publishes an event of acme, and checks that it arrives signed with the endpoint's secret.
func awaitSigned(t *testing.T, server *kuriertest.Server, hook *apptest.Receiver, to kuriertest.Endpoint, id string) {
	t.Helper()
	require.NoError(t, server.Publish("acme", id))
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		got := hook.Got()
		at := slices.IndexFunc(got, func(w apptest.Webhook) bool { return w.EventID() == id })
		require.GreaterOrEqual(c, at, 0, id)
		assert.NoError(c, receiver.Verifier{Secrets: []string{to.Secret}}.Verify(got[at].Header, got[at].Body))
	})
}

func TestTheKeyIsRotatedUnderRunningProcesses(t *testing.T) {
	t.Parallel()
	old := kuriertest.OnDatabase(pgtest.MigratedURL(t))
	rotated := old.With(kuriertest.Settings{"KURIER_ENCRYPTION_KEY": secret.NewKey()})
	both := rotated.With(kuriertest.Settings{"KURIER_PREVIOUS_ENCRYPTION_KEY": old["KURIER_ENCRYPTION_KEY"]})
	forgotten, hook := kuriertest.Serve(t, old), apptest.NewReceiver(t, http.StatusOK)
	prepared := kuriertest.Serve(t, both)
	prepared.AddOrg(t, "acme")
	endpoint := prepared.AddEndpoint(t, "acme", hook.URL)
	awaitSigned(t, forgotten, hook, endpoint, "evt_before")
	mustRefuse(t, old, "KURIER_PREVIOUS_ENCRYPTION_KEY", "rotate-key")

	path := "/orgs/acme/endpoints/" + endpoint.ID
	busy, stop := context.WithCancel(t.Context())
	var editing sync.WaitGroup
	for _, server := range []*kuriertest.Server{prepared, forgotten} {
		editing.Go(func() {
			for busy.Err() == nil {
				status, err := server.Call(http.MethodPatch, path, kuriertest.Object{"description": "edited"}, nil)
				assert.True(t, err == nil || server == forgotten && status == http.StatusServiceUnavailable, err)
			}
		})
	}
	mustRun(t, both, "rotate-key")
	stop()
	editing.Wait()

	status, _ := forgotten.Call(http.MethodPost, "/orgs/acme/endpoints", kuriertest.Object{"url": hook.URL}, nil)
	assert.Equal(t, http.StatusServiceUnavailable, status, "nothing is sealed with the old key any more")
	awaitSigned(t, prepared, hook, endpoint, "evt_during")
	prepared.Stop()
	forgotten.Stop()
	refusedStart(t, old, "KURIER_ENCRYPTION_KEY")
	awaitSigned(t, kuriertest.Serve(t, rotated), hook, endpoint, "evt_after")
}
