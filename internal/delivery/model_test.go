package delivery_test

import (
	"github.com/kurier/kurier/internal/delivery"
)

// The model counts minutes. Its clock moves by whole hours and its waits end on the half hour, so
// the real time that a test takes changes nothing.
const (
	modelLease    = 90
	modelWait     = 150
	modelAttempts = 2
)

// modelled is what the rules say of one delivery, without a queue, lanes or SQL.
type modelled struct {
	status          delivery.Status
	round, attempts int
	history, alerts int
	// due is when it may be claimed; retryAt is when the schedule wanted its next attempt.
	due, retryAt int
	running      *sending
	// bulk is the retry that may still be taken back, to the state before.
	bulk   delivery.BulkID
	before struct {
		status   delivery.Status
		attempts int
	}
}

// sending is an attempt that a process believes it may make.
type sending struct {
	of    *modelled
	lease delivery.Lease
}

// model is one endpoint's deliveries.
type model struct {
	now             int
	paused, deleted bool
	deliveries      map[delivery.Key]*modelled
}

func (d *modelled) unfinished() bool {
	return d.status == delivery.Pending || d.status == delivery.Failed
}

func (m *model) shown(d *modelled) delivery.Status {
	if d.unfinished() && m.paused {
		return delivery.Held
	}
	return d.status
}

func (m *model) isRunning(d *modelled) bool { return d.running != nil && d.due > m.now }

// answer takes an attempt's result. A success counts in its own round however late it is, and in
// the next if that adopted it. A failure counts only while nothing has taken its place.
func (m *model) answer(s *sending, succeeded bool) {
	d := s.of
	d.history++
	current, sameRound := d.running == s, d.round == s.lease.Round
	switch {
	case d.status == delivery.Cancelled || d.status == delivery.Delivered:
	case succeeded && (current || sameRound):
		d.status, d.running, d.bulk = delivery.Delivered, nil, 0
	case !current:
	case !sameRound:
		d.running, d.due = nil, m.now
	default:
		d.status, d.running, d.bulk = delivery.Failed, nil, 0
		d.due, d.retryAt = m.now+modelWait, m.now+modelWait
		if d.attempts++; d.attempts == modelAttempts {
			d.status = delivery.Exhausted
			d.alerts++
		}
	}
}

// retry begins a round if a person may ask for one.
func (m *model) retry(d *modelled, evenDelivered bool, bulk delivery.BulkID) bool {
	shown := m.shown(d)
	allowed := shown == delivery.Failed || shown == delivery.Exhausted || (evenDelivered && shown == delivery.Delivered)
	if m.deleted || !allowed {
		return false
	}
	d.before.status, d.before.attempts = d.status, d.attempts
	d.status, d.attempts, d.bulk = delivery.Pending, 0, bulk
	d.round++
	if !m.isRunning(d) {
		d.running, d.due = nil, m.now
	}
	return true
}

func (m *model) cancelBulk(bulk delivery.BulkID) {
	for _, d := range m.deliveries {
		if d.bulk == bulk && d.status == delivery.Pending && !m.isRunning(d) {
			d.status, d.attempts, d.due, d.running, d.bulk = d.before.status, d.before.attempts, d.retryAt, nil, 0
		}
	}
}

func (m *model) deleteEndpoint() {
	m.deleted = true
	for _, d := range m.deliveries {
		if d.unfinished() {
			d.status = delivery.Cancelled
		}
	}
}
