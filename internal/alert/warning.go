package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/health"
	"github.com/kurier/kurier/internal/mail"
)

const (
	day            = 24 * time.Hour
	warningsPerDay = 3 // for one endpoint, however often it goes down and comes back
	lastWaitsChunk = 500
)

// lastWait is a delivery that began its last wait.
type lastWait struct {
	failure
	RetryAt time.Time `db:"retry_at"`
	// RetriedAt is when a person last sent it again, or the epoch.
	RetriedAt time.Time `db:"retried_at"`
}

// warnings is what an endpoint's owners were told so far.
type warnings struct {
	WarnedAt time.Time `db:"warned_at"` // when the last wait began that they were last warned of
	DayBegan time.Time `db:"day_began"`
	DayCount int       `db:"day_count"`
}

// admit reports whether a last wait belongs to a new outage, and if so counts its warning.
//
// A new outage needs a success since the last warning. An endpoint that accepted something while
// this delivery kept failing is not down, but rejects some events; that is told once a day.
func (w *warnings) admit(wait lastWait, lastSuccess time.Time) bool {
	if first := w.DayCount == 0; !first {
		down := lastSuccess.Before(wait.EventSeq.Time()) || lastSuccess.Before(wait.RetriedAt)
		if !lastSuccess.After(w.WarnedAt) || !down && wait.EndedAt.Sub(w.WarnedAt) < day {
			return false
		}
	}
	if wait.EndedAt.Sub(w.DayBegan) >= day {
		w.DayBegan, w.DayCount = wait.EndedAt, 0
	}
	if w.DayCount == warningsPerDay {
		return false
	}
	w.WarnedAt, w.DayCount = wait.EndedAt, w.DayCount+1
	return true
}

// MailWarnings warns of deliveries that began their last wait, once for each outage of an endpoint.
func (s *Store) MailWarnings(ctx context.Context) error {
	for {
		var lowest *int64
		if err := s.db.GetContext(ctx, &lowest, `SELECT min(id) FROM kurier.alert_last_waits`); err != nil {
			return fmt.Errorf("look for last waits: %w", err)
		}
		if lowest == nil {
			return nil
		}
		var waits []lastWait
		err := s.db.LookupTx(ctx, func(tx *sqlx.Tx) (err error) {
			if waits, err = takeLastWaits(ctx, tx); err != nil || len(waits) == 0 {
				return err
			}
			return s.warnAll(ctx, tx, waits)
		})
		if err != nil || len(waits) == 0 {
			return err
		}
	}
}

// takeLastWaits returns the newest of each endpoint that still exists, in the order for locking.
func takeLastWaits(ctx context.Context, tx *sqlx.Tx) (waits []lastWait, _ error) {
	err := tx.SelectContext(ctx, &waits, `
		WITH taken AS (
			DELETE FROM kurier.alert_last_waits WHERE id = ANY(ARRAY(
				SELECT id FROM kurier.alert_last_waits ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED)) RETURNING *)
		SELECT `+failureColumns+`, retry_at, p.address, coalesce((SELECT retried_at FROM kurier.deliveries d
			WHERE (d.org_id, d.event_seq, d.endpoint_id) = (f.org_id, f.event_seq, f.endpoint_id)), 'epoch') AS retried_at
		FROM (SELECT DISTINCT ON (org_id, endpoint_id) * FROM taken ORDER BY org_id, endpoint_id, id DESC) f,
		LATERAL (SELECT address FROM kurier.endpoints WHERE (org_id, id) = (f.org_id, f.endpoint_id) AND deleted_at IS NULL OFFSET 0) p
		ORDER BY org_id, endpoint_id`, lastWaitsChunk)
	if err != nil {
		return nil, fmt.Errorf("take last waits: %w", err)
	}
	return waits, nil
}

func (s *Store) warnAll(ctx context.Context, tx *sqlx.Tx, waits []lastWait) error {
	refs := make([]endpoint.Ref, len(waits))
	for i, wait := range waits {
		refs[i] = wait.EndpointRef()
	}
	told, err := lockWarnings(ctx, tx, refs)
	if err != nil {
		return fmt.Errorf("lock warnings: %w", err)
	}
	successes, err := health.LastSuccesses(ctx, tx, refs)
	for i := 0; err == nil && i < len(waits); i++ {
		if told[i].admit(waits[i], successes[i]) {
			err = s.warn(ctx, tx, waits[i], told[i])
		}
	}
	return err
}

func lockWarnings(ctx context.Context, tx *sqlx.Tx, sorted []endpoint.Ref) (told []warnings, _ error) {
	args := endpoint.RefArrays(sorted).Args()
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.alert_warnings (org_id, endpoint_id) SELECT * FROM unnest($1::text[], $2::bigint[]) ON CONFLICT DO NOTHING`, args...)
	if err == nil {
		err = tx.SelectContext(ctx, &told, `
			SELECT warned_at, day_began, day_count FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY k (org_id, id, n),
			LATERAL (SELECT * FROM kurier.alert_warnings WHERE (org_id, endpoint_id) = (k.org_id, k.id) FOR UPDATE) w ORDER BY k.n`, args...)
	}
	if err == nil && len(told) != len(sorted) {
		err = fmt.Errorf("%d of them were purged meanwhile", len(sorted)-len(told))
	}
	return told, err
}

func (s *Store) warn(ctx context.Context, tx *sqlx.Tx, wait lastWait, told warnings) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE kurier.alert_warnings SET warned_at = $3, day_began = $4, day_count = $5 WHERE (org_id, endpoint_id) = ($1, $2)`,
		wait.Org, wait.Endpoint, told.WarnedAt, told.DayBegan, told.DayCount)
	if err != nil {
		return fmt.Errorf("count warning: %w", err)
	}
	to, err := audienceOf(ctx, tx, wait.Org)
	if err != nil {
		return err
	}
	return s.send(ctx, tx, to, KindLastWait, func(w writer) mail.Content { return w.lastWait(wait) })
}
