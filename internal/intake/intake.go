// Package intake publishes what a transaction left in the table kurier.intake: the platform's, by
// the SQL functions kurier.publish and kurier.put_request, or Kurier's own, by [Append]. A row is
// removed in the transaction that stores its event, so it is published exactly once.
package intake

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/periodic"
	"github.com/kurier/kurier/internal/postgres"
)

// pollEvery leaves half of 200 ms for storing and sending.
const pollEvery = 100 * time.Millisecond

// Store drains the intake, and lists what it had to refuse.
type Store struct {
	db       *postgres.DB
	events   *event.Store
	requests *kyc.Store
}

// NewStore returns a store.
func NewStore(db *postgres.DB, events *event.Store, requests *kyc.Store) *Store {
	return &Store{db: db, events: events, requests: requests}
}

// Run drains the intake until ctx ends.
func (s *Store) Run(ctx context.Context) {
	periodic.Run(ctx, "drain the intake", pollEvery, nil, s.Drain)
}

// Append has the drafts published, in their order, if tx commits. Each must have an ID.
func Append(ctx context.Context, tx *sqlx.Tx, now time.Time, org string, drafts []event.Draft) error {
	rows := postgres.NewArrays(4)
	for _, d := range drafts {
		rows.Text(d.ID).Text(d.RequestID).Text(d.Type).Bytes(d.Data)
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.intake (event_id, request_id, type, data, org_id, committed_at)
		SELECT *, $5, $6 FROM unnest($1::text[], $2::text[], $3::text[], $4::bytea[])`, rows.Args(org, now)...)
	if err != nil {
		return fmt.Errorf("append %d events to the intake: %w", len(drafts), err)
	}
	return nil
}

// Erase removes the payloads of a request's rows, or of an event's, and returns how many rows that
// were. It waits for a drain that has them, so the caller then finds their events. A waiting
// change of status still applies, and a waiting event is refused.
func Erase(ctx context.Context, tx *sqlx.Tx, org, requestID, eventID string) (erased int, _ error) {
	err := tx.GetContext(ctx, &erased, `
		WITH erased AS (UPDATE kurier.intake SET data = NULL, decision = NULL, metadata = NULL
			WHERE org_id = $1 AND id = ANY(ARRAY(
				SELECT id FROM kurier.intake WHERE (request_id, org_id) = ($2, $1) AND request_id <> ''
				UNION ALL SELECT id FROM kurier.intake WHERE (event_id, org_id) = ($3, $1))) RETURNING 1)
		SELECT count(*) FROM erased`, org, requestID, eventID)
	if err != nil {
		return 0, fmt.Errorf("erase from the intake: %w", err)
	}
	return erased, nil
}
