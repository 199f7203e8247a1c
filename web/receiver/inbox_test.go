package receiver_test

import (
	"context"
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/postgres/pgtest"
	"github.com/kurier/kurier/web/receiver"
)

// customer is an application with an inbox, on a database of its own with the driver's defaults.
type customer struct {
	*receiver.Inbox
	t   *testing.T
	db  *sql.DB
	url string
}

func newCustomer(t *testing.T, config receiver.InboxConfig) *customer {
	t.Helper()
	c := connect(t, pgtest.URL(t), config)
	c.exec(`CREATE TABLE effects (n serial, org_id text, event_id text, request_id text, sequence bigint, stale boolean)`)
	return c
}

func connect(t *testing.T, url string, config receiver.InboxConfig) *customer {
	t.Helper()
	db, err := sql.Open("postgres", url)
	require.NoError(t, err)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	t.Cleanup(func() { _ = db.Close() })
	config.Verifier.Secrets, config.Logger = append(config.Verifier.Secrets, verifier.Secrets...), quiet
	if config.Handle == nil {
		config.Handle = recordEffect
	}
	inbox, err := receiver.NewInbox(db, config)
	require.NoError(t, err)
	require.NoError(t, inbox.CreateTables(t.Context()))
	return &customer{Inbox: inbox, t: t, db: db, url: url}
}

func recordEffect(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO effects (org_id, event_id, request_id, sequence, stale) VALUES ($1, $2, $3, $4, $5)`,
		job.OrgID, job.ID, job.RequestID, job.Sequence, job.Stale)
	return err
}

func (c *customer) exec(statement string) {
	c.t.Helper()
	_, err := c.db.ExecContext(c.t.Context(), statement)
	require.NoError(c.t, err)
}

func (c *customer) list(query string) (values []string) {
	c.t.Helper()
	assert.NoError(c.t, c.db.QueryRowContext(c.t.Context(), "SELECT ARRAY("+query+")::text[]").Scan(pq.Array(&values)))
	return values
}

func (c *customer) effects() []string {
	c.t.Helper()
	return c.list(`SELECT org_id || '/' || event_id || CASE WHEN stale THEN ' stale' ELSE '' END FROM effects ORDER BY n`)
}

func (c *customer) receive(bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		assert.Equal(c.t, 200, deliver(c, body))
	}
}

// pass moves the inbox's rows into the past by a PostgreSQL interval.
func (c *customer) pass(interval string) {
	c.t.Helper()
	c.exec(`UPDATE kurier_inbox SET due_at = due_at - interval '` + interval + `', touched_at = touched_at - interval '` + interval + `'`)
}

// drain handles all that is due, and counts the attempts.
func (c *customer) drain() (attempts int) {
	c.t.Helper()
	for {
		found, err := c.HandleNext(c.t.Context())
		if !assert.NoError(c.t, err) || !found {
			return attempts
		}
		attempts++
	}
}

// runUntil runs the inbox until the query has no rows.
func (c *customer) runUntil(none string) {
	c.t.Helper()
	ctx, stop := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	assert.Eventually(c.t, func() bool { return len(c.list(none)) == 0 }, time.Minute, 10*time.Millisecond)
	stop()
	running.Wait()
}

const unfinished = `SELECT event_id FROM kurier_inbox WHERE state = 'pending'`

func TestAFinishedEventKeepsOnlyItsOrganisationAndID(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{})
	c.receive(event("acme", "evt_1"))
	c.drain()
	assert.Equal(t, []string{"acme/evt_1"}, c.effects())
	assert.Empty(t, c.list(`SELECT event_id FROM kurier_inbox WHERE body IS NOT NULL`), "a finished event keeps no personal data")

	c.receive(event("acme", "evt_1"), event("globex", "evt_1"))
	c.drain()
	assert.Equal(t, []string{"acme/evt_1", "globex/evt_1"}, c.effects())
}

func TestInboxAnswers503IfItCannotStore(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{})
	assert.Equal(t, 401, answer(c, signed(event("acme", "evt_1"), time.Now())).Code)
	assert.Zero(t, c.drain())

	require.NoError(t, c.db.Close())
	assert.Equal(t, 503, deliver(c, event("acme", "evt_1")))
}

func TestIDsAreRememberedForNinetyDaysAfterTheLastCopy(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{})
	c.receive(event("acme", "forgotten"), event("acme", "resent"), event("acme", "failed"), statusEvent("acme", "req", "rejected", 2))
	c.drain()
	c.exec(`UPDATE kurier_inbox SET state = 'gave_up' WHERE event_id = 'failed'`)
	c.pass("2 days")
	c.receive(event("acme", "resent"))
	c.pass("89 days")

	c.runUntil(`SELECT event_id FROM kurier_inbox WHERE event_id = 'forgotten'`)
	assert.Equal(t, []string{"failed", "resent"}, c.list(`SELECT event_id FROM kurier_inbox ORDER BY 1`))

	c.receive(event("acme", "resent"), statusEvent("acme", "req", "approved", 1))
	c.drain()
	assert.Equal(t, []string{"acme/evt_req_1 stale"}, c.effects()[4:], "a request's version outlives its events")
}

func TestInboxForASenderWithoutIDsInItsOwnTable(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{})
	c.exec(`CREATE SCHEMA shop`)
	shop, err := receiver.NewInbox(c.db, receiver.InboxConfig{
		Verifier: receiver.Verifier{Secrets: verifier.Secrets, Key: receiver.KeyFromFields("order", "type")},
		Table:    "shop.hooks", Handle: recordEffect,
	})
	require.NoError(t, err)
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() { assert.NoError(t, shop.CreateTables(t.Context())) })
	}
	starts.Wait()

	c.Inbox = shop
	c.receive(`{"order":1,"type":"paid","try":1}`, `{"order":1,"type":"paid","try":2}`, `{"order":1,"type":"sent"}`)
	assert.Equal(t, 2, c.drain())
	assert.Len(t, c.effects(), 2)
	assert.Empty(t, c.list(`SELECT event_id FROM kurier_inbox`))
}

func TestNewInboxNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for words, config := range map[string]receiver.InboxConfig{
		"Handle":   {Verifier: verifier},
		"secret":   {Verifier: receiver.Verifier{Secrets: []string{""}}, Handle: recordEffect},
		"SQL name": {Verifier: verifier, Handle: recordEffect, Table: "inbox; DROP TABLE users"},
		"negative": {Verifier: verifier, Handle: recordEffect, Remember: -time.Hour},
	} {
		_, err := receiver.NewInbox(new(sql.DB), config)
		assert.ErrorContains(t, err, words)
	}
}
