package mail

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

const purgeBatch = 1000

// Purge removes the mail that was sent before the given time, in small transactions. Unsent mail stays.
func Purge(ctx context.Context, db *postgres.DB, sentBefore time.Time) error {
	for removed := int64(purgeBatch); removed == purgeBatch; {
		err := db.Tx(ctx, func(tx *sqlx.Tx) error {
			result, err := tx.ExecContext(ctx, `
				DELETE FROM kurier.mails WHERE id IN (SELECT id FROM kurier.mails WHERE sent_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED)`,
				sentBefore, purgeBatch)
			if err == nil {
				removed, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("purge mail: %w", err)
		}
	}
	return nil
}
