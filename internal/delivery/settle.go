package delivery

import (
	"database/sql"
	"slices"
	"time"

	"github.com/kurier/kurier/internal/ident"
)

// Result is a finished attempt, with what the retry schedule makes of it.
type Result struct {
	Key
	Token   ident.ID
	HandOff HandOffID // of its lease
	Attempt
	// RetryAt is when to try again after a failure. It is zero if this was the last attempt.
	RetryAt time.Time
	// LastWait says that the wait until RetryAt is the schedule's last.
	LastWait bool

	EventID, Type, RequestID string
}

// EndedAt returns when the attempt was decided.
func (r *Result) EndedAt() time.Time { return r.StartedAt.Add(r.Duration) }

// queueRow is a locked row of the queue.
type queueRow struct {
	Place      string // its ctid, which holds while it is locked
	Token      ident.ID
	Round      int
	Lane       Lane
	Bulk       BulkID
	OrderKey   string
	PlannedDue sql.NullTime
	Endpoint   endpointFlags
}

// endpointFlags is what an endpoint's state means for its results.
type endpointFlags struct {
	Ordered bool `db:"ordered"`
	Deleted bool `db:"deleted"`
}

// Change is what a result did to its delivery.
type Change struct {
	*Result
	Status Status

	round, attempts int
	lane            Lane
	due, notBefore  time.Time
	// What the queue row keeps, if it stays.
	bulk     BulkID
	orderKey string
}

// settle decides what a result does to its delivery, whose queue row is nil if it has none.
// It returns false if the result only enters the history.
func settle(r *Result, row *queueRow, now time.Time) (Change, bool) {
	change := Change{Result: r, round: r.Round, attempts: r.Number}
	if row == nil {
		// Only a success can still count: it turns an exhausted delivery of its round into a delivered one.
		change.Status = Delivered
		return change, r.Succeeded()
	}
	holdsLease, sameRound := row.Token == r.Token, row.Round == r.Round
	switch {
	case row.Endpoint.Deleted: // The delivery is cancelled, which is final.
		return change, false
	case r.Succeeded() && sameRound:
		change.Status = Delivered
	case !holdsLease:
		return change, false
	case r.Succeeded(): // A manual retry adopted this attempt while it ran.
		change.Status, change.round, change.attempts = Delivered, row.Round, 1
	case !sameRound: // The adopted attempt failed, so the person's retry is still owed.
		change.Status, change.round, change.attempts = Pending, row.Round, 0
		change.due, change.lane, change.bulk, change.orderKey = now, row.Lane, row.Bulk, row.OrderKey
	case r.RetryAt.IsZero() && !r.Early:
		change.Status = Exhausted
	default:
		change.Status, change.due, change.lane = Failed, r.RetryAt, BacklogLane
		if r.RetryAfter > 0 {
			change.notBefore = r.EndedAt().Add(r.RetryAfter)
		}
		if r.Early { // It was an extra attempt, so the schedule goes on as it was.
			change.attempts = r.Number - 1
			change.due = slices.MaxFunc([]time.Time{row.PlannedDue.Time, change.notBefore, now}, time.Time.Compare)
		}
		if row.Endpoint.Ordered {
			change.orderKey = row.OrderKey
		}
	}
	return change, true
}
