package delivery_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kurier/kurier/internal/app/apptest"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/event"
)

// machine does each step to the real store and to the model. It stands in for the dispatcher.
type machine struct {
	model
	*apptest.Server
	to      endpoint.Ref
	keys    []delivery.Key
	open    []*sending
	batches [][]*delivery.Result
	bulks   []delivery.BulkID
	alerts  map[delivery.Key]int
}

// Run it deeper with -rapid.checks=1000 and another -rapid.seed.
func TestDeliveriesFollowTheModel(t *testing.T) {
	for name, value := range map[string]string{"checks": "20", "steps": "50", "seed": "1", "nofailfile": "true"} {
		if setting := flag.Lookup("rapid." + name); setting.Value.String() == setting.DefValue {
			require.NoError(t, setting.Value.Set(value))
		}
	}
	t.Parallel()
	s, runs := apptest.Start(t), 0
	s.Stop() // With no slot to hand events to, all go to the queue.
	rapid.Check(t, func(rt *rapid.T) {
		runs++
		org := fmt.Sprint("org", runs)
		s.AddOrg(t, org)
		m := &machine{
			model: model{deliveries: map[delivery.Key]*modelled{}}, Server: s,
			to: s.AddEndpoint(t, org, "http://127.0.0.1/never-called").Ref(), alerts: map[delivery.Key]int{},
		}
		m.publish(rt)
		rt.Repeat(map[string]func(*rapid.T){
			"": m.check, "publish": m.publish, "hand over": m.handOver, "wait": m.wait, "pause or resume": m.togglePause, "delete": m.delete,
			"claim": m.claim, "attempt": m.attempt, "record": m.record, "record again": m.recordAgain, "give back": m.giveBack,
			"retry now": m.retryNow, "start bulk": m.startBulk, "cancel bulk": m.stopBulk,
		})
	})
}

func needs(t *rapid.T, precondition bool) {
	if !precondition {
		t.Skip("the step does not apply") // rapid draws another.
	}
}

func (m *machine) publish(t *rapid.T) {
	needs(t, !m.deleted && len(m.keys) < 4)
	receipt, err := m.Events.Publish(t.Context(), m.to.Org, event.Draft{Type: "item", Data: []byte(`{}`)})
	require.NoError(t, err)
	stored, err := m.Events.Get(t.Context(), m.to.Org, receipt.ID)
	require.NoError(t, err)
	key := delivery.Key{Org: m.to.Org, ID: delivery.ID{EventSeq: stored.Seq, Endpoint: m.to.Endpoint}}
	m.keys, m.deliveries[key] = append(m.keys, key), &modelled{status: delivery.Pending, round: 1, due: m.now}
}

// handOver goes on with a few more steps, since the check after it unpacks the hand-off.
func (m *machine) handOver(t *rapid.T) {
	needs(t, !m.deleted && !m.paused && len(m.keys) < 5)
	item := event.Draft{Type: "item", Data: []byte(`{}`)}
	for _, lease := range m.HandOver(t, m.to.Org, modelLease*time.Minute, item, item) {
		d := &modelled{status: delivery.Pending, round: 1, due: m.now + modelLease}
		d.running = &sending{of: d, lease: lease}
		m.keys, m.deliveries[lease.Key], m.open = append(m.keys, lease.Key), d, append(m.open, d.running)
	}
	steps := []func(*rapid.T){m.record, m.record, m.giveBack, m.wait}
	if len(m.batches) >= 3 {
		steps = append(steps, m.deleteNow)
	}
	for range rapid.IntRange(0, 3).Draw(t, "steps") {
		if len(m.open) > 0 && !m.deleted {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](t)
		}
	}
	if m.deleted && len(m.open) > 0 {
		m.record(t)
	}
}

func (m *machine) wait(t *rapid.T) {
	hours := rapid.IntRange(1, 3).Draw(t, "hours")
	m.DB.Advance(time.Duration(hours) * time.Hour)
	m.now += hours * 60
	require.NoError(t, m.Deliveries.UnpackOld(t.Context()))
}

