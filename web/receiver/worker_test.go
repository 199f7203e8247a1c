package receiver_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/web/receiver"
)

func TestFailedWorkIsRolledBackRetriedAndListed(t *testing.T) {
	t.Parallel()
	mended := false
	c := newCustomer(t, receiver.InboxConfig{
		Retries: []time.Duration{time.Hour, 2 * time.Hour},
		Handle: func(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
			switch err := recordEffect(ctx, tx, job); {
			case mended || job.Sequence == 1:
				return err
			case job.Attempt == 1:
				panic("bug")
			case job.Attempt == 2:
				_, _ = tx.ExecContext(ctx, `SELECT 1/0`) // An ignored error still spoils the transaction.
				return nil
			}
			return errors.New("ledger away\x00\xff")
		},
	})
	c.receive(statusEvent("acme", "req", "rejected", 2))
	for i, attempts := range []int{1, 1, 0, 1, 0, 0} {
		assert.Equal(t, attempts, c.drain(), "hour %d", i)
		c.pass("1 hour")
	}
	c.receive(statusEvent("acme", "req", "rejected", 2), statusEvent("acme", "req", "approved", 1))
	c.drain()
	assert.Equal(t, []string{"acme/evt_req_1"}, c.effects(), "a status that failed makes no other stale")

	failures, err := c.GaveUp(t.Context(), 10)
	require.NoError(t, err)
	require.Len(t, failures, 1)
	assert.Equal(t, "kyc.request.rejected", failures[0].Type)
	assert.Equal(t, 3, failures[0].Attempts)
	assert.Equal(t, "ledger away", failures[0].Error)

	mended = true
	for _, want := range []bool{true, false} {
		found, err := c.Retry(t.Context(), failures[0].OrgID, failures[0].ID)
		require.NoError(t, err)
		assert.Equal(t, want, found)
		c.drain()
	}
	assert.Equal(t, []string{"acme/evt_req_1", "acme/evt_req_2"}, c.effects())
}

func TestJobEndsAtItsTimeoutAndCanBeDiscarded(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{
		Timeout: time.Second, Retries: []time.Duration{},
		Handle: func(ctx context.Context, _ *sql.Tx, _ receiver.Job) error { <-ctx.Done(); return ctx.Err() },
	})
	c.receive(event("acme", "evt_1"))
	assert.Equal(t, 1, c.drain())
	assert.Equal(t, []string{"gave_up"}, c.list(`SELECT state FROM kurier_inbox`))

	for _, want := range []bool{true, false} {
		found, err := c.Discard(t.Context(), "acme", "evt_1")
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}
	c.receive(event("acme", "evt_1"))
	assert.Equal(t, []string{"done"}, c.list(`SELECT state FROM kurier_inbox WHERE body IS NULL`))
}

// pausing returns a Handle that stops in the job with the given ID until resume is called.
func pausing(t *testing.T, id string) (handle func(context.Context, *sql.Tx, receiver.Job) error, paused <-chan struct{}, resume func()) {
	t.Helper()
	entered := make(chan struct{})
	wait, resume := context.WithCancel(t.Context())
	return func(ctx context.Context, tx *sql.Tx, job receiver.Job) error {
		if job.ID == id {
			close(entered)
			<-wait.Done()
		}
		return recordEffect(ctx, tx, job)
	}, entered, resume
}

func TestRunningJobBlocksNoCopyAndSurvivesShutdown(t *testing.T) {
	t.Parallel()
	handle, paused, resume := pausing(t, "evt_1")
	c := newCustomer(t, receiver.InboxConfig{Handle: handle})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	c.receive(event("acme", "evt_1"))
	<-paused

	c.receive(event("acme", "evt_1"))
	require.NoError(t, c.CreateTables(t.Context()))
	stop()
	resume()
	running.Wait()
	assert.Equal(t, []string{"acme/evt_1"}, c.effects())
}

func TestOnlyAnOlderStatusOfTheSameRequestIsStale(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{})
	c.receive(statusEvent("acme", "a", "rejected", 3), statusEvent("acme", "a", "approved", 2),
		statusEvent("acme", "b", "approved", 1), statusEvent("globex", "a", "approved", 1), statusEvent("acme", "a", "approved", 4),
		`{"id":"note","org_id":"acme","request_id":"a"}`)
	c.drain()
	assert.Equal(t, []string{"acme/evt_a_3", "acme/evt_a_2 stale", "acme/evt_b_1", "globex/evt_a_1", "acme/evt_a_4", "acme/note"}, c.effects())
}

func TestApprovalWaitsForARejectionInProgress(t *testing.T) {
	t.Parallel()
	handle, paused, resume := pausing(t, "evt_a_3")
	c := newCustomer(t, receiver.InboxConfig{Handle: handle})
	c.receive(statusEvent("acme", "a", "rejected", 3), statusEvent("acme", "a", "approved", 2))
	var workers sync.WaitGroup
	workers.Go(func() { c.drain() })
	<-paused
	workers.Go(func() { c.drain() })
	assert.Eventually(t, func() bool {
		return len(c.list(`SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)) == 1
	}, time.Minute, 10*time.Millisecond)
	resume()
	workers.Wait()
	assert.Equal(t, []string{"acme/evt_a_3", "acme/evt_a_2 stale"}, c.effects())
}

func TestConcurrentWorkersNeverApplyAnOlderStatus(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, receiver.InboxConfig{Workers: 6})
	for _, i := range rand.Perm(90) {
		c.receive(statusEvent("acme", fmt.Sprint("req", i%3), "updated", 1+i/3))
	}
	c.runUntil(unfinished)
	assert.Len(t, c.effects(), 90)
	assert.Empty(t, c.list(`SELECT event_id FROM effects e WHERE stale <> EXISTS (
		SELECT FROM effects earlier WHERE earlier.request_id = e.request_id AND earlier.n < e.n AND earlier.sequence > e.sequence)`))
}
