package event

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/match"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

// Pending is an event on its way into the database.
type Pending struct {
	Event
	duplicate bool
}

// staleError lists the organisations whose endpoints have changed since they were cached.
type staleError []string

func (staleError) Error() string { return "the cached endpoints are out of date" }

// changedError says that an ID is taken by an event with other content.
type changedError struct{ id string }

func (e changedError) Error() string { return e.Unwrap().Error() }

func (e changedError) Unwrap() error {
	return problem.New(problem.Conflict, "event.changed", "ID", e.id).At("id")
}

// write is one try at storing a batch.
type write struct {
	sets    map[string]*endpoint.Set
	handOff HandOff
	events  []*Pending
	planned []plannedDelivery
	id      delivery.HandOffID
}

// plannedDelivery holds a slot if its lease has a token.
type plannedDelivery struct {
	delivery.Lease
	event *Pending
}

// storeEvents is in migrations/00010_batches.sql.
const storeEvents = `CALL kurier.store_events(
	$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, NULL, NULL)`

// insert must not be cancelled: outside a transaction that could report a commit which no replica has.
func (w *write) insert(ctx context.Context, q sqlx.QueryerContext, all []*Pending, lockWait time.Duration) error {
	w.abandon() // A transaction that deadlocked is run again.
	w.events = all
	distinct, err := withoutTwins(all)
	if err != nil || len(distinct) == 0 {
		return err
	}
	events, deliveries, versions := postgres.NewArrays(8), postgres.NewArrays(10), postgres.NewArrays(2)
	for _, e := range distinct {
		events.Text(e.Org).Int(int64(e.Seq)).Text(e.ID).Text(e.Type).Text(e.RequestID).Int(e.Version).Text(e.Status).Bytes(e.Data)
	}
	for _, e := range all { // Slots go to events in the order that they came.
		if !e.duplicate {
			w.fanOut(e, deliveries)
		}
	}
	for org, set := range w.sets {
		versions.Text(org).Int(set.Version)
	}
	// Its one row comes before the commit. Reading it as a list waits for that too.
	var answers []struct{ Stale, Duplicates pq.StringArray }
	args := versions.Args(deliveries.Args(events.Args(w.id, lockWait.Milliseconds())...)...)
	if err := sqlx.SelectContext(context.WithoutCancel(ctx), q, &answers, storeEvents, args...); err != nil {
		if refused := pq.As(err, "KU409"); refused != nil {
			return changedError{id: refused.Detail}
		}
		return fmt.Errorf("store %d events: %w", len(distinct), err)
	}
	if len(answers[0].Stale) > 0 {
		return staleError(answers[0].Stale)
	}
	for _, duplicate := range answers[0].Duplicates {
		org, id, _ := strings.Cut(duplicate, "/")
		if at, found := slices.BinarySearchFunc(distinct, &Pending{Event: Event{Key: Key{Org: org}, ID: id}}, compareIDs); found {
			distinct[at].duplicate = true
		}
	}
	return nil
}

func compareIDs(a, b *Pending) int { return cmp.Or(cmp.Compare(a.Org, b.Org), cmp.Compare(a.ID, b.ID)) }

// withoutTwins returns the first event of each ID, sorted so that two batches cannot deadlock.
func withoutTwins(all []*Pending) ([]*Pending, error) {
	sorted := slices.Clone(all)
	slices.SortStableFunc(sorted, compareIDs)
	distinct := sorted[:0]
	for _, e := range sorted {
		last := len(distinct) - 1
		if e.duplicate = last >= 0 && compareIDs(distinct[last], e) == 0; !e.duplicate {
			distinct = append(distinct, e)
		} else if twin := distinct[last]; twin.Type != e.Type || twin.RequestID != e.RequestID || !bytes.Equal(twin.Data, e.Data) {
			return nil, changedError{id: e.ID}
		}
	}
	return distinct, nil
}

// fanOut plans a delivery to each subscribed endpoint: already leased if there is a slot, else due.
func (w *write) fanOut(e *Pending, rows *postgres.Arrays) {
	var subject *match.Subject
	for _, to := range w.sets[e.Org].Endpoints {
		if !to.Subscribes(e.Type) {
			continue
		}
		if to.Filter != "" {
			if subject == nil {
				subject = e.subject()
			}
			if !to.Passes(subject) {
				continue
			}
		}
		lease := delivery.Lease{
			Key:   delivery.Key{Org: e.Org, ID: delivery.ID{EventSeq: e.Seq, Endpoint: to.ID}},
			Until: e.Time(), Round: 1, Weight: delivery.Weight(len(e.Data)), Thin: to.Thin,
		}
		orderKey := ""
		if to.Ordered {
			orderKey = e.RequestID
		}
		if to.Paused() {
			lease.Lane = delivery.BacklogLane
		} else if orderKey == "" && !to.Limited() {
			if until, ok := w.handOff.Reserve(to.Ref(), lease.Weight); ok {
				lease.Token, lease.Until, lease.HandOff = e.Seq, until, w.id
			}
		}
		lease.AddTo(rows).Text(e.Type).Bool(to.Thin).Time(lease.Until).
			Bool(lease.Token != 0).Int(int64(lease.Lane)).Int(int64(lease.Weight)).Text(orderKey)
		w.planned = append(w.planned, plannedDelivery{Lease: lease, event: e})
	}
}

// start passes the committed deliveries on.
func (w *write) start() {
	for _, d := range w.planned {
		switch leased := d.Token != 0; {
		case leased && d.event.duplicate:
			w.handOff.Release(d.Lease)
		case leased:
			w.handOff.Start(d.Lease, &d.event.Event)
		case !d.event.duplicate:
			w.handOff.Wake(delivery.Backlog{Ref: d.EndpointRef(), Lane: d.Lane, Due: d.Until})
		}
	}
}

// abandon frees the slots. Should the batch be committed after all, its leases run out.
func (w *write) abandon() {
	for _, d := range w.planned {
		if d.Token != 0 {
			w.handOff.Release(d.Lease)
		}
	}
	w.planned = nil
}
