package account

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/secret"
)

// Reseal encrypts the secrets of all authenticator apps with another key. The caller has locked
// out all who seal; see [secret.Box.Current].
func Reseal(ctx context.Context, tx *sqlx.Tx, from, to *secret.Box) error {
	var users []struct {
		Email  string `db:"email"`
		Sealed []byte `db:"totp_secret"`
	}
	err := tx.SelectContext(ctx, &users, `SELECT email, totp_secret FROM kurier.users WHERE totp_secret IS NOT NULL FOR NO KEY UPDATE`)
	if err != nil {
		return fmt.Errorf("read the apps' secrets: %w", err)
	}
	resealed := postgres.NewArrays(2)
	for _, user := range users {
		plain, err := from.Open(user.Sealed, TOTPOwner(user.Email))
		if err != nil {
			return err
		}
		resealed.Text(user.Email).Bytes(to.Seal(plain, TOTPOwner(user.Email)))
	}
	return exec(ctx, tx, "store the apps' secrets", `
		UPDATE kurier.users u SET totp_secret = r.sealed FROM unnest($1::text[], $2::bytea[]) r (email, sealed)
		WHERE u.email = r.email`, resealed.Args()...)
}
