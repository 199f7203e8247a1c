package mail

import (
	"context"
	"fmt"
	"time"

	"github.com/kurier/kurier/internal/postgres"
)

// Purge removes the mail that was sent before the given time. Unsent mail stays.
func Purge(ctx context.Context, db *postgres.DB, sentBefore time.Time) error {
	err := db.DeleteInChunks(ctx, `DELETE FROM kurier.mails WHERE ctid = ANY(ARRAY(
		SELECT ctid FROM kurier.mails WHERE sent_at < $2 ORDER BY sent_at LIMIT $1 FOR UPDATE SKIP LOCKED))`, sentBefore)
	if err != nil {
		return fmt.Errorf("purge mail: %w", err)
	}
	return nil
}
