package kyc

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
)

// Queued is an update that was committed elsewhere and has waited since. Its CommittedAt is set.
type Queued struct {
	Update
	// Seq and EventID are those of its event, if it changes anything.
	Seq     ident.ID
	EventID string
	// Refusal is set by [Store.ApplyQueued].
	Refusal error
}

// ApplyQueued is [Store.Put] for many updates, in the order given and inside [event.Store.PublishIn],
// to which the caller returns their events. A refused update does not stop the others.
func (s *Store) ApplyQueued(ctx context.Context, tx *sqlx.Tx, queued []*Queued, lockWait time.Duration) (_ []*event.Pending, err error) {
	if len(queued) == 0 {
		return nil, nil
	}
	calls := make([]*putCall, len(queued))
	for i, q := range queued {
		calls[i] = &putCall{seq: q.Seq, eventID: q.EventID}
		if calls[i].update, err = q.clean(); err != nil {
			return nil, err
		}
	}
	events, err := s.applyAll(ctx, tx, calls, lockWait)
	for i, call := range calls {
		queued[i].Refusal = call.refusal
	}
	return events, err
}