func (m *machine) togglePause(t *rapid.T) {
	needs(t, !m.deleted)
	m.paused = !m.paused
	_, err := m.Endpoints.Update(t.Context(), admin, m.to, endpoint.Change{Paused: &m.paused})
	require.NoError(t, err)
}

// delete removes the endpoint, and the next time does what the sweep does a moment later.
func (m *machine) delete(t *rapid.T) {
	if m.deleted {
		_, err := m.Deliveries.CancelDeleted(t.Context(), m.to)
		require.NoError(t, err)
		return
	}
	needs(t, len(m.batches) >= 6) // Little can happen afterwards.
	m.deleteNow(t)
}

func (m *machine) deleteNow(t *rapid.T) {
	require.NoError(t, m.Endpoints.Delete(t.Context(), admin, m.to))
	m.deleteEndpoint()
}

func (m *machine) claim(t *rapid.T) {
	needs(t, !m.paused && !m.deleted)
	var wants []delivery.Want
	for lane := range delivery.Lanes {
		wants = append(wants, delivery.Want{Backlog: delivery.Backlog{Ref: m.to, Lane: lane, Due: time.Unix(1, 0)}, Slots: 100})
	}
	leases, _, err := m.Deliveries.Claim(t.Context(), wants, modelLease*time.Minute)
	require.NoError(t, err)
	for _, key := range m.keys {
		d, at := m.deliveries[key], slices.IndexFunc(leases, func(lease delivery.Lease) bool { return lease.Key == key })
		require.Equal(t, d.unfinished() && d.due <= m.now, at >= 0, "whether %+v is claimed at %d", d, m.now)
		if at >= 0 {
			require.Equal(t, [2]int{d.round, d.attempts}, [2]int{leases[at].Round, leases[at].Attempts}, "round and attempts")
			d.running, d.due = &sending{of: d, lease: leases[at]}, m.now+modelLease
			m.open = append(m.open, d.running)
		}
	}
}

// attempt strings together the steps of a race, which single draws would seldom line up.
func (m *machine) attempt(t *rapid.T) {
	needs(t, !m.deleted)
	if m.paused {
		m.togglePause(t)
	}
	m.wait(t)
	m.claim(t)
	if rapid.Bool().Draw(t, "lease runs out") {
		m.wait(t)
		m.claim(t)
	}
	if rapid.Bool().Draw(t, "a person steps in") {
		m.retryNow(t)
	}
	if len(m.open) > 0 {
		m.record(t)
	}
}

func (m *machine) takeOpen(t *rapid.T) *sending {
	at := rapid.IntRange(0, len(m.open)-1).Draw(t, "lease")
	taken := m.open[at]
	m.open = slices.Delete(m.open, at, at+1)
	return taken
}

func (m *machine) record(t *rapid.T) {
	needs(t, len(m.open) > 0)
	var batch []*delivery.Result
	for range rapid.IntRange(1, len(m.open)).Draw(t, "results") {
		s := m.takeOpen(t)
		status := rapid.SampledFrom([]int{http.StatusBadGateway, http.StatusGone, http.StatusOK}).Draw(t, "answer")
		result := resultOf(s.lease, status, m.DB.Now())
		if !result.Succeeded() && result.Number < modelAttempts {
			result.RetryAt = result.StartedAt.Add(modelWait * time.Minute)
		}
		if batch = append(batch, result); result.Succeeded() {
			m.answer(s, true)
		} else {
			defer m.answer(s, false) // Within a batch, successes count first.
		}
	}
	m.store(t, batch)
	m.batches = append(m.batches, batch)
}

// recordAgain repeats a batch whose commit was never confirmed.
func (m *machine) recordAgain(t *rapid.T) {
	needs(t, len(m.batches) > 0)
	m.store(t, m.batches[rapid.IntRange(0, len(m.batches)-1).Draw(t, "batch")])
}

