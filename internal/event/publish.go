package event

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/batch"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
)

const (
	// rowOverhead is about what an event costs a batch beside its data.
	rowOverhead = 256
	// A call that may make more deliveries than any single event can keeps a writer busy for long.
	fewDeliveries = endpoint.MaxPerOrg
)

// Receipt confirms that an event and its deliveries are committed.
type Receipt struct {
	ID        string
	Duplicate bool // the same event was published before, and nothing new is sent
}

type publishCall struct{ events []*Pending }

// Publish stores an event, with a delivery for each endpoint that subscribes to it.
func (s *Store) Publish(ctx context.Context, org string, draft Draft) (Receipt, error) {
	if invalid := draft.Check(); invalid != nil {
		return Receipt{}, invalid
	}
	receipts, err := s.publish(ctx, org, []Draft{draft})
	if err != nil {
		return Receipt{}, err
	}
	return receipts[0], nil
}

// PublishBatch is [Store.Publish] for many events, of which it stores all or none.
func (s *Store) PublishBatch(ctx context.Context, org string, drafts []Draft) ([]Receipt, error) {
	if len(drafts) == 0 || len(drafts) > MaxBatch {
		return nil, problem.Field("events", "event.batch_size", "Count", MaxBatch)
	}
	inBatch := func(i int, cause *problem.Error) error { return cause.At(fmt.Sprintf("events[%d].%s", i, cause.Field)) }
	for i, draft := range drafts {
		if invalid := draft.Check(); invalid != nil {
			return nil, inBatch(i, invalid)
		}
	}
	receipts, err := s.publish(ctx, org, drafts)
	if changed, ok := errors.AsType[changedError](err); ok {
		for i, draft := range slices.Backward(drafts) {
			if draft.ID == changed.id {
				return nil, inBatch(i, problem.From(err))
			}
		}
	}
	return receipts, err
}

func (s *Store) publish(ctx context.Context, org string, drafts []Draft) ([]Receipt, error) {
	if !ident.Valid(org) {
		return nil, account.ErrNoOrg
	}
	deliveries := s.expectedDeliveries(org, drafts)
	call, bytes := &publishCall{events: make([]*Pending, len(drafts))}, len(drafts)*rowOverhead
	for i, d := range drafts {
		e := Event{Key: Key{Org: org}, ID: d.ID, Type: d.Type, RequestID: d.RequestID, Data: d.Data}
		if e.ID == "" {
			e.ID = NewID(s.db.NewID())
		}
		call.events[i], bytes = &Pending{Event: e}, bytes+len(d.Data)
	}
	group := s.few
	if deliveries > fewDeliveries {
		group = s.many
	}
	if err := group.Do(ctx, call, batch.Size{Bytes: bytes, Rows: deliveries}); err != nil {
		return nil, err
	}
	receipts := make([]Receipt, len(drafts))
	for i, d := range drafts {
		e := call.events[i]
		// A generated ID only meets itself, when a write whose answer was lost is run again.
		receipts[i] = Receipt{ID: e.ID, Duplicate: e.duplicate && d.ID != ""}
	}
	return receipts, nil
}

// expectedDeliveries goes by the cached endpoints and their types. An event without any counts as one.
func (s *Store) expectedDeliveries(org string, drafts []Draft) (total int) {
	set := s.endpoints.Peek(org)
	if set == nil {
		return len(drafts)
	}
	for _, d := range drafts {
		subscribed := 0
		for _, to := range set.Endpoints {
			if to.Subscribes(d.Type) {
				subscribed++
			}
		}
		total += max(subscribed, 1)
	}
	return total
}

// writeCalls needs no transaction, since one statement stores everything.
func (s *Store) writeCalls(ctx context.Context, calls []*publishCall) error {
	if err := s.db.Writable(); err != nil {
		return err
	}
	var events []*Pending
	orgs := make([]string, len(calls))
	for i, call := range calls {
		events, orgs[i] = append(events, call.events...), call.events[0].Org
	}
	return s.write(ctx, orgs, func(w *write) error {
		for _, e := range events {
			e.Seq = s.db.NewID()
		}
		return w.insert(ctx, s.db, events, batch.LockWait)
	})
}

// PublishIn publishes the events that prepare returns, in the transaction in which it calls it,
// perhaps more than once. They are checked, belong to the given organisations and have their Seq.
func (s *Store) PublishIn(ctx context.Context, orgs []string, lockWait time.Duration, prepare func(*sqlx.Tx) ([]*Pending, error)) error {
	return s.write(ctx, orgs, func(w *write) error {
		return s.db.LookupTx(ctx, func(tx *sqlx.Tx) error {
			events, err := prepare(tx)
			if err != nil {
				return err
			}
			return w.insert(ctx, tx, events, lockWait)
		})
	})
}

// write runs store, which commits what it inserts, and then hands the deliveries on. It starts
// over if the cached endpoints turn out to be out of date.
func (s *Store) write(ctx context.Context, orgs []string, store func(*write) error) error {
	for {
		sets, err := s.endpoints.CachedAll(ctx, orgs)
		if err != nil {
			return err
		}
		for _, set := range sets {
			if set == nil {
				return account.ErrNoOrg
			}
		}
		w := &write{sets: sets, handOff: s.handOff, id: delivery.HandOffID(s.db.NewID())}
		if err = store(w); err == nil {
			s.announce(w.events)
			w.start()
			return nil
		}
		w.abandon()
		stale, ok := errors.AsType[staleError](err)
		if !ok {
			return err
		}
		for _, org := range stale {
			s.endpoints.Forget(org)
		}
	}
}

func (s *Store) announce(committed []*Pending) {
	for _, tell := range s.OnPublish {
		for _, e := range committed {
			if !e.duplicate {
				tell(&e.Event)
			}
		}
	}
}
