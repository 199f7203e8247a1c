// Package delivery keeps what becomes of each event at each endpoint: the queue of unfinished
// work, the log, and the retries that people ask for.
package delivery

import (
	"cmp"
	"net/http"
	"time"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/sender"
)

const idPrefix = "dlv_"

// ErrNotFound is the problem of a delivery that the organisation does not have.
var ErrNotFound = problem.New(problem.NotFound, "delivery.not_found")

// Store reads and changes deliveries.
type Store struct {
	db        *postgres.DB
	endpoints *endpoint.Store
	// Wake tells this process's dispatcher that work falls due. Others find it by their sweep.
	Wake     func(Backlog)
	bulkWork periodic.Signal
}

// NewStore returns a store that wakes no dispatcher.
func NewStore(db *postgres.DB, endpoints *endpoint.Store) *Store {
	return &Store{db: db, endpoints: endpoints, Wake: func(Backlog) {}, bulkWork: periodic.NewSignal()}
}

// ID names a delivery within its organisation by its event and endpoint. So IDs sort by the
// event's time, and an event's deliveries need no index of their own.
type ID struct {
	EventSeq ident.ID    `db:"event_seq"`
	Endpoint endpoint.ID `db:"endpoint_id"`
}

// ParseID reads an ID such as "dlv_…", or returns [ErrNotFound].
func ParseID(text string) (ID, error) {
	split := max(len(text)-ident.TextLength, 0)
	seq, seqOK := ident.Parse(idPrefix, text[:split])
	to, toOK := ident.Parse("", text[split:])
	if !seqOK || !toOK {
		return ID{}, ErrNotFound
	}
	return ID{EventSeq: seq, Endpoint: endpoint.ID(to)}, nil
}

func (id ID) String() string { return id.EventSeq.Text(idPrefix) + ident.ID(id.Endpoint).Text("") }

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.EventSeq, other.EventSeq), cmp.Compare(id.Endpoint, other.Endpoint))
}

// Key names a delivery among those of all organisations.
type Key struct {
	Org string `db:"org_id"`
	ID
}

// EndpointRef returns the endpoint that the delivery goes to.
func (k Key) EndpointRef() endpoint.Ref { return endpoint.Ref{Org: k.Org, Endpoint: k.Endpoint} }

// AddTo adds the key to a statement's arrays as three columns: organisation, event, endpoint.
func (k Key) AddTo(arrays *postgres.Arrays) *postgres.Arrays {
	return arrays.Text(k.Org).Int(int64(k.EventSeq)).Int(int64(k.Endpoint))
}

// byKey joins a table with a delivery's key to a list of such keys.
func byKey(table, keys string) string {
	return postgres.JoinByKey(table, keys, "event_seq", "endpoint_id")
}

// Status is where a delivery stands.
type Status string

// The statuses of a delivery.
const (
	Pending   Status = "pending"   // waits for its first attempt
	Failed    Status = "failed"    // an attempt failed, and the next is scheduled
	Delivered Status = "delivered" // a 2xx came in time
	Exhausted Status = "exhausted" // the last attempt failed
	Held      Status = "held"      // its endpoint is paused
	Cancelled Status = "cancelled" // its endpoint was deleted, or its payload erased, before it was finished
)

// Statuses lists them all.
var Statuses = []Status{Pending, Failed, Delivered, Exhausted, Held, Cancelled}

// shownStatus is a delivery's status, from its row d and its endpoint's row p. Deriving it lets a
// pause, a resume or a deletion hold at once, however many deliveries wait.
const shownStatus = `CASE WHEN d.status NOT IN ('pending', 'failed') THEN d.status
	WHEN p.deleted_at IS NOT NULL THEN 'cancelled' WHEN p.paused_at IS NOT NULL THEN 'held' ELSE d.status END`

// isSuperseded says whether a later version of the request of event e has reached endpoint p.
const isSuperseded = `(e.version IS NOT NULL AND (
	SELECT true FROM kurier.events later
	JOIN kurier.deliveries reached ON (reached.org_id, reached.event_seq, reached.endpoint_id) = (later.org_id, later.seq, p.id)
	WHERE later.org_id = e.org_id AND later.request_id = e.request_id AND later.seq > e.seq
		AND later.version IS NOT NULL AND reached.delivered_at IS NOT NULL LIMIT 1) IS NOT NULL)`

// Class sorts the results of attempts for filters and charts.
type Class string

// The classes of result.
const (
	ClassNone    Class = "none" // no attempt yet
	Class2xx     Class = "2xx"
	Class3xx     Class = "3xx"
	Class4xx     Class = "4xx"
	Class5xx     Class = "5xx"
	ClassTimeout Class = "timeout"
	ClassNetwork Class = "network" // no answer, for any other reason
)

// Classes lists them all.
var Classes = []Class{Class2xx, Class3xx, Class4xx, Class5xx, ClassTimeout, ClassNetwork, ClassNone}

// Outcome is how an attempt ended. All of it is safe to show to viewers and to put in an email.
type Outcome struct {
	StatusCode int          `db:"status_code"` // 0 if no answer came
	Fault      sender.Fault `db:"fault"`       // why none came
	Error      string       `db:"error"`
	Location   string       `db:"location"` // where a redirect pointed
}

// Class returns the outcome's class.
func (o Outcome) Class() Class {
	switch {
	case o.StatusCode >= http.StatusInternalServerError:
		return Class5xx
	case o.StatusCode >= http.StatusBadRequest:
		return Class4xx
	case o.StatusCode >= http.StatusMultipleChoices:
		return Class3xx
	case o.StatusCode >= http.StatusOK:
		return Class2xx
	case o.Fault == sender.FaultTimeout:
		return ClassTimeout
	case o == Outcome{}:
		return ClassNone
	default:
		return ClassNetwork
	}
}

// Succeeded reports whether a 2xx came in time.
func (o Outcome) Succeeded() bool { return o.Class() == Class2xx }

// Delivery is a row of the log.
type Delivery struct {
	Key
	Status       Status `db:"status"`
	Round        int    `db:"round"`         // 1, and one more for each manual retry
	AttemptCount int    `db:"attempt_count"` // in this round
	Outcome             // of the last attempt
	Thin         bool   `db:"thin"`

	LastAttemptAt *time.Time `db:"last_attempt_at"`
	NextAttemptAt *time.Time `db:"next_attempt_at"`
	DeliveredAt   *time.Time `db:"delivered_at"`
	Sending       bool       `db:"sending"`   // an attempt is running
	WaitsFor      string     `db:"waits_for"` // the ID of an earlier event of its request that must go first

	EventID    string `db:"event_id"`
	Type       string `db:"type"`
	RequestID  string `db:"request_id"`
	Version    int64  `db:"version"` // of the request; 0 unless it is a status event
	Superseded bool   `db:"superseded"`
	Erased     bool   `db:"erased"`

	EndpointAddress string `db:"address"`
	EndpointDeleted bool   `db:"endpoint_deleted"`
}

// EventTime returns when the event was published.
func (d *Delivery) EventTime() time.Time { return d.EventSeq.Time() }

// CanRetry reports whether Retry now applies.
func (d *Delivery) CanRetry() bool {
	return d.sendable() && (d.Status == Failed || d.Status == Exhausted)
}

// CanSendAgain reports whether Send again applies.
func (d *Delivery) CanSendAgain() bool { return d.sendable() && d.Status == Delivered }

func (d *Delivery) sendable() bool { return !d.Erased && !d.EndpointDeleted }
