package account

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/ident"
)

// Revise gives the organisation a version above all others, so that caches which poll for higher
// versions see the transaction's changes. Versions rise in commit order, because revising
// transactions wait for each other: call it before taking other locks, and commit soon.
func Revise(ctx context.Context, tx *sqlx.Tx, org string) error {
	if !ident.Valid(org) {
		return ErrNoOrg
	}
	var version int64
	if err := tx.GetContext(ctx, &version, `UPDATE kurier.org_version SET latest = latest + 1 RETURNING latest`); err != nil {
		return fmt.Errorf("take the next version: %w", err)
	}
	result, err := tx.ExecContext(ctx, `UPDATE kurier.orgs SET version = $2 WHERE id = $1 AND deleted_at IS NULL`, org, version)
	if err != nil {
		return fmt.Errorf("revise organisation: %w", err)
	}
	if revised, _ := result.RowsAffected(); revised == 0 { // lib/pq always knows the count.
		return ErrNoOrg
	}
	return nil
}
