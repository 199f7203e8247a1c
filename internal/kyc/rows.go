package kyc

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

// lockedRequest is a request in the transaction that changes it. The routines that read and write
// it are in migrations/00010_batches.sql, and rely on the settings of a [postgres.DB.LookupTx].
type lockedRequest struct {
	Request
	place   string // its ctid, which holds while it is locked; empty if it is new
	changed bool
	// onlyNewStatus is set if the batch has one update of the request. Unless the status stays, the
	// stored decision and metadata are not compared, and so are not read.
	onlyNewStatus string
}

// lockRequests fills in those of the requests that exist.
func lockRequests(ctx context.Context, tx *sqlx.Tx, requests []*lockedRequest, lockWait time.Duration) error {
	keys := postgres.NewArrays(3)
	for _, r := range requests {
		keys.Text(r.Org).Text(r.ID).Text(r.onlyNewStatus)
	}
	found, err := tx.QueryContext(ctx, `SELECT * FROM kurier.lock_requests($1, $2, $3, $4)`, keys.Args(lockWait.Milliseconds())...)
	if err != nil {
		return fmt.Errorf("lock requests: %w", err)
	}
	defer found.Close()
	for found.Next() {
		row, n := lockedRequest{}, 0
		err := found.Scan(&n, &row.place, &row.Status, &row.Version, &row.EventSeq,
			&row.OccurredAt, &row.CreatedAt, &row.UpdatedAt, &row.Decision, &row.Metadata)
		if err != nil {
			return fmt.Errorf("read locked request: %w", err)
		}
		r := requests[n-1]
		row.Org, row.ID = r.Org, r.ID
		*r = row
	}
	return found.Err()
}

// storeRequests fails with a unique violation if another process has just made one of the new
// requests, and the batch is then run again.
func storeRequests(ctx context.Context, tx *sqlx.Tx, requests []*lockedRequest) error {
	rows := postgres.NewArrays(12)
	for _, r := range requests {
		rows.Text(r.place).Bool(r.changed).Text(r.Org).Text(r.ID).Text(string(r.Status)).Int(r.Version).Int(int64(r.EventSeq)).
			Time(r.OccurredAt).Time(r.CreatedAt).Time(r.UpdatedAt).Bytes(r.Decision).Bytes(r.Metadata)
	}
	_, err := tx.ExecContext(ctx, `CALL kurier.store_requests($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`, rows.Args()...)
	if err != nil {
		return fmt.Errorf("store requests: %w", err)
	}
	return nil
}
