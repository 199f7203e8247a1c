//go:build faults

package faults

import (
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestFailoverToASynchronousReplica(t *testing.T) {
	t.Parallel()
	primary := newCluster(t)
	replica := primary.replica()
	db := pgtest.Connect(t, primary.url())
	db.MustExec(`ALTER SYSTEM SET synchronous_standby_names = '*'`)
	primary.stop("fast")
	primary.start()
	second, err := url.Parse(pgtest.NewProxy(t, replica.url()).URL())
	require.NoError(t, err)
	both, err := url.Parse(pgtest.NewProxy(t, primary.url()).URL())
	require.NoError(t, err)
	both.Host += "," + second.Host
	f := newFleet(t, kuriertest.Settings{"KURIER_ATTEMPT_TIMEOUT": "2s"}, both.String(), both.String())
	done := f.publish(2000, 200)
	kuriertest.Eventually(t, func(c *assert.CollectT) { assert.Greater(c, f.acceptedCount(), 400) })

	// The primary now commits what the replica will never have. A repeated call finds it stored,
	// and must not confirm it either.
	replica.stop("immediate")
	for _, server := range []int{0, 1} {
		assertUnavailable(t, callerOf(f.server(server)), orgOf(0))
	}
	primary.stop("immediate")
	primary.start() // It now shows those commits.
	assertUnavailable(t, callerOf(f.server(0)), orgOf(0))

	primary.stop("immediate")
	replica.start()
	replica.run("pg_ctl", "promote")
	require.Eventually(t, func() bool { return finished(done) }, settleWithin, publisherPatience/20, "publishing did not resume")
	f.verify(pgtest.Connect(t, replica.url()))
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	direct := pgtest.URL(t)
	pooled := pgtest.PgBouncer(t, direct)
	f := newFleet(t, nil, pooled, pooled)
	done := f.publish(2000, 400)
	var readers sync.WaitGroup
	for n := range fleetOrgs {
		readers.Go(func() { // Each reader's statement has the shape of the others', and another answer.
			for !finished(done) && !t.Failed() {
				var page struct {
					Data []struct {
						Org string `json:"org_id"`
					}
				}
				var org struct{ ID string }
				_, err := f.server(n).Call(http.MethodGet, "/orgs/"+orgOf(n)+"/events?limit=3", nil, &page)
				assert.NoError(t, err)
				_, err = f.server(n).Call(http.MethodGet, "/orgs/"+orgOf(n), nil, &org)
				assert.NoError(t, err)
				assert.Equal(t, orgOf(n), org.ID)
				for _, e := range page.Data {
					assert.Equal(t, orgOf(n), e.Org)
				}
			}
		})
	}
	readers.Wait()
	<-done
	assert.Zero(t, f.verify(pgtest.Connect(t, direct)).duplicates)
	for i := range f.servers {
		assert.NotContains(t, f.server(i).Output(), "pq:")
	}
}
