package kyc

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/batch"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
)

// Saved is the outcome of a [Store.Put].
type Saved struct {
	Request
	Created bool
	EventID string // empty if nothing changed
}

type putCall struct {
	update    Update
	seq       ident.ID // this and eventID: of the announcement, if they were chosen beforehand
	eventID   string
	givenUpAt time.Time // when its caller is told that it failed; zero if nobody waits
	saved     Saved
	refusal   error
}

type requestKey struct{ org, id string }

// Put replaces a request and publishes the change, in one transaction.
func (s *Store) Put(ctx context.Context, update Update) (Saved, error) {
	if !ident.Valid(update.Org) {
		return Saved{}, account.ErrNoOrg
	}
	update, err := update.clean()
	if err != nil {
		return Saved{}, err
	}
	call := &putCall{update: update, givenUpAt: time.Now().Add(batch.Patience)}
	// The content is stored twice: in the request and in its event.
	size := batch.Size{Bytes: 2*(len(update.Decision)+len(update.Metadata)) + 512, Rows: 1}
	if err := s.group.Do(ctx, call, size); err != nil {
		return Saved{}, err
	}
	return call.saved, call.refusal
}

func (s *Store) writeCalls(ctx context.Context, calls []*putCall) error {
	orgs := make([]string, len(calls))
	for i, call := range calls {
		orgs[i] = call.update.Org
	}
	return s.events.PublishIn(ctx, orgs, batch.LockWait, func(tx *sqlx.Tx) ([]*event.Pending, error) {
		return s.applyAll(ctx, tx, calls, batch.LockWait)
	})
}

// applyAll stores the updates in the order given, and returns their events.
func (s *Store) applyAll(ctx context.Context, tx *sqlx.Tx, calls []*putCall, lockWait time.Duration) (events []*event.Pending, _ error) {
	requests := make(map[requestKey]*lockedRequest, len(calls))
	for _, call := range calls {
		u := call.update
		r := &lockedRequest{Request: Request{Org: u.Org, ID: u.ID}}
		if requests[requestKey{u.Org, u.ID}] == nil {
			r.onlyNewStatus = u.Status
		}
		requests[requestKey{u.Org, u.ID}] = r
	}
	// Locks taken in one order cannot deadlock.
	sorted := slices.SortedFunc(maps.Values(requests), func(a, b *lockedRequest) int {
		return cmp.Or(cmp.Compare(a.Org, b.Org), cmp.Compare(a.ID, b.ID))
	})
	if err := lockRequests(ctx, tx, sorted, lockWait); err != nil {
		return nil, err
	}
	for _, call := range calls {
		// Its caller may have gone on to a newer status by now, which this one must not undo.
		if !call.givenUpAt.IsZero() && time.Now().After(call.givenUpAt) {
			return nil, batch.ErrTooSlow
		}
		r := requests[requestKey{call.update.Org, call.update.ID}]
		announcement, refusal := r.apply(call.update, cmp.Or(call.seq, s.db.NewID()))
		call.saved, call.refusal = Saved{Request: r.Request}, refusal
		if announcement != nil {
			announcement.ID = cmp.Or(call.eventID, announcement.ID)
			events, r.changed = append(events, announcement), true
			call.saved.Created, call.saved.EventID = r.Version == 1, announcement.ID
		}
	}
	return events, storeRequests(ctx, tx, sorted)
}
