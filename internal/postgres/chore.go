package postgres

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/periodic"
)

// ChunkRows keeps a chore's transaction to some tens of milliseconds.
const ChunkRows = 1000

// ChoreTx runs a [DB.LookupTx], and then rests for half as long, to leave the database to delivery.
func (db *DB) ChoreTx(ctx context.Context, work func(tx *sqlx.Tx) error) error {
	began := time.Now()
	err := db.LookupTx(ctx, work)
	periodic.Sleep(ctx, time.Since(began)/2)
	return err
}

// DeleteInChunks repeats a statement that removes up to $1 rows, until it reports fewer. The
// arguments begin at $2.
func (db *DB) DeleteInChunks(ctx context.Context, statement string, args ...any) error {
	for removed := int64(ChunkRows); removed == ChunkRows; {
		err := db.ChoreTx(ctx, func(tx *sqlx.Tx) error {
			result, err := tx.ExecContext(ctx, statement, append([]any{ChunkRows}, args...)...)
			if err == nil {
				removed, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
