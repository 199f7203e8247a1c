package mail

import (
	"context"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// MintFunc makes the URL of a [Button.Link], whose life starts with the call. It runs each time
// that the mail is offered to the server, and returns [ErrLinkGone] if the link was revoked.
type MintFunc func(ctx context.Context, link int64) (url string, err error)

// ErrLinkGone tells the sender to drop a mail that would lead nowhere.
var ErrLinkGone = errors.New("the link was revoked")

// Withdraw removes the unsent mails that carry the given links.
func Withdraw(ctx context.Context, tx *sqlx.Tx, links []int64) error {
	if len(links) == 0 {
		return nil
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM kurier.mails WHERE link_id = ANY($1) AND sent_at IS NULL`, pq.Array(links)); err != nil {
		return fmt.Errorf("withdraw mail: %w", err)
	}
	return nil
}
