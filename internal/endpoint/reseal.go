package endpoint

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/secret"
)

const resealChunk = 1000

// Reseal encrypts every endpoint's secrets with another key, and returns how many endpoints there
// are. The caller has locked out all who seal; see [secret.Box.Current].
func Reseal(ctx context.Context, tx *sqlx.Tx, from, to *secret.Box) (count int, _ error) {
	for after := (Ref{}); ; {
		var rows []row
		err := tx.SelectContext(ctx, &rows, `
			SELECT org_id, id, sealed FROM kurier.endpoints WHERE (org_id, id) > ($1, $2) AND sealed IS NOT NULL
			ORDER BY org_id, id LIMIT $3 FOR UPDATE`, after.Org, after.Endpoint, resealChunk)
		if err != nil {
			return 0, fmt.Errorf("read the endpoints' secrets: %w", err)
		}
		if len(rows) == 0 {
			return count, nil
		}
		resealed := postgres.NewArrays(3)
		for _, r := range rows {
			plain, err := from.Open(r.Sealed, r.sealOwner())
			if err != nil {
				return 0, err
			}
			resealed.Text(r.Org).Int(int64(r.ID)).Bytes(to.Seal(plain, r.sealOwner()))
			after, count = r.Ref(), count+1
		}
		_, err = tx.ExecContext(ctx, `
			UPDATE kurier.endpoints p SET sealed = r.sealed FROM unnest($1::text[], $2::bigint[], $3::bytea[]) r (org_id, id, sealed)
			WHERE (p.org_id, p.id) = (r.org_id, r.id)`, resealed.Args()...)
		if err != nil {
			return 0, fmt.Errorf("store the endpoints' secrets: %w", err)
		}
	}
}
