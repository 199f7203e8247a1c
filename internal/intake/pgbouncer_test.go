//go:build faults

package intake_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/app"
	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/postgres/pgtest"
)

func TestCallerAndDrainWorkBehindPgBouncer(t *testing.T) {
	t.Parallel()
	direct, receiver, _ := apptest.Acme(t, http.StatusOK)
	direct.Stop()
	s := direct.Peer(t, func(c *app.Config) { c.DB = pgtest.Connect(t, pgtest.PgBouncer(t, direct.DatabaseURL)) })

	tx := begin(t, s)
	want := []string{call(t, tx, `publish($1, 'a', $2)`, "acme", "1"), call(t, tx, `put_request('acme', 'req_1', 'approved')`)}
	require.NoError(t, tx.Commit())

	got := receiver.Await(t, 2)
	assert.ElementsMatch(t, want, []string{got[0].EventID(), got[1].EventID()})
}
