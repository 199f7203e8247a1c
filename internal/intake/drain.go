package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/event"
	"github.com/kurier/kurier/internal/kyc"
	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/problem"
)

const (
	batchBytes = 2 << 20
	lockWait   = 2 * time.Second

	// oldestWaiting has no parameter, so the idle poll is one round trip.
	oldestWaiting = `SELECT org_id, id, coalesce(octet_length(data), 0) + coalesce(octet_length(decision), 0) +
		coalesce(octet_length(metadata), 0) AS bytes FROM kurier.intake
		WHERE refused_at IS NULL AND committed_at IS NOT NULL ORDER BY id LIMIT 500`
)

var errErased = problem.New(problem.Conflict, "intake.erased")

// key names a row, and says what its payload weighs.
type key struct {
	Org   string `db:"org_id"`
	ID    int64  `db:"id"`
	Bytes int    `db:"bytes"`
}

func keyArrays(keys []key) *postgres.Arrays {
	arrays := postgres.NewArrays(2)
	for _, k := range keys {
		arrays.Text(k.Org).Int(k.ID)
	}
	return arrays
}

// Row is one call of kurier.publish, which has a Type, or of kurier.put_request, which has a Status.
type Row struct {
	key
	CommittedAt time.Time  `db:"committed_at"`
	EventID     string     `db:"event_id"`
	RequestID   string     `db:"request_id"`
	Type        string     `db:"type"`
	Data        []byte     `db:"data"`
	Status      string     `db:"status"`
	Decision    []byte     `db:"decision"`
	Metadata    []byte     `db:"metadata"`
	OccurredAt  *time.Time `db:"occurred_at"`
}

const rowColumns = `org_id, id, committed_at, event_id, request_id, type, data, status, decision, metadata, occurred_at`

// Drain publishes all that waits, oldest first. Any number of processes may drain at once.
func (s *Store) Drain(ctx context.Context) error {
	for {
		var waiting []key
		if err := s.db.SelectContext(ctx, &waiting, oldestWaiting); err != nil {
			return fmt.Errorf("look at the intake: %w", err)
		}
		if len(waiting) == 0 {
			return nil
		}
		count := 0
		for bytes := 0; count < len(waiting) && bytes < batchBytes; count++ {
			bytes += waiting[count].Bytes
		}
		if err := s.settle(ctx, waiting[:count]); err != nil {
			return err
		}
	}
}

// settle publishes the rows. If they are refused together, it halves them until it has the one at fault.
func (s *Store) settle(ctx context.Context, keys []key) error {
	err := s.publish(ctx, keys)
	cause := lastingCause(err)
	switch {
	case cause == nil:
		return err
	case len(keys) == 1:
		return s.db.LookupTx(ctx, func(tx *sqlx.Tx) error { return s.refuse(ctx, tx, keys[0], cause) })
	}
	if err := s.settle(ctx, keys[:len(keys)/2]); err != nil {
		return err
	}
	return s.settle(ctx, keys[len(keys)/2:])
}

// lastingCause returns nil unless another try would fail in the same way.
func lastingCause(err error) *problem.Error {
	if postgres.RefusedData(err) && !postgres.LostRace(err) {
		return problem.New(problem.Invalid, "intake.not_storable")
	}
	if problem.Is(err, problem.Unavailable) {
		return nil
	}
	return problem.From(err)
}

func (s *Store) publish(ctx context.Context, keys []key) error {
	orgs := make([]string, len(keys))
	for i, k := range keys {
		orgs[i] = k.Org
	}
	return s.events.PublishIn(ctx, orgs, lockWait, func(tx *sqlx.Tx) ([]*event.Pending, error) {
		// Skipping locked rows would let a request's later change pass an earlier one.
		var rows []Row
		err := tx.SelectContext(ctx, &rows, `
			SELECT r.* FROM unnest($1::text[], $2::bigint[]) k (org_id, id), LATERAL (SELECT `+rowColumns+` FROM kurier.intake
				WHERE (org_id, id) = (k.org_id, k.id) AND reasons IS NULL FOR UPDATE) r`, keyArrays(keys).Args()...)
		if err != nil {
			return nil, fmt.Errorf("lock the intake's rows: %w", err)
		}
		events, err := s.eventsOf(ctx, tx, rows)
		if err != nil {
			return nil, err
		}
		_, err = tx.ExecContext(ctx, `
			DELETE FROM kurier.intake WHERE ctid = ANY(ARRAY(SELECT r.ctid FROM unnest($1::text[], $2::bigint[]) k (org_id, id),
				LATERAL (SELECT ctid FROM kurier.intake WHERE (org_id, id) = (k.org_id, k.id) AND reasons IS NULL OFFSET 0) r))`,
			keyArrays(keys).Args()...)
		if err != nil {
			return nil, fmt.Errorf("remove the intake's rows: %w", err)
		}
		return events, nil
	})
}

// eventsOf applies the rows' changes of status, and returns all events in the rows' order.
func (s *Store) eventsOf(ctx context.Context, tx *sqlx.Tx, rows []Row) (events []*event.Pending, _ error) {
	var (
		changes    []*kyc.Queued
		changeKeys []key
	)
	for _, r := range rows {
		if r.Status != "" {
			changes = append(changes, &kyc.Queued{Update: r.update(), Seq: s.db.NewID(), EventID: r.EventID})
			changeKeys = append(changeKeys, r.key)
			continue
		}
		if r.Data == nil {
			return nil, errErased
		}
		if invalid := (event.Draft{ID: r.EventID, Type: r.Type, RequestID: r.RequestID, Data: r.Data}).Check(); invalid != nil {
			return nil, invalid
		}
		events = append(events, &event.Pending{Event: event.Event{
			Key: event.Key{Org: r.Org, Seq: s.db.NewID()}, ID: r.EventID, Type: r.Type, RequestID: r.RequestID, Data: r.Data,
		}})
	}
	announcements, err := s.requests.ApplyQueued(ctx, tx, changes, lockWait)
	if err != nil {
		return nil, err
	}
	for i, change := range changes {
		if cause := problem.From(change.Refusal); cause != nil {
			if err := s.refuse(ctx, tx, changeKeys[i], cause); err != nil {
				return nil, err
			}
		}
	}
	events = append(events, announcements...)
	slices.SortFunc(events, func(a, b *event.Pending) int { return cmp.Compare(a.Seq, b.Seq) })
	return events, nil
}

func (r Row) update() kyc.Update {
	update := kyc.Update{Org: r.Org, ID: r.RequestID, Status: r.Status, Decision: r.Decision, Metadata: r.Metadata, CommittedAt: r.CommittedAt}
	if r.OccurredAt != nil {
		update.OccurredAt = *r.OccurredAt
	}
	return update
}
