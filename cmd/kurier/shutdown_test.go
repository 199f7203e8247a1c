package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

// endUnderLoad lets publishers outrun a receiver, ends the server in the midst of that, and starts it
// again. It requires that every accepted event arrives, and returns how often each event was sent.
func endUnderLoad(t *testing.T, changes kuriertest.Settings, end func(*kuriertest.Process)) (sent map[string]int) {
	t.Helper()
	settings := kuriertest.OnDatabase(pgtest.MigratedURL(t)).With(changes)
	server := kuriertest.Serve(t, settings)
	hook := apptest.NewReceiver(t, http.StatusOK)
	var mu sync.Mutex
	var accepted []string
	arrived := map[string]bool{}
	hook.Handle(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(50 * time.Millisecond): // It keeps attempts in flight at every moment.
			mu.Lock()
			defer mu.Unlock()
			arrived[r.Header.Get("Webhook-Id")] = true
		case <-r.Context().Done(): // An attempt that was cut off does not count, and has to come again.
		}
	})
	server.AddOrg(t, "acme")
	server.AddEndpoint(t, "acme", hook.URL)

	var publishers sync.WaitGroup
	for publisher := range 16 {
		publishers.Go(func() {
			for n := 0; ; n++ {
				id := fmt.Sprintf("evt_%d_%d", publisher, n)
				if server.Publish("acme", id) != nil {
					return
				}
				mu.Lock()
				accepted = append(accepted, id)
				mu.Unlock()
			}
		})
	}
	hook.Await(t, 200)
	end(server.Process)
	publishers.Wait()
	t.Logf("%d events were accepted, and %d sent before the restart", len(accepted), len(hook.Got()))

	restarted := kuriertest.Serve(t, settings)
	kuriertest.Eventually(t, func(c *assert.CollectT) {
		assert.Empty(c, restarted.Deliveries(c, "acme", "status=pending&status=failed"))
	})
	restarted.Stop()
	mu.Lock()
	defer mu.Unlock()
	for _, id := range accepted {
		require.True(t, arrived[id], "%s was accepted, and never arrived", id)
	}
	sent = map[string]int{}
	for _, webhook := range hook.Got() {
		sent[webhook.EventID()]++
	}
	return sent
}

func TestKillUnderLoadLosesNoAcceptedEvent(t *testing.T) {
	t.Parallel()
	// What was in flight comes again when its lease ends, which a short time-out brings forward.
	sent := endUnderLoad(t, kuriertest.Settings{"KURIER_ATTEMPT_TIMEOUT": "1s"}, (*kuriertest.Process).Kill)
	assert.Greater(t, slices.Max(slices.Collect(maps.Values(sent))), 1, "the kill met no attempt in flight")
}

func TestGracefulShutdownUnderLoadSendsNothingTwice(t *testing.T) {
	t.Parallel()
	for id, times := range endUnderLoad(t, nil, (*kuriertest.Process).Stop) {
		require.Equal(t, 1, times, id)
	}
}
