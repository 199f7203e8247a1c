// Package kyc records the status of verification requests and announces each change. It never
// makes or changes a decision.
package kyc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kurier/kurier/internal/batch"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

// UpdatedType is the type of the event for a change that leaves the status as it was.
const UpdatedType = event.StatusTypePrefix + "updated"

// ErrNotFound is the problem of a request that the organisation does not have.
var ErrNotFound = problem.New(problem.NotFound, "kyc.not_found")

// Status is where a request stands. Any may follow any: an approval can be reversed.
type Status string

// Statuses lists them all.
var Statuses = []Status{
	"pending", "processing", "review", "resubmission_required", "approved", "rejected", "expired", "cancelled",
}

// ParseStatus reads a status in any letter case.
func ParseStatus(text string) (Status, error) {
	status := Status(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(Statuses, status) {
		choices := strings.ReplaceAll(strings.Trim(fmt.Sprint(Statuses), "[]"), " ", ", ")
		return "", problem.Field("status", "problem.not_one_of", "Choices", choices)
	}
	return status, nil
}

// EventType returns the type of the event that announces the status.
func (s Status) EventType() string { return event.StatusTypePrefix + string(s) }

// Request is one verification.
type Request struct {
	Org     string `db:"org_id"`
	ID      string `db:"id"`
	Status  Status `db:"status"`
	Version int64  `db:"version"` // 1, and one more for each change
	// Decision and Metadata are JSON as the platform sent it, or nil.
	Decision   []byte    `db:"decision"`
	Metadata   []byte    `db:"metadata"`
	OccurredAt time.Time `db:"occurred_at"`
	CreatedAt  time.Time `db:"created_at"`
	UpdatedAt  time.Time `db:"updated_at"`
	EventSeq   ident.ID  `db:"event_seq"` // of the event that announced this version
}

const columns = `org_id, id, status, version, decision, metadata, occurred_at, created_at, updated_at, event_seq`

// JSON returns the request as its events carry it. It is written by hand because encoding/json
// would rewrite the decision and the metadata; no other field can hold a character that needs escaping.
func (r *Request) JSON() []byte {
	orNull := func(value []byte) []byte {
		if value == nil {
			return []byte("null")
		}
		return value
	}
	text := make([]byte, 0, 256+len(r.ID)+len(r.Decision)+len(r.Metadata))
	text = append(append(text, `{"id":"`...), r.ID...)
	text = append(append(text, `","status":"`...), r.Status...)
	text = append(append(text, `","decision":`...), orNull(r.Decision)...)
	text = append(append(text, `,"metadata":`...), orNull(r.Metadata)...)
	text = strconv.AppendInt(append(text, `,"version":`...), r.Version, 10)
	text = r.CreatedAt.UTC().AppendFormat(append(text, `,"created_at":"`...), event.TimeLayout)
	text = r.UpdatedAt.UTC().AppendFormat(append(text, `","updated_at":"`...), event.TimeLayout)
	return append(text, `"}`...)
}

// Store reads and changes requests.
type Store struct {
	db     *postgres.DB
	events *event.Store
	group  *batch.Group[*putCall]
}

// NewStore returns a store.
func NewStore(db *postgres.DB, events *event.Store) *Store {
	s := &Store{db: db, events: events}
	s.group = batch.NewGroup(s.writeCalls)
	return s
}

// Get returns a request as it is now.
func (s *Store) Get(ctx context.Context, org, id string) (*Request, error) {
	if !ident.Valid(id) {
		return nil, ErrNotFound
	}
	var r Request
	err := s.db.GetContext(ctx, &r, `SELECT `+columns+` FROM kurier.requests WHERE (org_id, id) = ($1, $2)`, org, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read request: %w", err)
	}
	return &r, nil
}