func (m *machine) store(t *rapid.T, batch []*delivery.Result) {
	require.NoError(t, m.Deliveries.Record(t.Context(), batch, func(_ *sqlx.Tx, changes []delivery.Change) error {
		for _, change := range changes {
			if change.Status == delivery.Exhausted {
				m.alerts[change.Key]++
			}
		}
		return nil
	}))
}

func (m *machine) giveBack(t *rapid.T) {
	needs(t, len(m.open) > 0)
	s := m.takeOpen(t)
	require.NoError(t, m.Deliveries.GiveBack(t.Context(), s.lease))
	if s.of.running == s {
		s.of.running, s.of.due = nil, m.now
	}
}

func (m *machine) retryNow(t *rapid.T) {
	key := m.keys[rapid.IntRange(0, len(m.keys)-1).Draw(t, "delivery")]
	d := m.deliveries[key]
	seen := delivery.RetryOptions{Round: max(1, d.round-rapid.IntRange(0, 1).Draw(t, "rounds missed")), SendAgain: rapid.Bool().Draw(t, "send again")}
	retried, err := m.Deliveries.RetryNow(t.Context(), admin, key, seen)
	require.NoError(t, err)
	require.Equal(t, seen.Round == d.round && m.retry(d, seen.SendAgain, 0), retried)
}

func (m *machine) startBulk(t *rapid.T) {
	needs(t, len(m.batches) > 0)
	selection := delivery.Selection{IncludeDelivered: rapid.Bool().Draw(t, "include delivered")}
	bulk, err := m.Deliveries.StartBulk(t.Context(), admin, m.to.Org, selection)
	require.NoError(t, err)
	queued := 0
	for _, d := range m.deliveries {
		if m.retry(d, selection.IncludeDelivered, bulk.ID) {
			queued++
		}
	}
	require.Equal(t, queued, bulk.Queued)
	if queued > 0 {
		m.bulks = append(m.bulks, bulk.ID)
	}
}

func (m *machine) stopBulk(t *rapid.T) {
	needs(t, len(m.bulks) > 0)
	id := m.bulks[len(m.bulks)-1]
	m.bulks = m.bulks[:len(m.bulks)-1]
	require.NoError(t, m.Deliveries.CancelBulk(t.Context(), admin, m.to.Org, id))
	_, err := m.Deliveries.WorkOnBulks(t.Context())
	require.NoError(t, err)
	m.cancelBulk(id)
}

// check compares every delivery with the model, whose history only grows and in which nothing follows "cancelled".
func (m *machine) check(t *rapid.T) {
	rows, _, err := m.Deliveries.List(t.Context(), m.to.Org, delivery.Filter{}, delivery.Page{Limit: 10, OldestFirst: true})
	require.NoError(t, err)
	require.Len(t, rows, len(m.keys))
	var stored []struct {
		Queued, Unfinished bool
		History            int
	}
	require.NoError(t, m.DB.Select(&stored, `
		SELECT q.org_id IS NOT NULL AS queued, coalesce(d.status IN ('pending', 'failed'), false) AS unfinished,
			(SELECT count(*) FROM kurier.attempts a WHERE (a.org_id, a.event_seq) = (d.org_id, d.event_seq)) AS history
		FROM kurier.deliveries d FULL JOIN kurier.queue q USING (org_id, event_seq, endpoint_id) WHERE org_id = $1 ORDER BY event_seq`, m.to.Org))
	require.Len(t, stored, len(m.keys))
	for i, key := range m.keys {
		want, got := m.deliveries[key], rows[i]
		require.Equal(t, stored[i].Unfinished, stored[i].Queued, "a queue row exists exactly for an unfinished delivery")
		require.Equal(t, m.shown(want), got.Status, "status of delivery %d", i)
		require.Equal(t, want.round, got.Round, "round")
		require.Equal(t, want.history, stored[i].History, "attempts in the history")
		require.Equal(t, want.alerts, m.alerts[key], "alerts of exhaustion")
		if want.status != delivery.Delivered { // Which of two successes it counts is open.
			require.Equal(t, want.attempts, got.AttemptCount, "attempt count")
		}
	}
}
