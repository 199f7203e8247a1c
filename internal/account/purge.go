package account

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
)

// Purge removes expired sessions, challenges, links and throttle counters. A link whose mail is unsent stays,
// because its life has not begun.
func Purge(ctx context.Context, db *postgres.DB) error {
	return db.Tx(ctx, func(tx *sqlx.Tx) error {
		return exec(ctx, tx, "purge sign-ins", `
			WITH sessions AS (DELETE FROM kurier.sessions WHERE expires_at <= $1),
			     challenges AS (DELETE FROM kurier.challenges WHERE expires_at <= $1),
			     throttles AS (DELETE FROM kurier.throttles WHERE resets_at <= $1),
			     tokens AS (DELETE FROM kurier.link_tokens WHERE expires_at <= $1)
			DELETE FROM kurier.links l
			WHERE NOT EXISTS (SELECT FROM kurier.link_tokens WHERE link_id = l.id AND expires_at > $1)
			  AND NOT EXISTS (SELECT FROM kurier.mails WHERE link_id = l.id AND sent_at IS NULL)`, db.Now())
	})
}
