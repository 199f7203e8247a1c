package app

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/kurier/kurier/internal/postgres"
	"github.com/kurier/kurier/internal/secret"
)

const keyCheckOwner = "key check"

// KeyFunc returns the encryption key, and where it is from, for errors. isNew says that the
// database has no key yet, and adopts this one. Processes that start together call it in turn.
type KeyFunc func(isNew bool) (key, source string, err error)

// OpenBox returns a box with the key, unless the database's secrets are encrypted with another.
func OpenBox(ctx context.Context, db *postgres.DB, findKey KeyFunc) (box *secret.Box, _ error) {
	err := db.Tx(ctx, func(tx *sqlx.Tx) error {
		var sealed []byte
		if err := tx.GetContext(ctx, &sealed, `SELECT sealed FROM kurier.key_check FOR UPDATE`); err != nil {
			return fmt.Errorf("check the encryption key: %w", err)
		}
		key, source, err := findKey(sealed == nil)
		if err != nil {
			return err
		}
		if box, err = secret.NewBox(key); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		if sealed == nil {
			_, err = tx.ExecContext(ctx, `UPDATE kurier.key_check SET sealed = $1`, box.Seal(nil, keyCheckOwner))
			return err
		}
		if _, err := box.Open(sealed, keyCheckOwner); err != nil {
			return fmt.Errorf("%s: this is not the key that the database's secrets are encrypted with", source)
		}
		return nil
	})
	return box, err
}
