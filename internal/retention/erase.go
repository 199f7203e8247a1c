package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"github.com/kurier/kurier/internal/account"
	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/intake"
	"github.com/kurier/kurier/internal/kyc"
)

// eraseChunk keeps a transaction short even if each event went to 50 endpoints.
const eraseChunk = 200

// Erased says what an erasure changed. A repeated one changes nothing.
type Erased struct {
	Events    int // whose payloads were removed
	Cancelled int // deliveries that were unfinished
}

// subject is what to erase: either a request or an event.
type subject struct {
	account.Entry  // its Target is the ID that was asked for
	request, event string
	column         string // of the events, which holds that ID
	errUnknown     error
}

func requestSubject(by account.Actor, org, id string) subject {
	entry := account.Entry{Org: org, Actor: by, Action: "request.erased", Target: id}
	return subject{Entry: entry, request: id, column: "request_id", errUnknown: kyc.ErrNotFound}
}

// EraseRequest removes a request's decision and metadata, and erases every event that has its ID.
func (s *Store) EraseRequest(ctx context.Context, by account.Actor, org, id string) (Erased, error) {
	return s.erase(ctx, requestSubject(by, org, id))
}

// EraseEvent removes an event's payload and its stored answers, and cancels its unfinished
// deliveries. A request's latest event takes the request's decision and metadata along, since they
// are the same data.
func (s *Store) EraseEvent(ctx context.Context, by account.Actor, org, id string) (Erased, error) {
	entry := account.Entry{Org: org, Actor: by, Action: "event.erased", Target: id}
	return s.erase(ctx, subject{Entry: entry, event: id, column: "id", errUnknown: event.ErrNotFound})
}

// FindRequest returns [kyc.ErrNotFound] unless a request has the ID, or an event has it as its request's.
func (s *Store) FindRequest(ctx context.Context, org, id string) error {
	if !ident.Valid(id) {
		return kyc.ErrNotFound
	}
	return s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return requestSubject(account.Actor{}, org, id).find(ctx, tx) })
}

func (target subject) find(ctx context.Context, tx *sqlx.Tx) error {
	var known bool
	err := tx.GetContext(ctx, &known, `SELECT EXISTS (SELECT FROM kurier.requests WHERE (org_id, id) = ($1, $2))
		OR EXISTS (SELECT FROM kurier.events WHERE (org_id, `+target.column+`) = ($1, $3))`, target.Org, target.request, target.Target)
	if err != nil {
		return fmt.Errorf("find what to erase: %w", err)
	}
	if !known {
		return target.errUnknown
	}
	return nil
}

// erase takes its locks in the order of all writers: intake, requests, events, hand-offs, queue, deliveries.
func (s *Store) erase(ctx context.Context, target subject) (total Erased, _ error) {
	if !ident.Valid(target.Target) {
		return total, target.errUnknown
	}
	for first, more := true, true; more; first = false {
		var (
			seqs    pq.Int64Array
			outcome delivery.Erasure
		)
		err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) (err error) {
			if first {
				if err := s.beginErasure(ctx, tx, target); err != nil {
					return err
				}
			}
			// FOR UPDATE, unlike the update alone, waits for a retry that has just read the event.
			err = tx.SelectContext(ctx, &seqs, `
				UPDATE kurier.events e SET data = NULL, position = (SELECT kurier.write_position())
				FROM (SELECT org_id, seq FROM kurier.events
					WHERE org_id = $1 AND `+target.column+` = $2 AND data IS NOT NULL ORDER BY seq LIMIT $3 FOR UPDATE) k
				WHERE (e.org_id, e.seq) = (k.org_id, k.seq) RETURNING e.seq`, target.Org, target.Target, eraseChunk)
			if err != nil || len(seqs) == 0 {
				return err
			}
			outcome, err = s.deliveries.Erase(ctx, tx, target.Org, seqs)
			return err
		})
		if err != nil {
			return total, fmt.Errorf("erase events: %w", err)
		}
		for _, due := range outcome.Due {
			s.deliveries.Wake(due)
		}
		total.Events, total.Cancelled, more = total.Events+len(seqs), total.Cancelled+outcome.Cancelled, len(seqs) == eraseChunk
	}
	return total, nil
}

// beginErasure clears the intake and the request, and audits the erasure. The request gets a new
// version, which catch-up readers see.
func (s *Store) beginErasure(ctx context.Context, tx *sqlx.Tx, target subject) error {
	target.At = s.db.Now()
	inIntake, err := intake.Erase(ctx, tx, target.Org, target.request, target.event)
	if err == nil && inIntake == 0 {
		err = target.find(ctx, tx)
	}
	if err != nil {
		return err
	}
	const request = ` WHERE org_id = $1 AND id = coalesce((SELECT request_id FROM kurier.events WHERE (org_id, id) = ($1, $3)), $2)`
	// With the lock, a change of status is either erased whole or comes afterwards.
	if _, err := tx.ExecContext(ctx, `SELECT FROM kurier.requests`+request+` FOR UPDATE`, target.Org, target.request, target.event); err != nil {
		return fmt.Errorf("lock the request: %w", err)
	}
	_, err = tx.ExecContext(ctx, `
		UPDATE kurier.requests SET decision = NULL, metadata = NULL, version = version + 1,
			updated_at = greatest(updated_at, $4), position = kurier.write_position()`+request+`
			AND event_seq = coalesce((SELECT seq FROM kurier.events WHERE (org_id, id) = ($1, $3)), event_seq)
			AND (decision IS NOT NULL OR metadata IS NOT NULL)`,
		target.Org, target.request, target.event, target.At.Truncate(time.Millisecond))
	if err != nil {
		return fmt.Errorf("clear the request: %w", err)
	}
	return account.Audit(ctx, tx, target.Entry)
}
