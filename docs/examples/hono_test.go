//go:build faults

package examples_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
)

func TestHono(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"package.json", "package-lock.json", "server.mjs", "store.mjs", "verify.mjs", "catch-up.mjs"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(read(t, filepath.Join("hono", name))), 0o644))
	}
	install := exec.CommandContext(t.Context(), "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	install.Dir = dir
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)

	server := filepath.Join(dir, "server.mjs")
	t.Run("signatures", func(t *testing.T) { checkSignatures(t, "node", server) })
	t.Run("order", func(t *testing.T) { checkOrder(t, "node", server) })
	t.Run("failed work and duplicates", func(t *testing.T) { checkOneEffect(t, server) })
	t.Run("catch-up", func(t *testing.T) { checkCatchUp(t, server, filepath.Join(dir, "catch-up.mjs")) })
	t.Run("catch-up waits out the rate limit", func(t *testing.T) {
		c := newCustomer(t, http.StatusOK, func(config *app.Config) { config.APIRateLimit = 30 })
		apptest.Eventually(t, func(collect *assert.CollectT) {
			output, _ := c.command([]string{"sh", "undelivered.sh"}).CombinedOutput()
			assert.Contains(collect, string(output), "error: 429")
		})
		assert.Contains(t, c.run("node", filepath.Join(dir, "catch-up.mjs")), "caught up on 0 requests")
	})
}

func checkOneEffect(t *testing.T, server string) {
	c := newCustomer(t, http.StatusOK)
	c.decide("copied", "approved")
	recorded := c.recorder.Await(t, 1)[0]
	url, _ := c.serve("node", server)
	// The trigger sees each run of the work, also one that the version would make harmless.
	c.exec(`CREATE TABLE runs (id text CONSTRAINT broken CHECK (id <> 'retried'));
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO runs VALUES (NEW.id); RETURN NEW; END';
		CREATE TRIGGER note BEFORE INSERT ON kyc_requests FOR EACH ROW EXECUTE FUNCTION note()`)

	id := c.decide("retried", "approved")
	assert.Equal(t, 500, c.Await(t, "acme", id, delivery.Failed, 1).StatusCode)
	c.exec(`ALTER TABLE runs DROP CONSTRAINT broken`)
	c.DB.Advance(2 * time.Hour)
	c.Await(t, "acme", id, delivery.Delivered, 2)

	var copies sync.WaitGroup
	for range 50 {
		copies.Go(func() { assert.Equal(t, 204, post(t, url, recorded)) })
	}
	copies.Wait()
	recorded.Header.Set("X-Certivant-Event-Id", "evt_other")
	assert.Equal(t, 400, post(t, url, recorded))
	c.awaitList(`SELECT id FROM runs`, "retried", "copied")
}

func checkCatchUp(t *testing.T, server, script string) {
	c := newCustomer(t, http.StatusServiceUnavailable)
	catchUpTo := func(want ...string) {
		apptest.Eventually(t, func(collect *assert.CollectT) { // The feed waits for writes that are still open.
			require.NoError(collect, c.command([]string{"node", script}).Run())
			var arrived int
			require.NoError(collect, c.db.QueryRow(`SELECT count(*) FROM (`+statuses+`) s (row) WHERE row = $1`, want[len(want)-1]).Scan(&arrived))
			require.Equal(collect, 1, arrived)
		})
		c.awaitList(statuses, want...)
	}
	c.ChangeEndpoint(t, c.endpoint, endpoint.Change{EventTypes: &[]string{"kyc.request.approved"}})
	var all []string
	for n := range 260 { // more than a page
		c.decide(fmt.Sprint("req_", n), "pending")
		all = append(all, fmt.Sprintf("req_%d pending 1", n))
	}
	approval := c.decide("reversed", "approved")
	c.Await(t, "acme", approval, delivery.Failed, 1)
	catchUpTo(append(all, "reversed approved 1")...)

	c.decide("reversed", "rejected")
	c.exec(`DELETE FROM kyc_requests WHERE id <> 'reversed'`) // From the stored cursor on, these do not come again.
	catchUpTo("reversed rejected 2")

	c.serve("node", server)
	c.DB.Advance(2 * time.Hour)
	c.Await(t, "acme", approval, delivery.Delivered, 2)
	c.awaitList(statuses, "reversed rejected 2")
}
