// Package event stores what the platform publishes, and fans it out into deliveries.
package event

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/kurier/kurier/internal/batch"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
)

const (
	// StatusTypePrefix begins the types that only a change of a KYC request may publish.
	StatusTypePrefix = "kyc.request."
	// TestType is the type of a test event.
	TestType = "webhook.test"
	// TimeLayout is how times are written on the wire.
	TimeLayout = "2006-01-02T15:04:05.000Z"
)

// Key names an event among those of all organisations.
type Key struct {
	Org string   `db:"org_id"`
	Seq ident.ID `db:"seq"`
}

// Event is something that happened. A stored one never changes, except by erasure.
type Event struct {
	Key
	ID        string `db:"id"`
	Type      string `db:"type"`
	RequestID string `db:"request_id"`
	// A status event has the version and status of its request.
	Version int64  `db:"version"`
	Status  string `db:"status"`
	// Data is JSON, byte for byte as published. It is nil once erased.
	Data []byte `db:"data"`
}

// As text, the data travels at half the size of bytea's hex form.
const columns = `org_id, seq, id, type, coalesce(request_id, '') AS request_id, coalesce(version, 0) AS version,
	coalesce(status, '') AS status, convert_from(data, 'UTF8') AS data`

// Time returns when the event was published.
func (e *Event) Time() time.Time { return e.Seq.Time() }

// Body returns the webhook's body, the same bytes each time. A thin body has no data but a status
// event's status. It is written by hand because encoding/json would rewrite the data; no other
// field can hold a character that needs escaping.
func (e *Event) Body(thin bool) []byte {
	body := make([]byte, 0, 160+len(e.ID)+len(e.Type)+len(e.Org)+len(e.RequestID)+len(e.Data))
	body = append(append(body, `{"id":"`...), e.ID...)
	body = append(append(body, `","type":"`...), e.Type...)
	body = e.Time().AppendFormat(append(body, `","timestamp":"`...), TimeLayout)
	body = append(append(body, `","org_id":"`...), e.Org...)
	if e.RequestID != "" {
		body = append(append(body, `","request_id":"`...), e.RequestID...)
	}
	body = append(body, '"')
	if e.Version > 0 {
		body = strconv.AppendInt(append(body, `,"sequence":`...), e.Version, 10)
	}
	switch {
	case !thin && e.Data != nil:
		body = append(append(body, `,"data":`...), e.Data...)
	case e.Status != "":
		body = append(body, `,"data":{"status":"`+e.Status+`"}`...)
	}
	return append(body, '}')
}

// HandOff lets a new delivery go out from memory, so that the usual case reads nothing back.
type HandOff interface {
	// Reserve takes a free slot of the endpoint, if it has one, and says until when to lease the
	// delivery. The caller then owes either Start or Release.
	Reserve(to endpoint.Ref, weight int) (until time.Time, ok bool)
	// Start sends a delivery that is committed. It waits while the processor is busy with others.
	Start(lease delivery.Lease, e *Event)
	// Release frees the slot of a delivery that was not stored.
	Release(lease delivery.Lease)
	// Wake tells of a committed delivery that got no slot.
	Wake(delivery.Backlog)
}

// Store publishes and reads events.
type Store struct {
	// OnPublish are told of each new event once it is committed.
	OnPublish []func(*Event)

	db        *postgres.DB
	endpoints *endpoint.Store
	handOff   HandOff
	// Calls with many deliveries queue apart, so that they hold up no single event.
	few, many *batch.Group[*publishCall]
}

// NewStore returns a store.
func NewStore(db *postgres.DB, endpoints *endpoint.Store, handOff HandOff) *Store {
	s := &Store{db: db, endpoints: endpoints, handOff: handOff}
	s.few, s.many = batch.NewGroup(s.writeCalls), batch.NewGroup(s.writeCalls)
	return s
}

// Load returns those of the events that exist.
func Load(ctx context.Context, db *postgres.DB, keys ...Key) (map[Key]*Event, error) {
	events, wanted := make(map[Key]*Event, len(keys)), postgres.NewArrays(2)
	for _, key := range keys {
		if _, repeated := events[key]; !repeated {
			events[key] = nil
			wanted.Text(key.Org).Int(int64(key.Seq))
		}
	}
	clear(events)
	var found []Event
	err := db.SelectContext(ctx, &found, `
		SELECT e.* FROM unnest($1::text[], $2::bigint[]) k (org_id, seq),
		LATERAL (SELECT `+columns+` FROM kurier.events WHERE (org_id, seq) = (k.org_id, k.seq) OFFSET 0) e`, wanted.Args()...)
	if err != nil {
		return nil, fmt.Errorf("load events: %w", err)
	}
	for i := range found {
		events[found[i].Key] = &found[i]
	}
	return events, nil
}
