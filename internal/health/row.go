package health

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/endpoint"
	"github.com/kurier/kurier/internal/postgres"
)

// stateRow is an endpoint's stored state, with what health needs to know of the endpoint itself.
type stateRow struct {
	endpoint.Ref
	State
	outage    outage
	paused    bool
	resumedAt time.Time
}

// stateColumns reads an endpoint's row p and its state h, which may be missing.
const stateColumns = `p.org_id, p.id, p.paused_at IS NOT NULL, p.resumed_at,
	h.last_success_at, h.last_failure_at, h.failing_since, h.counted_since, h.recovered_at, h.outage_since, h.outage_ended_at,
	coalesce(h.streak, 0), coalesce(h.relapsed, false),
	coalesce(h.status_code, 0), coalesce(h.fault, ''), coalesce(h.error, ''), coalesce(h.location, '')`

func (r *stateRow) status(now time.Time) Status {
	if r.paused {
		return Paused
	}
	return r.statusAt(now)
}

// readStates returns the states of the endpoints, deleted ones aside, that meet a constant condition.
func readStates(ctx context.Context, q sqlx.QueryerContext, condition string, args ...any) ([]stateRow, error) {
	return queryStates(ctx, q, `SELECT `+stateColumns+` FROM kurier.endpoints p
		LEFT JOIN kurier.health_states h ON (h.org_id, h.endpoint_id) = (p.org_id, p.id)
		WHERE p.deleted_at IS NULL AND `+condition, args...)
}

// lockStates takes sorted endpoints, since locks taken in one order cannot deadlock. It leaves out
// those that have been removed for good.
func lockStates(ctx context.Context, tx *sqlx.Tx, sorted []endpoint.Ref) ([]stateRow, error) {
	args := endpoint.RefArrays(sorted).Args()
	_, err := tx.ExecContext(ctx, `
		INSERT INTO kurier.health_states (org_id, endpoint_id)
		SELECT k.org_id, k.id FROM unnest($1::text[], $2::bigint[]) k (org_id, id)
		WHERE CASE WHEN NOT EXISTS (SELECT FROM kurier.health_states WHERE (org_id, endpoint_id) = (k.org_id, k.id) OFFSET 0)
			THEN EXISTS (SELECT FROM kurier.endpoints WHERE (org_id, id) = (k.org_id, k.id) OFFSET 0) END
		ON CONFLICT DO NOTHING`, args...)
	if err != nil {
		return nil, fmt.Errorf("add health states: %w", err)
	}
	return queryStates(ctx, tx, `SELECT `+stateColumns+` FROM unnest($1::text[], $2::bigint[]) k (org_id, id),
		LATERAL (SELECT * FROM kurier.health_states WHERE (org_id, endpoint_id) = (k.org_id, k.id) FOR UPDATE) h,
		LATERAL (SELECT * FROM kurier.endpoints WHERE (org_id, id) = (k.org_id, k.id) OFFSET 0) p`, args...)
}

func queryStates(ctx context.Context, q sqlx.QueryerContext, query string, args ...any) ([]stateRow, error) {
	found, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read health states: %w", err)
	}
	defer found.Close()
	var rows []stateRow
	for found.Next() {
		var r stateRow
		err := found.Scan(&r.Org, &r.Endpoint, &r.paused, orZero{&r.resumedAt},
			orZero{&r.LastSuccessAt}, orZero{&r.LastFailureAt}, orZero{&r.FailingSince}, orZero{&r.countedSince}, orZero{&r.RecoveredAt},
			orZero{&r.outage.since}, orZero{&r.outage.endedAt},
			&r.streak, &r.relapsed, &r.LastFailure.StatusCode, &r.LastFailure.Fault, &r.LastFailure.Error, &r.LastFailure.Location)
		if err != nil {
			return nil, fmt.Errorf("read health state: %w", err)
		}
		rows = append(rows, r)
	}
	return rows, found.Err()
}

func saveStates(ctx context.Context, tx *sqlx.Tx, updates []*Update) error {
	arrays := postgres.NewArrays(16)
	for _, u := range updates {
		arrays.Text(u.Org).Int(int64(u.Endpoint)).
			Time(u.LastSuccessAt).Time(u.LastFailureAt).Time(u.FailingSince).Time(u.countedSince).Time(u.RecoveredAt).
			Int(u.streak).Bool(u.relapsed).Bool(u.overdue()).
			Int(int64(u.LastFailure.StatusCode)).Text(string(u.LastFailure.Fault)).Text(u.LastFailure.Error).Text(u.LastFailure.Location).
			Time(u.outage.since).Time(u.outage.endedAt)
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE kurier.health_states h SET last_success_at = u.success, last_failure_at = u.failure, failing_since = u.failing,
			counted_since = u.counted, recovered_at = u.recovered, streak = u.streak, relapsed = u.relapsed, overdue = u.overdue,
			status_code = u.code, fault = u.fault, error = u.error, location = u.location,
			outage_since = u.outage_since, outage_ended_at = u.outage_ended_at
		FROM unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::timestamptz[], $6::timestamptz[],
			$7::timestamptz[], $8::bigint[], $9::boolean[], $10::boolean[], $11::bigint[], $12::text[], $13::text[], $14::text[],
			$15::timestamptz[], $16::timestamptz[])
			u (org_id, endpoint_id, success, failure, failing, counted, recovered, streak, relapsed, overdue, code, fault, error, location,
				outage_since, outage_ended_at)
		WHERE (h.org_id, h.endpoint_id) = (u.org_id, u.endpoint_id)`, arrays.Args()...)
	if err != nil {
		return fmt.Errorf("save health states: %w", err)
	}
	return nil
}

// orZero scans NULL as the zero time.
type orZero struct{ into *time.Time }

func (z orZero) Scan(value any) error {
	at, _ := value.(time.Time) // Anything else is NULL.
	*z.into = at.UTC()
	return nil
}
