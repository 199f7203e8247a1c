package event

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

const (
	// maxPageBytes ends a page early, so that 250 of the largest payloads are never held at once.
	maxPageBytes = 4 << 20
	// longestWrite is far more than a write can take between getting its position and reading the clock.
	longestWrite = 30 * time.Second
)

// ReadPage runs an ordered query by index, and returns up to limit rows and whether more follow.
// The page is shorter if the rows' payloads, as size counts them, are large.
func ReadPage[Row any](ctx context.Context, db *postgres.DB, limit int, size func(*Row) int, query string, args ...any) (page []Row, more bool, err error) {
	err = db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		rows, err := tx.QueryxContext(ctx, fmt.Sprintf("%s LIMIT %d", query, limit+1), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for bytes := 0; rows.Next(); {
			if more = len(page) == limit || bytes >= maxPageBytes; more {
				break
			}
			var row Row
			if err := rows.StructScan(&row); err != nil {
				return err
			}
			page, bytes = append(page, row), bytes+size(&row)
		}
		return rows.Err()
	})
	return page, more, err
}

// StartPosition returns a position that no row written at or after since lies below, now or later.
// Positions and times rise only roughly together, so it takes the lowest among the rows just after
// since and those safely before it. The rows are a FROM and WHERE clause with the organisation as
// $1; timeColumn orders them, and value turns a time into one of its values.
func StartPosition(ctx context.Context, db *postgres.DB, org string, since time.Time, rows, timeColumn string, value func(time.Time) any) (position int64, err error) {
	if since.IsZero() {
		return 0, nil
	}
	query := fmt.Sprintf(`SELECT least(kurier.read_horizon(),
		(SELECT min(position) FROM (SELECT position %[1]s AND %[2]s >= $2 ORDER BY %[2]s LIMIT 1000) later),
		(SELECT coalesce(min(position), 0) FROM (SELECT position %[1]s AND %[2]s < $3 ORDER BY %[2]s DESC LIMIT 1000) earlier))`,
		rows, timeColumn)
	err = db.LookupTx(ctx, func(tx *sqlx.Tx) error {
		return tx.GetContext(ctx, &position, query, org, value(since), value(since.Add(-longestWrite)))
	})
	if err != nil {
		return 0, fmt.Errorf("find where to catch up from: %w", err)
	}
	return position, nil
}
