//go:build faults

package faults

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/kuriertest"
	"github.com/kurier/kurier/internal/mail/mailtest"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	fleetOrgs = 8
	// settleWithin covers a lease of a delivery, its retries and a lease of its mail, on a busy machine.
	settleWithin = 2 * time.Minute
)

// fleet is several processes of one installation, whose organisations each have one flaky endpoint.
type fleet struct {
	t        *testing.T
	settings []kuriertest.Settings
	servers  []atomic.Pointer[kuriertest.Server]
	receiver *flakyReceiver
	inbox    *mailtest.Server

	mu       sync.Mutex
	accepted map[string]bool // by the event's name
	repeats  atomic.Int64    // calls that a publisher had to make again
}

// newFleet starts a process for each address of the database.
func newFleet(t *testing.T, changes kuriertest.Settings, addresses ...string) *fleet {
	t.Helper()
	f := &fleet{
		t: t, servers: make([]atomic.Pointer[kuriertest.Server], len(addresses)),
		receiver: newFlakyReceiver(t), inbox: mailtest.Start(t), accepted: map[string]bool{},
	}
	shared := kuriertest.OnDatabase("").With(kuriertest.Settings{
		"KURIER_SMTP_URL": f.inbox.URL(), "KURIER_MAIL_WINDOW": "1s", "KURIER_RETRY_SCHEDULE": "100ms,200ms,400ms", "KURIER_LOG_LEVEL": "warn",
	}).With(changes)
	for i, address := range addresses {
		f.settings = append(f.settings, shared.With(kuriertest.Settings{"KURIER_DATABASE_URL": address}))
		f.start(i)
	}
	for n := range fleetOrgs {
		f.server(0).AddOrg(t, orgOf(n))
		endpoint := object{"url": f.receiver.url + "/" + orgOf(n), "ordered": n%4 == 0}
		f.server(0).Must(t, http.MethodPost, "/orgs/"+orgOf(n)+"/endpoints", endpoint, nil)
	}
	return f
}

func orgOf(n int) string { return fmt.Sprint("org", n%fleetOrgs) }

func (f *fleet) server(i int) *kuriertest.Server { return f.servers[i%len(f.servers)].Load() }

func (f *fleet) start(i int) { f.servers[i].Store(kuriertest.Serve(f.t, f.settings[i])) }

func (f *fleet) restartEach() {
	for i := range f.servers {
		f.server(i).Stop()
		f.start(i)
	}
}

// figures is what became of a run's events.
type figures struct{ delivered, exhausted, duplicates int }

// verify waits until all work is done, and then accounts for every accepted event.
func (f *fleet) verify(db *postgres.DB) (got figures) {
	t, began := f.t, time.Now()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var queued, unmailed int
		require.NoError(c, db.Get(&queued, `SELECT count(*) + (SELECT count(*) FROM kurier.handoffs, unnest(deliveries)) FROM kurier.queue`))
		require.Zero(c, queued, "deliveries are stuck")
		// The digests' windows have doubled all along, and are ended here instead of waited for.
		_, err := db.Exec(`UPDATE kurier.alert_windows SET ends_at = 'epoch'; UPDATE kurier.alert_exhaustions SET due_at = 'epoch'`)
		require.NoError(c, err)
		require.NoError(c, db.Get(&unmailed, `
			SELECT (SELECT count(*) FROM kurier.alert_exhaustions) + (SELECT count(*) FROM kurier.mails WHERE sent_at IS NULL)`))
		require.Zero(c, unmailed, "mail is stuck")
	}, settleWithin, 250*time.Millisecond)

	var rows []struct{ Org, ID, Name, Status string }
	require.NoError(t, db.Select(&rows, `
		SELECT e.org_id AS org, e.id, coalesce(e.request_id || '#' || e.version, e.id) AS name, coalesce(d.status, 'none') AS status
		FROM kurier.events e LEFT JOIN kurier.deliveries d ON (d.org_id, d.event_seq) = (e.org_id, e.seq)`))
	mailed, seen := f.mailed(), map[string]bool{}
	f.receiver.mu.Lock()
	defer f.receiver.mu.Unlock()
	for _, row := range rows {
		if strings.HasPrefix(row.Name, "refused") {
			continue // A call that got a 503 may still have been stored.
		}
		require.True(t, f.accepted[row.Name] && !seen[row.Name], "%s is stored twice, or was never published", row.Name)
		seen[row.Name] = true
		if row.Status == "delivered" {
			require.True(t, f.receiver.took[row.Name], "%s counts as delivered, but its receiver never took it", row.Name)
			got.delivered++
		} else {
			require.Equal(t, "exhausted", row.Status, row.Name)
			require.True(t, mailed["owner@"+row.Org+".example "+row.ID], "no email names the exhausted %s", row.Name)
			got.exhausted++
		}
	}
	for name := range f.accepted {
		require.True(t, seen[name], "%s was accepted and is lost", name)
	}
	got.duplicates = f.receiver.duplicates
	t.Logf("accepted %d, delivered %d, exhausted and mailed %d, lost 0, stuck 0; %d requests, %d duplicates; %d calls repeated; settled in %s",
		len(f.accepted), got.delivered, got.exhausted, f.receiver.requests, got.duplicates, f.repeats.Load(), time.Since(began).Round(time.Second))
	return got
}

// mailed returns "RECIPIENT EVENT-ID" for each row of each exhaustion mail.
func (f *fleet) mailed() map[string]bool {
	named := map[string]bool{}
	for _, message := range f.inbox.Messages() {
		for _, file := range message.Attachments {
			rows, err := csv.NewReader(bytes.NewReader(file.Data)).ReadAll()
			require.NoError(f.t, err)
			for _, row := range rows {
				named[message.To+" "+row[1]] = true
			}
		}
	}
	return named
}
