package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/delivery"
	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/operational"
	"github.com/kurier/kurier/internal/postgres"
)

// failure is a delivery that a mail names, as it stood after an attempt.
type failure struct {
	delivery.Key
	delivery.Outcome
	EventID   string    `db:"event_id"`
	Type      string    `db:"type"`
	RequestID string    `db:"request_id"`
	EndedAt   time.Time `db:"ended_at"`
	Address   string    `db:"address"` // of the endpoint
}

const (
	failureColumns = `org_id, event_seq, endpoint_id, event_id, type, request_id, ended_at, status_code, fault, error, location`
	failureArrays  = `$1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::text[], $7::timestamptz[],
		$8::bigint[], $9::text[], $10::text[], $11::text[]`
	failureWidth = 11
)

func addFailure(arrays *postgres.Arrays, r *delivery.Result) *postgres.Arrays {
	return r.AddTo(arrays).Text(r.EventID).Text(r.Type).Text(r.RequestID).Time(r.EndedAt()).
		Int(int64(r.StatusCode)).Text(string(r.Fault)).Text(r.Error).Text(r.Location)
}

// Note stores the need for mail and operational webhooks in the transaction that records the
// changes. It takes no lock that mailing holds, and runs no statement unless a delivery is
// exhausted or begins its last wait.
func Note(ctx context.Context, tx *sqlx.Tx, changes []delivery.Change) error {
	var exhausted []*delivery.Result
	waiting := map[endpoint.Ref]*delivery.Result{}
	for _, change := range changes {
		switch {
		case change.Status == delivery.Exhausted:
			exhausted = append(exhausted, change.Result)
		case change.Status == delivery.Failed && change.LastWait:
			waiting[change.EndpointRef()] = change.Result // The newest event stands for its endpoint.
		}
	}
	if err := noteExhaustions(ctx, tx, exhausted); err != nil {
		return err
	}
	return noteLastWaits(ctx, tx, waiting)
}

func noteExhaustions(ctx context.Context, tx *sqlx.Tx, exhausted []*delivery.Result) error {
	if len(exhausted) == 0 {
		return nil
	}
	rows, reports := postgres.NewArrays(failureWidth), make([]operational.Report, len(exhausted))
	for i, result := range exhausted {
		addFailure(rows, result)
		reports[i] = operational.Exhausted(result)
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.alert_exhaustions (`+failureColumns+`, due_at)
		SELECT f.*, coalesce((SELECT ends_at FROM kurier.alert_windows WHERE org_id = f.org_id), 'epoch')
		FROM unnest(`+failureArrays+`) f (`+failureColumns+`)`, rows.Args()...)
	if err != nil {
		return fmt.Errorf("note exhausted deliveries: %w", err)
	}
	return operational.Publish(ctx, tx, reports...)
}

func noteLastWaits(ctx context.Context, tx *sqlx.Tx, waiting map[endpoint.Ref]*delivery.Result) error {
	if len(waiting) == 0 {
		return nil
	}
	waits := postgres.NewArrays(failureWidth + 1)
	for _, result := range waiting {
		addFailure(waits, result).Time(result.RetryAt)
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.alert_last_waits (`+failureColumns+`, retry_at)
		SELECT * FROM unnest(`+failureArrays+`, $12::timestamptz[])`, waits.Args()...)
	if err != nil {
		return fmt.Errorf("note last waits: %w", err)
	}
	return nil
}
